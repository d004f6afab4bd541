import { TurnbridgeError } from "../errors.ts";
import { callsOf, isOwedCall, type ToolResult } from "../history/transcript.ts";
import type { Rest } from "../ledger/entries.ts";
import type { CallRecord, TurnRecord } from "../ledger/thread.ts";
import { wasAnswered } from "./attempt.ts";
import { callStep } from "./call-step.ts";
import { contextOf } from "./context.ts";
import type { Frame } from "./frame.ts";
import { PAUSED, Questions } from "./questions.ts";
import { cancelled, DECLINED } from "./results.ts";
import { ABORTED, WAITING } from "./run.ts";

/**
 * Settles a recorded turn's calls, whether the model has just made them or a resume comes back to them.
 * Resolves to undefined if the model should speak next.
 */
export async function toolStep(
  frame: Frame,
  record: TurnRecord,
  { isFresh }: { isFresh: boolean },
): Promise<Rest | undefined> {
  const { run, hooks, ctx, tools } = frame;
  const calls = callsOf(record.turn);
  const error = await settleCalls(frame, record).then(() => undefined, TurnbridgeError.from);
  // A prediction that no tool made true would come back as the client's state, even if its call were denied.
  if (isFresh && calls.some(({ name }) => tools.get(name)?.predictState)) run.session.state.resync();

  const isAwaited = (open: CallRecord) => open.call.runBy !== "frontend" || isFresh || run.session.awaits(open);
  const isWaiting = openCalls(record).some(isAwaited);
  if (isWaiting && !error && !run.signal.aborted) return WAITING;

  const { end, output } = await hooks.after("afterTools", { calls, error }, ctx);
  if (error) throw error;
  if (run.signal.aborted) return run.pending.length > 0 ? undefined : ABORTED;
  // A message that came after this turn still needs its answer.
  if (!end || run.turns.at(-1) !== record.turn) return undefined;
  if (typeof end === "string") run.say(end);
  return { status: "finished", output };
}

/** Closes the calls that a cancelled run would have begun, since no later run comes back to them. */
export async function cancelPending({ run }: Frame): Promise<void> {
  for (const { call, attempt } of run.pending.flatMap(openCalls)) {
    if (call.runBy !== "frontend" && !attempt) await run.recordResult(call.id, cancelled(true));
  }
}

function openCalls({ calls }: TurnRecord): CallRecord[] {
  return calls.filter(({ call }) => isOwedCall(call) && !call.result);
}

async function settleCalls(frame: Frame, record: TurnRecord): Promise<void> {
  const open = openCalls(record);
  const refusal = await admit(frame, record);
  if (refusal === PAUSED) return;
  if (refusal) return allOf(open.map(({ call }) => frame.run.recordResult(call.id, refusal)));

  const ours = open.filter(({ call }) => call.runBy !== "frontend" || call.malformed);
  const mayStart = (call: CallRecord) => !frame.run.signal.aborted || wasAnswered(call) || call.children.length > 0;
  if (frame.toolExecution === "concurrent") return allOf(ours.filter(mayStart).map((call) => callStep(frame, call)));
  for (const next of ours) {
    if (mayStart(next)) await callStep(frame, next);
    if (!next.call.result) return;
  }
}

/** Asks the hooks about the turn as a whole, unless its calls are under way. Returns their result if none may run. */
async function admit({ name, run, hooks }: Frame, record: TurnRecord): Promise<ToolResult | typeof PAUSED | undefined> {
  const questions = new Questions(run.session, record);
  if (questions.declined) return DECLINED;
  const isUnderWay = ({ call, attempt, pauses }: CallRecord) =>
    isOwedCall(call) && (call.result || attempt || pauses[0]);
  if (!hooks.has("beforeTools") || record.calls.some(isUnderWay)) return undefined;

  const ctx = contextOf(run.session, name, { run, interrupt: questions.interrupt });
  const decided = await questions.unlessPaused(hooks.before("beforeTools", { calls: callsOf(record.turn) }, ctx));
  if (decided === PAUSED) return PAUSED;
  return decided.cancel ? cancelled(decided.cancel) : undefined;
}

/** Unlike `Promise.all`, it leaves no tool running behind a failure. */
async function allOf(steps: Promise<void>[]): Promise<void> {
  for (const step of await Promise.allSettled(steps)) if (step.status === "rejected") throw step.reason;
}
