import { isDeepStrictEqual } from "node:util";
import { isObject } from "../json.ts";
import type { Thread, TurnRecord } from "../ledger/thread.ts";
import type { Intake } from "./intake.ts";
import type { HistoryMode, RunRequest } from "./request.ts";

export interface StartingState {
  value: unknown;
  /** Who does not have this state yet. */
  newTo?: "client" | "ledger";
}

/** The client's state counts, unless it is empty or the client has missed a turn that may have changed it. */
export function startingState(
  thread: Thread,
  request: RunRequest,
  intake: Intake,
  history: HistoryMode,
): StartingState {
  const given = request.state ?? {};
  const recorded = (history === "server" ? thread.latest : intake.owed.findLast(({ state }) => state))?.state;
  const isEmpty = isObject(given) && Object.keys(given).length === 0;
  if (recorded ? isDeepStrictEqual(recorded.value, given) : isEmpty) return { value: given };
  const isStale = isEmpty || missable(thread, request, intake, history).some((root) => intake.held.isBehindOn(root));
  if (recorded && isStale) return { value: recorded.value, newTo: "client" };
  return { value: given, ...((history === "server" || intake.resumes) && { newTo: "ledger" }) };
}

/** Under server history a request need not show what its client holds, so only a repeat gives cause for doubt. */
function missable({ timeline }: Thread, request: RunRequest, intake: Intake, history: HistoryMode): TurnRecord[] {
  if (history === "client") return intake.owed;
  const last = timeline.at(-1);
  const repeatsSomething = intake.isRepeat && request.messages.length + request.resume.length > 0;
  return repeatsSomething && last && "turn" in last ? [last] : [];
}
