/** The port between the bridge and an agent loop. */
import { randomUUID } from "node:crypto";
import { TurnbridgeError } from "../errors.ts";
import type { ReportRepair } from "../history/repair.ts";
import { seal } from "../history/seal.ts";
import { type AssistantTurn, type ToolResult, type Turn, textPart, type ValidTurn } from "../history/transcript.ts";
import type { JsonObject } from "../json.ts";
import type { Entry, Rest } from "../ledger/entries.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type CallRecord, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { Limits } from "../limits.ts";
import type { Logger } from "../logger.ts";
import type { ToolSpec } from "../models/model.ts";
import type { LoopEvent } from "./events.ts";
import type { SharedState } from "./state.ts";
import type { UsageTally } from "./usage.ts";

export type Outcome = Rest | { status: "failed"; error: TurnbridgeError };

export const WAITING: Rest = { status: "waiting" };
export const ABORTED: Rest = { status: "cancelled", stopReason: "aborted" };

export function failed(error: unknown): Outcome {
  return { status: "failed", error: TurnbridgeError.from(error) };
}

export interface Loop<Values = unknown> {
  readonly name: string;
  readonly description?: string;
  /** Its own tools, as far as they are known before a request. */
  readonly knownTools?: readonly ToolSpec[];
  /** It reads threads back by their id alone. */
  readonly needsScope?: boolean;

  /** Runs until it comes to rest, which is soon after `run.signal` aborts. A rejection counts as failed. */
  serve(run: Run<Values>): Promise<Outcome>;

  /** Says what is wrong with edited arguments, if anything is. `path` names the sub-agents, then the tool. */
  checkEdit?(session: Session<Values>, path: readonly string[], input: JsonObject): Promise<string | undefined>;
}

export interface Caller<Values = unknown> {
  /** Empty if the endpoint has no `scope`. */
  readonly scope: string;
  readonly threadId: string;
  readonly runId: string;
  /** From the client, so not to be trusted. */
  readonly forwardedProps: unknown;
  /** From the app's `values` function. */
  readonly values: Values;
}

/** What an agent and its sub-agents share for one request. */
export interface Session<Values = unknown> {
  readonly caller: Caller<Values>;
  readonly signal: AbortSignal;
  readonly ledger: Ledger;
  readonly state: SharedState;
  readonly usage: UsageTally;
  readonly bag: Record<string, unknown>;
  readonly pageContext: string | undefined;
  readonly limits: Limits;
  readonly logger: Logger;
  readonly history: "client" | "server";
  /** The paused turn that this request resumes. */
  readonly resumes: TurnRecord | undefined;
  /** Whether an earlier run's frontend call is still to be answered. A client that has had it may have skipped it. */
  readonly awaits: (record: CallRecord) => boolean;
  readonly emit: (event: LoopEvent) => void;
  readonly reportRepair: ReportRepair;
}

export interface RunStart {
  turns: Turn[];
  pending: TurnRecord[];
  frontendTools: readonly ToolSpec[];
  /** The call that this run answers, if it is a sub-agent's. */
  parent?: CallRecord;
}

/** One agent's part in a session. */
export class Run<Values = unknown> {
  readonly session: Session<Values>;
  readonly signal: AbortSignal;
  readonly turns: Turn[];
  /** Recorded turns to go on from, before any model is called. */
  readonly pending: TurnRecord[];
  readonly frontendTools: readonly ToolSpec[];
  readonly parent: CallRecord | undefined;

  constructor(session: Session<Values>, { turns, pending, frontendTools, parent }: RunStart) {
    this.session = session;
    this.signal = session.signal;
    this.turns = turns;
    this.pending = pending;
    this.frontendTools = frontendTools;
    this.parent = parent;
  }

  /** The turns, repaired for one model request. */
  validTurns(turns: readonly Turn[] = this.turns): ValidTurn[] {
    return seal(turns, this.session.reportRepair);
  }

  emit(event: LoopEvent): void {
    if (this.parent) event.parent = this.parent.call.id;
    this.session.emit(event);
  }

  /** Ends a turn. It is stored with the next write, unless the client's copy will do as well. */
  recordTurn(turn: AssistantTurn): TurnRecord {
    const { ledger, resumes } = this.session;
    const entry: Entry = this.parent
      ? { type: "turn", turn, parent: this.parent.call.id }
      : { type: "turn", turn, after: this.turns.at(-1)?.id, continues: resumes?.turn.id };
    if (this.#mustStore(turn)) ledger.add(entry);
    else ledger.assume(entry);
    this.turns.push(turn);
    this.emit({ type: "turn", turn });
    return ledger.thread.turn(turn.id) as TurnRecord;
  }

  /** Stores the result of a call in a recorded turn, and only then sends it. */
  async recordResult(callId: string, result: ToolResult): Promise<void> {
    const { ledger, state } = this.session;
    ledger.add({ type: "result", callId, result });
    state.saveIfChanged(ledger, rootOf(ledger.thread.turn(callId) as TurnRecord).turn.id);
    await ledger.flush();
    this.emit({ type: "result", callId, result });
  }

  /** Speaks a whole turn that no model made. */
  say(text: string): void {
    const id = randomUUID();
    this.emit({ type: "text", turnId: id, text });
    this.recordTurn({ role: "assistant", id, parts: [textPart(text)] });
  }

  #mustStore({ parts, prompt, stopReason }: AssistantTurn): boolean {
    if (this.parent || this.session.history === "server") return true;
    if (stopReason === "broken") return false;
    const holdsMoreThanText = prompt !== undefined || parts.some((part) => part.type === "call" || part.native);
    return holdsMoreThanText || this.session.resumes !== undefined;
  }
}
