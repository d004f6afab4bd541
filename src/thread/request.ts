/** What goes into a run on a thread and what comes out, in terms of neither AG-UI nor HTTP. */
import type { Repair } from "../history/repair.ts";
import type { ReplayedMessage } from "../history/replayed.ts";
import type { Turn } from "../history/transcript.ts";
import type { Answer } from "../ledger/entries.ts";
import type { CallRecord, Pause, Thread, TurnRecord } from "../ledger/thread.ts";
import type { LoopEvent } from "../loop/events.ts";
import type { Caller, Outcome } from "../loop/run.ts";
import type { ModelUsage } from "../loop/usage.ts";
import type { ToolSpec } from "../models/model.ts";
import type { Holdings } from "./holdings.ts";

export type HistoryMode = "client" | "server";

export type ResumeEntry = Answer & { interruptId: string };

export interface RunRequest<Values = unknown> {
  caller: Caller<Values>;
  messages: readonly ReplayedMessage[];
  resume: readonly ResumeEntry[];
  frontendTools: readonly ToolSpec[];
  state: unknown;
  pageContext?: string | undefined;
}

/** The thread as the run found it. */
export interface Opening {
  thread: Thread;
  /** The conversation. A recorded turn may be there by its id alone. */
  messages: readonly ReplayedMessage[];
  held: Holdings;
  /** Top-level turns that the client must hold whole before the run goes on. */
  owed: readonly TurnRecord[];
  /** Top-level turns that the run will add results to. */
  pending: readonly TurnRecord[];
  /** The request asks for what an earlier one did, or is turned back with the open interrupts. */
  isReplay: boolean;
}

export interface RunListener {
  /** Comes before any event, and not at all if the thread could not be had. */
  onOpen?(opening: Opening): void;
  onEvent(event: LoopEvent): void;
  onRepair?(repair: Repair): void;
}

/** By the time anyone sees this, it is stored and the thread is free. */
export interface Ending {
  outcome: Outcome;
  pauses?: readonly Pause[];
  /** Why the request did not settle a pause. */
  problems?: ReadonlyMap<Pause, Problem>;
  /** The frontend calls that the client should run now. */
  handover?: readonly CallRecord[];
  turns?: readonly Turn[];
  usage?: readonly ModelUsage[];
  state?: { readonly value: unknown };
}

export interface Problem {
  code: "unanswered" | "invalid" | "expired";
  message: string;
}
