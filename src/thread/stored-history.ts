/** Server history: the ledger holds the conversation, and a request can only add to it. */
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { TurnbridgeError } from "../errors.ts";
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
  refuseEdit(stored, sent.at(-1));
  const storedIds = new Set(stored.map(({ id }) => id));
  const offered =
    stored.length === 0 ? sent.filter(isSpoken) : [...sent.filter(isFromPerson), ...notesIn(thread, sent)];
  return offered
    .filter(({ id }) => !storedIds.has(id))
    .map((message) => (message.id === "" ? { ...message, id: randomUUID() } : message));
}

/** A2UI reports a click as the result of a call of its own making. It is kept as what it is: the client's word. */
function notesIn(thread: Thread, sent: readonly ReplayedMessage[]): ReplayedMessage[] {
  return sent.slice(sent.findLastIndex(({ role }) => role !== "tool") + 1).flatMap((message) => {
    if (message.role !== "tool" || thread.call(message.toolCallId)) return [];
    return { id: message.id, role: "developer", content: textOf(readResult(message).content) };
  });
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

function isSpoken({ role }: ReplayedMessage): boolean {
  return role !== "activity" && role !== "reasoning";
}
