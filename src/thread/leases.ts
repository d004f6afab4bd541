import { randomUUID } from "node:crypto";
import { onAbort, wait } from "../abort.ts";
import { TurnbridgeError } from "../errors.ts";
import { inStore, keyId, type Lease, type Store, type ThreadKey } from "../ledger/store.ts";
import type { Limits } from "../limits.ts";
import type { Logger } from "../logger.ts";

export interface Hold {
  lease: Lease;
  records: string[];
  release(): Promise<void>;
}

/** Called when someone asks the thread's runs to stop, or another holder has taken the thread. */
export type OnSignal = (signal: "stop" | "lost") => void;

/** One who holds a thread or is about to. `wake` is set while it waits. */
interface Taker {
  onSignal: OnSignal | undefined;
  wake?: (() => void) | undefined;
}

const FIRST_POLL_MS = 10;
const SLOWEST_POLL_MS = 250;
const RENEWALS_PER_LEASE = 4;

/** Takes turns on threads. Only the store decides who holds one; what is kept here spares this process the polling. */
export class Leases {
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #logger: Logger;
  readonly #takers = new Map<string, Set<Taker>>();

  constructor(store: Store, limits: Limits, logger: Logger) {
    this.#store = store;
    this.#limits = limits;
    this.#logger = logger;
  }

  /** Waits for the thread, and rejects with the signal's reason if that aborts first. */
  async take({ scope, threadId }: ThreadKey, signal: AbortSignal, onSignal?: OnSignal): Promise<Hold> {
    const lease = { scope, threadId, holder: randomUUID() };
    const taker: Taker = { onSignal };
    const takers = this.#takers.get(keyId(lease)) ?? new Set();
    this.#takers.set(keyId(lease), takers.add(taker));
    const leave = () => takers.delete(taker) && takers.size === 0 && this.#takers.delete(keyId(lease));
    try {
      const records = (await this.#acquire(lease)) ?? (await this.#queue(lease, taker, signal));
      const renewal = setInterval(() => this.#renew(lease, taker), this.#limits.leaseMs / RENEWALS_PER_LEASE).unref();
      const release = () => {
        clearInterval(renewal);
        taker.onSignal = undefined;
        leave();
        return this.#release(lease);
      };
      return { lease, records, release };
    } catch (error) {
      leave();
      throw error;
    }
  }

  /** Returns whether anything was running or waiting. A run on another process hears of it at its next renewal. */
  async stop(key: ThreadKey): Promise<boolean> {
    const here = [...(this.#takers.get(keyId(key)) ?? [])];
    for (const { onSignal } of here) onSignal?.("stop");
    return (await inStore(this.#store.requestStop(key))) || here.length > 0;
  }

  #acquire(lease: Lease): Promise<string[] | undefined> {
    return inStore(this.#store.acquire(lease, this.#limits.leaseMs));
  }

  #waiting(key: ThreadKey): Taker[] {
    return [...(this.#takers.get(keyId(key)) ?? [])].filter(({ wake }) => wake);
  }

  async #queue(lease: Lease, taker: Taker, signal: AbortSignal): Promise<string[]> {
    if (this.#waiting(lease).length >= this.#limits.waiters)
      throw busy("Too many requests are waiting for this thread.");
    const stopListening = onAbort(signal, () => taker.wake?.());
    const deadline = performance.now() + this.#limits.waitMs;
    try {
      for (let pollMs = FIRST_POLL_MS; performance.now() < deadline; pollMs = Math.min(pollMs * 2, SLOWEST_POLL_MS)) {
        const nap = new AbortController();
        taker.wake = () => nap.abort();
        await wait(pollMs, nap.signal);
        signal.throwIfAborted();
        const records = await this.#acquire(lease);
        if (records) return records;
      }
      throw busy("Another run is still using this thread.");
    } finally {
      stopListening();
      taker.wake = undefined;
    }
  }

  /** A failed renewal is not yet a loss, and writes are fenced whatever happens here. */
  async #renew(lease: Lease, taker: Taker): Promise<void> {
    try {
      const status = await this.#store.renew(lease, this.#limits.leaseMs);
      if (status !== "held") taker.onSignal?.(status);
    } catch (error) {
      this.#logger.warn("A lease could not be renewed.", { threadId: lease.threadId, error });
    }
  }

  async #release(lease: Lease): Promise<void> {
    await this.#store.release(lease).catch((error: unknown) => {
      this.#logger.warn("A lease could not be released, and will expire.", { threadId: lease.threadId, error });
    });
    this.#waiting(lease)[0]?.wake?.();
  }
}

function busy(message: string): TurnbridgeError {
  return new TurnbridgeError("thread_busy", message);
}
