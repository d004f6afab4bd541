import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { TurnbridgeError } from "../../errors.ts";
import { refuseNewerFormat } from "../format.ts";
import { Opener } from "../opener.ts";
import { SCHEMA, SQL } from "./schema.ts";

/** What the store uses of a `pg.Pool`. */
export interface PostgresPool {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
  on(event: "error", listener: () => void): unknown;
  off(event: "error", listener: () => void): unknown;
}

const OWN_POOL = { connectionTimeoutMillis: 10_000, query_timeout: 30_000, keepAlive: true, allowExitOnIdle: true };
const UNDEFINED_TABLE = "42P01";
const SERIALIZATION_FAILURE = "40001";
const MAX_TRIES = 20;

/** Runs single statements on a pool, once the tables exist. */
export class Database {
  readonly #pool: PostgresPool;
  readonly #ownPool: pg.Pool | undefined;
  readonly #tables = new Opener(() => this.#prepareTables());
  readonly #running = new Set<Promise<unknown>>();
  /** An idle connection broke. The pool has dropped it, and would end the process if nobody listened. */
  readonly #onIdleError = (): void => {};
  #closing: Promise<void> | undefined;

  constructor(urlOrPool: string | PostgresPool) {
    if (typeof urlOrPool === "string") {
      this.#pool = this.#ownPool = new pg.Pool({ connectionString: urlOrPool, ...OWN_POOL });
    } else {
      this.#pool = urlOrPool;
    }
    this.#pool.on("error", this.#onIdleError);
  }

  async query<Row>(text: string, ...values: unknown[]): Promise<Row[]> {
    const rows = this.#tables.get().then(() => this.#send<Row>(text, values));
    this.#running.add(rows);
    try {
      return await rows;
    } catch (error) {
      throw failure("The PostgreSQL store failed", error);
    } finally {
      this.#running.delete(rows);
    }
  }

  close(): Promise<void> {
    // An ending pool never answers the queries that wait for a connection, so those finish first.
    this.#closing ??= Promise.allSettled([this.#tables.close(), ...this.#running]).then(async () => {
      if (this.#ownPool) await this.#ownPool.end();
      else this.#pool.off("error", this.#onIdleError);
    });
    return this.#closing;
  }

  /** Where the default isolation is stricter than READ COMMITTED, the loser of a race is rolled back. */
  async #send<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    for (let tries = 1; ; tries++) {
      try {
        return (await this.#pool.query(text, values)).rows as Row[];
      } catch (error) {
        if (codeOf(error) !== SERIALIZATION_FAILURE || tries === MAX_TRIES) throw error;
        await sleep(Math.random() * tries * 5);
      }
    }
  }

  async #prepareTables(): Promise<void> {
    try {
      if (await this.#hasTables()) return;
      await this.#send(SCHEMA).catch(async (error: unknown) => {
        // Of processes that start at once, one creates the tables. The rest wait for its commit, and then fail.
        if (!(await this.#hasTables())) throw error;
      });
    } catch (error) {
      const fix = " Check the URL, that the server is up, and that the role may create and use tables.";
      throw failure("Cannot open the PostgreSQL store", error, fix);
    }
  }

  async #hasTables(): Promise<boolean> {
    try {
      const rows = await this.#send<{ version: number }>(SQL.version);
      for (const { version } of rows) refuseNewerFormat(version, "The PostgreSQL store");
      return true;
    } catch (error) {
      if (codeOf(error) === UNDEFINED_TABLE) return false;
      throw error;
    }
  }
}

function codeOf(error: unknown): string | undefined {
  return (error as { code?: string }).code;
}

function failure(what: string, cause: unknown, fix = ""): TurnbridgeError {
  if (cause instanceof TurnbridgeError) return cause;
  // When every address of a host refuses, Node's error has a code and no message.
  return new TurnbridgeError("store_failed", `${what}: ${(cause as Error).message || codeOf(cause)}.${fix}`, { cause });
}
