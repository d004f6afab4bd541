import { isObject, type JsonObject } from "../../json.ts";
import { THINKING_PAUSED } from "../repairs/turns.ts";
import type { BedrockOptions } from "./options.ts";
import type { Message } from "./wire.ts";

/** `maxTokens` covers the thinking too, and must exceed its budget. */
const ANSWER_TOKENS = 8192;

export interface Thinking {
  /** Claude refuses a forced tool while it thinks. */
  isOn: boolean;
  maxTokens: number | undefined;
  additionalModelRequestFields: JsonObject | undefined;
}

/** Claude refuses a thinking budget if the open turn began without signed reasoning, so it finishes that turn without. */
export function settleThinking(options: BedrockOptions, messages: readonly Message[], warnings: string[]): Thinking {
  const { maxTokens, additionalModelRequestFields } = options;
  const { thinking = thinkingField(options), ...others } = additionalModelRequestFields ?? {};
  if (!isObject(thinking) || thinking.type === "disabled") {
    return { isOn: false, maxTokens, additionalModelRequestFields };
  }
  if (thinking.type === "enabled" && openTurnLacksReasoning(messages)) {
    warnings.push(THINKING_PAUSED);
    for (const message of messages) message.content = message.content.filter((block) => !block.reasoningContent);
    return { isOn: false, maxTokens, additionalModelRequestFields: others };
  }
  const budget = thinking.budget_tokens;
  return {
    isOn: true,
    maxTokens: maxTokens ?? (typeof budget === "number" ? budget + ANSWER_TOKENS : undefined),
    additionalModelRequestFields: { ...others, thinking },
  };
}

function thinkingField({ thinking }: BedrockOptions): JsonObject | undefined {
  if (thinking === "adaptive") return { type: "adaptive" };
  return thinking && { type: "enabled", budget_tokens: thinking.budgetTokens };
}

/** A turn stays open for as long as each user message starts with results. */
function openTurnLacksReasoning(messages: readonly Message[]): boolean {
  const question = messages.findLastIndex(({ role, content }) => role === "user" && !content[0]?.toolResult);
  const opening = messages[question + 1];
  return opening !== undefined && !opening.content[0]?.reasoningContent;
}
