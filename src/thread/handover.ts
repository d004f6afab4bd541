import { randomUUID } from "node:crypto";
import { awaitedFromFrontend, type CallRecord, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { Session } from "../loop/run.ts";

/**
 * Picks the frontend calls that the client should run now. `fresh` are the calls that this run announced.
 * A call that was withdrawn gets new ids, because CopilotKit runs only calls in messages that it has not seen.
 */
export function handOver(
  { ledger, resumes, history }: Session,
  pending: readonly TurnRecord[],
  fresh: ReadonlySet<CallRecord>,
  isSettled: boolean,
): CallRecord[] {
  const roots = new Set([...pending, ...[...fresh].map(({ holder }) => rootOf(holder))]);
  const isDue = (record: CallRecord) => fresh.has(record) || resumes !== undefined || isSettled;
  const due = [...roots].flatMap(awaitedFromFrontend).filter(isDue);
  if (!resumes && history === "client") return due;

  const newMessageIds = new Map(due.map(({ holder }) => [holder, randomUUID()]));
  for (const record of due.filter(({ handedAs }) => !handedAs)) {
    const { call, holder } = record;
    const ids = fresh.has(record)
      ? { wireId: call.id, messageId: holder.turn.id }
      : { wireId: randomUUID(), messageId: newMessageIds.get(holder) as string };
    ledger.add({ type: "handed", callId: call.id, ...ids });
  }
  return due;
}
