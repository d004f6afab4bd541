import type { Rest } from "../ledger/entries.ts";
import type { Model, ToolSpec } from "../models/model.ts";
import type { Context } from "./context.ts";
import type { Stop } from "./hook-points.ts";
import type { Hooks } from "./hooks.ts";
import type { Run } from "./run.ts";
import type { CallDisplay, Tool } from "./tool.ts";

export interface LoopSettings {
  maxSteps: number;
  toolExecution: "concurrent" | "sequential";
  modelIdleTimeoutMs: number;
  /** Puts messages, arguments and results on spans. */
  traceContent: boolean;
}

/** An agent as it stands for one run. */
export interface Frame<Values = unknown> extends LoopSettings {
  name: string;
  run: Run<Values>;
  ctx: Context<Values> & { run: Run<Values> };
  hooks: Hooks<Values>;
  model: Model;
  instructions: string;
  tools: ReadonlyMap<string, Tool<Values>>;
  frontendTools: ReadonlyMap<string, ToolSpec & CallDisplay<Values>>;
}

/** A bound on hooks that always ask for a retry. */
export const MAX_ATTEMPTS = 100;

export function cancelledByHook({ run }: Frame, cancel: Stop): Rest {
  if (typeof cancel === "string") run.say(cancel);
  return { status: "cancelled", stopReason: "hook" };
}
