import type { Context } from "../loop/context.ts";
import type { LoopSettings } from "../loop/frame.ts";
import type { Plugin } from "../loop/hook-points.ts";
import type { CallDisplay, Tool } from "../loop/tool.ts";
import type { Model } from "../models/model.ts";
import type { OverflowStrategy } from "../plugins/overflow.ts";
import type { RetryStrategy } from "../plugins/retry.ts";
import type { Schema } from "../schema.ts";

/** A function is called once for each request, and again when the request is a resume. */
export type PerRequest<T, Values, State> = T | ((ctx: Context<Values, State>) => T | Promise<T>);

export interface AgentOptions<Values, State, Output> extends Partial<LoopSettings> {
  name: string;
  /** Tells a parent agent what this one is for. */
  description?: string;
  model: PerRequest<Model, Values, NoInfer<State>>;
  instructions?: PerRequest<string, Values, NoInfer<State>>;
  tools?: PerRequest<readonly Tool<Values>[], Values, NoInfer<State>>;
  /** How calls to the client's tools are shown, by tool name. */
  frontendTools?: Record<string, CallDisplay<Values>>;
  plugins?: readonly Plugin<Values>[];
  /** Checks the shared state: the client's, and each update. */
  state?: Schema<State>;
  /** Makes the run end with a value of this shape. */
  output?: Schema<Output>;
  /** By default `backoff()`. */
  retry?: RetryStrategy;
  /** What to do when the conversation outgrows the model. By default `drop`. */
  overflow?: OverflowStrategy;
}
