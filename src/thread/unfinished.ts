/** What the model is told of recorded calls that the conversation has moved on from. None of it is recorded. */
import { errorResult, type ToolResult, type Turn } from "../history/transcript.ts";
import type { CallRecord, Thread } from "../ledger/thread.ts";
import { unknownOutcome } from "../loop/results.ts";

/** Such a call is not run now, even if it was approved: the user may have changed their mind since. */
export function withUnfinishedClosed(turns: Turn[], { calls }: Thread, stillDue: ReadonlySet<Turn>): Turn[] {
  const left = calls.filter(({ call, holder }) => !call.result && !call.runBy && !stillDue.has(holder.turn));
  if (left.length === 0) return turns;
  const holders = new Set<Turn>(left.map(({ holder }) => holder.turn));
  const results = new Map<unknown, ToolResult | undefined>(left.map((record) => [record.call, knownOf(record)]));
  return turns.map((turn) => {
    if (turn.role === "user" || !holders.has(turn)) return turn;
    return {
      ...turn,
      parts: turn.parts.map((part) => (results.get(part) ? { ...part, result: results.get(part) } : part)),
    };
  });
}

/** Returns undefined if nothing is known beyond the lack of a result. */
function knownOf(record: CallRecord): ToolResult | undefined {
  if (!record.attempt) return errorResult("The run ended before this call began. It did not run.");
  const done = [...new Set(succeededUnder(record))];
  if (done.length === 0) return undefined;
  return unknownOutcome(`the sub-agent did not finish, though it had already used ${done.join(", ")}`);
}

/** Names alone, since a sub-agent's messages are not for its parent's model. */
function succeededUnder({ children }: CallRecord): string[] {
  return children
    .flatMap(({ calls }) => calls)
    .flatMap((record) =>
      record.call.result && !record.call.result.isError ? record.call.name : succeededUnder(record),
    );
}
