import type { Usage } from "./model.ts";

/** Leaves out the counts that the provider did not report. */
export function reportedUsage(counts: Usage): Usage {
  return Object.fromEntries(Object.entries(counts).filter(([, count]) => typeof count === "number"));
}
