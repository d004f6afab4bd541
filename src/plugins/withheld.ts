/** What a provider refused once it would refuse in every later request too, so a note takes its place. */
import { type Content, isFromPerson, type Turn, textPart } from "../history/transcript.ts";
import { digestOf } from "../json.ts";
import type { Refusal } from "../ledger/entries.ts";
import type { Plugin } from "../loop/hook-points.ts";
import type { Run } from "../loop/run.ts";

const BLOCKED = "[A guardrail blocked this message.]";
const TOO_LONG = "[This message was left out, because it is too long for the model.]";
const REFUSED = "[An attachment was left out, because the model's provider refused it or one that came with it.]";

export const withheld: Plugin = {
  name: "withheld",

  beforeModel({ turns }, { run }) {
    const { blocked } = run.session.ledger.thread;
    const asking = turns.findLast(isFromPerson);
    return {
      turns: turns.map((turn) => {
        if (turn.role === "assistant" && turn.prompt && turn.stopReason === "blocked_input") {
          return { ...turn, prompt: BLOCKED };
        }
        // The digest lets an edited message through.
        const mark = blocked.size > 0 && blocked.get(keyOf(turn));
        if (!mark || mark.digest !== digestOf(turn.parts)) return turn;
        if (mark.why === "attachments") return withoutAttachments(turn);
        // A message that is sent again as it was should fail again, and say why.
        if (mark.why === "size" && turn === asking) return turn;
        return { ...turn, parts: [textPart(mark.why === "size" ? TOO_LONG : BLOCKED)] };
      }),
    };
  },

  afterModel({ turn, retry }, { run }) {
    if (turn?.stopReason !== "blocked_input" || retry) return;
    const unanswered = run.turns.slice(run.turns.findLastIndex(({ role }) => role === "assistant") + 1);
    for (const message of unanswered) withhold(run, message);
  },
};

export function withhold({ session }: Run, turn: Turn, why?: Refusal): void {
  session.ledger.add({ type: "blocked", messageId: keyOf(turn), digest: digestOf(turn.parts), why });
}

export function withoutAttachments(turn: Turn): Turn {
  const asText = (content: readonly Content[]) =>
    content.map((part) => (part.type === "text" ? part : textPart(REFUSED)));
  if (turn.role === "user") return { ...turn, parts: asText(turn.parts) };
  const parts = turn.parts.map((part) =>
    part.type === "call" && part.result
      ? { ...part, result: { ...part.result, content: asText(part.result.content) } }
      : part,
  );
  return { ...turn, parts };
}

/** Some clients give their messages no ids. */
function keyOf({ id, parts }: Turn): string {
  return id || digestOf(parts);
}
