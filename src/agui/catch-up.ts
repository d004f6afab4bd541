/** Brings a client that has missed part of a thread up to date. */
import type { Message } from "@ag-ui/core";
import { parseArguments, type ReplayedMessage } from "../history/replayed.ts";
import { type CallRecord, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { Opening } from "../thread/request.ts";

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

/** The turns of which the client holds something that only a snapshot can take away. */
export function spoiltTurns({ thread, held, owed }: Opening, inPlay: ReadonlySet<TurnRecord>): TurnRecord[] {
  // CopilotKit writes a tool message of its own for each approval that it answers, and then discards the real one.
  function hasStandIn(record: CallRecord): boolean {
    const mayHaveOne = record.pauses.length > 0 || (!record.call.result && inPlay.has(rootOf(record.holder)));
    return mayHaveOne && !!held.answerTo(record.call.id) && !held.hasResultOf(record);
  }
  // The connection broke before the snapshot that took the call back.
  function holdsWithdrawn({ call, holder, handedAs }: CallRecord): boolean {
    return !call.result && handedAs?.wireId !== call.id && owed.includes(rootOf(holder)) && held.has(call.id);
  }
  return thread.calls
    .filter((record) => (record.call.runBy === "frontend" ? holdsWithdrawn(record) : hasStandIn(record)))
    .map(({ holder }) => rootOf(holder));
}
