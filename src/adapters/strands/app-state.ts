import type { Agent, JSONValue } from "@strands-agents/sdk";
import type { AssistantTurn } from "../../history/transcript.ts";
import type { Run } from "../../run/run.ts";

const NOTE = "strands.appState";

/** Keeps `agent.appState` with the turn in which it changed, so it follows the conversation's branch. No client sees it. */
export class AppState {
  readonly #run: Run;
  readonly #agent: Agent;
  #saved: string;

  constructor(run: Run, agent: Agent, turns: readonly { id: string }[]) {
    this.#run = run;
    this.#agent = agent;
    restoreAppState(run, agent, turns);
    this.#saved = JSON.stringify(agent.appState.getAll());
  }

  saveWith({ id }: AssistantTurn, { evenIfUnchanged = false } = {}): void {
    const values = this.#agent.appState.getAll();
    const json = JSON.stringify(values);
    if (evenIfUnchanged || json !== this.#saved) this.#run.note(id, NOTE, values);
    this.#saved = json;
  }
}

/** Restores what the newest of `turns` left. */
export function restoreAppState(run: Run, agent: Agent, turns: readonly { id: string }[]): void {
  const noted = turns.findLast(({ id }) => run.noted(id, NOTE) !== undefined);
  if (!noted) return;
  agent.appState.clear();
  const values = run.noted(noted.id, NOTE) as Record<string, JSONValue>;
  for (const [key, value] of Object.entries(values)) agent.appState.set(key, value);
}
