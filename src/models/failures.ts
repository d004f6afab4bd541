/** What failures mean, as far as providers agree. */
import type { ErrorCode } from "../errors.ts";

export interface Diagnosis {
  code: ErrorCode;
  retryable?: boolean;
  /** For the server's log: what to do about it. */
  advice?: string;
}

/** No status means that no response came. */
export function diagnoseStatus(status: number | undefined): Diagnosis {
  if (status === undefined || status >= 500) return { code: "model_unavailable", retryable: true };
  if (status === 429) return { code: "model_throttled", retryable: true };
  if (status === 408) return { code: "model_timeout", retryable: true };
  if (status === 413) return { code: "context_overflow" };
  return { code: status === 401 || status === 403 ? "model_access" : "model_rejected" };
}

/** Overflow has no status or exception of its own, so it is known by how providers word it. */
const TOO_LONG = [
  /(prompt|input) is too long/i,
  /exceeds? (the )?context (limit|window)/i,
  /maximum context length/i,
  /too many total text bytes/i,
  /exceeds the maximum number of tokens/i,
];

export function saysTooLong(message: string): boolean {
  return TOO_LONG.some((wording) => wording.test(message));
}
