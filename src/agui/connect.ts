/** Gives a reloaded page its thread back, and follows the ledger for as long as a run is writing to it. */
import type { Message } from "@ag-ui/core";
import { wait } from "../abort.ts";
import { TurnbridgeError } from "../errors.ts";
import type { RecordedOutcome } from "../ledger/entries.ts";
import type { ThreadKey } from "../ledger/store.ts";
import { awaitedFromFrontend, Thread } from "../ledger/thread.ts";
import { failed, type Outcome } from "../loop/run.ts";
import type { Host } from "../thread/host.ts";
import { inStore } from "../thread/leases.ts";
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
    if (!running || signal.aborted) return endingOf(thread, earlier);
    host.refuseIfClosing();
    await wait(POLL_MS, signal);
  }
}

/** An outcome counts only if it is that of the run which was followed. */
function endingOf(thread: Thread, earlier: RecordedOutcome | undefined): Ending {
  const { outcome: recorded } = thread.latest;
  const last = thread.timeline.at(-1);
  const awaited = last && "turn" in last ? awaitedFromFrontend(last) : [];
  const outcome = recorded && recorded !== earlier ? revived(recorded) : ({ status: "finished" } as const);
  return { outcome, pauses: [...thread.openPauses], handover: awaited.filter(({ handedAs }) => handedAs) };
}

function revived(outcome: RecordedOutcome): Outcome {
  return outcome.status === "failed" ? failed(new TurnbridgeError(outcome.code, "The run failed.")) : outcome;
}
