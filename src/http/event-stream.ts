/** Events on the wire: one write for each tick, a heartbeat in silence, and a bound on what goes unread. */
import {
  type Event,
  EventType,
  type ReasoningMessageContentEvent,
  type TextMessageContentEvent,
  type ToolCallArgsEvent,
} from "@ag-ui/core";
import type { Limits } from "../limits.ts";

/** A response body, whatever the host. */
export interface Outlet {
  write(chunk: string | Uint8Array): void;
  end(chunk: string | Uint8Array): void;
  /** Drops the connection. */
  destroy(): void;
  unreadBytes(): number;
}

export interface WireFormat {
  contentType: string;
  encode(events: readonly Event[]): string | Uint8Array;
  heartbeat: string | Uint8Array;
}

const SSE: WireFormat = {
  contentType: "text/event-stream",
  encode(events) {
    let text = "";
    for (const event of events) text += `data: ${JSON.stringify(event)}\n\n`;
    return text;
  },
  heartbeat: ":\n\n",
};

const PROTOBUF = "application/vnd.ag-ui.event+proto";

/** Protobuf is only for a client that names it, since any client may send a wildcard. */
export async function formatFor(accept: string): Promise<WireFormat> {
  const accepted = accept.toLowerCase();
  if (!accepted.includes(PROTOBUF)) return SSE;
  const { EventEncoder } = await import("@ag-ui/encoder");
  const encoder = new EventEncoder({ accept: accepted });
  if (encoder.getContentType() === SSE.contentType) return SSE;
  const encode: WireFormat["encode"] = (events) => Buffer.concat(events.map((event) => encoder.encodeBinary(event)));
  // Protobuf framing has no comments.
  const heartbeat = encode([{ type: "CUSTOM", name: "turnbridge.heartbeat", value: {} } as Event]);
  return { contentType: encoder.getContentType(), encode, heartbeat };
}

export class EventStream {
  readonly #outlet: Outlet;
  readonly #format: WireFormat;
  readonly #maxUnread: number;
  readonly #heartbeat: NodeJS.Timeout;
  #queued: Event[] = [];
  #isOpen = true;
  #failure: Error | undefined;

  constructor(outlet: Outlet, format: WireFormat, { heartbeatMs, unreadBytes }: Limits) {
    this.#outlet = outlet;
    this.#format = format;
    this.#maxUnread = unreadBytes;
    this.#heartbeat = setInterval(() => this.#write(format.heartbeat), heartbeatMs);
  }

  /** Fragments of one text that leave in the same write become one event, which spares the client too. */
  readonly send = (event: Event): void => {
    if (!this.#isOpen) return;
    const last = this.#queued.at(-1);
    if (last && isFragment(last) && isFragment(event) && areOfOneText(last, event)) last.delta += event.delta;
    else if (this.#queued.push(event) === 1) setImmediate(this.#flush);
  };

  /** Throws if any event could not be sent. */
  end(): void {
    if (this.#failure) throw this.#failure;
    if (this.#isOpen) this.#outlet.end(this.#takeQueued());
    this.drop();
  }

  /** Nobody is listening any more. */
  drop(): void {
    this.#isOpen = false;
    this.#queued = [];
    clearInterval(this.#heartbeat);
  }

  /** Nobody could catch a throw from here, so it is kept for `end`. */
  readonly #flush = (): void => {
    try {
      if (this.#queued.length > 0) this.#write(this.#takeQueued());
    } catch (cause) {
      this.#failure = new Error("An event could not be sent.", { cause });
      this.#disconnect();
    }
  };

  #takeQueued(): string | Uint8Array {
    const events = this.#queued;
    this.#queued = [];
    return this.#format.encode(events);
  }

  #write(chunk: string | Uint8Array): void {
    if (this.#outlet.unreadBytes() <= this.#maxUnread) this.#outlet.write(chunk);
    else this.#disconnect();
  }

  #disconnect(): void {
    this.drop();
    this.#outlet.destroy();
  }
}

type Fragment = TextMessageContentEvent | ReasoningMessageContentEvent | ToolCallArgsEvent;

function isFragment(event: Event): event is Fragment {
  const { type } = event;
  return (
    type === EventType.TEXT_MESSAGE_CONTENT ||
    type === EventType.REASONING_MESSAGE_CONTENT ||
    type === EventType.TOOL_CALL_ARGS
  );
}

function areOfOneText(first: Fragment, second: Fragment): boolean {
  return first.type === second.type && idOf(first) === idOf(second);
}

function idOf(fragment: Fragment): string {
  return fragment.type === EventType.TOOL_CALL_ARGS ? fragment.toolCallId : fragment.messageId;
}
