import { ToolError, TurnbridgeError } from "../errors.ts";
import { asStored, isObject, MAX_DEPTH, nestsDeeperThan } from "../json.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { checkNow, type Schema } from "../schema.ts";
import type { LoopEvent } from "./events.ts";

/** Changes `draft` in place, or returns the state to take its place. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function without a return statement is not `() => undefined`
export type StateUpdater<State> = (draft: State) => State | void;

/** The state that a run shares with its client. Updates are synchronous, so parallel tools cannot lose any. */
export class SharedState {
  #value: unknown;
  #readable: { frozen: unknown } | undefined;
  #clientHasIt = false;
  #unsaved = false;
  readonly #schemas = new Set<Schema>();
  readonly #emit: (event: LoopEvent) => void;

  constructor(value: unknown, emit: (event: LoopEvent) => void) {
    this.#value = value ?? {};
    this.#emit = emit;
  }

  /** Frozen, so that a write that goes around `update` fails and is not lost in silence. */
  get value(): unknown {
    this.#readable ??= { frozen: JSON.parse(JSON.stringify(this.#value), (_, member) => Object.freeze(member)) };
    return this.#readable.frozen;
  }

  /** From now on the state must fit `schema`. Its defaults are filled in, and members that it does not know stay. */
  require(schema: Schema): void {
    const checked = checkNow(schema, this.#value, "The state schema");
    if (checked.problem !== undefined) throw new TurnbridgeError("invalid_state", `state: ${checked.problem}`);
    this.#schemas.add(schema);
    const filled = asStored(checked.value);
    this.#set(isObject(filled) && isObject(this.#value) ? { ...filled, ...this.#value } : this.#value);
    this.expectDrift();
  }

  update<State>(updater: StateUpdater<State>): void {
    const draft = structuredClone(this.#value);
    const returned: unknown = updater(draft as State);
    if (returned instanceof Promise) throw new TurnbridgeError("misconfigured", "setState takes no async function.");
    // `(draft) => draft.items.push(item)` returns a number by accident.
    const next = asStored(typeof returned === "object" && returned !== null ? returned : draft);
    this.#check(next);
    const previous = this.#value;
    this.#set(next);
    this.#unsaved = true;
    this.#emit({ type: "state", state: asStored(next), ...(this.#clientHasIt && { previous }) });
    this.#clientHasIt = true;
  }

  /** The client's copy may differ from ours, so the next change is sent whole. */
  expectDrift(): void {
    this.#clientHasIt = false;
  }

  show(): void {
    this.#emit({ type: "state", state: asStored(this.#value) });
  }

  /** Adds the state to the ledger's next write. */
  save(ledger: Ledger, turnId: string | undefined): void {
    ledger.add({ type: "state", turnId, value: this.#value });
    this.#unsaved = false;
  }

  saveIfChanged(ledger: Ledger, turnId: string | undefined): void {
    if (this.#unsaved) this.save(ledger, turnId);
  }

  #set(value: unknown): void {
    this.#value = value;
    this.#readable = undefined;
  }

  #check(next: unknown): void {
    // The client sends the state back, and a request that nests deeper is refused.
    if (nestsDeeperThan(next, MAX_DEPTH)) throw new ToolError(`The state would nest deeper than ${MAX_DEPTH} levels.`);
    for (const schema of this.#schemas) {
      const { problem } = checkNow(schema, next, "The state schema");
      if (problem !== undefined) throw new ToolError(`The state was not changed. ${problem}`);
    }
  }
}
