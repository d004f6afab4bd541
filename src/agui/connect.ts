/** Gives a reloaded page its thread back, and follows the ledger for as long as a run is writing to it. */
import type { Message } from "@ag-ui/core";
import { wait } from "../abort.ts";
import { TurnbridgeError } from "../errors.ts";
import type { RecordedOutcome } from "../ledger/entries.ts";
import { inStore, type ThreadKey } from "../ledger/store.ts";
import { awaitedFromFrontend, Thread } from "../ledger/thread.ts";
import { ABORTED, failed, type Outcome } from "../loop/run.ts";
import type { Host } from "../thread/host.ts";
import type { Ending } from "../thread/request.ts";
import { streamable } from "./catch-up.ts";
import type { Input } from "./input.ts";
import { firstEvent, lastEvents } from "./lifecycle.ts";
import { stateEvent } from "./state.ts";
import { replay, type Send } from "./streams.ts";
import { messagesOf } from "./threads.ts";
import { snapshotOf } from "./view.ts";

const POLL_MS = 200;

export async function connect(host: Host, scope: string, input: Input, send: Send, signal: AbortSignal): Promise<void> {
  const { threadId, legacy } = input;
  send(firstEvent(input));
  const ending = await follow(host, { scope, threadId }, legacy, send, signal).catch((error: unknown) => {
    host.logger.error("A thread could not be followed.", { threadId, error });
    return { outcome: failed(error) };
  });
  for (const event of lastEvents(input, ending)) send(event);
}

async function follow(host: Host, key: ThreadKey, legacy: boolean, send: Send, signal: AbortSignal): Promise<Ending> {
  const thread = new Thread();
  let shown: { messages: Message[]; state: unknown } | undefined;
  let earlier: RecordedOutcome | undefined;
  let wasRunning = false;

  for (let seen = 0; ; ) {
    const { records, running } = await inStore(host.store.read(key, seen));
    seen += records.length;
    thread.load(records);
    if (!shown) earlier = thread.latest.outcome;
    if (!shown || records.length > 0) {
      const now = { messages: messagesOf(thread, legacy), state: thread.latest.state?.value };
      const lacking = shown && streamable(shown.messages, now.messages);
      if (lacking) for (const message of lacking) replay(send, message);
      else send(snapshotOf(now.messages));
      // A new thread has no state, and must not wipe the one that the page began with.
      const change = now.state === undefined ? undefined : stateEvent(now.state, shown?.state);
      if (change) send(change);
      shown = now;
    }
    if (signal.aborted) return { outcome: ABORTED, pauses: [...thread.openPauses] };
    if (!running && wasRunning && seen > 0 && !thread.latest.outcome) {
      throw new TurnbridgeError("run_lost", "The run that was being followed stopped without an ending.");
    }
    if (!running) return endingOf(thread, followed(thread.latest.outcome, earlier));
    wasRunning = true;
    host.refuseIfClosing();
    await wait(POLL_MS, signal);
  }
}

/** How the run ended that was followed. A request that recorded nothing leaves the outcome of an earlier one. */
function followed(outcome: RecordedOutcome | undefined, earlier: RecordedOutcome | undefined): Outcome {
  if (!outcome || outcome === earlier) return { status: "finished" };
  return outcome.status === "failed" ? failed(new TurnbridgeError(outcome.code, "The run failed.")) : outcome;
}

function endingOf({ timeline, openPauses }: Thread, outcome: Outcome): Ending {
  const last = timeline.at(-1);
  const awaited = last && "turn" in last ? awaitedFromFrontend(last) : [];
  return { outcome, pauses: [...openPauses], handover: awaited.filter(({ handedAs }) => handedAs) };
}
