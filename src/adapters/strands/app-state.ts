import type { Agent, JSONValue } from "@strands-agents/sdk";
import { dequal } from "dequal";
import type { AssistantTurn } from "../../history/transcript.ts";
import type { Run } from "../../run/run.ts";

type Values = Record<string, JSONValue>;

const CHANGED = "strands.appState";
const DELETED = "strands.appState.deleted";

/**
 * Keeps what has changed in `agent.appState` with the turn in which it did, so it follows the conversation's branch. What
 * the factory put there belongs to its request, as a caller's role does, and is not kept. No client sees any of it.
 */
export class AppState {
  readonly #run: Run;
  readonly #agent: Agent;
  readonly #fromFactory: Values;
  #saved: string;
  #savedWith: string | undefined;

  constructor(run: Run, agent: Agent, turns: readonly { id: string }[]) {
    this.#run = run;
    this.#agent = agent;
    this.#fromFactory = agent.appState.getAll();
    this.#savedWith = restoreAppState(run, agent, turns);
    this.#saved = JSON.stringify(agent.appState.getAll());
  }

  saveWith({ id }: AssistantTurn, { evenIfUnchanged = false } = {}): void {
    const values = this.#agent.appState.getAll();
    const json = JSON.stringify(values);
    if (!evenIfUnchanged && json === this.#saved && !this.#isBehindCut()) return;
    const changed = Object.entries(values).filter(([key, value]) => !dequal(value, this.#fromFactory[key]));
    const deleted = Object.keys(this.#fromFactory).filter((key) => !Object.hasOwn(values, key));
    this.#run.note(id, CHANGED, Object.fromEntries(changed));
    if (deleted.length > 0 || this.#run.noted(id, DELETED)) this.#run.note(id, DELETED, deleted);
    this.#saved = json;
    this.#savedWith = id;
  }

  /** A checkpoint leaves out the turns that are cut, and their notes with them. */
  #isBehindCut(): boolean {
    return this.#savedWith !== undefined && !this.#run.omissions.sentTurns().some(({ id }) => id === this.#savedWith);
  }
}

/** Lays what the newest of `turns` left over the factory's values. Returns the id of the turn that had it. */
export function restoreAppState(run: Run, { appState }: Agent, turns: readonly { id: string }[]): string | undefined {
  const id = turns.findLast((turn) => run.noted(turn.id, CHANGED) !== undefined)?.id;
  if (id === undefined) return undefined;
  for (const [key, value] of Object.entries(run.noted(id, CHANGED) as Values)) appState.set(key, value);
  for (const key of (run.noted(id, DELETED) ?? []) as string[]) appState.delete(key);
  return id;
}
