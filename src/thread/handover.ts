import { randomUUID } from "node:crypto";
import { awaitedFromFrontend, type CallRecord, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { Session } from "../loop/run.ts";

/**
 * Picks the frontend calls that the client should run now. `fresh` are the calls that this run announced.
 * A call that was withdrawn gets new ids, because CopilotKit runs only calls in messages that it has not seen.
 */
export function handOver(
  { ledger, resumes, history, awaits }: Session,
  pending: readonly TurnRecord[],
  fresh: ReadonlySet<CallRecord>,
): CallRecord[] {
  const roots = new Set([...pending, ...[...fresh].map(({ holder }) => rootOf(holder))]);
  const due = [...roots].flatMap(awaitedFromFrontend).filter((record) => fresh.has(record) || awaits(record));
  // A client that keeps the history and misses such a call misses its whole turn, and is given a new one.
  const isForgettable = (record: CallRecord) =>
    fresh.has(record) && !record.holder.parent && !resumes && history === "client";

  const newMessageIds = new Map(due.map(({ holder }) => [holder, randomUUID()]));
  for (const record of due.filter((one) => !one.handedAs && !isForgettable(one))) {
    const { call, holder } = record;
    const ids = fresh.has(record)
      ? { wireId: call.id, messageId: holder.turn.id }
      : { wireId: randomUUID(), messageId: newMessageIds.get(holder) as string };
    ledger.add({ type: "handed", callId: call.id, ...ids });
  }
  return due;
}
