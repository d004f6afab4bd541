/** Sends a finished body through the SDK, which adds credentials, the signature and the endpoint. */
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import {
  BedrockRuntimeClient,
  type BedrockRuntimeClientConfig,
  ConverseStreamCommand,
  type ConverseStreamCommandInput,
} from "@aws-sdk/client-bedrock-runtime";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import type { BedrockOptions } from "./options.ts";

/** Resolves to the response's raw bytes once its headers say 200. */
export type Open = (body: Buffer, signal: AbortSignal) => Promise<Readable>;

export function connect(modelId: string, { client, clientConfig = {} }: BedrockOptions): Open {
  const usesPool = !client && !clientConfig.requestHandler;
  const sender = client ?? newClient(clientConfig);
  return async (body, signal) => {
    const exchange: Exchange = { body };
    const command = new RawConverseStream({ modelId, [EXCHANGE]: exchange });
    if (usesPool) signalsByBody.set(body, signal);
    await sender.send(command, usesPool ? undefined : { abortSignal: signal });
    const { response } = exchange;
    return response instanceof Readable ? response : Readable.fromWeb(response as ReadableStream);
  };
}

function newClient(config: BedrockRuntimeClientConfig): BedrockRuntimeClient {
  return new BedrockRuntimeClient({
    // The loop retries, and would multiply the SDK's attempts by its own.
    maxAttempts: 1,
    cacheMiddleware: true,
    cacheEndpoints: true,
    authSchemePreference: explicitAuthScheme(config),
    ...config,
    requestHandler: config.requestHandler ?? pool,
  });
}

/** Left alone, the SDK prefers AWS_BEARER_TOKEN_BEDROCK to given credentials, and found credentials to a given token. */
function explicitAuthScheme({ token, credentials }: BedrockRuntimeClientConfig): string[] | undefined {
  if (token) return ["httpBearerAuth"];
  return credentials && ["sigv4"];
}

/** `cacheMiddleware` has no effect on a `send` with options, so the pool is told of each signal this way. */
const signalsByBody = new WeakMap<Buffer, AbortSignal>();

class Pool extends NodeHttpHandler {
  override handle(request: Parameters<NodeHttpHandler["handle"]>[0]): ReturnType<NodeHttpHandler["handle"]> {
    return super.handle(request, { abortSignal: signalsByBody.get(request.body) });
  }
}

/** The SDK's HTTP/2 default opens a connection for each call, and its HTTP/1.1 default queues calls past the 50th. */
const UNCAPPED = { keepAlive: true, maxSockets: Number.POSITIVE_INFINITY };
const pool = new Pool({ httpAgent: UNCAPPED, httpsAgent: UNCAPPED });

const EXCHANGE = Symbol("exchange");

interface Exchange {
  body: Buffer;
  response?: unknown;
}

type RawInput = ConverseStreamCommandInput & { [EXCHANGE]: Exchange };

/** Bypasses the SDK's serializer and event reader. A cached middleware stack serves many calls, so it holds no state. */
class RawConverseStream extends ConverseStreamCommand {
  constructor(input: RawInput) {
    super(input);
  }

  override resolveMiddleware(
    ...context: Parameters<ConverseStreamCommand["resolveMiddleware"]>
  ): ReturnType<ConverseStreamCommand["resolveMiddleware"]> {
    this.middlewareStack.add(
      (next) => (args) => {
        (args.request as { body: unknown }).body = (args.input as RawInput)[EXCHANGE].body;
        return next(args);
      },
      { name: "turnbridgeRequestBody", step: "build", priority: "high" },
    );
    this.middlewareStack.add(
      (next) => async (args) => {
        const result = await next(args);
        const response = result.response as { statusCode: number; body: unknown };
        if (response.statusCode >= 300) return result;
        (args.input as RawInput)[EXCHANGE].response = response.body;
        response.body = noEvents();
        return result;
      },
      { name: "turnbridgeResponseBody", step: "deserialize", priority: "low" },
    );
    return super.resolveMiddleware(...context);
  }
}

async function* noEvents(): AsyncIterable<never> {}
