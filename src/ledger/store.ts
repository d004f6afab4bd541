import { TurnbridgeError } from "../errors.ts";

/** Both strings are well formed, hold no NUL and have at most 256 characters. `scope` is empty without identity. */
export interface ThreadKey {
  readonly scope: string;
  readonly threadId: string;
}

export interface Lease extends ThreadKey {
  /** Random, and used for one lease only. */
  readonly holder: string;
}

export interface AppendOptions {
  /** Whether the thread now waits for a person, which keeps it from being pruned. */
  paused: boolean;
  /** Shown in lists. The first title stands. */
  title?: string | undefined;
  /** The record must survive a power cut, and not only the death of this process. */
  sync?: boolean | undefined;
}

export interface ThreadSummary {
  threadId: string;
  title?: string;
  paused: boolean;
  /** When the last record was appended, in milliseconds since the epoch. */
  updatedAt: number;
}

export interface ThreadPage {
  threads: ThreadSummary[];
  /** Present if there are more. */
  nextCursor?: string;
}

/**
 * Keeps an append-only list of opaque records for each thread, and a lease that admits one writer.
 *
 * Every method is atomic, also between processes, and rejects if the storage fails. A lease is *held* until it is
 * released or another holder acquires it, which is possible once it has expired by the store's clock.
 */
export interface Store {
  /** Takes the lease and returns every record, oldest first. Returns undefined at once if the lease is live. */
  acquire(lease: Lease, ttlMs: number): Promise<string[] | undefined>;

  /** Extends a held lease. `stop` means that it was extended, and that `requestStop` was called for it. */
  renew(lease: Lease, ttlMs: number): Promise<"held" | "stop" | "lost">;

  /** Appends the record if the lease is held, and returns whether it did. */
  append(lease: Lease, record: string, options: AppendOptions): Promise<boolean>;

  /** Gives up the lease if it is held. A thread without records leaves nothing behind. */
  release(lease: Lease): Promise<void>;

  /** Needs no lease. Returns the records after the first `skip`; if `running` is false, none is missing. */
  read(key: ThreadKey, skip: number): Promise<{ records: string[]; running: boolean }>;

  /** Flags the live lease, and returns whether there was one. The flag ends with that lease. */
  requestStop(key: ThreadKey): Promise<boolean>;

  /** The scope's threads that have records, last written first. A bad cursor is an `invalid_request`. */
  list(scope: string, page: { limit: number; cursor?: string | undefined }): Promise<ThreadPage>;

  /** Deletes the thread and its lease if the lease is held, and returns whether it did. */
  delete(lease: Lease): Promise<boolean>;

  /** Deletes, in every scope, the threads unwritten for this long and neither paused nor running. Returns how many. */
  prune(olderThanMs: number): Promise<number>;

  /** Frees what the store opened itself. */
  close(): Promise<void>;
}

/** A key as one string, for a Map. */
export function keyId({ scope, threadId }: ThreadKey): string {
  return `${scope}\0${threadId}`;
}

/** Gives a store's failure its code. */
export function inStore<T>(work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw TurnbridgeError.from(error, "store_failed");
  });
}
