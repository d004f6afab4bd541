import type { AssistantPart, Content, Turn } from "./transcript.ts";

const CHARACTERS_PER_TOKEN = 4;
/** About what Claude counts for an image at its largest size. */
const TOKENS_PER_IMAGE = 1600;

/** A rule of thumb, not a tokenizer. */
export function estimateTextTokens(text: string): number {
  return Math.ceil(text.length / CHARACTERS_PER_TOKEN);
}

export function estimateTurnTokens({ parts }: Turn): number {
  return estimateParts(parts);
}

function estimateParts(parts: readonly (Content | AssistantPart)[]): number {
  return parts.reduce((sum, part) => sum + estimatePart(part), 0);
}

function estimatePart(part: Content | AssistantPart): number {
  if (part.type === "text" || part.type === "reasoning") return estimateTextTokens(part.text);
  if (part.type !== "call") return part.type === "image" ? TOKENS_PER_IMAGE : estimateTextTokens(part.source.value);
  return estimateTextTokens(part.name + JSON.stringify(part.input)) + estimateParts(part.result?.content ?? []);
}
