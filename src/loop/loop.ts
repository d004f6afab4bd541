import { callsOf } from "../history/transcript.ts";
import type { Rest } from "../ledger/entries.ts";
import { cancelledByHook, type Frame } from "./frame.ts";
import { modelStep } from "./model-step.ts";
import { failed, type Outcome } from "./run.ts";
import { cancelPending, toolStep } from "./tool-step.ts";

/** Asks the model and runs its calls until it comes to rest, and again for as long as a hook has further input. */
export async function runLoop(frame: Frame): Promise<Outcome> {
  const { run, hooks, ctx } = frame;
  const { turns, pending } = run;
  let steps = 0;

  async function start(): Promise<Rest> {
    const { cancel } = await hooks.before("beforeRun", { turns, resumed: pending.length > 0 }, ctx);
    if (!cancel) return proceed();
    await cancelPending(frame);
    return cancelledByHook(frame, cancel);
  }

  async function proceed(input?: string): Promise<Rest> {
    for (let prompt = input; ; prompt = undefined) {
      const recorded = pending.shift();
      if (!recorded && steps++ >= frame.maxSteps) return { status: "cancelled", stopReason: "max_steps" };
      const step = recorded ?? (await modelStep(frame, prompt));
      if ("status" in step) return step;
      if (callsOf(step.turn).length === 0) return { status: "finished", stopReason: step.turn.stopReason };
      const rest = await toolStep(frame, step, { isFresh: !recorded });
      if (rest) return rest;
    }
  }

  for (let running = start(); ; ) {
    const { outcome, input } = await hooks.afterRun({ outcome: await running.catch(failed), turns }, ctx);
    if (outcome.status !== "finished" || !input) return outcome;
    running = proceed(input);
  }
}
