/** The messages that a client should hold: its own, with the turns in play written out from the ledger. */
import { type Event, EventType, type Message, omitOptionalNulls } from "@ag-ui/core";
import { idsIn, type ReplayedMessage } from "../history/replayed.ts";
import { writeAssistant, writeCall, writeReplayed, writeResult } from "../history/write.ts";
import { type CallRecord, rootOf, type Thread, type TurnRecord, wireIdOf } from "../ledger/thread.ts";
import { tagOf } from "./streams.ts";

export interface ViewOptions {
  /** A client before 1.0 gets its attachments back in the form that it sent. */
  legacy: boolean;
  /** A snapshot that holds reasoning replaces all of the client's, so it is only for a client that has none. */
  withReasoning?: boolean;
  /** Whether to show a frontend call that has no result. CopilotKit runs any that it is shown. */
  showsUnanswered: (record: CallRecord) => boolean;
}

export class View {
  readonly #thread: Thread;
  readonly #options: ViewOptions;

  constructor(thread: Thread, options: ViewOptions) {
    this.#thread = thread;
    this.#options = options;
  }

  /** Each turn in play goes where `base` first refers to it, or else last. With `all`, every turn that it refers to is. */
  messages(base: readonly ReplayedMessage[], inPlay: ReadonlySet<TurnRecord>, { all = false } = {}): Message[] {
    const placed = new Set<TurnRecord>();
    const place = (root: TurnRecord) => (placed.size < placed.add(root).size ? this.write(root) : []);
    const messages = base.flatMap((message) => {
      const roots = idsIn(message)
        .flatMap((id) => this.#thread.turn(id) ?? [])
        .map(rootOf)
        .filter((root) => all || inPlay.has(root));
      if (roots.length === 0) return writeReplayed(message, this.#options.legacy);
      return roots.flatMap(place);
    });
    const given = new Map((base as Message[]).map(({ id, metadata }) => [id, metadata]));
    return [...messages, ...[...inPlay].flatMap(place)].map((message) => {
      const metadata = given.get(message.id);
      return metadata ? { ...message, metadata: { ...metadata, ...message.metadata } } : message;
    });
  }

  /** A turn with its results and its sub-agents' turns. */
  write({ turn, calls, parent }: TurnRecord): Message[] {
    const shown = calls.filter((record) => this.#shows(record));
    const byMessage = new Map<string, CallRecord[]>([[turn.id, []]]);
    for (const record of shown) {
      const messageId = record.handedAs?.messageId ?? turn.id;
      if (!byMessage.get(messageId)?.push(record)) byMessage.set(messageId, [record]);
    }

    const reasoning = turn.parts.flatMap((part): Message[] => {
      const isShown = this.#options.withReasoning && part.type === "reasoning" && part.text !== "";
      return isShown ? [{ id: part.id, role: "reasoning", content: part.text }] : [];
    });
    const spoken = [...byMessage].flatMap(([id, records]) => {
      const toolCalls = records.map((record) => writeCall(record.call, wireIdOf(record)));
      const message = writeAssistant(id === turn.id ? turn : { role: "assistant", id, parts: [] }, toolCalls);
      return message.content || message.toolCalls
        ? [message, ...records.flatMap((record) => this.#result(record))]
        : [];
    });
    const own = [...reasoning, ...spoken].map((message) => ({ ...message, ...tagOf(parent?.call.id) }));
    return [...own, ...calls.flatMap(({ children }) => children.flatMap((child) => this.write(child)))];
  }

  /** A frontend call that the server answered, as when a hook cancelled it, is never shown. */
  #shows(record: CallRecord): boolean {
    if (record.call.runBy !== "frontend") return true;
    return record.call.result ? record.answeredBy !== undefined : this.#options.showsUnanswered(record);
  }

  #result(record: CallRecord): Message[] {
    const { call, answeredBy, finishedAt = 0 } = record;
    const isUnstored = answeredBy === undefined && finishedAt > this.#thread.storedPosition;
    if (!call.result || isUnstored) return [];
    const message = writeResult(wireIdOf(record), call.result);
    return [{ ...message, id: answeredBy || message.id }];
  }
}

export function snapshotOf(messages: Message[]): Event {
  return omitOptionalNulls({ type: EventType.MESSAGES_SNAPSHOT, messages }, "Event");
}
