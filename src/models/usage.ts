import type { Usage } from "./model.ts";

/** Leaves out the counts that the provider did not report, and those that AG-UI's schema would refuse. */
export function reportedUsage(counts: Usage): Usage {
  return Object.fromEntries(Object.entries(counts).filter(([, count]) => isCount(count)));
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}
