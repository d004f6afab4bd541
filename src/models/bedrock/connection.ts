/** Sends a finished body through the SDK, which adds credentials, the signature and the endpoint. */
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { ReadableStream } from "node:stream/web";
import {
  BedrockRuntimeClient,
  type BedrockRuntimeClientConfig,
  ConverseStreamCommand,
  type ConverseStreamCommandInput,
  type ConverseStreamCommandOutput,
} from "@aws-sdk/client-bedrock-runtime";
import { reuseFirstRequest } from "./blueprint.ts";
import { exception } from "./errors.ts";
import type { BedrockOptions } from "./options.ts";
import { pool, signalsByBody } from "./pool.ts";

/** Resolves to the response's raw bytes once its headers say 200. */
export type Open = (body: Buffer, signal: AbortSignal) => Promise<Readable>;

export function connect(modelId: string, { client, clientConfig = {} }: BedrockOptions): Open {
  const usesPool = !client && !clientConfig.requestHandler;
  const sender = client ?? newClient(clientConfig);
  return async (body, signal) => {
    const input: RawInput = { modelId, [BODY]: body };
    if (usesPool) signalsByBody.set(body, signal);
    const output = await sender.send(new RawConverseStream(input), usesPool ? undefined : { abortSignal: signal });
    return (output as RawOutput)[BODY];
  };
}

function newClient(config: BedrockRuntimeClientConfig): BedrockRuntimeClient {
  const hasOneEndpoint = [config.region, config.endpoint, config.endpointProvider].every(
    (given) => typeof given !== "function",
  );
  const client = new BedrockRuntimeClient({
    // The loop retries, and would multiply the SDK's attempts by its own.
    maxAttempts: 1,
    cacheMiddleware: hasOneEndpoint,
    cacheEndpoints: hasOneEndpoint,
    authSchemePreference: explicitAuthScheme(config),
    ...config,
    requestHandler: config.requestHandler ?? pool,
  });
  dropIdleSteps(client, config);
  return client;
}

/** Without a logger or a second attempt these steps only cost time. Signing is placed by the name of the retry step. */
function dropIdleSteps({ middlewareStack }: BedrockRuntimeClient, config: BedrockRuntimeClientConfig): void {
  if (!config.logger) middlewareStack.remove("loggerMiddleware");
  if (config.maxAttempts || config.retryMode || config.retryStrategy) return;
  const place = { name: "retryMiddleware", step: "finalizeRequest", priority: "high", override: true } as const;
  middlewareStack.add((next) => next, place);
}

/** Left alone, the SDK prefers AWS_BEARER_TOKEN_BEDROCK to given credentials, and found credentials to a given token. */
function explicitAuthScheme({ token, credentials }: BedrockRuntimeClientConfig): string[] | undefined {
  if (token) return ["httpBearerAuth"];
  return credentials && ["sigv4"];
}

/** The bytes of the request in the command's input, and those of the response in its output. */
const BODY = Symbol("body");

type RawInput = ConverseStreamCommandInput & { [BODY]: Buffer };
type RawOutput = ConverseStreamCommandOutput & { [BODY]: Readable };

interface HttpResponse {
  statusCode: number;
  headers: Record<string, string | undefined>;
  /** A web stream if the client uses `fetch`. */
  body: Readable | ReadableStream;
}

/** Bypasses the SDK's serializer and event reader. A cached middleware stack serves many calls, and not only this one. */
class RawConverseStream extends ConverseStreamCommand {
  override resolveMiddleware(
    ...context: Parameters<ConverseStreamCommand["resolveMiddleware"]>
  ): ReturnType<ConverseStreamCommand["resolveMiddleware"]> {
    this.middlewareStack.add(
      (next) => (args) => {
        (args.request as { body: unknown }).body = (args.input as RawInput)[BODY];
        return next(args);
      },
      { name: "turnbridgeRequestBody", step: "build", priority: "high" },
    );
    this.middlewareStack.add(
      (next) => async (args) => {
        const { response } = await next(args);
        return { response, output: await outputOf(response as HttpResponse) };
      },
      { name: "deserializerMiddleware", step: "deserialize", override: true },
    );
    reuseFirstRequest(this.middlewareStack, (input: RawInput) => input[BODY]);
    return super.resolveMiddleware(...context);
  }
}

/** A failure has the members that the SDK's retries and clock correction read. */
async function outputOf(response: HttpResponse): Promise<RawOutput> {
  const { statusCode, headers } = response;
  const body = response.body instanceof Readable ? response.body : Readable.fromWeb(response.body);
  const $metadata = { httpStatusCode: statusCode, requestId: headers["x-amzn-requestid"] };
  if (statusCode < 300) return { $metadata, [BODY]: body };
  const error = exception(headers["x-amzn-errortype"]?.split(":")[0] ?? `HTTP ${statusCode}`, await text(body));
  throw Object.defineProperty(Object.assign(error, { $metadata }), "$response", { value: response });
}
