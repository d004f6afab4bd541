import { resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { TurnbridgeError } from "../errors.ts";
import type { Store, ThreadKey } from "../ledger/store.ts";
import { checkAmount } from "../limits.ts";
import { fromColumn, listedThread, toColumn, toTitleColumn } from "./format.ts";
import { Opener } from "./opener.ts";
import { boundsOf, pageOf } from "./paging.ts";
import { Connection } from "./sqlite/connection.ts";
import type { Statements } from "./sqlite/schema.ts";

export interface SqliteStoreOptions {
  /** How long a write waits while another process holds the file's lock. By default 30 seconds. */
  lockWaitMs?: number;
}

const PRUNE_BATCH = 100;

/** Keeps threads in one file, which the processes of one machine may share. It is opened at first use. */
export function sqliteStore(path = ".turnbridge/threads.db", options: SqliteStoreOptions = {}): Store {
  if (typeof path !== "string" || path === "" || path === ":memory:") {
    throw new TurnbridgeError("misconfigured", "sqliteStore needs a file's path. To keep no file, use memoryStore().");
  }
  const file = resolve(path);
  const lockWaitMs = checkAmount("lockWaitMs", options.lockWaitMs ?? 30_000);
  const connection = new Opener(() => Connection.open(file, lockWaitMs));
  const read: Connection["read"] = async (work) => (await connection.get()).read(work);
  const write: Connection["write"] = async (work, sync) => (await connection.get()).write(work, sync);

  return {
    acquire: (lease, ttlMs) =>
      write((sql) => {
        const now = Date.now();
        const taken = sql.acquire.run(lease.scope, lease.threadId, lease.holder, now, now + ttlMs).changes;
        return taken ? recordsOf(sql, lease, 0) : undefined;
      }),

    renew: ({ scope, threadId, holder }, ttlMs) =>
      write((sql) => {
        const row = sql.renew.get(Date.now() + ttlMs, scope, threadId, holder);
        if (!row) return "lost";
        return row.stop ? "stop" : "held";
      }),

    append: ({ scope, threadId, holder }, record, { paused, title, sync }) =>
      write((sql) => {
        if (!sql.append.run(toColumn(record), scope, threadId, holder).changes) return false;
        sql.markWritten.run(Date.now(), Number(paused), toTitleColumn(title), scope, threadId);
        return true;
      }, sync),

    release: ({ scope, threadId, holder }) =>
      write((sql) => {
        if (!sql.releaseWritten.run(scope, threadId, holder).changes) sql.delete.run(scope, threadId, holder);
      }),

    read: (key, skip) =>
      read((sql) => ({
        records: recordsOf(sql, key, skip),
        running: sql.running.get(key.scope, key.threadId, Date.now()) !== undefined,
      })),

    requestStop: ({ scope, threadId }) => write((sql) => sql.requestStop.run(scope, threadId, Date.now()).changes > 0),

    async list(scope, page) {
      const { before, count } = boundsOf(page);
      return pageOf(await read((sql) => sql.list.all(scope, before, count).map(listedThread)), page);
    },

    delete: ({ scope, threadId, holder }) => write((sql) => sql.delete.run(scope, threadId, holder).changes > 0),

    async prune(olderThanMs) {
      const cutoff = Date.now() - olderThanMs;
      let pruned = 0;
      // In batches, so that neither the event loop nor the write lock is held for long.
      for (let after = 0; ; await nextTurn()) {
        const last: number | null = await read((sql) => sql.endOfBatch.get(after, PRUNE_BATCH).id);
        if (last === null) return pruned;
        const rows = await write((sql) => sql.prune.all(after, last, cutoff, Date.now()));
        pruned += rows.filter((row) => row.write_order !== null).length;
        after = last;
      }
    },

    async close() {
      await (await connection.close())?.close();
    },
  };
}

function recordsOf(sql: Statements, { scope, threadId }: ThreadKey, skip: number): string[] {
  return sql.records.all(scope, threadId, skip).map((row) => fromColumn(row.body));
}
