/** What each hook sees and may decide. A decision is merged into the event that the next hook sees. */
import type { TurnbridgeError } from "../errors.ts";
import type { AssistantTurn, Call, ToolResult, Turn } from "../history/transcript.ts";
import type { JsonObject } from "../json.ts";
import type { Interrupt } from "../ledger/entries.ts";
import type { Model, ToolSpec, Usage } from "../models/model.ts";
import type { Asking, Context } from "./context.ts";
import type { Outcome, Run } from "./run.ts";
import type { Tool } from "./tool.ts";

/** `true`, or the text to give in place of what was stopped. */
export type Stop = boolean | string;

export interface PlannedRequest {
  model: Model;
  instructions: string;
  /** Repaired after the last hook, so any list will do. Return a new one; do not change these turns. */
  turns: readonly Turn[];
  tools: readonly ToolSpec[];
  forceTool?: string | undefined;
  pageContext?: string | undefined;
}

export interface PlannedCall<Values> {
  /** Undefined if the model named a tool that does not exist. */
  tool: Tool<Values> | undefined;
  /** Validated after the last hook. */
  input: JsonObject;
}

export interface HookPoints<Values> {
  beforeRun: {
    event: { turns: readonly Turn[]; resumed: boolean };
    decision: { cancel?: Stop };
  };
  afterRun: {
    event: { outcome: Outcome; turns: readonly Turn[] };
    /** A finished run goes on with `input`, which the model sees as the user's and the client does not see. */
    decision: { input?: string };
  };
  beforeModel: {
    event: PlannedRequest & { attempt: number; readonly estimatedInputTokens: number };
    decision: Partial<PlannedRequest> & { cancel?: Stop };
  };
  afterModel: {
    /** Has `turn` or `error`, or neither if the run was aborted. */
    event: {
      request: PlannedRequest;
      attempt: number;
      /** Whether the client has seen any of this attempt. A retry takes that back. */
      shown: boolean;
      turn?: AssistantTurn;
      usage?: Usage | undefined;
      error?: TurnbridgeError;
    };
    decision: { retry?: boolean; delayMs?: number };
  };
  beforeTools: {
    event: { calls: readonly Readonly<Call>[] };
    decision: { cancel?: Stop };
  };
  afterTools: {
    /** Every call has its result, unless the run was aborted, `error` is set or the client skipped the call. */
    event: { calls: readonly Readonly<Call>[]; error?: TurnbridgeError | undefined };
    decision: { end?: Stop; output?: unknown };
  };
  beforeTool: {
    event: PlannedCall<Values> & { call: Readonly<Call>; requested: Tool<Values> | undefined };
    /** `pause` is how the approval hook asks. Other hooks have `needsApproval` and `ctx.interrupt`. */
    decision: Partial<PlannedCall<Values>> & { cancel?: Stop; needsApproval?: boolean; pause?: Omit<Interrupt, "id"> };
  };
  afterTool: {
    event: PlannedCall<Values> & {
      call: Readonly<Call>;
      result: ToolResult;
      /** What the tool threw. */
      error?: unknown;
      attempt: number;
      /** If false, `retry` is ignored. */
      mayRetry: boolean;
    };
    decision: { result?: ToolResult; retry?: boolean };
  };
}

export type HookPoint = keyof HookPoints<unknown>;

export type HookEvent<Point extends HookPoint, Values = unknown> = HookPoints<Values>[Point]["event"] &
  Partial<HookPoints<Values>[Point]["decision"]>;

export type HookContext<Point extends HookPoint, Values = unknown> = Context<Values> & {
  /** The loop's own view, for plugins that keep something in the ledger. */
  readonly run: Run<Values>;
} & (Point extends "beforeTools" | "beforeTool" ? Asking : unknown);

// biome-ignore lint/suspicious/noConfusingVoidType: most hooks have no return statement
type Maybe<Decision> = Decision | undefined | void;

export type Hook<Point extends HookPoint, Values = unknown> = (
  event: Readonly<HookEvent<Point, Values>>,
  ctx: HookContext<Point, Values>,
) => Maybe<HookPoints<Values>[Point]["decision"]> | Promise<Maybe<HookPoints<Values>[Point]["decision"]>>;

export type Plugin<Values = unknown> = { [Point in HookPoint]?: Hook<Point, Values> } & {
  name?: string;
  /** Before-hooks run from the lowest order to the highest, and after-hooks the other way round. Default 0. */
  order?: number;
  tools?: readonly Tool<Values>[];
};
