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

const AWKWARD_TEXTS = [
  "",
  " a\r\n",
  "a\0b",
  "\ud83d",
  "\udc00😀",
  "\ufeffé",
  '"quoted"',
  '"',
  "\\u0000",
  "007",
  "';--",
];

export const THREAD_CHECKS: Checks = {
  async "returns records in order, from any point, without a lease"(store) {
    const records = numbered(25);
    await write(store, newLease(), records.slice(0, 12));
    await write(store, newLease("other"), ["between"]);
    await write(store, newLease(), records.slice(12), { paused: false, sync: true });
    for (const skip of [0, 1, 24, 25, 99]) {
      assert.deepEqual(await store.read(newLease(), skip), { records: records.slice(skip), running: false });
    }
    assert.deepEqual(await store.acquire(newLease(), HOUR_MS), records);
    assert.deepEqual(await store.read(newLease(), 25), { records: [], running: true });
  },

  async "hands out lists of records that do not change afterwards"(store) {
    await write(store, newLease(), ["a"]);
    const lease = newLease();
    const earlier = [await store.acquire(lease, HOUR_MS), (await store.read(lease, 0)).records];
    await store.append(lease, "b", UNPAUSED);
    assert.deepEqual(earlier, [["a"], ["a"]]);
  },

  async "keeps any text exactly, in records and in titles"(store) {
    const records = [...AWKWARD_TEXTS, "é😀".repeat(300_000)];
    await write(store, newLease("thread", "records"), records);
    assert.deepEqual((await store.read(newLease("thread", "records"), 0)).records, records);
    assert.deepEqual(await store.acquire(newLease("thread", "records"), HOUR_MS), records);
    for (const [index, title] of AWKWARD_TEXTS.entries()) {
      await write(store, newLease(String(index)), ["a"], { paused: false, title });
      assert.equal((await store.list("scope", { limit: 1 })).threads[0]?.title, title);
    }
  },

  async "keeps every scope and thread id apart"(store) {
    const longest = String.fromCharCode(...numbered(256).map((_, index) => 0x4e00 + index * 61));
    const names = ["a", "A", "a ", "a:a", "1", "01", "%", "\u00e9", "e\u0301", longest];
    const leases = ["", ...names].flatMap((scope) => names.map((threadId) => newLease(threadId, scope)));
    for (const lease of leases) await store.append(await take(store, lease), lease.holder, UNPAUSED);
    for (const lease of leases) assert.deepEqual((await store.read(lease, 0)).records, [lease.holder]);
    for (const scope of ["", ...names]) assert.deepEqual(await listedIds(store, scope), names.toReversed());
  },

  async "lists the first title, the latest pause and the time of the last write"(store) {
    const listed = async () => {
      const [thread] = (await store.list("scope", { limit: 1 })).threads;
      assert.ok(thread);
      const { updatedAt, ...rest } = thread;
      assert.ok(Math.abs(updatedAt - Date.now()) < HOUR_MS, `updatedAt is ${updatedAt}.`);
      return rest;
    };
    await write(store, newLease(), ["a"]);
    assert.deepEqual(await listed(), { threadId: "thread", paused: false });
    await write(store, newLease(), ["b"], { paused: true, title: "First" });
    assert.deepEqual(await listed(), { threadId: "thread", title: "First", paused: true });
    await write(store, newLease(), ["c"], { paused: false, title: "Second" });
    assert.deepEqual(await listed(), { threadId: "thread", title: "First", paused: false });
  },

  async "orders the list by writes, and not by leases"(store) {
    for (const threadId of ["a", "b", "c", "a"]) await write(store, newLease(threadId), ["x"]);
    await write(store, newLease("b"), []);
    assert.deepEqual(await listedIds(store), ["a", "c", "b"]);
  },

  async "pages through the list while it grows"(store) {
    for (const threadId of numbered(6)) await write(store, newLease(threadId), ["x"]);
    const pages: string[] = [];
    let cursor: string | undefined;
    do {
      const page = await store.list("scope", { limit: 2, cursor });
      pages.push(page.threads.map((thread) => thread.threadId).join());
      await write(store, newLease(`new ${pages.length}`), ["x"]);
      cursor = page.nextCursor;
    } while (cursor !== undefined && pages.length < 6);
    assert.deepEqual(pages, ["5,4", "3,2", "1,0"]);
  },

  async "refuses a bad cursor"(store) {
    for (const cursor of ["not a cursor", "\0", "9".repeat(400)]) {
      await assert.rejects(store.list("scope", { limit: 1, cursor }), { code: "invalid_request" });
    }
  },

  async "deletes a thread with its lease, and starts it afresh"(store) {
    await write(store, newLease("thread", "other"), ["kept"]);
    await write(store, newLease(), ["a"], { paused: true, title: "Old" });
    const lease = await take(store);
    assert.equal(await store.delete(lease), true);
    await assertNotHeld(store, lease);
    assert.deepEqual(await listedIds(store), []);
    await write(store, newLease(), ["b"], { paused: false, title: "New" });
    assert.deepEqual((await store.read(lease, 0)).records, ["b"]);
    assert.equal((await store.list("scope", { limit: 1 })).threads[0]?.title, "New");
    assert.deepEqual(await listedIds(store, "other"), ["thread"]);
  },

  async "prunes old threads in every scope, unless they are paused or running"(store) {
    await write(store, newLease("old"), ["a"]);
    await write(store, newLease("old", "other"), ["a"]);
    await write(store, newLease("paused"), ["a"], { paused: true });
    await store.append(await take(store, newLease("running")), "a", UNPAUSED);
    const abandoned = await take(store, newLease("abandoned"));
    await store.append(abandoned, "a", UNPAUSED);
    await expire(store, abandoned);
    await expire(store, await take(store, newLease("never written")));
    assert.equal(await store.prune(1000 * HOUR_MS), 0);
    assert.equal(await store.prune(0), 3);
    assert.deepEqual(await listedIds(store), ["running", "paused"]);
    assert.deepEqual((await store.read(newLease("old", "other"), 0)).records, []);
    await assertNotHeld(store, abandoned);
  },
};
