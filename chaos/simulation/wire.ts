/** A response as it reaches a browser: whole, or up to where the connection broke. */
import { type Event, EventType, type RunAgentInput } from "@ag-ui/core";

export interface Delivery {
  events: Event[];
  /** The server ended the response itself. */
  whole: boolean;
}

export interface Sending {
  route: "" | "/connect";
  input: RunAgentInput;
  /** Hangs up after this many events. */
  cutAfter?: number | undefined;
  /** Also hears the events of a request that its sender has given up on. */
  onEvent(event: Event): void;
}

/** Carries a request to some server. It rejects only if that refuses the request. */
export type Wire = (sending: Sending) => Promise<Delivery>;

/** The code with which the run failed, if it did. */
export function errorOf(events: readonly Event[]): string | undefined {
  const last = events.at(-1);
  return last?.type === EventType.RUN_ERROR ? last.code : undefined;
}

export function requestTo(url: string, { route, input }: Sending): Request {
  const headers = { "content-type": "application/json" };
  return new Request(url + route, { method: "POST", headers, body: JSON.stringify(input) });
}

export async function receive(responding: Promise<Response>, sending: Sending): Promise<Delivery> {
  const events: Event[] = [];
  const response = await responding.catch(() => undefined);
  if (!response?.body) return { events, whole: false };
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
  let unread = "";
  try {
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      const frames = (unread + text).split("\n\n");
      unread = frames.pop() ?? "";
      for (const frame of frames.filter((frame) => frame.startsWith("data: "))) {
        if (events.length === sending.cutAfter) return { events, whole: false };
        const event: Event = JSON.parse(frame.slice("data: ".length));
        events.push(event);
        sending.onEvent(event);
      }
    }
  } catch (error) {
    if (error instanceof SyntaxError) throw error;
    return { events, whole: false };
  }
  return { events, whole: true };
}
