import { TurnbridgeError } from "../errors.ts";
import type { ThreadPage, ThreadSummary } from "../ledger/store.ts";

export interface PageRequest {
  limit: number;
  cursor?: string | undefined;
}

export interface ListedThread extends Omit<ThreadSummary, "title"> {
  title: string | undefined;
  /** Grows with every append to the store, so unlike a time it has no ties. */
  writeOrder: number;
}

/** A page is cut from the `count` last written threads whose `writeOrder` is below `before`. */
export function boundsOf({ limit, cursor }: PageRequest): { before: number; count: number } {
  if (!Number.isSafeInteger(limit) || limit < 1) {
    throw new TurnbridgeError("invalid_request", "limit must be a whole number above 0.");
  }
  if (cursor !== undefined && !/^[1-9]\d{0,14}$/.test(cursor)) {
    throw new TurnbridgeError("invalid_request", "cursor must be the nextCursor of an earlier page.");
  }
  return { before: Number(cursor ?? Number.MAX_SAFE_INTEGER), count: limit + 1 };
}

export function pageOf(found: readonly ListedThread[], { limit }: PageRequest): ThreadPage {
  const threads = found.slice(0, limit).map(({ threadId, title, paused, updatedAt }) => {
    return { threadId, ...(title !== undefined && { title }), paused, updatedAt };
  });
  return found.length > limit ? { threads, nextCursor: String(found[limit - 1]?.writeOrder) } : { threads };
}
