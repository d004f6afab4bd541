/** The shell for Node's own request and response, which Express extends. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { readChunks } from "../chunks.ts";
import type { Body } from "./body.ts";
import type { Incoming, Reply } from "./endpoint.ts";

export function incomingFrom<Req extends IncomingMessage>(request: Req, path?: string): Incoming<Req> {
  const [ownPath = "/", query = ""] = (request.url ?? "/").split("?", 2);
  return {
    native: request,
    method: request.method ?? "",
    path: path ?? ownPath,
    query,
    header: (name) => request.headers[name] as string | undefined,
    body: () => bodyOf(request),
  };
}

/** The stream tells whether a parser has run. `body` does not, since Express 4 sets it in any case. */
function bodyOf(request: IncomingMessage & { body?: unknown }): Body {
  // Left whole on a refusal, so that the refusal can still be sent.
  if (!request.readableEnded) return { read: (take) => readChunks(request, take, (cause) => cause) };
  const { body } = request;
  const isRaw = typeof body === "string" || body instanceof Uint8Array;
  return isRaw ? { read: (take) => take(Buffer.from(body)) } : { parsed: body };
}

export function sendReply(response: ServerResponse, reply: Reply): void {
  response.writeHead(reply.status, reply.headers);
  if ("text" in reply) {
    response.req.resume();
    response.end(reply.text);
    return;
  }
  const left = new AbortController();
  if (response.destroyed || response.req.socket.destroyed) left.abort();
  response.once("close", () => response.writableEnded || left.abort());
  const outlet = {
    write: (chunk: string | Uint8Array) => response.write(chunk),
    end: (chunk: string | Uint8Array) => response.end(chunk),
    destroy: () => response.destroy(),
    unreadBytes: () => response.writableLength,
  };
  reply.stream(outlet, left.signal);
}
