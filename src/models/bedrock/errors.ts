/** Gives each failure its code, and a message for the server's log that says what to do. */
import { TurnbridgeError } from "../../errors.ts";
import { type Diagnosis, diagnoseStatus, saysTooLong } from "../failures.ts";

const CREDENTIALS =
  "Set AWS_PROFILE (after `aws sso login`), AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_BEARER_TOKEN_BEDROCK; " +
  "or run under an IAM role.";
const ACCESS =
  "Allow bedrock:InvokeModelWithResponseStream on the model and its inference profile, and check in the Bedrock " +
  "console that this account may use the model in this region.";
const REGION = "Set AWS_REGION, or pass clientConfig: { region } to bedrock().";
const PROFILE = 'Use the id of an inference profile, which starts with a prefix such as "us." or "global.".';
const MODEL_ID = "Check the model id, and that this region has the model.";

/** Matched in order against "name: message". Exceptions inside a stream start with a small letter. */
const DIAGNOSES: readonly [RegExp, Diagnosis][] = [
  [/^Error: Region is missing/, { code: "misconfigured", advice: REGION }],
  [/^(Credentials|Token)ProviderError/, { code: "model_access", advice: CREDENTIALS }],
  [/^(UnrecognizedClient|ExpiredToken|InvalidSignature)/, { code: "model_access", advice: CREDENTIALS }],
  [/^AccessDenied/i, { code: "model_access", advice: ACCESS }],
  [/^ResourceNotFound/i, { code: "model_access", advice: `${MODEL_ID} ${ACCESS}` }],
  [/^(Throttling|ServiceQuotaExceeded)/i, { code: "model_throttled", retryable: true }],
  [/^(ServiceUnavailable|InternalServer|ModelNotReady)/i, { code: "model_unavailable", retryable: true }],
  [/^ModelTimeout/i, { code: "model_timeout", retryable: true }],
  // Nova reports a tool call that it got wrong as a ModelErrorException.
  [/^Model(Stream)?Error/i, { code: "model_stream_broken", retryable: true }],
  [/^Validation.*on-demand throughput/is, { code: "misconfigured", advice: PROFILE }],
  [/^Validation.*model identifier is invalid/is, { code: "misconfigured", advice: MODEL_ID }],
];

interface SdkError extends Error {
  $metadata?: { httpStatusCode?: number; clockSkewCorrected?: boolean; credentialsInvalidated?: boolean };
}

export function explain(error: SdkError, modelId: string): TurnbridgeError {
  const said = `${error.name}: ${error.message}`;
  const { code, retryable, advice } = DIAGNOSES.find(([pattern]) => pattern.test(said))?.[1] ?? diagnoseRest(error);
  // The SDK has already corrected its clock or dropped its stale credentials.
  const mended = error.$metadata?.clockSkewCorrected || error.$metadata?.credentialsInvalidated;
  const message = `Bedrock call to ${modelId} failed. ${said}${advice ? ` → ${advice}` : ""}`;
  return new TurnbridgeError(code, message, { cause: error, retryable: retryable || mended });
}

/** A validation failure inside a stream has no status. Anything else here is the work of a proxy or the network. */
function diagnoseRest({ name, message, $metadata }: SdkError): Diagnosis {
  if (/^Validation/i.test(name)) return { code: saysTooLong(message) ? "context_overflow" : "model_rejected" };
  return diagnoseStatus($metadata?.httpStatusCode);
}

/** From the body of a failed response or an exception frame, which is `{ message }` unless a proxy wrote it. */
export function exception(name: string, body: string): Error {
  let message = body;
  try {
    const parsed = JSON.parse(body);
    message = parsed.message ?? parsed.Message ?? body;
  } catch {
    // The text itself is the message.
  }
  return Object.assign(new Error(message), { name });
}

export function brokenStream(reason: string, cause?: unknown): TurnbridgeError {
  return new TurnbridgeError("model_stream_broken", `Bedrock's stream broke: ${reason}.`, { cause, retryable: true });
}
