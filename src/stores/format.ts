/** What the SQLite and PostgreSQL formats share. docs/stores.md describes them. */
import { TurnbridgeError } from "../errors.ts";
import type { ListedThread } from "./paging.ts";

export const FORMAT_VERSION = 1;

export function refuseNewerFormat(version: number, store: string): void {
  if (version <= FORMAT_VERSION) return;
  throw new TurnbridgeError(
    "store_failed",
    `${store} has format version ${version}, and this turnbridge reads only up to ${FORMAT_VERSION}. Upgrade turnbridge.`,
  );
}

/** A text column cannot hold NUL or half a surrogate pair, so such text is kept as a JSON string. */
export function toColumn(text: string): string {
  return text.startsWith('"') || text.includes("\0") || !text.isWellFormed() ? JSON.stringify(text) : text;
}

export function fromColumn(column: string): string {
  return column.startsWith('"') ? JSON.parse(column) : column;
}

export function toTitleColumn(title: string | undefined): string | null {
  return title === undefined ? null : toColumn(title);
}

export interface ThreadRow {
  thread_id: string;
  title: string | null;
  paused: boolean | number;
  updated_at: number | string;
  write_order: number | string;
}

export function listedThread(row: ThreadRow): ListedThread {
  return {
    threadId: row.thread_id,
    title: row.title === null ? undefined : fromColumn(row.title),
    paused: Boolean(row.paused),
    updatedAt: Number(row.updated_at),
    writeOrder: Number(row.write_order),
  };
}
