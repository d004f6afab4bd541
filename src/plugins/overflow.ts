import { TurnbridgeError } from "../errors.ts";
import { estimateTurnTokens } from "../history/size.ts";
import { type Turn, textOf, textPart, type UserTurn } from "../history/transcript.ts";
import { digestOf } from "../json.ts";
import { type GenerateSettings, generate } from "../loop/generate.ts";
import type { PlannedRequest, Plugin } from "../loop/hook-points.ts";
import type { Run } from "../loop/run.ts";
import { withoutBlocked } from "./blocked-input.ts";

export type OverflowStrategy = "drop" | "summarize" | "fail";

/** The first `length` turns are replaced by `text`. */
interface Cut {
  length: number;
  text: string;
}

const DROPPED = "[Earlier messages were left out, because the conversation grew too long.]";
const SUMMARY_LABEL = "[A summary of the earlier conversation:]";
const SUMMARIZE =
  "Summarize the conversation so far for an assistant who will carry it on without seeing it. " +
  "Keep the user's goals, decisions, names, numbers and the results of tools. Call no tool.";

/** Cuts whole turns, and a turn holds its results, so no call is ever parted from its own. */
export function overflow(strategy: OverflowStrategy, settings: GenerateSettings): Plugin {
  return {
    name: "overflow",

    beforeModel({ turns }, { run }) {
      const cut = recordedCut(run);
      return cut && { turns: applyCut(turns, cut) };
    },

    async afterModel({ error, request, retry }, { run }) {
      if (error?.code !== "context_overflow" || strategy === "fail" || retry) return undefined;
      const { ledger, logger } = run.session;
      const earlier = recordedCut(run);
      const length = nextCut(run.turns, earlier?.length ?? 0);
      const cutTurns = run.turns.slice(0, length);
      const through = cutTurns.at(-1)?.id;
      if (through === undefined) return undefined;

      const summary = strategy === "summarize" ? await summarize(run, settings, request, cutTurns, earlier) : undefined;
      const text = summary ?? (earlier?.text.startsWith(SUMMARY_LABEL) ? earlier.text : DROPPED);
      ledger.add({ type: "summary", through, digest: fingerprint(cutTurns), text });
      logger.warn("The conversation was too long, so its oldest turns were cut.", {
        turns: length,
        summarized: !!summary,
      });
      return { retry: true };
    },
  };
}

/** The latest cut that still fits the history, which the client may have edited since. */
function recordedCut({ turns, session }: Run): Cut | undefined {
  for (const { through, digest, text } of session.ledger.thread.summaries.toReversed()) {
    const length = turns.findLastIndex(({ id }, index) => id === through && index < turns.length - 1) + 1;
    if (length > 0 && fingerprint(turns.slice(0, length)) === digest) return { length, text };
  }
  return undefined;
}

/** Only what a turn keeps when the client replays it. */
function fingerprint(turns: readonly Turn[]): string {
  const substance = (part: Turn["parts"][number]) =>
    "source" in part ? part.source : part.type === "call" ? part.id : [];
  return digestOf(turns.map(({ parts }) => [textOf(parts), parts.flatMap<unknown>(substance)]));
}

/** The request that the model is working on stays, even if the cut runs past it. */
function applyCut(turns: readonly Turn[], { length, text }: Cut): Turn[] {
  const lastRequest = turns.findLastIndex(({ role }) => role === "user");
  const note: UserTurn = { role: "user", id: "earlier-turns", parts: [textPart(text)] };
  return [note, ...turns.filter((_, index) => index >= length || index === lastRequest)];
}

/** Gives up half of what is left, and more to start on a user's turn. Returns 0 if only the last turn is left. */
function nextCut(turns: readonly Turn[], from: number): number {
  const sizes = turns.slice(from, -1).map(estimateTurnTokens);
  if (sizes.length === 0) return 0;
  let toCut = sizes.reduce((sum, size) => sum + size) / 2;
  const half =
    from +
    1 +
    sizes.findIndex((size) => {
      toCut -= size;
      return toCut <= 0;
    });
  return Math.max(
    half,
    turns.findIndex(({ role }, index) => index >= half && role === "user"),
  );
}

/** Returns undefined if no summary can be had of these turns. They are dropped then. */
async function summarize(
  run: Run,
  settings: GenerateSettings,
  { model, instructions, tools }: PlannedRequest,
  cutTurns: readonly Turn[],
  earlier: Cut | undefined,
): Promise<string | undefined> {
  const ask: UserTurn = { role: "user", id: "summarize", parts: [textPart(SUMMARIZE)] };
  const all = withoutBlocked([...cutTurns, ask], run.session.ledger.thread.blocked);
  let summary = "";
  try {
    const request = { model, instructions, tools, turns: earlier ? applyCut(all, earlier) : all };
    const { stopReason } = await generate(run, settings, request, (delta) => {
      if (delta.type === "text") summary += delta.text;
    });
    return summary.trim() === "" || stopReason.startsWith("blocked") ? undefined : `${SUMMARY_LABEL}\n${summary}`;
  } catch (error) {
    if (error instanceof TurnbridgeError && error.code === "context_overflow") return undefined;
    throw error;
  }
}
