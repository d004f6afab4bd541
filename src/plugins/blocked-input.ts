import { type Turn, textPart } from "../history/transcript.ts";
import { digestOf } from "../json.ts";
import type { Plugin } from "../loop/hook-points.ts";

const STAND_IN = "[A guardrail blocked this message.]";

/** A message that a guardrail blocked would block every later request too, so it is left out of them. */
export const blockedInput: Plugin = {
  name: "blocked-input",

  beforeModel({ turns }, { run }) {
    const { blocked } = run.session.ledger.thread;
    return { turns: turns.map((turn) => withoutBlocked(turn, blocked)) };
  },

  afterModel({ turn, retry }, { run }) {
    if (turn?.stopReason !== "blocked_input" || retry) return;
    const unanswered = run.turns.slice(run.turns.findLastIndex(({ role }) => role === "assistant") + 1);
    for (const message of unanswered) {
      run.session.ledger.add({ type: "blocked", messageId: keyOf(message), digest: digestOf(message.parts) });
    }
  },
};

/** The digest lets an edited message through. */
function withoutBlocked(turn: Turn, blocked: ReadonlyMap<string, string>): Turn {
  if (turn.role === "assistant") {
    return turn.prompt && turn.stopReason === "blocked_input" ? { ...turn, prompt: STAND_IN } : turn;
  }
  const digest = blocked.size > 0 && blocked.get(keyOf(turn));
  return digest && digest === digestOf(turn.parts) ? { ...turn, parts: [textPart(STAND_IN)] } : turn;
}

/** Some clients give their messages no ids. */
function keyOf({ id, parts }: Turn): string {
  return id || digestOf(parts);
}
