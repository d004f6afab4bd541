/** Turns the frames of one response into deltas, and into how the answer ended. */
import { TurnbridgeError } from "../../errors.ts";
import { type StopReason, textPart } from "../../history/transcript.ts";
import { isObject } from "../../json.ts";
import type { ModelDelta, ModelFinish, Usage } from "../model.ts";
import type { ToolNames } from "../repairs/identifiers.ts";
import { reportedUsage } from "../usage.ts";
import { brokenStream, exception, explain } from "./errors.ts";
import type { FrameHeaders } from "./frames.ts";
import type { BlockDelta, BlockStart, StreamEvent, ToolResultBlock } from "./wire.ts";

export class AnswerReader {
  /** Whether any delta has been passed on. */
  hasBegun = false;
  readonly #modelId: string;
  readonly #names: ToolNames;
  readonly #onDelta: (delta: ModelDelta) => void;
  /** The block of each call that Bedrock runs itself, by the call's id. */
  readonly #providerCalls = new Map<string, number>();
  readonly #openResults = new Map<number, ToolResultBlock>();
  readonly #seals = new Map<number, { signature: string; redacted: Buffer }>();
  #stopReason: string | undefined;
  #metadata: Pick<StreamEvent, "usage" | "trace"> = {};

  constructor(modelId: string, names: ToolNames, onDelta: (delta: ModelDelta) => void) {
    this.#modelId = modelId;
    this.#names = names;
    this.#onDelta = onDelta;
  }

  read(headers: FrameHeaders, payload: string): void {
    if (headers[":message-type"] !== "event") throw explain(exceptionOf(headers, payload), this.#modelId);
    const type = headers[":event-type"];
    if (type === "contentBlockDelta") this.#readDelta(parseEvent(payload));
    else if (type === "contentBlockStart") this.#readStart(parseEvent(payload));
    else if (type === "contentBlockStop" && this.#openResults.size > 0) this.#closeResult(parseEvent(payload));
    else if (type === "messageStop") this.#stopReason = parseEvent(payload).stopReason ?? "end_turn";
    else if (type === "metadata") this.#metadata = parseEvent(payload);
  }

  /** A stream that stops early raises nothing, so only `messageStop` shows that the answer is whole. */
  finish(): ModelFinish {
    if (this.#stopReason === undefined) throw brokenStream("it ended before messageStop");
    if (this.#stopReason.startsWith("malformed_")) throw brokenStream(`the model stopped with ${this.#stopReason}`);
    if (this.#stopReason === "model_context_window_exceeded" && !this.hasBegun) {
      throw new TurnbridgeError("context_overflow", `The request left ${this.#modelId} no room to answer.`);
    }
    const { usage } = this.#metadata;
    return { stopReason: stopReasonOf(this.#stopReason, this.#metadata), usage: usage && usageOf(usage) };
  }

  #emit(delta: ModelDelta): void {
    this.hasBegun = true;
    this.#onDelta(delta);
  }

  #readStart({ contentBlockIndex: block, start }: StreamEvent): void {
    const { toolUse, toolResult }: BlockStart = start ?? {};
    if (toolResult) this.#openResults.set(block, { ...toolResult, content: [] });
    if (!toolUse) return;
    const { toolUseId: nativeId, name } = toolUse;
    if (toolUse.type === "server_tool_use") {
      this.#providerCalls.set(nativeId, block);
      this.#emit({ type: "call", block, nativeId, name, runByProvider: true });
    } else {
      this.#emit({ type: "call", block, nativeId, name: this.#names.fromWire(name) });
    }
  }

  /** Empty fragments are skipped: gpt-oss opens with an empty text block, and Claude each call with one. */
  #readDelta({ contentBlockIndex: block, delta }: StreamEvent): void {
    if (delta?.text) this.#emit({ type: "text", block, text: delta.text });
    else if (delta?.toolUse?.input) this.#emit({ type: "args", block, text: delta.toolUse.input });
    else if (delta?.reasoningContent) this.#readReasoning(block, delta.reasoningContent);
    else if (delta?.toolResult) this.#openResults.get(block)?.content.push(...delta.toolResult);
  }

  /** A later `native` replaces an earlier one, so each carries all of the block's signature or redacted bytes so far. */
  #readReasoning(block: number, { text, signature, redactedContent }: BlockDelta["reasoningContent"] & {}): void {
    if (text) this.#emit({ type: "reasoning", block, text });
    if (!signature && !redactedContent) return;
    const seal = this.#seals.get(block) ?? { signature: "", redacted: Buffer.alloc(0) };
    this.#seals.set(block, seal);
    seal.signature += signature ?? "";
    seal.redacted = Buffer.concat([seal.redacted, Buffer.from(redactedContent ?? "", "base64")]);
    const native = signature ? { signature: seal.signature } : { redactedContent: seal.redacted.toString("base64") };
    this.#emit({ type: "reasoning", block, text: "", native });
  }

  #closeResult({ contentBlockIndex }: StreamEvent): void {
    const toolResult = this.#openResults.get(contentBlockIndex);
    const block = toolResult && this.#providerCalls.get(toolResult.toolUseId);
    this.#openResults.delete(contentBlockIndex);
    if (!toolResult || block === undefined) return;
    const content = toolResult.content.map(({ text, json = null }) => textPart(text ?? JSON.stringify(json)));
    const result = toolResult.status === "error" ? { content, isError: true } : { content };
    this.#emit({ type: "result", block, result, native: { toolResult } });
  }
}

function parseEvent(payload: string): StreamEvent {
  try {
    return JSON.parse(payload) ?? {};
  } catch (error) {
    throw brokenStream("a frame does not hold JSON", error);
  }
}

function exceptionOf(headers: FrameHeaders, payload: string): Error {
  const name = headers[":exception-type"] ?? headers[":error-code"] ?? "UnknownFrame";
  return exception(name, headers[":error-message"] ?? payload);
}

/** `end_turn` and `tool_use` are both just complete, because either can disagree with the content. */
function stopReasonOf(reason: string, metadata: Pick<StreamEvent, "usage" | "trace">): StopReason {
  if (reason === "max_tokens" || reason === "model_context_window_exceeded") return "max_tokens";
  if (reason === "content_filtered") return "blocked_output";
  return reason === "guardrail_intervened" ? guardrailVerdict(metadata) : "complete";
}

/** A guardrail also intervenes when it only masks. Without a trace, blocked input shows in the model never running. */
function guardrailVerdict({ usage, trace }: Pick<StreamEvent, "usage" | "trace">): StopReason {
  const { inputAssessment, outputAssessments } = trace?.guardrail ?? {};
  if (holdsAction(inputAssessment, "BLOCKED")) return "blocked_input";
  if (holdsAction(outputAssessments, "BLOCKED")) return "blocked_output";
  if (holdsAction([inputAssessment, outputAssessments], "ANONYMIZED")) return "complete";
  return usage?.inputTokens === 0 && usage.outputTokens === 0 ? "blocked_input" : "blocked_output";
}

function holdsAction(assessment: unknown, action: string): boolean {
  if (isObject(assessment) && assessment.action === action) return true;
  return typeof assessment === "object" && Object.values(assessment ?? {}).some((part) => holdsAction(part, action));
}

/** Bedrock leaves cached tokens out of `inputTokens`. */
function usageOf(wire: StreamEvent["usage"] & {}): Usage {
  const { inputTokens, outputTokens, cacheReadInputTokens: read, cacheWriteInputTokens: written } = wire;
  return reportedUsage({
    inputTokens: inputTokens === undefined ? undefined : inputTokens + (read ?? 0) + (written ?? 0),
    outputTokens,
    cachedInputTokens: read,
    cacheWriteInputTokens: written,
  });
}
