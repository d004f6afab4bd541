import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { FORMAT_VERSION } from "../format.ts";

export const SCHEMA = `
  CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    scope TEXT NOT NULL,
    thread_id TEXT NOT NULL,
    holder TEXT,
    expires_at INTEGER NOT NULL,
    stop INTEGER NOT NULL DEFAULT 0,
    title TEXT,
    paused INTEGER NOT NULL DEFAULT 0,
    updated_at INTEGER NOT NULL,
    write_order INTEGER,
    UNIQUE (scope, thread_id)
  );
  CREATE INDEX threads_by_write ON threads (scope, write_order) WHERE write_order IS NOT NULL;
  CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    body TEXT NOT NULL
  );
  CREATE INDEX records_by_thread ON records (thread);
  PRAGMA user_version = ${FORMAT_VERSION};
`;

const KEY = "scope = ? AND thread_id = ?";
const HELD = `${KEY} AND holder = ?`;

/** The driver's `get` hides a failed commit, so a statement with RETURNING runs only inside a transaction. */
const QUERIES = {
  begin: "BEGIN",
  beginWrite: "BEGIN IMMEDIATE",
  commit: "COMMIT",
  acquire: `
    INSERT INTO threads (scope, thread_id, holder, updated_at, expires_at) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at, stop = 0
    WHERE expires_at <= excluded.updated_at`,
  renew: `UPDATE threads SET expires_at = ? WHERE ${HELD} RETURNING stop`,
  append: `INSERT INTO records (body, thread) SELECT ?, id FROM threads WHERE ${HELD}`,
  markWritten: `
    UPDATE threads SET write_order = last_insert_rowid(), updated_at = ?, paused = ?, title = coalesce(title, ?)
    WHERE ${KEY}`,
  releaseWritten: `UPDATE threads SET holder = NULL, expires_at = 0 WHERE ${HELD} AND write_order IS NOT NULL`,
  delete: `DELETE FROM threads WHERE ${HELD}`,
  records: `
    SELECT body FROM records WHERE thread = (SELECT id FROM threads WHERE ${KEY}) ORDER BY id LIMIT -1 OFFSET ?`,
  running: `SELECT 1 FROM threads WHERE ${KEY} AND expires_at > ?`,
  requestStop: `UPDATE threads SET stop = 1 WHERE ${KEY} AND expires_at > ?`,
  list: `
    SELECT thread_id, title, paused, updated_at, write_order FROM threads
    WHERE scope = ? AND write_order < ? ORDER BY write_order DESC LIMIT ?`,
  endOfBatch: "SELECT max(id) AS id FROM (SELECT id FROM threads WHERE id > ? ORDER BY id LIMIT ?)",
  prune: `
    DELETE FROM threads WHERE id > ? AND id <= ? AND updated_at <= ? AND expires_at <= ? AND NOT paused
    RETURNING write_order`,
};

export type Statements = Record<keyof typeof QUERIES, ReturnType<DatabaseSyncInstance["prepare"]>>;

export function prepareStatements(database: DatabaseSyncInstance): Statements {
  return Object.fromEntries(Object.entries(QUERIES).map(([name, sql]) => [name, database.prepare(sql)])) as Statements;
}
