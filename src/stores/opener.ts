import { TurnbridgeError } from "../errors.ts";

/** Opens something at its first use, and again at the next use if that failed. */
export class Opener<Opened> {
  readonly #open: () => Promise<Opened>;
  #opening: Promise<Opened> | undefined;
  #closed = false;

  constructor(open: () => Promise<Opened>) {
    this.#open = open;
  }

  get(): Promise<Opened> {
    if (this.#closed) return Promise.reject(new TurnbridgeError("store_failed", "The store has been closed."));
    this.#opening ??= this.#open().catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** Refuses further use. The first call gets whatever was opened, to free it. */
  async close(): Promise<Opened | undefined> {
    const opening = this.#opening;
    this.#closed = true;
    this.#opening = undefined;
    return opening?.catch(() => undefined);
  }
}
