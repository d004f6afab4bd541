import { TurnbridgeError } from "../errors.ts";
import type { Store } from "../ledger/store.ts";
import { fromColumn, listedThread, type ThreadRow, toColumn, toTitleColumn } from "./format.ts";
import { boundsOf, pageOf } from "./paging.ts";
import { Database, type PostgresPool } from "./postgres/database.ts";
import { SQL } from "./postgres/schema.ts";

interface Counted {
  record_count: number;
}

/** Keeps threads in PostgreSQL, for any number of machines. It connects and creates its tables at first use. */
export function postgresStore(urlOrPool: string | PostgresPool): Store {
  if (typeof urlOrPool === "string" ? urlOrPool === "" : typeof urlOrPool?.query !== "function") {
    throw new TurnbridgeError("misconfigured", "postgresStore needs a connection URL or a pg.Pool.");
  }
  const database = new Database(urlOrPool);
  const matches = async (text: string, ...values: unknown[]) => (await database.query(text, ...values)).length > 0;

  const read: Store["read"] = async ({ scope, threadId }, skip) => {
    const rows = await database.query<{ body: string | null; running: boolean }>(SQL.read, scope, threadId, skip);
    const records = rows.flatMap(({ body }) => (body === null ? [] : fromColumn(body)));
    return { records, running: rows[0]?.running ?? false };
  };

  return {
    read,

    async acquire(lease, ttlMs) {
      const [taken] = await database.query<Counted>(SQL.acquire, lease.scope, lease.threadId, lease.holder, ttlMs);
      if (!taken) return undefined;
      // A second statement, because the first one's snapshot lacks an append that it had to wait for.
      return taken.record_count > 0 ? (await read(lease, 0)).records : [];
    },

    async renew({ scope, threadId, holder }, ttlMs) {
      const [row] = await database.query<{ stop: boolean }>(SQL.renew, scope, threadId, holder, ttlMs);
      if (!row) return "lost";
      return row.stop ? "stop" : "held";
    },

    append: ({ scope, threadId, holder }, record, { paused, title, sync = false }) =>
      matches(SQL.append, scope, threadId, holder, toColumn(record), paused, toTitleColumn(title), sync),

    async release({ scope, threadId, holder }) {
      const [released] = await database.query<Counted>(SQL.release, scope, threadId, holder);
      if (released?.record_count === 0) await database.query(SQL.deleteUnused, scope, threadId);
    },

    requestStop: ({ scope, threadId }) => matches(SQL.requestStop, scope, threadId),

    async list(scope, page) {
      const { before, count } = boundsOf(page);
      return pageOf((await database.query<ThreadRow>(SQL.list, scope, before, count)).map(listedThread), page);
    },

    delete: ({ scope, threadId, holder }) => matches(SQL.delete, scope, threadId, holder),

    async prune(olderThanMs) {
      let pruned = 0;
      for (let after = "0"; ; ) {
        const [batch] = await database.query<{ last?: string; written: string }>(SQL.pruneBatch, after, olderThanMs);
        if (!batch?.last) return pruned;
        pruned += Number(batch.written);
        after = batch.last;
      }
    },

    close: () => database.close(),
  };
}
