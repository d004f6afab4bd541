/** An agent called from code. It has the same ledger, lease and resume rules as one behind an endpoint. */
import { randomUUID } from "node:crypto";
import { EventEmitter, on } from "node:events";
import { z } from "zod";
import { TurnbridgeError } from "../errors.ts";
import { type Content, textOf } from "../history/transcript.ts";
import { writeContent } from "../history/write.ts";
import { asStored, isObject } from "../json.ts";
import { checkKey } from "../limits.ts";
import type { LoopEvent } from "../loop/events.ts";
import type { Loop } from "../loop/run.ts";
import { conform, contentShape } from "../loop/shapes.ts";
import type { ModelUsage } from "../loop/usage.ts";
import { Host, type HostOptions } from "../thread/host.ts";
import { type OpenInterrupt, openInterrupts } from "../thread/interrupts.ts";
import type { ResumeEntry } from "../thread/request.ts";

export type RunInput = string | readonly Content[];

export type RunOptions<Values = unknown> = HostOptions & {
  /** The user's message. A resume needs none. */
  input?: RunInput;
  /** Goes on with an earlier conversation. By default a new one begins. */
  threadId?: string;
  resume?: readonly ResumeEntry[];
  state?: unknown;
  scope?: string;
  forwardedProps?: unknown;
  signal?: AbortSignal;
} & (undefined extends Values ? { values?: Values } : { values: Values });

/** The options may be left out, unless the agent needs values. */
export type RunArguments<Values> =
  | [options: RunOptions<Values>]
  | (undefined extends Values
      ? [input: RunInput, options?: RunOptions<Values>]
      : [input: RunInput, options: RunOptions<Values>]);

export interface RunResult<Output = unknown, State = unknown> {
  status: "finished" | "paused" | "cancelled";
  /** Why a cancelled run stopped, or why a finished answer is not whole. */
  stopReason?: string | undefined;
  threadId: string;
  /** What the agent said last. */
  text: string;
  output: Output | undefined;
  interrupts: OpenInterrupt[];
  state: State;
  usage: readonly ModelUsage[];
}

export type StreamEvent<Output = unknown, State = unknown> =
  LoopEvent | { type: "end"; result: RunResult<Output, State> };

const anything = z.unknown();
const optionsShape = z
  .strictObject({
    input: z.union([z.string(), z.array(contentShape)], "expected a text, or a list of text and media parts"),
    threadId: anything,
    scope: anything,
    resume: z.array(z.looseObject({ interruptId: z.string(), status: z.enum(["resolved", "cancelled"]) })),
    signal: z.instanceof(AbortSignal),
    state: anything,
    values: anything,
    forwardedProps: anything,
    store: anything,
    limits: anything,
    logger: anything,
  })
  .partial();

export function optionsOf([first, second]: readonly unknown[]): RunOptions {
  const options = isObject(first) ? first : { ...(second as object), input: first };
  conform("The options of a run", optionsShape, options);
  return options;
}

export async function runDirect(
  loop: Loop,
  options: RunOptions,
  onEvent: (event: LoopEvent) => void = () => {},
  left?: AbortSignal,
): Promise<RunResult> {
  const { input, threadId = randomUUID(), scope = "", resume = [], forwardedProps = {}, values, signal } = options;
  checkKey("threadId", threadId);
  if (resume.length > 0 && options.threadId === undefined) {
    throw new TurnbridgeError("invalid_request", "A resume needs the threadId of the run that paused.");
  }
  if ("scope" in options) checkKey("scope", scope);
  const content = typeof input === "object" ? writeContent(input) : input;
  const request = {
    caller: { scope, threadId, runId: randomUUID(), forwardedProps, values },
    messages: content === undefined ? [] : [{ id: randomUUID(), role: "user", content } as const],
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
    state: asStored(state?.value),
    usage,
  };
}

export async function* streamDirect(loop: Loop, options: RunOptions): AsyncGenerator<StreamEvent> {
  const source = new EventEmitter();
  const events = on(source, "event", { close: ["end"] });
  const left = new AbortController();
  // These events refer to what the loop goes on using.
  const isShared = ({ type }: LoopEvent) => type === "turn" || type === "result";
  const send = (event: LoopEvent) => source.emit("event", isShared(event) ? structuredClone(event) : event);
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
