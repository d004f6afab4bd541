import type { JsonObject, JsonSchema } from "../json.ts";
import type { Pause } from "../ledger/thread.ts";
import { askedAgain } from "../loop/questions.ts";
import type { Ending, Problem } from "./request.ts";

/** An open pause as its caller sees it. The shape is AG-UI's. */
export interface OpenInterrupt {
  id: string;
  reason: "tool_call" | "input_required";
  message: string;
  toolCallId?: string;
  subagentRunId?: string;
  responseSchema?: JsonSchema;
  expiresAt?: string;
  /** `tool` and `input` for an approval, `name` for a question, and `problem` if it is asked again. */
  metadata: { tool?: string; input?: JsonObject; name?: string; problem?: Problem };
}

export function openInterrupts({ pauses = [], problems }: Pick<Ending, "pauses" | "problems">): OpenInterrupt[] {
  return pauses.map((pause) => describe(pause, problems?.get(pause)));
}

function describe({ interrupt, call, holder }: Pause, problem: Problem | undefined): OpenInterrupt {
  const { id, name, message, approval, responseSchema, expiresAt } = interrupt;
  const wasRefused = problem !== undefined && problem.code !== "unanswered";
  return {
    id,
    reason: approval ? "tool_call" : "input_required",
    message: wasRefused ? askedAgain(message, problem.message) : message,
    ...(call && { toolCallId: call.call.id }),
    ...(holder.parent && { subagentRunId: holder.parent.call.id }),
    ...(responseSchema && { responseSchema }),
    ...(expiresAt && { expiresAt }),
    metadata: {
      ...(approval ? { tool: approval.tool, input: approval.input } : { name }),
      ...(problem && { problem }),
    },
  };
}
