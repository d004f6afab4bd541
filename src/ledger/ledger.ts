import { TurnbridgeError } from "../errors.ts";
import type { Entry } from "./entries.ts";
import { compacted } from "./saved-state.ts";
import { inStore, type Lease, type Store } from "./store.ts";
import { Thread } from "./thread.ts";

/**
 * One run's pen on a thread. Entries take effect at once and reach the store at the next `flush`, together.
 * After one failure nothing more is written, so the stored ledger is always a prefix of this one.
 */
export class Ledger {
  readonly thread: Thread;
  /** Offered to the store for its thread list. */
  title: string | undefined;

  readonly #store: Store;
  readonly #lease: Lease;
  readonly #onFailure: (error: TurnbridgeError) => void;
  #unwritten: string[] = [];
  #mustSync = false;
  #writing: Promise<void> = Promise.resolve();
  #failure: TurnbridgeError | undefined;

  constructor(store: Store, lease: Lease, records: readonly string[], onFailure: (error: TurnbridgeError) => void) {
    this.thread = new Thread().load(records);
    this.#store = store;
    this.#lease = lease;
    this.#onFailure = onFailure;
  }

  add(entry: Entry, { sync = false } = {}): void {
    // Serialized now, because later entries change the objects that this one holds.
    const text = JSON.stringify(entry.type === "state" ? compacted(entry, this.thread.latest.state) : entry);
    this.thread.apply(entry);
    this.#unwritten.push(text);
    this.#mustSync ||= sync;
  }

  /** Applies an entry for this run alone. */
  assume(entry: Entry): void {
    this.thread.apply(entry);
  }

  /** Resolves once everything added so far is stored. */
  flush(): Promise<void> {
    this.#writing = this.#writing.then(() => this.#write());
    return this.#writing;
  }

  loseLease(): TurnbridgeError {
    return this.#fail(new TurnbridgeError("lease_lost", "The thread's lease expired and another run took it."));
  }

  async #write(): Promise<void> {
    if (this.#failure) throw this.#failure;
    if (this.#unwritten.length === 0) return;
    const record = `[${this.#unwritten.join(",")}]`;
    const options = { paused: this.thread.openPauses.size > 0, title: this.title, sync: this.#mustSync };
    this.#unwritten = [];
    this.#mustSync = false;
    const { position } = this.thread;
    const held = await inStore(this.#store.append(this.#lease, record, options)).catch((error: TurnbridgeError) => {
      throw this.#fail(error);
    });
    if (!held) throw this.loseLease();
    this.thread.storedPosition = position;
  }

  #fail(error: TurnbridgeError): TurnbridgeError {
    this.#failure ??= error;
    this.#onFailure(this.#failure);
    return this.#failure;
  }
}
