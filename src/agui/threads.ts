/** Stored threads, read back by their id. */
import type { Message } from "@ag-ui/core";
import { TurnbridgeError } from "../errors.ts";
import { inStore, type ThreadKey, type ThreadPage } from "../ledger/store.ts";
import { Thread } from "../ledger/thread.ts";
import { checkKey } from "../limits.ts";
import type { Host } from "../thread/host.ts";
import { type OpenInterrupt, openInterrupts } from "../thread/interrupts.ts";
import { storedMessages } from "../thread/stored-history.ts";
import { View } from "./view.ts";

export interface StoredThread {
  threadId: string;
  messages: Message[];
  state: unknown;
  interrupts: OpenInterrupt[];
  running: boolean;
}

const MAX_PAGE = 200;

export class Threads {
  readonly #host: Host;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Last written first. */
  async list(scope: string, { limit = 50, cursor }: { limit?: number; cursor?: string } = {}): Promise<ThreadPage> {
    this.#checkScope(scope);
    if (limit > MAX_PAGE) throw new TurnbridgeError("invalid_request", `limit must be at most ${MAX_PAGE}.`);
    return inStore(this.#host.store.list(scope, { limit, cursor }));
  }

  async read(scope: string, threadId: string): Promise<StoredThread | undefined> {
    const { records, running } = await inStore(this.#host.store.read(this.#keyOf(scope, threadId), 0));
    if (records.length === 0) return undefined;
    const thread = new Thread().load(records);
    const interrupts = openInterrupts({ pauses: [...thread.openPauses] });
    return {
      threadId,
      messages: messagesOf(thread, false),
      state: thread.latest.state?.value ?? {},
      interrupts,
      running,
    };
  }

  /** Returns whether the thread was running, on any process. */
  async stop(scope: string, threadId: string): Promise<boolean> {
    return this.#host.leases.stop(this.#keyOf(scope, threadId));
  }

  /** Stops the thread's run and waits for it first. Returns whether there was such a thread. */
  async delete(scope: string, threadId: string): Promise<boolean> {
    await this.stop(scope, threadId);
    const { store, leases } = this.#host;
    const hold = await leases.take({ scope, threadId }, new AbortController().signal);
    try {
      if (!(await inStore(store.delete(hold.lease)))) throw new TurnbridgeError("lease_lost", "Nothing was deleted.");
      return hold.records.length > 0;
    } finally {
      await hold.release();
    }
  }

  /** Deletes old threads in every scope, except paused and running ones. Returns how many. */
  async prune({ olderThanMs }: { olderThanMs: number }): Promise<number> {
    if (!Number.isSafeInteger(olderThanMs) || olderThanMs < 0) {
      throw new TurnbridgeError("invalid_request", "olderThanMs must be a whole number, and not below 0.");
    }
    return inStore(this.#host.store.prune(olderThanMs));
  }

  #keyOf(scope: string, threadId: string): ThreadKey {
    return { scope: this.#checkScope(scope), threadId: checkKey("threadId", threadId) };
  }

  /** An endpoint without identity keeps its threads under the empty scope. */
  #checkScope(scope: string): string {
    return scope === "" && this.#host.history === "client" ? scope : checkKey("scope", scope);
  }
}

export function messagesOf(thread: Thread, legacy: boolean): Message[] {
  const view = new View(thread, { legacy, withReasoning: true, showsUnanswered: ({ handedAs }) => !!handedAs });
  return view.messages(storedMessages(thread), new Set(), { all: true });
}
