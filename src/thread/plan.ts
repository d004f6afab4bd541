/** Decides where a run goes on from, once the request's answers and results are in the ledger. */
import { readHistory } from "../history/read.ts";
import { callsOf, isBlank, type Turn } from "../history/transcript.ts";
import type { Rest } from "../ledger/entries.ts";
import { awaitedFromFrontend, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { Session } from "../loop/run.ts";
import type { Intake } from "./intake.ts";
import { withUnfinishedClosed } from "./unfinished.ts";

export interface Plan {
  turns: Turn[];
  pending: TurnRecord[];
  /** How the run that this request repeats came to rest. Nothing runs again then. */
  settled?: Rest;
}

export function planRun(session: Session, intake: Intake): Plan {
  const { thread } = session.ledger;
  const { owed, isRepeat, hasHad } = intake;
  const turns = readHistory(intake.messages, session.reportRepair, thread);
  restore(turns, owed);

  const recordOf = (turn: Turn | undefined) => [turn && thread.turn(turn.id)].find((record) => record?.turn === turn);
  // An answer without a word in it is worth asking for again, but a resume is never carried out twice.
  const isEmpty = !intake.resumes && turns.at(-1)?.parts.every((part) => isBlank(part) || part.type === "reasoning");
  const last = isEmpty ? undefined : recordOf(turns.at(-1));
  const settled = isRepeat && last ? restOf(last) : undefined;
  if (settled) return { turns, pending: [], settled };

  const woken = [...intake.frontendResults.keys()].flatMap(({ holder }) => (holder.parent ? rootOf(holder) : []));
  const isUnfinished = (root: TurnRecord) => hasWorkForUs(root) || !awaitedFromFrontend(root).every(hasHad);
  const due = new Set<Turn>([...owed, ...woken].filter(isUnfinished).map(({ turn }) => turn));
  if (last && (isUnfinished(last) || closesStep(last, intake))) due.add(last.turn);
  const pending = turns.filter((turn) => due.has(turn)).flatMap((turn) => recordOf(turn) ?? []);
  return { turns: withUnfinishedClosed(turns, thread, due), pending };
}

/** Puts each turn where it was made, even if the client has lost it, cut it short, or got it after a later message. */
function restore(turns: Turn[], owed: readonly TurnRecord[]): void {
  for (const { turn, after } of owed) {
    const held = turns.findLastIndex(({ id, role }) => id === turn.id && role === "assistant");
    if (held >= 0) turns.splice(held, 1);
    const anchor = after ? turns.findLastIndex(({ id }, index) => id === after && (held < 0 || index < held)) : -1;
    const fallback = held >= 0 ? held : turns.findLastIndex(({ role }) => role === "assistant") + 1;
    const followsNameless = held < 0 && after === "" && turns[fallback]?.id === "";
    turns.splice(anchor >= 0 ? anchor + 1 : fallback + Number(followsNameless), 0, turn);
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
