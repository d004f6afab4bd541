import { onAbort } from "../abort.ts";
import type { Loop } from "../loop/run.ts";
import { Endpoint, type EndpointControls, type Reply } from "./endpoint.ts";
import type { EndpointOptions, OptionsArgument } from "./options.ts";
import { pathBelowMount } from "./routes.ts";

export type HandlerOptions<Values = unknown> = EndpointOptions<Request, Values>;

export type Handler = ((request: Request) => Promise<Response>) & EndpointControls;

/** For Hono, Next.js and any other host that speaks `Request` and `Response`. */
export function createHandler<Values>(
  agent: Loop<Values>,
  ...[options]: OptionsArgument<HandlerOptions<NoInfer<Values>>, NoInfer<Values>>
): Handler {
  const endpoint = new Endpoint(agent as Loop, options ?? {});
  async function handler(request: Request): Promise<Response> {
    const { pathname, search } = new URL(request.url);
    const reply = (await endpoint.handle({
      native: request,
      method: request.method,
      path: pathBelowMount(pathname),
      query: search,
      header: (name) => request.headers.get(name),
      body: () => ({
        async read(take) {
          for await (const chunk of request.body ?? []) take(chunk);
        },
      }),
    })) as Reply;
    return new Response("text" in reply ? reply.text : bodyOf(reply, request), reply);
  }
  return Object.assign(handler, endpoint.controls);
}

function bodyOf({ stream }: Extract<Reply, { stream: unknown }>, request: Request): ReadableStream<Uint8Array> {
  const left = new AbortController();
  const bytesOf = (chunk: string | Uint8Array) => (typeof chunk === "string" ? Buffer.from(chunk) : chunk);
  function start(controller: ReadableStreamDefaultController<Uint8Array>): void {
    const destroy = () => {
      left.abort();
      controller.error(new DOMException("The connection was dropped.", "AbortError"));
    };
    const unlink = onAbort(request.signal, destroy);
    const end = (chunk: string | Uint8Array) => {
      unlink();
      controller.enqueue(bytesOf(chunk));
      controller.close();
    };
    const unreadBytes = () => -(controller.desiredSize ?? 0);
    stream({ write: (chunk) => controller.enqueue(bytesOf(chunk)), end, destroy, unreadBytes }, left.signal);
  }
  return new ReadableStream({ start, cancel: () => left.abort() }, { highWaterMark: 0, size: ({ length }) => length });
}
