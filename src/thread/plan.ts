/** Decides where a run goes on from, once the request's answers and results are in the ledger. */
import { readHistory } from "../history/read.ts";
import { idsIn, type ReplayedMessage } from "../history/replayed.ts";
import { callsOf, type Turn } from "../history/transcript.ts";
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

export function planRun(session: Session, intake: Intake, sent: readonly ReplayedMessage[]): Plan {
  const { thread } = session.ledger;
  const { owed, isRepeat, resumes } = intake;
  const turns = readHistory(intake.messages, session.reportRepair, thread);
  restore(turns, owed);

  const recordOf = (turn: Turn | undefined) => [turn && thread.turn(turn.id)].find((record) => record?.turn === turn);
  const last = recordOf(turns.at(-1));
  const settled = isRepeat && last ? restOf(last) : undefined;
  if (settled && last) return { turns, pending: [last], settled };

  const woken = [...intake.frontendResults.keys()].flatMap(({ holder }) => (holder.parent ? rootOf(holder) : []));
  const unfinished = [...owed, ...woken, ...(last ? [last] : [])].filter(hasWorkForUs);
  const due = new Set<Turn>([...unfinished, ...owingCalls(owed, sent)].map(({ turn }) => turn));
  if (last && closesStep(last, { isRepeat, isResumed: resumes !== undefined })) due.add(last.turn);
  return { turns, pending: turns.flatMap((turn) => (due.has(turn) && recordOf(turn)) || []) };
}

/** Puts back the turns that the client's history has lost, so that no result is ever sent without its call. */
function restore(turns: Turn[], owed: readonly TurnRecord[]): void {
  for (const { turn, after } of owed) {
    if (turns.lastIndexOf(turn) >= 0) continue;
    const anchor = turns.findLastIndex(({ id }) => id === after);
    const beforeNewInput = turns.findLastIndex(({ role }) => role === "assistant");
    turns.splice((anchor >= 0 ? anchor : beforeNewInput) + 1, 0, turn);
  }
}

function restOf(last: TurnRecord): Rest | undefined {
  const { outcome } = last;
  if (outcome?.status === "finished") return outcome;
  if (outcome?.status === "cancelled") return outcome.stopReason === "aborted" ? undefined : outcome;
  const awaited = awaitedFromFrontend(last);
  const isStillWaiting = awaited.length > 0 && awaited.every(({ handedAs }) => handedAs);
  return outcome?.status === "waiting" && isStillWaiting ? outcome : undefined;
}

function hasWorkForUs({ turn }: TurnRecord): boolean {
  return callsOf(turn).some(({ result, runBy }) => !result && runBy !== "frontend");
}

/** The turns with a frontend call that the client has yet to be given. */
function owingCalls(owed: readonly TurnRecord[], sent: readonly ReplayedMessage[]): TurnRecord[] {
  const waiting = owed.filter((root) => awaitedFromFrontend(root).length > 0);
  const held = new Set(waiting.length > 0 ? sent.flatMap(idsIn) : []);
  return waiting.filter((root) => awaitedFromFrontend(root).some(({ handedAs }) => !held.has(handedAs?.wireId ?? "")));
}

/** Whether the loop should pick up at the end of the last turn, where its hooks decide if the model speaks again. */
function closesStep({ turn }: TurnRecord, { isRepeat, isResumed }: { isRepeat: boolean; isResumed: boolean }): boolean {
  const calls = callsOf(turn);
  if (calls.length === 0) return isRepeat && turn.stopReason !== "broken";
  return isResumed || calls.every(({ result }) => result);
}
