import type { Turn } from "../history/transcript.ts";
import type { Plugin } from "../loop/hook-points.ts";
import type { Run } from "../loop/run.ts";
import { withhold, withoutAttachments } from "./withheld.ts";

/** The turns that are being tried without their attachments. */
const onTrial = new WeakMap<Run, Set<Turn>>();

/**
 * A provider may refuse a file that looks sound, such as a locked PDF, and does not say which one it was. So a refused
 * request is tried without the attachments of its newest such turn, then without all, and what helped is recorded.
 */
export const refusedAttachments: Plugin = {
  name: "refused-attachments",

  beforeModel({ turns }, { run }) {
    const suspects = onTrial.get(run);
    return suspects && { turns: turns.map((turn) => (suspects.has(turn) ? withoutAttachments(turn) : turn)) };
  },

  afterModel({ turn, error, request, shown, retry }, { run }) {
    const suspects = onTrial.get(run);
    if (turn && suspects && onTrial.delete(run)) {
      for (const suspect of suspects) withhold(run, suspect, "attachments");
      run.session.logger.warn("The provider refused attachments, which are now left out.", { turns: suspects.size });
    }
    if (error?.code !== "model_rejected" || shown || retry) return undefined;
    const own = new Set(run.turns);
    const carriers = request.turns.filter((one) => own.has(one) && hasAttachments(one));
    if (carriers.length === 0) return undefined;
    run.session.logger.warn("A request was refused, and will be tried without attachments.", { error });
    onTrial.set(run, new Set(suspects ? [...suspects, ...carriers] : carriers.slice(-1)));
    return { retry: true };
  },
};

function hasAttachments({ parts }: Turn): boolean {
  return parts.some(
    (part) => "source" in part || (part.type === "call" && part.result?.content.some((one) => "source" in one)),
  );
}
