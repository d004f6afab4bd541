import assert from "node:assert/strict";
import {
  assertNotHeld,
  type Checks,
  expire,
  HOUR_MS,
  listedIds,
  newLease,
  numbered,
  take,
  UNPAUSED,
  write,
} from "./steps.ts";

export const LEASE_CHECKS: Checks = {
  async "admits one holder until it releases"(store) {
    const first = newLease();
    assert.deepEqual(await store.acquire(first, HOUR_MS), []);
    assert.equal(await store.acquire(newLease(), HOUR_MS), undefined);
    assert.equal(await store.append(first, "a", UNPAUSED), true);
    await store.release(first);
    await assertNotHeld(store, first);
    assert.deepEqual(await store.acquire(newLease(), HOUR_MS), ["a"]);
  },

  async "gives a contested lease to exactly one"(store) {
    await write(store, newLease("written"), ["a"]);
    await expire(store, await take(store, newLease("expired")));
    for (const threadId of ["new", "written", "expired"]) {
      const answers = await Promise.all(numbered(20).map(() => store.acquire(newLease(threadId), HOUR_MS)));
      assert.equal(answers.filter(Boolean).length, 1, threadId);
    }
  },

  async "lets only the holder renew, append, delete or release"(store) {
    await assertNotHeld(store, newLease());
    const lease = await take(store);
    await assertNotHeld(store, newLease());
    await store.release(newLease());
    assert.deepEqual(await store.read(lease, 0), { records: [], running: true });
    assert.equal(await store.renew(lease, HOUR_MS), "held");
  },

  async "passes an expired lease on, and fences out its old holder"(store) {
    const old = await take(store);
    await store.append(old, "a", UNPAUSED);
    await expire(store, old);
    assert.deepEqual(await store.acquire(newLease(), HOUR_MS), ["a"]);
    await assertNotHeld(store, old);
    await store.release(old);
    assert.deepEqual(await store.read(old, 0), { records: ["a"], running: true });
  },

  async "honours an expired lease that nobody has taken"(store) {
    const lease = await take(store);
    await expire(store, lease);
    assert.equal(await store.append(lease, "late", UNPAUSED), true);
    assert.equal(await store.renew(lease, HOUR_MS), "held");
    assert.equal(await store.acquire(newLease(), HOUR_MS), undefined);
  },

  async "shows a new holder every append that raced with it and succeeded"(store) {
    for (const threadId of numbered(20)) {
      const old = await take(store, newLease(threadId));
      await expire(store, old);
      const [appended, records] = await Promise.all([
        store.append(old, "racing", UNPAUSED),
        store.acquire(newLease(threadId), HOUR_MS),
      ]);
      assert.deepEqual(records, appended ? ["racing"] : []);
    }
  },

  async "frees a lease whose release races with its first append"(store) {
    for (const threadId of numbered(20)) {
      const lease = await take(store, newLease(threadId));
      const [appended] = await Promise.all([store.append(lease, "racing", UNPAUSED), store.release(lease)]);
      assert.deepEqual(await store.read(lease, 0), { records: appended ? ["racing"] : [], running: false });
    }
  },

  async "tells the holder of a stop request, until its lease ends"(store) {
    assert.equal(await store.requestStop(newLease()), false);
    for (const expires of [false, true]) {
      const stopped = await take(store);
      await store.append(stopped, "a", UNPAUSED);
      assert.equal(await store.requestStop(stopped), true);
      assert.equal(await store.renew(stopped, HOUR_MS), "stop");
      assert.equal(await store.renew(stopped, HOUR_MS), "stop");
      await (expires ? expire(store, stopped) : store.release(stopped));
      assert.equal(await store.requestStop(stopped), false);
      const next = await take(store);
      assert.equal(await store.renew(next, HOUR_MS), "held");
      await store.release(next);
    }
  },

  async "keeps nothing of a thread without records"(store) {
    const lease = await take(store);
    assert.deepEqual(await listedIds(store), []);
    await store.release(lease);
    await assertNotHeld(store, lease);
    assert.deepEqual(await store.read(lease, 0), { records: [], running: false });
    assert.equal(await store.prune(0), 0);
  },
};
