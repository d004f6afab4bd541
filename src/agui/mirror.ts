import { idsIn, type ReplayedMessage } from "../history/replayed.ts";
import { type CallRecord, rootOf, type TurnRecord } from "../ledger/thread.ts";
import type { HistoryMode, Opening } from "../thread/request.ts";
import { streamable, withStandIns } from "./catch-up.ts";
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
  #sentIds: Set<string> | undefined;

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
    const { thread, owed, isReplay } = this.#opening;
    const { input, history, send } = this.#options;
    const spoilt = withStandIns(thread, input.messages, this.#inPlay);
    for (const root of spoilt) this.#inPlay.add(root);
    // Under server history a request does not show what its client holds.
    if (spoilt.length > 0 || (history === "server" && isReplay)) this.snapshot();
    else if (history === "client" && owed.length > 0) {
      const lacking = streamable(
        input.messages,
        owed.flatMap((root) => this.#view.write(root)),
      );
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
    if (!handedAs) return false;
    this.#sentIds ??= new Set(this.#options.input.messages.flatMap(idsIn));
    return this.#sentIds.has(handedAs.wireId);
  }

  snapshot(): void {
    const { messages } = this.#opening;
    const isServer = this.#options.history === "server";
    const stored = isServer ? messages.flatMap((message: ReplayedMessage) => this.#view.rootsOf(message)) : [];
    this.#options.send(snapshotOf(this.#view.messages(messages, new Set([...stored, ...this.#inPlay]))));
  }
}
