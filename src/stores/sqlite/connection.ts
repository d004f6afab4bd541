import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { TurnbridgeError } from "../../errors.ts";
import { refuseNewerFormat } from "../format.ts";
import { prepareStatements, SCHEMA, type Statements } from "./schema.ts";

/** How long SQLite itself may wait for a lock, which blocks the event loop. */
const BLOCKING_WAIT_MS = 3;
const MAX_RETRY_GAP_MS = 25;
const SQLITE_BUSY = 5;
const KEPT_WAL_BYTES = 16 * 1024 * 1024;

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

  private constructor(database: DatabaseSyncInstance, path: string, lockWaitMs: number) {
    this.#database = database;
    this.#sql = prepareStatements(database);
    this.#path = path;
    this.#lockWaitMs = lockWaitMs;
  }

  static async open(path: string, lockWaitMs: number): Promise<Connection> {
    try {
      const { DatabaseSync } = await import("@photostructure/sqlite");
      createPrivateFile(path);
      return await retryWhileBusy(performance.now() + lockWaitMs, () => {
        const database = new DatabaseSync(path, { timeout: BLOCKING_WAIT_MS });
        try {
          setUp(database, path);
          return new Connection(database, path, lockWaitMs);
        } catch (error) {
          database.close();
          throw error;
        }
      });
    } catch (error) {
      const fix = "Pass store: sqliteStore(path) with a writable path on a local disk, or use postgresStore(url).";
      throw failure(`Cannot open the SQLite store at ${path}`, error, fix);
    }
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

  async close(): Promise<void> {
    await this.#writes;
    this.#database.close();
  }

  /** If they fail together, each is tried alone, so that none fails for another's fault or at another's deadline. */
  async #commit(writes: Writes): Promise<void> {
    const transaction = () => this.#transaction(this.#sql.beginWrite, (sql) => writes.map(({ work }) => work(sql)));
    const mustSync = writes.some(({ sync }) => sync);
    try {
      const results = await this.#attempt(writes[0].deadline, mustSync ? () => this.#synced(transaction) : transaction);
      for (const [index, write] of writes.entries()) write.resolve(results[index]);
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

/** SQLite gives its other files the mode of this one. */
function createPrivateFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    // Never opens an existing file: closing it would drop every lock that this process holds on it.
    writeFileSync(path, "", { flag: "wx", mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

function setUp(database: DatabaseSyncInstance, path: string): void {
  const hasTables = (): boolean => {
    const version: number = database.prepare("PRAGMA user_version").get().user_version;
    refuseNewerFormat(version, `The SQLite store at ${path}`);
    return version > 0;
  };
  const isNew = !hasTables();
  database.exec(`
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = ${KEPT_WAL_BYTES};
    PRAGMA fullfsync = ON;
  `);
  if (!isNew) return;
  database.exec("BEGIN IMMEDIATE");
  // Another process may have been quicker.
  if (!hasTables()) database.exec(SCHEMA);
  database.exec("COMMIT");
}

async function retryWhileBusy<Result>(deadline: number, work: () => Result): Promise<Result> {
  for (let tries = 1; ; tries++) {
    const isLast = performance.now() >= deadline;
    try {
      return work();
    } catch (error) {
      if (!isBusy(error)) throw error;
      // Also before giving up, or a queue of overdue writes would block the event loop one after another.
      await sleep(Math.random() * Math.min(2 ** tries, MAX_RETRY_GAP_MS));
      if (isLast) throw error;
    }
  }
}

/** The low byte of an extended result code is the primary one. */
function isBusy(error: unknown): boolean {
  return (((error as { errcode?: number }).errcode ?? 0) & 0xff) === SQLITE_BUSY;
}

function failure(what: string, cause: unknown, fix: string): TurnbridgeError {
  if (cause instanceof TurnbridgeError) return cause;
  const advice = isBusy(cause) ? "Another process holds its write lock: resume or end that process." : fix;
  return new TurnbridgeError("store_failed", `${what}: ${(cause as Error).message}. ${advice}`, { cause });
}
