/** Decides where a run goes on from, once the request's answers and results are in the ledger. */
import { readHistory } from "../history/read.ts";
import { callsOf, errorResult, type Turn } from "../history/transcript.ts";
import type { Rest } from "../ledger/entries.ts";
import { awaitedFromFrontend, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { Session } from "../loop/run.ts";
import type { Intake } from "./intake.ts";

export interface Plan {
  turns: Turn[];
  pending: TurnRecord[];
  /** How the run that this request repeats came to rest. Nothing runs again then. */
  settled?: Rest;
}

const NEVER_RAN = errorResult("The run ended before this call began. It did not run.");

export function planRun(session: Session, intake: Intake): Plan {
  const { thread } = session.ledger;
  const { owed, isRepeat, hasHad } = intake;
  const turns = readHistory(intake.messages, session.reportRepair, thread);
  restore(turns, owed);

  const recordOf = (turn: Turn | undefined) => [turn && thread.turn(turn.id)].find((record) => record?.turn === turn);
  const last = recordOf(turns.at(-1));
  const settled = isRepeat && last ? restOf(last) : undefined;
  if (settled) return { turns, pending: [], settled };

  const woken = [...intake.frontendResults.keys()].flatMap(({ holder }) => (holder.parent ? rootOf(holder) : []));
  const isUnfinished = (root: TurnRecord) => hasWorkForUs(root) || !awaitedFromFrontend(root).every(hasHad);
  const due = new Set<Turn>([...owed, ...woken].filter(isUnfinished).map(({ turn }) => turn));
  if (last && (isUnfinished(last) || closesStep(last, intake))) due.add(last.turn);
  const pending = turns.flatMap((turn) => (due.has(turn) && recordOf(turn)) || []);
  const unstarted = thread.calls.filter(({ call, attempt }) => !call.result && !call.runBy && !attempt);
  const leftBehind = new Map<Turn, TurnRecord>(unstarted.map(({ holder }) => [holder.turn, holder]));
  for (const turn of due) leftBehind.delete(turn);
  return { turns: turns.map((turn) => withUnstartedClosed(leftBehind.get(turn)) ?? turn), pending };
}

/** The conversation has moved on, so these calls are not run now, even if approved. For this request alone. */
function withUnstartedClosed(record: TurnRecord | undefined): Turn | undefined {
  if (!record) return undefined;
  const begun = new Set(record.calls.flatMap(({ call, attempt }) => (attempt ? call : [])));
  const parts = record.turn.parts.map((part) =>
    part.type === "call" && !part.runBy && !begun.has(part) ? { result: NEVER_RAN, ...part } : part,
  );
  return { ...record.turn, parts };
}

/** Puts each turn where it was made, even if the client has lost it, cut it short, or got it after a later message. */
function restore(turns: Turn[], owed: readonly TurnRecord[]): void {
  for (const { turn, after } of owed) {
    const held = turns.findLastIndex(({ id, role }) => id === turn.id && role === "assistant");
    if (held >= 0) turns.splice(held, 1);
    const anchor = after ? turns.findLastIndex(({ id }, index) => id === after && (held < 0 || index < held)) : -1;
    const fallback = held >= 0 ? held : turns.findLastIndex(({ role }) => role === "assistant") + 1;
    turns.splice(anchor >= 0 ? anchor + 1 : fallback, 0, turn);
  }
}

function restOf({ outcome }: TurnRecord): Rest | undefined {
  if (outcome?.status === "cancelled") return outcome.stopReason === "aborted" ? undefined : outcome;
  return outcome?.status === "finished" ? outcome : undefined;
}

function hasWorkForUs({ turn }: TurnRecord): boolean {
  return callsOf(turn).some(({ result, runBy }) => !result && runBy !== "frontend");
}

/** Whether the loop should pick up at the end of the last turn, where its hooks decide if the model speaks again. */
function closesStep({ turn }: TurnRecord, { isRepeat, resumes }: Intake): boolean {
  const calls = callsOf(turn);
  if (calls.length === 0) return isRepeat && turn.stopReason !== "broken";
  return resumes !== undefined || calls.every(({ result }) => result);
}
