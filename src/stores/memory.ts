import { keyId, type Lease, type Store } from "../ledger/store.ts";
import { boundsOf, type ListedThread, pageOf } from "./paging.ts";

interface KeptThread extends ListedThread {
  scope: string;
  records: string[];
}

interface KeptLease {
  holder: string;
  expiresAt: number;
  stop: boolean;
}

/** Keeps threads in this process, and loses them when it ends. */
export function memoryStore(): Store {
  const threads = new Map<string, KeptThread>();
  const leases = new Map<string, KeptLease>();
  let writes = 0;

  function live(id: string): KeptLease | undefined {
    const lease = leases.get(id);
    return lease && lease.expiresAt > Date.now() ? lease : undefined;
  }

  function held(lease: Lease): KeptLease | undefined {
    const kept = leases.get(keyId(lease));
    return kept?.holder === lease.holder ? kept : undefined;
  }

  function remove(id: string): void {
    threads.delete(id);
    leases.delete(id);
  }

  return {
    async acquire(lease, ttlMs) {
      const id = keyId(lease);
      if (live(id)) return undefined;
      leases.set(id, { holder: lease.holder, expiresAt: Date.now() + ttlMs, stop: false });
      return threads.get(id)?.records.slice() ?? [];
    },

    async renew(lease, ttlMs) {
      const kept = held(lease);
      if (!kept) return "lost";
      kept.expiresAt = Date.now() + ttlMs;
      return kept.stop ? "stop" : "held";
    },

    async append(lease, record, options) {
      if (!held(lease)) return false;
      const { scope, threadId } = lease;
      const { records = [], title = options.title } = threads.get(keyId(lease)) ?? {};
      records.push(record);
      const written = { paused: options.paused, updatedAt: Date.now(), writeOrder: ++writes };
      threads.set(keyId(lease), { scope, threadId, records, title, ...written });
      return true;
    },

    async release(lease) {
      if (held(lease)) leases.delete(keyId(lease));
    },

    async read(key, skip) {
      const id = keyId(key);
      return { records: threads.get(id)?.records.slice(skip) ?? [], running: live(id) !== undefined };
    },

    async requestStop(key) {
      const lease = live(keyId(key));
      if (lease) lease.stop = true;
      return lease !== undefined;
    },

    async list(scope, page) {
      const { before } = boundsOf(page);
      const found = [...threads.values()].filter((thread) => thread.scope === scope && thread.writeOrder < before);
      found.sort((a, b) => b.writeOrder - a.writeOrder);
      return pageOf(found, page);
    },

    async delete(lease) {
      if (!held(lease)) return false;
      remove(keyId(lease));
      return true;
    },

    async prune(olderThanMs) {
      const cutoff = Date.now() - olderThanMs;
      const before = threads.size;
      for (const [id, { updatedAt, paused }] of threads) if (updatedAt <= cutoff && !paused && !live(id)) remove(id);
      return before - threads.size;
    },

    async close() {},
  };
}
