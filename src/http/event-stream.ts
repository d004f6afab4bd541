/** Events on the wire: one write for each tick, a heartbeat in silence, and a bound on what goes unread. */
import type { Event } from "@ag-ui/core";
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

/** Protobuf is only for a client that names it, since any client may send a wildcard. */
export async function formatFor(accept: string): Promise<WireFormat> {
  if (!accept.includes("proto")) return SSE;
  const { EventEncoder } = await import("@ag-ui/encoder");
  const encoder = new EventEncoder({ accept });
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

  constructor(outlet: Outlet, format: WireFormat, { heartbeatMs, unreadBytes }: Limits) {
    this.#outlet = outlet;
    this.#format = format;
    this.#maxUnread = unreadBytes;
    this.#heartbeat = setInterval(() => this.#write(format.heartbeat), heartbeatMs);
  }

  readonly send = (event: Event): void => {
    if (this.#isOpen && this.#queued.push(event) === 1) setImmediate(this.#flush);
  };

  end(): void {
    if (this.#isOpen) this.#outlet.end(this.#takeQueued());
    this.drop();
  }

  /** Nobody is listening any more. */
  drop(): void {
    this.#isOpen = false;
    this.#queued = [];
    clearInterval(this.#heartbeat);
  }

  readonly #flush = (): void => {
    if (this.#queued.length > 0) this.#write(this.#takeQueued());
  };

  #takeQueued(): string | Uint8Array {
    const events = this.#queued;
    this.#queued = [];
    return this.#format.encode(events);
  }

  #write(chunk: string | Uint8Array): void {
    if (this.#outlet.unreadBytes() <= this.#maxUnread) {
      this.#outlet.write(chunk);
      return;
    }
    this.drop();
    this.#outlet.destroy();
  }
}
