/** A run's first event and its last. */
import { type Event, EventType, PROTOCOL_VERSION, type RunFinishedEvent, type RunFinishedOutcome } from "@ag-ui/core";
import { spelledOut } from "../json.ts";
import { wireIdOf } from "../ledger/thread.ts";
import type { Outcome } from "../loop/run.ts";
import { openInterrupts } from "../thread/interrupts.ts";
import type { Ending } from "../thread/request.ts";
import type { Input } from "./input.ts";

export function firstEvent({ threadId, runId, parentRunId }: Input): Event {
  return {
    type: EventType.RUN_STARTED,
    threadId,
    runId,
    protocolVersion: PROTOCOL_VERSION,
    ...(parentRunId && { parentRunId }),
  };
}

export function lastEvents({ threadId, runId, resume }: Input, ending: Ending): Event[] {
  const { outcome, usage = [] } = ending;
  const used = usage.length > 0 && { usage: [...usage] };
  const finished = (how: Partial<RunFinishedEvent>): Event => ({
    type: EventType.RUN_FINISHED,
    threadId,
    runId,
    ...how,
  });
  if (outcome.status === "failed") {
    const { code, publicMessage: message } = outcome.error;
    const error = { type: EventType.RUN_ERROR, code, message, ...used } as const;
    // CopilotKit keeps its interrupts pending, and refuses every message, until it has seen RUN_FINISHED.
    return resume.length === 0 ? [error] : [finished({ outcome: { type: "cancelled" } }), error];
  }
  const stopReason = "stopReason" in outcome && outcome.stopReason;
  const metadata = stopReason && { metadata: { stopReason } };
  return [finished({ outcome: outcomeOf(ending), ...resultOf(outcome), ...metadata, ...used })];
}

function outcomeOf(ending: Ending): RunFinishedOutcome {
  const interrupts = openInterrupts(ending);
  if (interrupts.length > 0) return { type: "interrupt", interrupts };
  if (ending.outcome.status === "cancelled") return { type: "cancelled" };
  const pendingToolCallIds = (ending.handover ?? []).map(wireIdOf);
  return { type: "success", ...(pendingToolCallIds.length > 0 && { pendingToolCallIds }) };
}

/** AG-UI has no null result. */
export function resultOf(outcome: Outcome): { result?: unknown } {
  const output = outcome.status === "finished" ? (outcome.output ?? undefined) : undefined;
  return output === undefined ? {} : { result: spelledOut(output) };
}
