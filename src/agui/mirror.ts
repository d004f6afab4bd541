import { awaitedFromFrontend, type CallRecord, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { HistoryMode, Opening } from "../thread/request.ts";
import { spoiltTurns, streamable } from "./catch-up.ts";
import type { Input } from "./input.ts";
import { replay, type Send } from "./streams.ts";
import { snapshotOf, View } from "./view.ts";

export interface MirrorOptions {
  input: Input;
  history: HistoryMode;
  send: Send;
  /** Whether this run has announced the frontend call, and not taken it back. */
  isAnnounced: (callId: string) => boolean;
}

/** Keeps one run's client in step with the ledger. A snapshot grows with the thread, so it is the last resort. */
export class Mirror {
  readonly #opening: Opening;
  readonly #options: MirrorOptions;
  readonly #view: View;
  readonly #inPlay: Set<TurnRecord>;

  constructor(opening: Opening, options: MirrorOptions) {
    this.#opening = opening;
    this.#options = options;
    this.#inPlay = new Set([...opening.owed, ...opening.pending]);
    this.#view = new View(opening.thread, {
      legacy: options.input.legacy,
      showsUnanswered: (record) => options.isAnnounced(record.call.id) || this.wasHanded(record),
    });
  }

  /** Sends what the client lacks of the turns that the run goes on from. */
  catchUp(): void {
    const { messages, held, owed, pending, isReplay } = this.#opening;
    const { input, history, send } = this.#options;
    const spoilt = spoiltTurns(this.#opening, this.#inPlay);
    for (const root of spoilt) this.#inPlay.add(root);
    // Under server history a request does not show what its client holds.
    const mayDiffer = history === "server" ? isReplay : messages.length < input.messages.length;
    if (spoilt.length > 0 || mayDiffer) this.snapshot();
    else if (history === "client") {
      // A client that has answered a turn and dropped its message needs nothing of it.
      const needed = pending.filter((root) => held.has(root.turn.id) || awaitedFromFrontend(root).length > 0);
      const wanted = [...new Set([...owed, ...needed])].flatMap((root) => this.#view.write(root));
      const lacking = wanted.length > 0 ? streamable(input.messages, wanted) : [];
      if (lacking) for (const message of lacking) replay(send, message);
      else this.snapshot();
    }
  }

  /** Takes note of a turn that the run has recorded. */
  add(turnId: string): void {
    const record = this.#opening.thread.turn(turnId);
    if (record) this.#inPlay.add(rootOf(record));
  }

  /** Whether the client came with this call, under the id that it was handed over with. */
  wasHanded({ handedAs }: CallRecord): boolean {
    return handedAs !== undefined && this.#opening.held.has(handedAs.wireId);
  }

  snapshot(): void {
    const all = this.#options.history === "server";
    this.#options.send(snapshotOf(this.#view.messages(this.#opening.messages, this.#inPlay, { all })));
  }
}
