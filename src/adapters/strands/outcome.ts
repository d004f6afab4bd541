import type { AgentResult } from "@strands-agents/sdk";
import { TurnbridgeError } from "../../errors.ts";
import type { AssistantTurn } from "../../history/transcript.ts";
import type { Halt } from "../../ledger/entries.ts";
import { ABORTED, failed, type Outcome, WAITING } from "../../run/loop.ts";
import type { Run } from "../../run/run.ts";
import { finishedBy } from "../../run/settle.ts";

export const CANCELLED: Halt = { status: "cancelled", stopReason: "hook" };
export const OUT_OF_STEPS: Halt = { status: "cancelled", stopReason: "max_steps" };

const STRAY_INTERRUPT = "A Strands agent can pause only in its own tools, and in its hooks and middleware around them.";

/** `turn` is the last that the agent made or came back to. */
export function outcomeOf(run: Run, result: AgentResult, turn: AssistantTurn | undefined): Outcome {
  const { stopReason, structuredOutput } = result;
  if (stopReason === "cancelled") return run.signal.aborted ? ABORTED : CANCELLED;
  if (stopReason === "limitTurns") return OUT_OF_STEPS;
  if (structuredOutput !== undefined) return { status: "finished", output: structuredOutput };
  return turn ? finishedBy(turn) : { status: "finished" };
}

export function pausedAt(run: Run, turn: AssistantTurn | undefined): Outcome {
  if (run.signal.aborted) return ABORTED;
  return turn && run.mustWait(turn) ? WAITING : failed(new TurnbridgeError("misconfigured", STRAY_INTERRUPT));
}
