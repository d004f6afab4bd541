import { setImmediate as nextTurn } from "node:timers/promises";
import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { failure, retryWhileBusy } from "./busy.ts";
import { prepareStatements, type Statements } from "./statements.ts";

type Work<Result> = (sql: Statements) => Result;

interface Write {
  work: Work<unknown>;
  sync: boolean;
  deadline: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Oldest first. */
type Writes = [Write, ...Write[]];

/** One open database file. Work on it is synchronous, and is tried again while another process holds the lock. */
export class Connection {
  readonly #database: DatabaseSyncInstance;
  readonly #sql: Statements;
  readonly #path: string;
  readonly #lockWaitMs: number;
  readonly #waiting: Write[] = [];
  #writes: Promise<void> = Promise.resolve();

  constructor(database: DatabaseSyncInstance, path: string, lockWaitMs: number) {
    this.#database = database;
    this.#sql = prepareStatements(database);
    this.#path = path;
    this.#lockWaitMs = lockWaitMs;
  }

  /** Runs `work` on one snapshot. It need not wait for a writer. */
  read<Result>(work: Work<Result>): Promise<Result> {
    return this.#attempt(performance.now() + this.#lockWaitMs, () => this.#transaction(this.#sql.begin, work));
  }

  /**
   * Runs `work` atomically, and resolves once it is committed. The writes of one turn of the event loop share a
   * transaction. Transactions take turns, so however many wait for the lock, only one polls it.
   */
  write<Result>(work: Work<Result>, sync = false): Promise<Result> {
    return new Promise((resolve, reject) => {
      const deadline = performance.now() + this.#lockWaitMs;
      if (this.#waiting.push({ work, sync, deadline, resolve, reject }) > 1) return;
      this.#writes = this.#writes.then(() => nextTurn()).then(() => this.#commit(this.#waiting.splice(0) as Writes));
    });
  }

  /** Cuts up to `pages` unused pages off the file. Returns whether more are left. */
  shrink(pages: number): Promise<boolean> {
    return this.write((sql) => {
      this.#database.exec(`PRAGMA incremental_vacuum(${pages})`);
      return sql.freePages.get().count > 0;
    });
  }

  /** Moves the write-ahead log into the file and empties it. Returns false if another connection is in the way. */
  emptyLog(): boolean {
    const [outcome] = this.#database.prepare("PRAGMA wal_checkpoint(TRUNCATE)").all();
    return !outcome.busy;
  }

  /** Resolves once the writes that were asked for so far have ended, and their callers have gone on. */
  async settled(): Promise<void> {
    await this.#writes;
    await nextTurn();
  }

  async close(): Promise<void> {
    await this.settled();
    this.#database.close();
  }

  /** If they fail together, each is tried alone, so that none fails for another's fault or at another's deadline. */
  async #commit(writes: Writes): Promise<void> {
    const transaction = () => this.#transaction(this.#sql.beginWrite, (sql) => writes.map(({ work }) => work(sql)));
    const mustSync = writes.some(({ sync }) => sync);
    try {
      const results = await this.#attempt(writes[0].deadline, mustSync ? () => this.#synced(transaction) : transaction);
      for (let index = 0; index < writes.length; index++) writes[index]?.resolve(results[index]);
    } catch (error) {
      if (writes.length === 1) writes[0].reject(error);
      else for (const write of writes) await this.#commit([write]);
    }
  }

  async #attempt<Result>(deadline: number, work: () => Result): Promise<Result> {
    try {
      return await retryWhileBusy(deadline, work);
    } catch (error) {
      throw failure(
        `The SQLite store at ${this.#path} failed`,
        error,
        "Check the file and the free space on its disk.",
      );
    }
  }

  #transaction<Result>(begin: Statements["begin"], work: Work<Result>): Result {
    begin.run();
    try {
      const result = work(this.#sql);
      this.#sql.commit.run();
      return result;
    } catch (error) {
      // After some errors, such as a full disk, SQLite has rolled back already.
      if (this.#database.isTransaction) this.#database.exec("ROLLBACK");
      throw error;
    }
  }

  #synced<Result>(transaction: () => Result): Result {
    this.#database.exec("PRAGMA synchronous = FULL");
    try {
      return transaction();
    } finally {
      this.#database.exec("PRAGMA synchronous = NORMAL");
    }
  }
}
