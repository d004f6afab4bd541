/** Spans and metrics under OpenTelemetry's GenAI conventions. Without a registered SDK they do nothing. */
import {
  type Attributes,
  type Counter,
  type Histogram,
  type MeterProvider,
  metrics,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { TurnbridgeError } from "./errors.ts";
import type { RepairKind } from "./history/repair.ts";
import { type AssistantPart, type Content, textOf, type ValidTurn } from "./history/transcript.ts";
import type { JsonObject } from "./json.ts";
import type { Attempt } from "./loop/attempt.ts";
import type { Outcome } from "./loop/run.ts";
import type { Model, ModelDelta, ModelFinish, ModelRequest, ToolSpec } from "./models/model.ts";

const tracer = trace.getTracer("turnbridge");

let made: { by: MeterProvider; duration: Histogram; tokens: Histogram; repairs: Counter } | undefined;

/** The API has no late binding for meters, and the app may register its provider after this module loads. */
function instruments(): NonNullable<typeof made> {
  const by = metrics.getMeterProvider();
  if (made?.by === by) return made;
  const meter = by.getMeter("turnbridge");
  made = {
    by,
    duration: meter.createHistogram("gen_ai.client.operation.duration", { unit: "s" }),
    tokens: meter.createHistogram("gen_ai.client.token.usage", { unit: "{token}" }),
    repairs: meter.createCounter("turnbridge.history.repairs", { unit: "{repair}" }),
  };
  return made;
}

export function countRepair(kind: RepairKind): void {
  instruments().repairs.add(1, { "turnbridge.repair.kind": kind });
}

export function traceAgent(name: string, threadId: string, work: () => Promise<Outcome>): Promise<Outcome> {
  const labels = { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name };
  return operation(name, SpanKind.INTERNAL, labels, async (span, fail) => {
    span.setAttribute("gen_ai.conversation.id", threadId);
    const outcome = await work();
    span.setAttribute("turnbridge.outcome", outcome.status);
    if (outcome.status === "failed") fail(outcome.error.code);
    return outcome;
  });
}

export function traceModel(
  { provider, id }: Model,
  request: ModelRequest,
  onDelta: (delta: ModelDelta) => void,
  withContent: boolean,
  work: (onDelta: (delta: ModelDelta) => void) => Promise<ModelFinish>,
): Promise<ModelFinish> {
  const labels = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": provider === "bedrock" ? "aws.bedrock" : provider,
    "gen_ai.request.model": id,
  };
  return operation(id, SpanKind.CLIENT, labels, async (span) => {
    const finish = await (withContent ? recordingContent(span, request, onDelta, work) : work(onDelta));
    const { inputTokens, outputTokens, cachedInputTokens, cacheWriteInputTokens } = finish.usage ?? {};
    span.setAttributes({
      "gen_ai.response.finish_reasons": [finish.stopReason],
      "gen_ai.usage.input_tokens": inputTokens,
      "gen_ai.usage.output_tokens": outputTokens,
      "gen_ai.usage.cache_read.input_tokens": cachedInputTokens,
      "gen_ai.usage.cache_creation.input_tokens": cacheWriteInputTokens,
    });
    const { tokens } = instruments();
    if (inputTokens !== undefined) tokens.record(inputTokens, { ...labels, "gen_ai.token.type": "input" });
    if (outputTokens !== undefined) tokens.record(outputTokens, { ...labels, "gen_ai.token.type": "output" });
    return finish;
  });
}

export function traceTool<Tried extends Attempt | symbol>(
  { name }: ToolSpec,
  callId: string,
  input: JsonObject,
  withContent: boolean,
  work: () => Promise<Tried>,
): Promise<Tried> {
  const labels = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name };
  return operation(name, SpanKind.INTERNAL, labels, async (span, fail) => {
    span.setAttribute("gen_ai.tool.call.id", callId);
    if (withContent) span.setAttribute("gen_ai.tool.call.arguments", JSON.stringify(input));
    const tried = await work();
    if (typeof tried === "symbol") return tried;
    if (withContent) span.setAttribute("gen_ai.tool.call.result", textOf(tried.result.content));
    if (tried.result.isError) fail(tried.unknown ?? "tool_error");
    return tried;
  });
}

/** `labels` go on the metric too, so they hold nothing that differs from request to request. */
function operation<T>(
  subject: string,
  kind: SpanKind,
  labels: Attributes,
  work: (span: Span, fail: (errorType: string) => void) => Promise<T>,
): Promise<T> {
  const name = `${labels["gen_ai.operation.name"]} ${subject}`;
  return tracer.startActiveSpan(name, { kind, attributes: labels }, async (span) => {
    const began = performance.now();
    let ending = labels;
    const fail = (errorType: string) => {
      ending = { ...labels, "error.type": errorType };
      span.setAttributes(ending).setStatus({ code: SpanStatusCode.ERROR });
    };
    try {
      return await work(span, fail);
    } catch (error) {
      fail(error instanceof TurnbridgeError ? error.code : error instanceof Error ? error.name : "_OTHER");
      throw error;
    } finally {
      instruments().duration.record((performance.now() - began) / 1000, ending);
      span.end();
    }
  });
}

async function recordingContent(
  span: Span,
  { instructions, turns }: ModelRequest,
  onDelta: (delta: ModelDelta) => void,
  work: (onDelta: (delta: ModelDelta) => void) => Promise<ModelFinish>,
): Promise<ModelFinish> {
  span.setAttribute("gen_ai.system_instructions", JSON.stringify([{ type: "text", content: instructions }]));
  span.setAttribute("gen_ai.input.messages", JSON.stringify(turns.flatMap(conventionalMessages)));
  let content = "";
  const finish = await work((delta) => {
    if (delta.type === "text") content += delta.text;
    onDelta(delta);
  });
  const message = { role: "assistant", parts: [{ type: "text", content }], finish_reason: finish.stopReason };
  span.setAttribute("gen_ai.output.messages", JSON.stringify([message]));
  return finish;
}

function conventionalMessages({ role, parts }: ValidTurn): JsonObject[] {
  const responses = parts.flatMap((part) =>
    part.type === "call" ? { type: "tool_call_response", id: part.id, response: textOf(part.result.content) } : [],
  );
  return [
    { role, parts: parts.map(conventionalPart) },
    ...(responses.length > 0 ? [{ role: "tool", parts: responses }] : []),
  ];
}

function conventionalPart(part: Content | AssistantPart): JsonObject {
  if (part.type === "call") return { type: "tool_call", id: part.id, name: part.name, arguments: part.input };
  return "text" in part ? { type: part.type, content: part.text } : { type: part.type };
}
