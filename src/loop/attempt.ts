import { z } from "zod";
import { deferred, onAbort } from "../abort.ts";
import { ToolError } from "../errors.ts";
import type { ToolResult } from "../history/transcript.ts";
import { asStored, type JsonObject } from "../json.ts";
import type { CallRecord } from "../ledger/thread.ts";
import { contextOf, type ToolContext } from "./context.ts";
import type { LoopEvent } from "./events.ts";
import type { Frame } from "./frame.ts";
import { PAUSED, type Questions } from "./questions.ts";
import { failure, NOT_BEGUN, timedOut, UnknownOutcomeError, unknownOutcome } from "./results.ts";
import { conform, jsonObjectShape, nameShape } from "./shapes.ts";
import type { StateUpdater } from "./state.ts";
import { type LeafTool, toResult } from "./tool.ts";

export interface Attempt {
  result: ToolResult;
  error?: unknown;
  /** Why nobody knows whether the tool took effect. */
  unknown?: "timeout" | "abort" | "crash" | "outcome_unknown";
}

export const ABORTED_ATTEMPT: Attempt = { result: unknownOutcome("the call was aborted"), unknown: "abort" };

const activityShape = z.object({ type: nameShape, content: jsonObjectShape, id: nameShape.optional() });

export function thrown(error: unknown): Attempt {
  if (!(error instanceof UnknownOutcomeError)) return { result: failure(error), error };
  return { result: unknownOutcome(error.message), error, unknown: "outcome_unknown" };
}

/** A call that a person has answered for is theirs, and finishes whether or not the client stays. */
export function wasAnswered(record: CallRecord): boolean {
  return record.pauses.length > 0 || record.holder.pauses.length > 0;
}

/** Runs a tool's own code once, until it returns, throws, asks, times out or outstays an abort. */
export async function attemptLeaf(
  frame: Frame,
  record: CallRecord,
  questions: Questions,
  { run: runTool, timeoutMs }: LeafTool,
  input: unknown,
): Promise<Attempt | typeof PAUSED> {
  const { signal, limits } = frame.run.session;
  if (signal.aborted && !wasAnswered(record)) return { result: NOT_BEGUN };
  const controller = new AbortController();
  const givenUp = deferred<Attempt>();
  const timers: NodeJS.Timeout[] = [];
  let live = true;

  if (timeoutMs !== undefined) {
    const timeOut = () => {
      givenUp.resolve({ result: timedOut(timeoutMs), unknown: "timeout" });
      controller.abort(new DOMException("The tool timed out.", "TimeoutError"));
    };
    timers.push(setTimeout(timeOut, timeoutMs));
  }
  const unlink = onAbort(signal, () => {
    if (wasAnswered(record)) return;
    timers.push(setTimeout(givenUp.resolve, limits.abortGraceMs, ABORTED_ATTEMPT));
    controller.abort(signal.reason);
  });

  async function invoke(): Promise<Attempt> {
    const ctx = toolContext(frame, record, questions, controller.signal, () => live);
    let returned: unknown;
    try {
      returned = await runTool(input as never, ctx);
    } catch (error) {
      return controller.signal.aborted && !(error instanceof ToolError) ? ABORTED_ATTEMPT : thrown(error);
    }
    try {
      return { result: toResult(returned) };
    } catch (error) {
      return thrown(new UnknownOutcomeError("the tool ran, but what it returned is not JSON", { cause: error }));
    }
  }

  try {
    const attempt = await questions.unlessPaused(invoke(), givenUp.promise);
    if (attempt === PAUSED) controller.abort(new DOMException("The tool is paused.", "AbortError"));
    return attempt;
  } finally {
    live = false;
    timers.forEach(clearTimeout);
    unlink();
  }
}

/** A tool may run on after its attempt is over. From then on it has no say in the run. */
function toolContext(
  { name, run }: Frame,
  record: CallRecord,
  questions: Questions,
  signal: AbortSignal,
  isLive: () => boolean,
): ToolContext {
  const callId = record.call.id;
  const emit = (event: LoopEvent) => void (isLive() && run.emit(event));
  const activity: ToolContext["activity"] = (given) => {
    const { type, content, id = `${type}-${callId}` } = conform("An activity", activityShape, given);
    emit({ type: "activity", id, activityType: type, content });
  };
  const never = new Promise<never>(() => {});
  return contextOf(run.session, name, {
    callId,
    signal,
    activity,
    progress: (content: JsonObject) => activity({ type: "progress", content }),
    emit: (name: string, value?: unknown) =>
      emit({ type: "custom", name: conform("An event's name", nameShape, name), value: asStored(value) ?? {} }),
    setState: (updater: StateUpdater<JsonObject>) => void (isLive() && run.session.state.update(updater)),
    interrupt: ((question) => (isLive() ? questions.interrupt(question) : never)) as ToolContext["interrupt"],
    once: <T>(key: string, work: () => T | Promise<T>) => (isLive() ? questions.once(record, key, work) : never),
  });
}
