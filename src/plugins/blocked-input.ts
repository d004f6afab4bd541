import { type Turn, textPart } from "../history/transcript.ts";
import { digestOf } from "../json.ts";
import type { Plugin } from "../loop/hook-points.ts";

const STAND_IN = textPart("[A guardrail blocked this message.]");

/** A message that a guardrail blocked would block every later request too, so it is left out of them. */
export const blockedInput: Plugin = {
  name: "blocked-input",

  beforeModel({ turns }, { run }) {
    const { blocked } = run.session.ledger.thread;
    if (blocked.size === 0) return undefined;
    return { turns: withoutBlocked(turns, blocked) };
  },

  afterModel({ turn }, { run }) {
    if (turn?.stopReason !== "blocked_input") return;
    const unanswered = run.turns.slice(run.turns.findLastIndex(({ role }) => role === "assistant") + 1);
    for (const { id, parts } of unanswered) {
      run.session.ledger.add({ type: "blocked", messageId: id, digest: digestOf(parts) });
    }
  },
};

/** The digest lets an edited message through. */
export function withoutBlocked(turns: readonly Turn[], blocked: ReadonlyMap<string, string>): Turn[] {
  const isBlocked = ({ id, parts }: Turn) => blocked.has(id) && blocked.get(id) === digestOf(parts);
  return turns.map((turn) => (isBlocked(turn) ? { ...turn, parts: [STAND_IN] } : turn));
}
