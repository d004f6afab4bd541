/** Holds a request up against the thread's ledger, and changes neither. */
import { idsIn, type ReplayedMessage, readResult, supersedes } from "../history/replayed.ts";
import type { EntryOf } from "../ledger/entries.ts";
import { type CallRecord, type Pause, rootOf, type Thread, type TurnRecord, wireIdOf } from "../ledger/thread.ts";
import { Holdings } from "./holdings.ts";
import type { HistoryMode, ResumeEntry, RunRequest } from "./request.ts";
import { storedMessages, unstoredMessages } from "./stored-history.ts";

export interface Intake {
  messages: readonly ReplayedMessage[];
  /** Those of `messages` that server history does not hold yet. */
  unstored: readonly ReplayedMessage[];
  frontendResults: ReadonlyMap<CallRecord, EntryOf<"result">>;
  /** The open pauses that this caller may know of. */
  open: Pause[];
  /** The last top-level turn that the resume refers to. */
  resumes: TurnRecord | undefined;
  /** Top-level turns that are paused or resumed, and all that followed from them, oldest first. */
  owed: TurnRecord[];
  /** Top-level turns in which the client holds a backend call without its result. */
  unresolved: TurnRecord[];
  held: Holdings;
  /** Whether the client has been given this frontend call. */
  hasHad(record: CallRecord): boolean;
  /** An earlier request brought the same answers or, under server history, the same messages. */
  isRepeat: boolean;
}

export function takeIn(thread: Thread, request: RunRequest, history: HistoryMode): Intake {
  const isServer = history === "server";
  const held = new Holdings(request.messages);
  const unstored = isServer ? unstoredMessages(thread, request.messages) : [];
  const frontendResults = frontendResultsIn(thread, request.messages);
  const named = request.resume.flatMap(({ interruptId }) => thread.pause(interruptId) ?? []);
  const resumed = new Set(named.map(({ holder }) => rootOf(holder)));
  const open = [...thread.openPauses];
  const visible = isServer || request.caller.scope !== "" ? open : heldBy(request, thread, resumed, open);
  const owed = withContinuations(thread, [...resumed, ...visible.map(({ holder }) => rootOf(holder))]);
  const answersNothingNew = named.every(({ answer }) => answer);
  const bringsNothingNew = isServer ? unstored.length + frontendResults.size === 0 : named.length > 0;
  const isRepeat = answersNothingNew && bringsNothingNew;
  // Under server history a request does not show what its client holds, but a repeat shows that it missed something.
  const hasHad = (record: CallRecord) => (isServer ? !!record.handedAs && !isRepeat : held.has(wireIdOf(record)));
  const lacksResult = ({ call, holder }: CallRecord) =>
    !holder.parent && !call.runBy && !held.answerTo(call.id) && held.has(call.id);
  return {
    messages: isServer ? storedMessages(thread).concat(unstored) : withoutLostAnswers(thread, request),
    unstored,
    frontendResults,
    open: visible,
    resumes: owed.findLast((root) => resumed.has(root)),
    owed,
    unresolved: isServer ? [] : thread.calls.filter(lacksResult).map(({ holder }) => holder),
    held,
    hasHad,
    isRepeat,
  };
}

/** A client can answer only a frontend call, and never one that the server has answered. */
function frontendResultsIn(thread: Thread, messages: readonly ReplayedMessage[]): Intake["frontendResults"] {
  const results = new Map<CallRecord, EntryOf<"result">>();
  for (const message of messages) {
    if (message.role !== "tool") continue;
    const record = thread.call(message.toolCallId);
    if (record?.call.runBy !== "frontend" || (record.call.result && record.answeredBy === undefined)) continue;
    const result = readResult(message);
    const earlier = results.get(record)?.result ?? record.call.result;
    if (earlier && !supersedes(result, earlier)) continue;
    results.set(record, { type: "result", callId: record.call.id, result, messageId: message.id });
  }
  return results;
}

/** CopilotKit writes each answer into the history as the call's result. With its pause lost, it would pass for one. */
function withoutLostAnswers(thread: Thread, { messages, resume }: RunRequest): readonly ReplayedMessage[] {
  const lost = resume.filter(({ interruptId }) => !thread.pause(interruptId));
  if (lost.length === 0) return messages;
  const asWritten = (entry: ResumeEntry) =>
    JSON.stringify(("payload" in entry ? entry.payload : undefined) ?? { status: entry.status });
  const standIns = new Set<unknown>(lost.map(asWritten));
  const from = messages.findLastIndex(({ role }) => role === "assistant");
  return messages.filter(
    (message, index) =>
      index < from || message.role !== "tool" || !standIns.has(message.content) || thread.call(message.toolCallId),
  );
}

/** Without a scope a thread id proves nothing, so a pause is known only to those who hold one of its random ids. */
function heldBy({ messages }: RunRequest, thread: Thread, resumed: Set<TurnRecord>, open: Pause[]): Pause[] {
  if (open.length === 0) return open;
  const referred = messages.flatMap(idsIn).flatMap((id) => thread.turn(id) ?? []);
  const held = new Set([...withContinuations(thread, [...resumed]), ...referred.map(rootOf)]);
  return open.filter(({ holder }) => held.has(rootOf(holder)));
}

function withContinuations(thread: Thread, roots: TurnRecord[]): TurnRecord[] {
  if (roots.length === 0) return roots;
  const found = new Set(roots);
  for (const { continuation } of found) for (const next of continuation) found.add(next);
  return thread.timeline.filter((item): item is TurnRecord => "turn" in item && found.has(item));
}
