/** Spans and metrics under OpenTelemetry's GenAI conventions. Without a registered SDK they do nothing. */
import {
  type Attributes,
  type Counter,
  createNoopMeter,
  type Histogram,
  isSpanContextValid,
  type MeterProvider,
  metrics,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { TurnbridgeError } from "./errors.ts";
import type { RepairKind } from "./history/repair.ts";
import { type StopReason, textOf } from "./history/transcript.ts";
import type { JsonObject } from "./json.ts";
import type { Attempt } from "./loop/attempt.ts";
import type { Loop, Outcome } from "./loop/run.ts";
import type { Model, ModelDelta, ModelFinish, ModelRequest, ToolSpec, Usage } from "./models/model.ts";
import { inputMessages, outputParts } from "./telemetry-messages.ts";

const SCOPE = "turnbridge";

/** Where the conventions have another name than the model has. */
const PROVIDER_NAMES = new Map([
  ["bedrock", "aws.bedrock"],
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["google", "gcp.gen_ai"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"],
]);

const FINISH_REASONS: Record<StopReason, string> = {
  complete: "stop",
  max_tokens: "length",
  blocked_input: "content_filter",
  blocked_output: "content_filter",
};

/** The buckets that the conventions advise. An SDK's own are made for milliseconds. */
const buckets = (first: number, factor: number) => ({
  explicitBucketBoundaries: Array.from({ length: 14 }, (_, step) => first * factor ** step),
});

let made: { by: MeterProvider; duration: Histogram; tokens: Histogram; repairs: Counter } | undefined;

/** The API has no late binding for meters, and the app may register its provider after this module loads. */
function instruments(): NonNullable<typeof made> {
  const by = metrics.getMeterProvider();
  if (made?.by === by) return made;
  const meter = by.getMeter(SCOPE);
  made = {
    by,
    duration: meter.createHistogram("gen_ai.client.operation.duration", { unit: "s", advice: buckets(0.01, 2) }),
    tokens: meter.createHistogram("gen_ai.client.token.usage", { unit: "{token}", advice: buckets(1, 4) }),
    repairs: meter.createCounter("turnbridge.history.repairs", { unit: "{repair}" }),
  };
  return made;
}

/** Whether the latest agent's span came from an SDK, which gives ids even to the spans that it does not sample. */
let isTraced = true;

/** If not, model and tool calls are spared the work of describing themselves. */
function isObserved(): boolean {
  return isTraced || metrics.getMeter(SCOPE) !== createNoopMeter();
}

export function countRepair(kind: RepairKind): void {
  instruments().repairs.add(1, { "turnbridge.repair.kind": kind });
}

/** `work` names the model once it knows it, since that may depend on the request. */
export function traceAgent(
  { name, description }: Pick<Loop, "name" | "description">,
  threadId: string,
  work: (noteModel: (model: Model) => void) => Promise<Outcome>,
): Promise<Outcome> {
  const labels = { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name };
  return operation(name, SpanKind.INTERNAL, labels, async ({ span, label, fail }) => {
    isTraced = isSpanContextValid(span.spanContext());
    span.setAttributes({ "gen_ai.conversation.id": threadId, "gen_ai.agent.description": description || undefined });
    const outcome = await work((model) => label(modelLabels(model)));
    span.setAttribute("turnbridge.outcome", outcome.status);
    if (outcome.status === "failed") fail(outcome.error.code);
    return outcome;
  });
}

export function traceModel(
  about: { model: Model; request: ModelRequest; threadId: string; withContent: boolean },
  onDelta: (delta: ModelDelta) => void,
  work: (onDelta: (delta: ModelDelta) => void) => Promise<ModelFinish>,
): Promise<ModelFinish> {
  if (!isObserved()) return work(onDelta);
  const { model, request, threadId } = about;
  const labels = { "gen_ai.operation.name": "chat", ...modelLabels(model) };
  return operation(model.id, SpanKind.CLIENT, labels, async ({ span }) => {
    const withContent = about.withContent && span.isRecording();
    span.setAttribute("gen_ai.conversation.id", threadId);
    if (withContent) {
      span.setAttribute(
        "gen_ai.system_instructions",
        JSON.stringify([{ type: "text", content: request.instructions }]),
      );
      span.setAttribute("gen_ai.input.messages", JSON.stringify(inputMessages(request.turns)));
    }
    const deltas: ModelDelta[] = [];
    let madeCall = false;
    const finish = await work((delta) => {
      if (withContent) deltas.push(delta);
      madeCall ||= delta.type === "call" && !delta.runByProvider;
      onDelta(delta);
    });
    const reason = madeCall && finish.stopReason === "complete" ? "tool_call" : FINISH_REASONS[finish.stopReason];
    span.setAttribute("gen_ai.response.finish_reasons", [reason]);
    if (withContent) {
      const message = { role: "assistant", parts: outputParts(deltas), finish_reason: reason };
      span.setAttribute("gen_ai.output.messages", JSON.stringify([message]));
    }
    if (finish.usage) recordUsage(span, labels, finish.usage);
    return finish;
  });
}

export function traceTool<Tried extends Attempt | symbol>(
  { tool, callId, input, withContent }: { tool: ToolSpec; callId: string; input: JsonObject; withContent: boolean },
  work: () => Promise<Tried>,
): Promise<Tried> {
  if (!isObserved()) return work();
  const labels = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name };
  return operation(tool.name, SpanKind.INTERNAL, labels, async ({ span, fail }) => {
    span.setAttributes({ "gen_ai.tool.call.id": callId, "gen_ai.tool.type": "function" });
    if (withContent) span.setAttribute("gen_ai.tool.call.arguments", JSON.stringify(input));
    const tried = await work();
    if (typeof tried === "symbol") {
      span.setAttribute("turnbridge.outcome", "waiting");
      return tried;
    }
    if (withContent) span.setAttribute("gen_ai.tool.call.result", textOf(tried.result.content));
    if (tried.result.isError) fail(tried.unknown ?? "tool_error");
    return tried;
  });
}

function modelLabels({ provider, id }: Model): Attributes {
  return { "gen_ai.provider.name": PROVIDER_NAMES.get(provider) ?? provider, "gen_ai.request.model": id };
}

function recordUsage(span: Span, labels: Attributes, usage: Usage): void {
  const { inputTokens, outputTokens } = usage;
  span.setAttributes({
    "gen_ai.usage.input_tokens": inputTokens,
    "gen_ai.usage.output_tokens": outputTokens,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedInputTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteInputTokens,
  });
  const { tokens } = instruments();
  if (inputTokens !== undefined) tokens.record(inputTokens, { "gen_ai.token.type": "input", ...labels });
  if (outputTokens !== undefined) tokens.record(outputTokens, { "gen_ai.token.type": "output", ...labels });
}

interface Operation {
  span: Span;
  /** Labels go on the metric too, so they hold nothing that differs from request to request. */
  label(more: Attributes): void;
  fail(errorType: string): void;
}

function operation<T>(
  subject: string,
  kind: SpanKind,
  labels: Attributes,
  work: (operation: Operation) => Promise<T>,
): Promise<T> {
  const name = `${labels["gen_ai.operation.name"]} ${subject}`;
  return trace.getTracer(SCOPE).startActiveSpan(name, { kind, attributes: { ...labels } }, async (span) => {
    const began = performance.now();
    const label = (more: Attributes) => void span.setAttributes(Object.assign(labels, more));
    const fail = (errorType: string) => {
      label({ "error.type": errorType });
      span.setStatus({ code: SpanStatusCode.ERROR });
    };
    try {
      return await work({ span, label, fail });
    } catch (error) {
      fail(error instanceof TurnbridgeError ? error.code : error instanceof Error ? error.name : "_OTHER");
      throw error;
    } finally {
      instruments().duration.record((performance.now() - began) / 1000, labels);
      span.end();
    }
  });
}
