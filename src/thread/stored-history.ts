/** Server history: the ledger holds the conversation, and a request can only add to it. */
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { TurnbridgeError } from "../errors.ts";
import { repeatDetector } from "../history/repeats.ts";
import { type MessageOf, type ReplayedMessage, readContent, readResult } from "../history/replayed.ts";
import { textOf } from "../history/transcript.ts";
import type { Thread } from "../ledger/thread.ts";

const TITLE_LENGTH = 100;

/** The stored conversation, with each recorded turn as its id alone. */
export function storedMessages({ timeline }: Thread): ReplayedMessage[] {
  // A thread that began under client history was taken over from a replay, which says where its turns go.
  const wasReplayed = timeline.some((item) => "role" in item && item.role === "assistant");
  const start = wasReplayed ? timeline.findIndex((item) => "role" in item) : 0;
  return timeline.slice(start).map((item) => ("role" in item ? item : { id: item.turn.id, role: "assistant" }));
}

/** What the request adds. Only a thread's first request can bring the assistant's side along. */
export function unstoredMessages(thread: Thread, sent: readonly ReplayedMessage[]): ReplayedMessage[] {
  const stored = thread.timeline.filter((item) => "role" in item);
  const unansweredFrom = sent.findLastIndex(({ role }) => role === "assistant") + 1;
  refuseEdit(
    stored,
    sent.slice(unansweredFrom).findLast(({ role }) => role === "user"),
  );
  const storedIds = new Set(stored.map(({ id }) => id));
  const awaited = unansweredCalls(stored);
  const closingFrom = sent.findLastIndex(({ role }) => role !== "tool") + 1;

  function kept(message: ReplayedMessage, index: number): ReplayedMessage | [] {
    if (stored.length === 0) return message.role === "activity" || message.role === "reasoning" ? [] : message;
    // Without an id, only its place tells a new message from a replayed one.
    if (storedIds.has(message.id) || (message.id === "" && index < unansweredFrom)) return [];
    if (message.role !== "tool") return isFromPerson(message) ? message : [];
    if (awaited.has(message.toolCallId)) return message;
    // A2UI reports a click as the result of a call of its own making. It is kept as what it is: the client's word.
    const isNote = index >= closingFrom && !thread.call(message.toolCallId);
    return isNote ? { id: message.id, role: "developer", content: textOf(readResult(message).content) } : [];
  }
  const isRepeat = repeatDetector();
  return sent
    .flatMap(kept)
    .filter((message) => message.role === "tool" || !isRepeat(message))
    .map((message) => (message.id === "" ? { ...message, id: randomUUID() } : message));
}

/** Calls that came with a conversation that was taken over. */
function unansweredCalls(stored: readonly ReplayedMessage[]): Set<string> {
  const ids = new Set<string>();
  for (const message of stored) {
    if (message.role === "assistant") for (const { id } of message.toolCalls ?? []) ids.add(id);
    else if (message.role === "tool") ids.delete(message.toolCallId);
  }
  return ids;
}

export function titleOf(messages: readonly ReplayedMessage[]): string | undefined {
  const first = messages.find((message): message is MessageOf<"user"> => message.role === "user");
  return textOf(readContent(first?.content)).trim().slice(0, TITLE_LENGTH).toWellFormed() || undefined;
}

/** Ignoring an edit of the message that is to be answered would lose what the user typed. */
function refuseEdit(stored: readonly ReplayedMessage[], last: ReplayedMessage | undefined): void {
  if (!last || !isFromPerson(last)) return;
  const namesakes = stored.filter(isFromPerson).filter(({ id }) => id === last.id);
  const isSame = ({ content }: typeof last) => isDeepStrictEqual(readContent(content), readContent(last.content));
  if (namesakes.length === 0 || namesakes.some(isSame)) return;
  throw new TurnbridgeError("message_conflict", "A stored message cannot be changed. Send this one under a new id.");
}

function isFromPerson(message: ReplayedMessage): message is MessageOf<"user" | "system" | "developer"> {
  return message.role === "user" || message.role === "system" || message.role === "developer";
}
