import { randomUUID } from "node:crypto";
import { awaitedFromFrontend, type CallRecord, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { Session } from "../loop/run.ts";
import type { Holdings } from "./holdings.ts";

/**
 * Picks the frontend calls that the client should run now. `fresh` are the calls that this run announced.
 * A call that was withdrawn gets new ids, because CopilotKit runs only calls in messages that it has not seen.
 */
export function handOver(
  { ledger, resumes, history, awaits }: Session,
  held: Holdings,
  revisited: readonly TurnRecord[],
  fresh: ReadonlySet<CallRecord>,
): CallRecord[] {
  const roots = new Set([...revisited, ...[...fresh].map(({ holder }) => rootOf(holder))]);
  const due = [...roots].flatMap(awaitedFromFrontend).filter((record) => fresh.has(record) || awaits(record));
  // A client that keeps the history and misses such a call misses its whole turn, and is given a new one.
  const isForgettable = (record: CallRecord) =>
    fresh.has(record) && !record.holder.parent && !resumes && history === "client";
  const lacksIds = ({ handedAs }: CallRecord) =>
    !handedAs || (held.has(handedAs.messageId) && !held.has(handedAs.wireId));

  const newMessageIds = new Map(due.map(({ holder }) => [holder, randomUUID()]));
  for (const record of due.filter((one) => lacksIds(one) && !isForgettable(one))) {
    const { call, holder } = record;
    const ids = fresh.has(record)
      ? { wireId: call.id, messageId: holder.turn.id }
      : { wireId: randomUUID(), messageId: newMessageIds.get(holder) as string };
    ledger.add({ type: "handed", callId: call.id, ...ids });
  }
  return due;
}
