/** A process of its own that uses a store: worker.ts PATH_OR_URL JOB. It starts the job on the first line of input. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { postgresStore } from "../../src/entries/postgres.ts";
import { sqliteStore } from "../../src/entries/sqlite.ts";

const [where, job] = process.argv.slice(2);
const store = where.startsWith("postgres") ? postgresStore(where) : sqliteStore(where);
const newLease = () => ({ scope: "scope", threadId: "thread", holder: randomUUID() });

const jobs = {
  /** Appends the number of records that it saw, ten times. */
  async count() {
    for (let done = 0; done < 10; await sleep(1)) {
      const lease = newLease();
      const records = await store.acquire(lease, 3_600_000);
      if (!records) continue;
      await store.append(lease, String(records.length), { paused: false });
      await store.release(lease);
      done++;
    }
    await store.close();
  },
  /** Appends until it is stopped, and prints each record once it is stored. */
  async flood() {
    const lease = newLease();
    await store.acquire(lease, 1);
    for (let count = 0; await store.append(lease, String(count), { paused: false }); count++) {
      await new Promise((written) => process.stdout.write(`${count}\n`, written));
    }
  },
};

console.log("ready");
await once(process.stdin, "data");
process.stdin.destroy();
await jobs[job]();
