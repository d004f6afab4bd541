/** Brings a client that has missed part of a thread up to date. */
import type { Message } from "@ag-ui/core";
import { parseArguments, type ReplayedMessage, readResult } from "../history/replayed.ts";
import { textOf } from "../history/transcript.ts";
import { rootOf, type Thread, type TurnRecord } from "../ledger/thread.ts";

/**
 * The messages of `wanted` to stream to a client that has `held`. Returns undefined if only a snapshot will do:
 * events cannot correct a message, send a user's, or speak for a sub-agent that is not running.
 */
export function streamable(
  held: readonly (Message | ReplayedMessage)[],
  wanted: readonly Message[],
): Message[] | undefined {
  const copies = new Map((held as Message[]).map((message) => [message.id, message]));
  const answered = new Set(held.flatMap((message) => (message.role === "tool" ? message.toolCallId : [])));
  const holds = (message: Message) =>
    copies.has(message.id) || (message.role === "tool" && answered.has(message.toolCallId));
  const lacking = wanted.filter((message) => !holds(message));
  const canStream = ({ role, subagentRunId }: Message) =>
    subagentRunId === undefined && (role === "assistant" || role === "tool" || role === "reasoning");
  return lacking.every(canStream) && wanted.every((message) => !isDamaged(copies.get(message.id), message))
    ? lacking
    : undefined;
}

function isDamaged(copy: Message | undefined, whole: Message): boolean {
  if (copy?.role !== "assistant" || whole.role !== "assistant") return false;
  const copiedArgs = new Map(copy.toolCalls?.map((call) => [call.id, call.function.arguments ?? ""]));
  const isWhole = (args: string | undefined, ours: string) => args === ours || (!!args && !!parseArguments(args));
  const hasCalls = (whole.toolCalls ?? []).every((call) => isWhole(copiedArgs.get(call.id), call.function.arguments));
  return !hasCalls || (copy.content ?? "") !== (whole.content ?? "");
}

/**
 * The turns for which the client holds a tool message of its own making. CopilotKit writes one for each approval
 * that it answers, and then discards the real result.
 */
export function withStandIns(
  thread: Thread,
  sent: readonly ReplayedMessage[],
  inPlay: ReadonlySet<TurnRecord>,
): TurnRecord[] {
  return sent.flatMap((message) => {
    const record = message.role === "tool" ? thread.call(message.toolCallId) : undefined;
    if (message.role !== "tool" || !record || record.call.runBy === "frontend") return [];
    const root = rootOf(record.holder);
    const { result } = record.call;
    if (!result) return inPlay.has(root) ? root : [];
    return record.pauses.length > 0 && textOf(result.content) !== textOf(readResult(message).content) ? root : [];
  });
}
