import { randomUUID } from "node:crypto";
import { onAbort, wait } from "../abort.ts";
import { TurnbridgeError } from "../errors.ts";
import type { Lease, Store, ThreadKey } from "../ledger/store.ts";
import type { Limits } from "../limits.ts";
import type { Logger } from "../logger.ts";

export interface Hold {
  lease: Lease;
  records: string[];
  /** Called when someone asks the run to stop, or another holder has taken the thread. */
  onSignal?: (signal: "stop" | "lost") => void;
  release(): Promise<void>;
}

const FIRST_POLL_MS = 10;
const SLOWEST_POLL_MS = 250;
const RENEWALS_PER_LEASE = 4;

/** Takes turns on threads. Only the store decides who holds one; what is kept here spares this process the polling. */
export class Leases {
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #logger: Logger;
  readonly #holds = new Map<string, Hold>();
  readonly #waiters = new Map<string, Set<{ wake?: () => void }>>();

  constructor(store: Store, limits: Limits, logger: Logger) {
    this.#store = store;
    this.#limits = limits;
    this.#logger = logger;
  }

  /** Waits for the thread, and rejects with the signal's reason if that aborts first. */
  async take({ scope, threadId }: ThreadKey, signal: AbortSignal): Promise<Hold> {
    const lease = { scope, threadId, holder: randomUUID() };
    const records = (await this.#acquire(lease)) ?? (await this.#queue(lease, signal));
    const renewal = setInterval(() => this.#renew(hold), this.#limits.leaseMs / RENEWALS_PER_LEASE).unref();
    const hold: Hold = {
      lease,
      records,
      release: () => {
        clearInterval(renewal);
        return this.#release(hold);
      },
    };
    this.#holds.set(idOf(lease), hold);
    return hold;
  }

  /** Returns whether the thread was running. A run on another process hears of it at its next renewal. */
  async stop(key: ThreadKey): Promise<boolean> {
    const here = this.#holds.get(idOf(key));
    here?.onSignal?.("stop");
    return here !== undefined || inStore(this.#store.requestStop(key));
  }

  #acquire(lease: Lease): Promise<string[] | undefined> {
    return inStore(this.#store.acquire(lease, this.#limits.leaseMs));
  }

  async #queue(lease: Lease, signal: AbortSignal): Promise<string[]> {
    const waiters = this.#waiters.get(idOf(lease)) ?? new Set();
    if (waiters.size >= this.#limits.waiters) throw busy("Too many requests are waiting for this thread.");
    const waiter: { wake?: () => void } = {};
    this.#waiters.set(idOf(lease), waiters.add(waiter));
    const stopListening = onAbort(signal, () => waiter.wake?.());
    const deadline = performance.now() + this.#limits.waitMs;
    try {
      for (let pollMs = FIRST_POLL_MS; performance.now() < deadline; pollMs = Math.min(pollMs * 2, SLOWEST_POLL_MS)) {
        const nap = new AbortController();
        waiter.wake = () => nap.abort();
        await wait(pollMs, nap.signal);
        signal.throwIfAborted();
        const records = await this.#acquire(lease);
        if (records) return records;
      }
      throw busy("Another run is still using this thread.");
    } finally {
      stopListening();
      waiters.delete(waiter);
      if (waiters.size === 0) this.#waiters.delete(idOf(lease));
    }
  }

  /** A failed renewal is not yet a loss, and writes are fenced whatever happens here. */
  async #renew(hold: Hold): Promise<void> {
    try {
      const status = await this.#store.renew(hold.lease, this.#limits.leaseMs);
      if (status !== "held") hold.onSignal?.(status);
    } catch (error) {
      this.#logger.warn("A lease could not be renewed.", { threadId: hold.lease.threadId, error });
    }
  }

  async #release(hold: Hold): Promise<void> {
    const { lease } = hold;
    hold.onSignal = undefined;
    if (this.#holds.get(idOf(lease)) === hold) this.#holds.delete(idOf(lease));
    await this.#store.release(lease).catch((error: unknown) => {
      this.#logger.warn("A lease could not be released, and will expire.", { threadId: lease.threadId, error });
    });
    const [longestWaiting] = this.#waiters.get(idOf(lease)) ?? [];
    longestWaiting?.wake?.();
  }
}

/** Gives a store's failure its code. */
export function inStore<T>(work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw TurnbridgeError.from(error, "store_failed");
  });
}

function busy(message: string): TurnbridgeError {
  return new TurnbridgeError("thread_busy", message);
}

function idOf({ scope, threadId }: ThreadKey): string {
  return `${scope}\0${threadId}`;
}
