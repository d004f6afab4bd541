/** What the checks of the store contract are made of. */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { AppendOptions, Lease, Store } from "../../ledger/store.ts";

export type Checks = Record<string, (store: Store) => Promise<void>>;

export const HOUR_MS = 3_600_000;
export const UNPAUSED: AppendOptions = { paused: false };

export function newLease(threadId = "thread", scope = "scope"): Lease {
  return { scope, threadId, holder: randomUUID() };
}

export async function take(store: Store, lease = newLease()): Promise<Lease> {
  assert.ok(await store.acquire(lease, HOUR_MS), "A free lease was not given.");
  return lease;
}

/** One whole run: takes the lease, appends and releases. */
export async function write(store: Store, lease: Lease, records: string[], options = UNPAUSED): Promise<void> {
  await take(store, lease);
  for (const record of records) assert.equal(await store.append(lease, record, options), true);
  await store.release(lease);
}

/** Lets a held lease run out by the store's own clock. */
export async function expire(store: Store, lease: Lease): Promise<void> {
  await store.renew(lease, 1);
  for (let tries = 0; (await store.read(lease, 0)).running; tries++) {
    assert.ok(tries < 2000, "The lease did not expire.");
    await sleep(5);
  }
}

export async function assertNotHeld(store: Store, lease: Lease): Promise<void> {
  assert.equal(await store.renew(lease, HOUR_MS), "lost");
  assert.equal(await store.append(lease, "unleased", UNPAUSED), false);
  assert.equal(await store.delete(lease), false);
}

export async function listedIds(store: Store, scope = "scope"): Promise<string[]> {
  return (await store.list(scope, { limit: 1000 })).threads.map((thread) => thread.threadId);
}

export function numbered(count: number): string[] {
  return Array.from({ length: count }, (_, index) => String(index));
}
