import { wait } from "../abort.ts";
import { TurnbridgeError } from "../errors.ts";
import { type Turn, textPart, type UserTurn } from "../history/transcript.ts";
import { MAX_ATTEMPTS } from "../loop/frame.ts";
import { type GenerateSettings, generate } from "../loop/generate.ts";
import type { Run } from "../loop/run.ts";
import type { Model } from "../models/model.ts";
import { delayAfter, type RetryStrategy } from "./retry.ts";

export type SummarySettings = GenerateSettings & { retry: RetryStrategy };

const INSTRUCTIONS = "You summarize a conversation for an assistant who will carry it on without seeing it.";
const ASK: UserTurn = {
  role: "user",
  id: "summarize",
  parts: [
    textPart("Summarize the conversation so far. Keep the user's goals, decisions, names, numbers and tool results."),
  ],
};

/** Returns undefined if these turns are too long as well, or the model gives no summary of them. */
export async function summarize(
  run: Run,
  settings: SummarySettings,
  model: Model,
  turns: readonly Turn[],
): Promise<string | undefined> {
  const request = { model, instructions: INSTRUCTIONS, tools: [], turns: [...turns, ASK] };
  for (let attempt = 1; ; attempt++) {
    let summary = "";
    try {
      const { stopReason } = await generate(run, settings, request, (delta) => {
        if (delta.type === "text") summary += delta.text;
      });
      return stopReason.startsWith("blocked") ? undefined : summary.trim() || undefined;
    } catch (cause) {
      if (run.signal.aborted || attempt === MAX_ATTEMPTS) throw cause;
      const error = TurnbridgeError.from(cause);
      if (error.code === "context_overflow") return undefined;
      const delayMs = await delayAfter({ attempt, error }, settings.retry, run);
      if (delayMs === undefined) throw error;
      await wait(delayMs, run.signal);
    }
  }
}
