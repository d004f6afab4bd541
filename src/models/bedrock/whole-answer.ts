import type { ContentBlock, ConverseResponse } from "@aws-sdk/client-bedrock-runtime";
import type { AnswerReader } from "./answer.ts";
import type { BlockDelta } from "./wire.ts";

/** Reads an answer that came all at once as the events that would have streamed it. */
export function readWholeAnswer({ output, stopReason, usage, trace }: ConverseResponse, answer: AnswerReader): void {
  for (const [contentBlockIndex, block] of (output?.message?.content ?? []).entries()) {
    if (block.toolUse) answer.readEvent("contentBlockStart", { contentBlockIndex, start: { toolUse: block.toolUse } });
    for (const delta of deltasOf(block)) answer.readEvent("contentBlockDelta", { contentBlockIndex, delta });
  }
  answer.flush();
  if (stopReason) answer.readEvent("messageStop", { stopReason });
  answer.readEvent("metadata", { usage, trace });
}

function deltasOf({ text, toolUse, reasoningContent, citationsContent }: ContentBlock): BlockDelta[] {
  if (toolUse) return [{ toolUse: { input: JSON.stringify(toolUse.input) } }];
  if (citationsContent) {
    const { content = [], citations = [] } = citationsContent;
    return [...content, ...citations.map((citation) => ({ citation }))];
  }
  if (reasoningContent?.redactedContent) {
    return [
      { reasoningContent: { redactedContent: Buffer.from(reasoningContent.redactedContent).toString("base64") } },
    ];
  }
  return [{ text, reasoningContent: reasoningContent?.reasoningText }];
}
