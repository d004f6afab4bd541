/** An agent called from code. It has the same ledger, lease and resume rules as one behind an endpoint. */
import { randomUUID } from "node:crypto";
import { EventEmitter, on } from "node:events";
import type { ReplayedPart } from "../history/replayed.ts";
import { textOf } from "../history/transcript.ts";
import { asStored } from "../json.ts";
import { checkKey } from "../limits.ts";
import type { LoopEvent } from "../loop/events.ts";
import type { Loop } from "../loop/run.ts";
import type { ModelUsage } from "../loop/usage.ts";
import { Host, type HostOptions } from "../thread/host.ts";
import { type OpenInterrupt, openInterrupts } from "../thread/interrupts.ts";
import type { ResumeEntry } from "../thread/request.ts";

export interface RunOptions<Values = unknown> extends HostOptions {
  /** The user's message. A resume needs none. */
  input?: string | readonly ReplayedPart[];
  /** Goes on with an earlier conversation. By default a new one begins. */
  threadId?: string;
  resume?: readonly ResumeEntry[];
  state?: unknown;
  scope?: string;
  values?: Values;
  signal?: AbortSignal;
}

export interface RunResult<Output = unknown> {
  status: "finished" | "paused" | "cancelled";
  /** Why a cancelled run stopped, or why a finished answer is not whole. */
  stopReason?: string | undefined;
  threadId: string;
  /** What the agent said last. */
  text: string;
  output: Output | undefined;
  interrupts: OpenInterrupt[];
  state: unknown;
  usage: readonly ModelUsage[];
}

export type StreamEvent<Output = unknown> = LoopEvent | { type: "end"; result: RunResult<Output> };

export async function runDirect(
  loop: Loop,
  options: RunOptions,
  onEvent: (event: LoopEvent) => void = () => {},
  left?: AbortSignal,
): Promise<RunResult> {
  const { input, threadId = randomUUID(), scope = "", resume = [], values, signal } = options;
  checkKey("threadId", threadId);
  if ("scope" in options) checkKey("scope", scope);
  const request = {
    caller: { scope, threadId, runId: randomUUID(), forwardedProps: {}, values },
    messages: input === undefined ? [] : [{ id: randomUUID(), role: "user", content: input } as const],
    resume: asStored(resume),
    state: asStored(options.state),
    frontendTools: [],
  };
  const ending = await new Host("server", options).run(loop, request, { onEvent }, [signal, left]);
  const { outcome, turns = [], usage = [], state } = ending;
  if (outcome.status === "failed") throw outcome.error;

  const interrupts = openInterrupts(ending);
  const last = turns.at(-1);
  return {
    status: interrupts.length > 0 || outcome.status === "waiting" ? "paused" : outcome.status,
    stopReason: "stopReason" in outcome ? outcome.stopReason : undefined,
    threadId,
    text: last?.role === "assistant" ? textOf(last.parts) : "",
    output: outcome.status === "finished" ? outcome.output : undefined,
    interrupts,
    state: state?.value,
    usage,
  };
}

export async function* streamDirect(loop: Loop, options: RunOptions): AsyncGenerator<StreamEvent> {
  const source = new EventEmitter();
  const events = on(source, "event", { close: ["end"] });
  const left = new AbortController();
  // The loop goes on changing the turns and results that its events refer to.
  const send = (event: LoopEvent) => source.emit("event", event.type === "turn" ? structuredClone(event) : event);
  const running = runDirect(loop, options, send, left.signal);
  const ended = Promise.allSettled([running]).then(() => source.emit("end"));
  try {
    for await (const [event] of events) yield event;
    yield { type: "end", result: await running };
  } finally {
    left.abort();
    await ended;
  }
}
