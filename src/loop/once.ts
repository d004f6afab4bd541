import { AsyncLocalStorage } from "node:async_hooks";
import { asStored, spelledOut } from "../json.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { CallRecord } from "../ledger/thread.ts";

/** Work that a call does only once, however often it runs again after a pause. */
export class Once {
  readonly #ledger: Ledger;
  readonly #record: CallRecord;
  readonly #running = new Map<string, Promise<unknown>>();
  readonly #inside = new AsyncLocalStorage<string>();

  constructor(ledger: Ledger, record: CallRecord) {
    this.#ledger = ledger;
    this.#record = record;
  }

  /** Whether the caller is part of some unfinished work. */
  get isInside(): boolean {
    return this.#running.has(this.#inside.getStore() as string);
  }

  run(key: string, work: () => unknown): Promise<unknown> {
    const done = this.#record.once;
    if (done?.has(key)) return Promise.resolve(asStored(done.get(key)));
    const running = this.#running.get(key) ?? this.#runAndRecord(key, work);
    this.#running.set(key, running);
    return running;
  }

  async settled(): Promise<void> {
    await Promise.allSettled(this.#running.values());
  }

  async #runAndRecord(key: string, work: () => unknown): Promise<unknown> {
    try {
      const { value } = spelledOut({ value: await Promise.resolve().then(() => this.#inside.run(key, work)) });
      this.#ledger.add({ type: "once", callId: this.#record.call.id, key, value: asStored(value) });
      await this.#ledger.flush();
      return value;
    } finally {
      this.#running.delete(key);
      // While any storage is enabled, Node 20 pays for it on every promise in the process.
      if (this.#running.size === 0) this.#inside.disable();
    }
  }
}
