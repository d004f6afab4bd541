import type { Rest } from "../ledger/entries.ts";
import type { Model, ToolSpec } from "../models/model.ts";
import type { Context } from "./context.ts";
import type { Stop } from "./hook-points.ts";
import type { Hooks } from "./hooks.ts";
import type { Run } from "./run.ts";
import type { CallDisplay, Tool } from "./tool.ts";

export interface LoopSettings {
  /** The most model turns in one request. By default 50. */
  maxSteps: number;
  /** How a turn's calls run. By default `concurrent`. */
  toolExecution: "concurrent" | "sequential";
  /** How long the model may send nothing. By default 5 minutes. */
  modelIdleTimeoutMs: number;
  /** Puts messages, arguments and results on spans. */
  traceContent: boolean;
}

/** An agent as it stands for one run. */
export interface Frame extends LoopSettings {
  name: string;
  run: Run;
  ctx: Context & { run: Run };
  hooks: Hooks;
  model: Model;
  instructions: string;
  tools: ReadonlyMap<string, Tool>;
  frontendTools: ReadonlyMap<string, ToolSpec & CallDisplay>;
}

/** A bound on hooks that always ask for a retry. */
export const MAX_ATTEMPTS = 100;

export function cancelledByHook({ run }: Frame, cancel: Stop): Rest {
  if (typeof cancel === "string") run.say(cancel);
  return { status: "cancelled", stopReason: "hook" };
}
