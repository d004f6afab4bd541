/** Turns the parts of one AI SDK stream into deltas, and into how the answer ended. */
import { isDeepStrictEqual } from "node:util";
import { type StopReason, textPart } from "../../history/transcript.ts";
import type { ModelDelta, ModelFinish } from "../model.ts";
import type { ToolNames } from "../repairs/identifiers.ts";
import { reportedUsage } from "../usage.ts";
import { brokenStream, explain } from "./errors.ts";
import { mergeOptions } from "./provider-options.ts";
import type { FinishPart, Native, ProviderOptions, StreamPart } from "./spec.ts";

/** Blocks are numbered here, because providers use an id again, also within one stream. */
interface Block {
  number: number;
  options?: ProviderOptions;
}

interface CallBlock extends Block {
  args: string;
  runByProvider: boolean;
  isConfirmed: boolean;
}

type PartOf<Type> = StreamPart & { type: Type };

const STOP_REASONS: Record<string, StopReason> = { length: "max_tokens", "content-filter": "blocked_output" };

export class AnswerReader {
  readonly #modelName: string;
  readonly #names: ToolNames;
  readonly #onDelta: (delta: ModelDelta) => void;
  readonly #open = { text: new Map<string, Block>(), reasoning: new Map<string, Block>() };
  readonly #callsById = new Map<string, CallBlock[]>();
  readonly #warnings: string[] = [];
  #blocks = 0;
  #finish: FinishPart | undefined;

  constructor(modelName: string, names: ToolNames, onDelta: (delta: ModelDelta) => void) {
    this.#modelName = modelName;
    this.#names = names;
    this.#onDelta = onDelta;
  }

  read(part: StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
        this.#readText("text", part);
        break;
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        this.#readText("reasoning", part);
        break;
      case "tool-input-start":
        this.#addArgs(this.#openCall(part.id, part), "", part);
        break;
      case "tool-input-delta":
      case "tool-input-end":
        this.#addArgs(this.#callsById.get(part.id)?.at(-1), part.delta ?? "", part);
        break;
      case "tool-call":
        this.#confirmCall(part);
        break;
      case "tool-result":
        this.#readResult(part);
        break;
      case "custom":
        this.#readCustom(part);
        break;
      case "file":
      case "reasoning-file":
      case "tool-approval-request":
        this.#warnings.push(`The model sent a ${part.type} part, which is not passed on.`);
        break;
      case "stream-start":
        for (const warning of part.warnings) this.#warnings.push(Object.values(warning).join(": "));
        break;
      case "finish":
        this.#finish = part;
        break;
      case "error":
        throw explain(part.error, this.#modelName);
    }
  }

  finish(): Required<ModelFinish> {
    if (!this.#finish || !isWhole(this.#finish)) throw brokenStream(this.#modelName, "it ended before the answer did");
    const { inputTokens, outputTokens } = this.#finish.usage;
    const stopReason = STOP_REASONS[this.#finish.finishReason.unified] ?? "complete";
    if (stopReason === "complete" && [...this.#callsById.values()].flat().some((call) => !call.isConfirmed)) {
      throw brokenStream(this.#modelName, "a tool call was begun and not finished");
    }
    const usage = reportedUsage({
      inputTokens: inputTokens.total,
      outputTokens: outputTokens.total,
      reasoningTokens: outputTokens.reasoning,
      cachedInputTokens: inputTokens.cacheRead,
      cacheWriteInputTokens: inputTokens.cacheWrite,
    });
    return { stopReason, usage, warnings: this.#warnings };
  }

  #readText(type: "text" | "reasoning", part: StreamPart & { id: string; delta?: string }): void {
    let block = this.#open[type].get(part.id);
    if (!block || part.type.endsWith("-start")) {
      block = { number: this.#blocks++ };
      this.#open[type].set(part.id, block);
    }
    this.#emit(type, block, part.delta ?? "", part);
  }

  /** Signatures come on empty deltas. A later `native` replaces an earlier one, so each holds all metadata so far. */
  #emit(type: "text" | "reasoning" | "args", block: Block, text: string, { providerMetadata }: StreamPart): void {
    if (providerMetadata) {
      block.options = mergeOptions(block.options, providerMetadata);
      this.#onDelta({ type, block: block.number, text, native: { options: block.options } satisfies Native });
    } else if (text !== "") {
      this.#onDelta({ type, block: block.number, text });
    }
  }

  #openCall(nativeId: string, { toolName, providerExecuted }: PartOf<"tool-input-start" | "tool-call">): CallBlock {
    const call = { number: this.#blocks++, args: "", runByProvider: providerExecuted === true, isConfirmed: false };
    this.#callsById.set(nativeId, [...(this.#callsById.get(nativeId) ?? []), call]);
    const named = call.runByProvider
      ? { name: toolName, runByProvider: true }
      : { name: this.#names.fromWire(toolName) };
    this.#onDelta({ type: "call", block: call.number, nativeId, ...named });
    return call;
  }

  #addArgs(call: CallBlock | undefined, text: string, part: StreamPart): void {
    if (!call) return;
    call.args += text;
    this.#emit("args", call, text, part);
  }

  /** The final input is the one that counts. What was streamed cannot be taken back, so it must agree with it. */
  #confirmCall(part: PartOf<"tool-call">): void {
    const { toolCallId, input } = part;
    const begun = this.#callsById.get(toolCallId)?.find((call) => !call.isConfirmed);
    const call = begun ?? this.#openCall(toolCallId, part);
    call.isConfirmed = true;
    const streamed = call.args.trim() === "" ? "" : call.args;
    const continues = input.startsWith(streamed);
    if (!continues && !call.runByProvider && !isSameJson(input, streamed)) {
      throw brokenStream(this.#modelName, "a tool call's arguments changed after they were streamed");
    }
    this.#addArgs(call, continues ? input.slice(streamed.length) : "", part);
  }

  #readResult({ toolCallId, result: value, isError, preliminary, providerMetadata }: PartOf<"tool-result">): void {
    const call = this.#callsById.get(toolCallId)?.at(-1);
    if (!call?.runByProvider || preliminary) return;
    const content = [textPart(typeof value === "string" ? value : JSON.stringify(value))];
    const native: Native = { result: { value, options: providerMetadata } };
    this.#onDelta({ type: "result", block: call.number, result: isError ? { content, isError } : { content }, native });
  }

  /** Like withheld reasoning, a custom part is only for the provider to read back. Anthropic's opener is just metadata. */
  #readCustom({ kind, providerMetadata }: PartOf<"custom">): void {
    if (kind === "anthropic.message_start") return;
    const native: Native = { customKind: kind, options: providerMetadata };
    this.#onDelta({ type: "reasoning", block: this.#blocks++, text: "", native });
  }
}

/** V3 has no `interrupted`: a stream that stops early finishes as `other`, without a reason from the provider. */
function isWhole({ finishReason: { unified, raw } }: FinishPart): boolean {
  return unified === "other" ? Boolean(raw) : unified !== "error" && unified !== "interrupted";
}

function isSameJson(one: string, other: string): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(one), JSON.parse(other));
  } catch {
    return false;
  }
}
