import { estimateTurnTokens } from "../history/size.ts";
import { isFromPerson, type Turn, textOf, textPart, type UserTurn } from "../history/transcript.ts";
import { digestOf } from "../json.ts";
import type { PlannedRequest, Plugin } from "../loop/hook-points.ts";
import type { Run } from "../loop/run.ts";
import { type SummarySettings, summarize } from "./summary.ts";
import { withhold } from "./withheld.ts";

export type OverflowStrategy = "drop" | "summarize" | "fail";

/** The first `length` turns are replaced by `text`. */
interface Cut {
  length: number;
  text: string;
}

const DROPPED = "[Earlier messages were left out, because the conversation grew too long.]";
const SUMMARY_LABEL = "[A summary of the earlier conversation:]";

/** Cuts whole turns, and a turn holds its results, so no call is ever parted from its own. */
export function overflow(strategy: OverflowStrategy, settings: SummarySettings): Plugin {
  // A cut is recorded only once it has helped. Otherwise one huge message would cost a thread its whole past.
  const onTrial = new WeakMap<Run, Cut>();
  const currentCut = (run: Run) => onTrial.get(run) ?? recordedCut(run);

  async function cutDeeper(run: Run, request: PlannedRequest): Promise<Cut | undefined> {
    const earlier = currentCut(run);
    const length = nextCut(run.turns, earlier?.length ?? 0);
    if (length === 0) return undefined;
    // Taken from the request, so that what hooks keep from the model is kept from the summary too.
    const leaving = request.turns.slice(0, length - run.turns.length);
    const summary = strategy === "summarize" && (await summarize(run, settings, request.model, leaving));
    const fields = { turns: length, summarized: Boolean(summary) };
    run.session.logger.warn("The conversation was too long, so its oldest turns were cut.", fields);
    if (summary) return { length, text: `${SUMMARY_LABEL}\n${summary}` };
    return {
      length,
      text: earlier?.text.endsWith(DROPPED) ? earlier.text : `${earlier?.text ?? ""}\n${DROPPED}`.trim(),
    };
  }

  return {
    name: "overflow",

    beforeModel({ turns }, { run }) {
      const cut = currentCut(run);
      return cut && { turns: applyCut(turns, cut) };
    },

    async afterModel({ turn, error, request, retry }, { run }) {
      const tried = onTrial.get(run);
      if (turn && tried && onTrial.delete(run)) record(run, tried);
      if (error?.code !== "context_overflow" || strategy === "fail" || retry) return undefined;
      const cut = await cutDeeper(run, request);
      if (cut) onTrial.set(run, cut);
      else giveUpOnQuestion(run);
      return cut && { retry: true };
    },
  };
}

/** Otherwise the next message would have to cut all that came before this one, to be rid of it. */
function giveUpOnQuestion(run: Run): void {
  const last = run.turns.findLast((turn) => turn.role === "assistant" || isFromPerson(turn));
  if (last?.role === "user") withhold(run, last, "size");
}

function record({ turns, session }: Run, { length, text }: Cut): void {
  const through = (turns[length - 1] as Turn).id;
  session.ledger.add({ type: "summary", through, digest: fingerprint(turns.slice(0, length)), text });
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

/** A cut through the middle of an answer spares the message that is being answered. */
function applyCut(turns: readonly Turn[], { length, text }: Cut): Turn[] {
  const note: UserTurn = { role: "user", id: "earlier-turns", parts: [textPart(text)] };
  const next = turns[length];
  const question = next && !isFromPerson(next) && turns.slice(0, length).findLast(isFromPerson);
  return [note, ...(question ? [question] : []), ...turns.slice(length)];
}

/** Gives up half of what can go, and more to start on a user's turn. Returns 0 if nothing can go. */
function nextCut(turns: readonly Turn[], from: number): number {
  const staying = [turns.at(-1), turns.findLast(isFromPerson)];
  const sizes = turns.map((turn, index) => (index < from || staying.includes(turn) ? 0 : estimateTurnTokens(turn) + 1));
  const half = sizes.reduce((sum, size) => sum + size, 0) / 2;
  if (half === 0) return 0;
  let length = 0;
  for (let gone = 0; gone < half; length++) gone += sizes[length] as number;
  return Math.max(
    length,
    turns.findIndex((turn, index) => index >= length && isFromPerson(turn)),
  );
}
