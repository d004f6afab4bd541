/**
 * The connections that all Bedrock models share. The SDK's HTTP/2 default opens one for each call, and its HTTP/1.1
 * handler queues calls past the 50th and sets timers that the loop's own idle timeout makes needless.
 */
import http from "node:http";
import https from "node:https";
import { stringify } from "node:querystring";
import { onAbort } from "../../abort.ts";

interface SignedRequest {
  protocol: string;
  hostname: string;
  port?: number;
  method: string;
  path: string;
  query?: Record<string, string | string[] | null>;
  headers: Record<string, string>;
  body: Buffer;
}

/** `cacheMiddleware` has no effect on a `send` with options, so the pool is told of each signal this way. */
export const signalsByBody = new WeakMap<Buffer, AbortSignal>();

const PLAIN = { client: http, agent: new http.Agent({ keepAlive: true }) };
const SECURE = { client: https, agent: new https.Agent({ keepAlive: true }) };

function handle({ protocol, hostname, port, method, path, query, headers, body }: SignedRequest): Promise<object> {
  const { client, agent } = protocol === "https:" ? SECURE : PLAIN;
  const search = stringify(query);
  // An IPv6 address comes in brackets, which Node does not take.
  const host = hostname.startsWith("[") ? hostname.slice(1, -1) : hostname;
  return new Promise((resolve, reject) => {
    const options = { agent, host, port, method, headers, path: search ? `${path}?${search}` : path };
    const request = client.request(options, (response) =>
      resolve({ response: { statusCode: response.statusCode, headers: response.headers, body: response } }),
    );
    request.on("error", reject).end(body);
    const abort = () => request.destroy(new DOMException("The request was aborted.", "AbortError"));
    request.on("close", onAbort(signalsByBody.get(body) as AbortSignal, abort));
  });
}

/** The SDK's `HttpHandler`. It has no settings. */
export const pool = { handle, updateHttpClientConfig: (): void => {}, httpHandlerConfigs: (): object => ({}) };
