import { FORMAT_VERSION } from "../format.ts";

/** Sent as one message, so the server runs it as one transaction without waiting for the client in between. */
export const SCHEMA = `
  CREATE TABLE turnbridge_format (version integer NOT NULL);
  INSERT INTO turnbridge_format VALUES (${FORMAT_VERSION});
  CREATE TABLE turnbridge_threads (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    holder text,
    expires_at timestamptz NOT NULL,
    stop boolean NOT NULL DEFAULT false,
    title text,
    paused boolean NOT NULL DEFAULT false,
    updated_at timestamptz NOT NULL DEFAULT now(),
    write_order bigint,
    record_count integer NOT NULL DEFAULT 0,
    UNIQUE (scope, thread_id)
  );
  CREATE SEQUENCE turnbridge_write_order OWNED BY turnbridge_threads.write_order;
  CREATE INDEX turnbridge_threads_by_write ON turnbridge_threads (scope, write_order) WHERE write_order IS NOT NULL;
  CREATE TABLE turnbridge_records (
    thread bigint NOT NULL REFERENCES turnbridge_threads ON DELETE CASCADE,
    position integer NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (thread, position)
  );
`;

const KEY = "scope = $1 AND thread_id = $2";
const HELD = `${KEY} AND holder = $3`;
const LIVE = "expires_at > clock_timestamp()";
const EXPIRY = "clock_timestamp() + $4 * interval '1 millisecond'";

/**
 * Each is its own transaction, and every write goes through the thread's row, whose lock puts them in order.
 * No write returns more than a short row: it would keep its locks for as long as a frozen client left that unread.
 */
export const SQL = {
  version: "SELECT version FROM turnbridge_format",
  acquire: `
    INSERT INTO turnbridge_threads AS kept (scope, thread_id, holder, expires_at) VALUES ($1, $2, $3, ${EXPIRY})
    ON CONFLICT (scope, thread_id) DO UPDATE SET holder = $3, expires_at = ${EXPIRY}, stop = false
    WHERE NOT kept.${LIVE}
    RETURNING record_count`,
  renew: `UPDATE turnbridge_threads SET expires_at = ${EXPIRY} WHERE ${HELD} RETURNING stop`,
  append: `
    WITH written AS (
      UPDATE turnbridge_threads
      SET record_count = record_count + 1, write_order = nextval('turnbridge_write_order'),
        updated_at = clock_timestamp(), paused = $5, title = coalesce(title, $6)
      WHERE ${HELD} RETURNING id, record_count
    )
    INSERT INTO turnbridge_records SELECT id, record_count, $4 FROM written
    RETURNING CASE WHEN $7 AND current_setting('synchronous_commit') = 'off'
      THEN set_config('synchronous_commit', 'on', true) END`,
  release: `UPDATE turnbridge_threads SET holder = NULL, expires_at = '-infinity' WHERE ${HELD} RETURNING record_count`,
  deleteUnused: `DELETE FROM turnbridge_threads WHERE ${KEY} AND holder IS NULL AND record_count = 0`,
  read: `
    SELECT body, expires_at > now() AS running
    FROM turnbridge_threads LEFT JOIN turnbridge_records ON thread = id AND position > $3::bigint
    WHERE ${KEY} ORDER BY position`,
  requestStop: `UPDATE turnbridge_threads SET stop = true WHERE ${KEY} AND ${LIVE} RETURNING id`,
  list: `
    SELECT thread_id, title, paused, floor(extract(epoch FROM updated_at) * 1000) AS updated_at, write_order
    FROM turnbridge_threads WHERE scope = $1 AND write_order < $2 ORDER BY write_order DESC LIMIT $3`,
  delete: `DELETE FROM turnbridge_threads WHERE ${HELD} RETURNING id`,
  pruneBatch: `
    WITH old AS (
      SELECT id FROM turnbridge_threads
      WHERE id > $1 AND extract(epoch FROM now() - updated_at) * 1000 >= $2::float8 AND NOT paused AND NOT ${LIVE}
      ORDER BY id LIMIT 1000 FOR UPDATE SKIP LOCKED
    ), pruned AS (
      DELETE FROM turnbridge_threads WHERE id = ANY (ARRAY (SELECT id FROM old)) RETURNING id, record_count
    )
    SELECT max(id) AS last, count(*) FILTER (WHERE record_count > 0) AS written FROM pruned`,
};
