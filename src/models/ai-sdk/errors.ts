import { TurnbridgeError } from "../../errors.ts";
import { isObject, type JsonObject } from "../../json.ts";
import { type Diagnosis, diagnoseStatus, saysTooLong } from "../failures.ts";

/** An error inside a V3 stream is the provider's own JSON, which has a type or a code but no status. */
const STATUS_BY_KIND: readonly [RegExp, number][] = [
  [/rate_limit/, 429],
  [/authentication|permission|AI_LoadAPIKeyError/, 401],
  [/invalid_request|AI_(Unsupported|InvalidArgument|InvalidPrompt|LoadSetting)/, 400],
];

/** Reads both what a provider throws and what it streams. `instanceof` would miss another copy of the AI SDK. */
export function explain(error: unknown, modelName: string): TurnbridgeError {
  const outer: JsonObject = isObject(error) ? error : { message: error };
  const details = isObject(outer.error) ? outer.error : outer;
  const message = String(details.message ?? JSON.stringify(details));
  const { code, retryable } = diagnose(details, message);
  return new TurnbridgeError(code, `The call to ${modelName} failed: ${message}`, { cause: error, retryable });
}

function diagnose({ name, type, code, statusCode, responseBody }: JsonObject, message: string): Diagnosis {
  const kind = `${name} ${type} ${code}`;
  // OpenAI reports an empty account with the status of throttling.
  if (`${kind} ${responseBody}`.includes("insufficient_quota")) return { code: "model_access" };
  const status = typeof statusCode === "number" ? statusCode : STATUS_BY_KIND.find(([known]) => known.test(kind))?.[1];
  if (status !== 429 && saysTooLong(message)) return { code: "context_overflow" };
  // The response began well, and then its body could not be read.
  if (status !== undefined && status < 300) return { code: "model_stream_broken", retryable: true };
  return diagnoseStatus(status);
}

export function brokenStream(modelName: string, reason: string, cause?: unknown): TurnbridgeError {
  const message = `The stream of ${modelName} broke: ${reason}.`;
  return new TurnbridgeError("model_stream_broken", message, { cause, retryable: true });
}
