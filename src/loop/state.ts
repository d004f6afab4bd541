import { isDeepStrictEqual } from "node:util";
import { ToolError, TurnbridgeError } from "../errors.ts";
import { asStored, isObject, MAX_DEPTH, nestsDeeperThan } from "../json.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { checkNow, type Schema } from "../schema.ts";
import type { LoopEvent } from "./events.ts";

/** The state where no schema or annotation says more. An interface fits this, as it would not with `unknown`. */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type AnyState = Record<string, any>;

/** Changes `draft` in place, or returns the state to take its place. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function without a return statement is not `() => undefined`
export type StateUpdater<State> = (draft: State) => State | void;

/** The state that a run shares with its client. Updates are synchronous, so parallel tools cannot lose any. */
export class SharedState {
  #value: unknown;
  #readable: { frozen: unknown } | undefined;
  #clientHasIt = false;
  #unsaved: "given" | "changed" | undefined;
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
    const checked = checkNow(schema, this.#value);
    if (checked.problem !== undefined) {
      // A refused state must not become the thread's, but a sub-agent's refusal does not undo its parent's changes.
      if (this.#unsaved === "given") this.#unsaved = undefined;
      throw new TurnbridgeError("invalid_state", `state: ${checked.problem}`);
    }
    this.#schemas.add(schema);
    const filled = withDefaults(this.#value, asStored(checked.value));
    if (isDeepStrictEqual(filled, this.#value)) return;
    this.#set(filled);
    this.expectDrift();
  }

  update<State>(updater: StateUpdater<State>): void {
    const next = asStored(produce(this.#value as State, updater));
    this.#check(next);
    const previous = this.#value;
    this.#set(next);
    this.#unsaved = "changed";
    this.#emit({ type: "state", state: asStored(next), ...(this.#clientHasIt && { previous }) });
    this.#clientHasIt = true;
  }

  /** The client's copy may differ from ours, so the next change is sent whole. */
  expectDrift(): void {
    this.#clientHasIt = false;
  }

  /** Sends the state whole, unless the client is known to have it. */
  resync(): void {
    if (!this.#clientHasIt) this.show();
    this.#clientHasIt = true;
  }

  show(): void {
    this.#emit({ type: "state", state: asStored(this.#value) });
  }

  /** The state came from the client, and the ledger does not have it yet. */
  markUnsaved(): void {
    this.#unsaved = "given";
  }

  /** Adds the state to the ledger's next write. */
  save(ledger: Ledger, turnId: string | undefined): void {
    ledger.add({ type: "state", turnId, value: this.#value });
    this.#unsaved = undefined;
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
      const { problem } = checkNow(schema, next);
      if (problem !== undefined) throw new ToolError(`The state was not changed. ${problem}`);
    }
  }
}

/** An arrow such as `(draft) => (draft.user = {})` or `(draft) => draft.items.pop()` returns a piece by accident. */
function produce<State>(state: State, updater: StateUpdater<State>): unknown {
  if (typeof updater !== "function") throw new TurnbridgeError("misconfigured", "setState takes a function.");
  const draft = structuredClone(state);
  const piecesBefore = piecesOf(draft);
  const returned: unknown = updater(draft);
  if (returned instanceof Promise) {
    returned.catch(() => {});
    throw new TurnbridgeError("misconfigured", "setState takes no async function.");
  }
  const isOfSameKind = Array.isArray(draft) ? Array.isArray(returned) : isObject(returned);
  return isOfSameKind && !piecesBefore.has(returned) && !piecesOf(draft).has(returned) ? returned : draft;
}

function piecesOf(root: unknown): Set<unknown> {
  const pieces = new Set([root]);
  for (const piece of pieces) {
    for (const member of Object.values(piece ?? {})) if (typeof member === "object") pieces.add(member);
  }
  return pieces;
}

/** `given`, with the members that only `parsed` has, at any depth. */
function withDefaults(given: unknown, parsed: unknown): unknown {
  if (Array.isArray(given) && Array.isArray(parsed)) return given.map((item, at) => withDefaults(item, parsed[at]));
  if (!isObject(given) || !isObject(parsed)) return given;
  const own = Object.entries(given).map(([name, member]) => [name, withDefaults(member, parsed[name])]);
  return { ...parsed, ...Object.fromEntries(own) };
}
