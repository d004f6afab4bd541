import { idsIn, type MessageOf, type ReplayedMessage, readResult } from "../history/replayed.ts";
import { textOf } from "../history/transcript.ts";
import type { CallRecord, TurnRecord } from "../ledger/thread.ts";

/** What a request shows its client to hold of the recorded turns. Most requests never need this worked out. */
export class Holdings {
  readonly #sent: readonly ReplayedMessage[];
  #ids: Set<string> | undefined;
  #answers: Map<string, MessageOf<"tool">> | undefined;

  constructor(sent: readonly ReplayedMessage[]) {
    this.#sent = sent;
  }

  /** `id` is a message's or a call's. */
  has(id: string): boolean {
    this.#ids ??= new Set(this.#sent.flatMap(idsIn));
    return this.#ids.has(id);
  }

  answerTo(callId: string): MessageOf<"tool"> | undefined {
    this.#answers ??= new Map(
      this.#sent.filter((message) => message.role === "tool").map((one) => [one.toolCallId, one]),
    );
    return this.#answers.get(callId);
  }

  hasResultOf({ call }: CallRecord): boolean {
    const answer = this.answerTo(call.id);
    return !!answer && !!call.result && textOf(readResult(answer).content) === textOf(call.result.content);
  }

  /** Whether the client has missed the turn, or a result that the server gave in it. */
  isBehindOn({ turn, calls }: TurnRecord): boolean {
    const ours = calls.filter(({ call }) => call.runBy !== "frontend");
    const wasShown = ours.length > 0 || textOf(turn.parts) !== "";
    const hasTurn = this.has(turn.id) || calls.some(({ call }) => this.has(call.id));
    return (wasShown && !hasTurn) || ours.some((record) => record.call.result && !this.hasResultOf(record));
  }
}
