import { type AnsweredCall, type AssistantTurn, isOwedCall, textOf } from "../../history/transcript.ts";
import type { Model } from "../model.ts";

export type ModelName = Pick<Model, "provider" | "id">;

/** Stands between tool results and user content for a model that refuses the one directly after the other. */
export const RESULTS_RECEIVED = "I have the tool results.";

/** Only the model that made a turn can read its signatures and other native data. */
export function isFrom({ origin }: AssistantTurn, model: ModelName): boolean {
  return origin?.provider === model.provider && origin.model === model.id;
}

/** Results must directly follow their calls, so text that came after a call moves in front of the first one. */
export function textBeforeCalls<Part extends AssistantTurn["parts"][number]>(parts: Part[]): Part[] {
  const firstCall = parts.findIndex(isOwedCall);
  const isLate = (part: Part, index: number): boolean => index > firstCall && part.type === "text";
  if (firstCall === -1 || !parts.some(isLate)) return parts;
  const rest = parts.slice(firstCall).filter((part) => part.type !== "text");
  return [...parts.slice(0, firstCall), ...parts.filter(isLate), ...rest];
}

/** A call that a provider ran itself, told to a model that does not have that tool. */
export function providerCallAsText({ name, input, result }: AnsweredCall): string {
  const outcome = result.isError ? "It failed" : "It returned";
  return `[I used ${name} with ${JSON.stringify(input)}. ${outcome}: ${textOf(result.content)}]`;
}
