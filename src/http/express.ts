import type { Request, RequestHandler } from "express";
import type { Loop } from "../loop/run.ts";
import { Endpoint, type EndpointControls, type EndpointOptions } from "./endpoint.ts";
import { incomingFrom, sendReply } from "./node.ts";

export type AguiOptions<Values = unknown> = EndpointOptions<Request, Values>;

/** Middleware for Express 4 and 5. Mounted with `app.post`, it serves the run route alone. */
export function agui<Values>(
  agent: Loop<Values>,
  options: AguiOptions<NoInfer<Values>> = {},
): RequestHandler & EndpointControls {
  const endpoint = new Endpoint(agent as Loop, options);
  const middleware: RequestHandler = (request, response, next) => {
    // Preflight belongs to the app's own CORS middleware, wherever that is mounted.
    if (request.method === "OPTIONS") return next();
    // `route` outlives a route that passed the request on, so it counts only if this middleware is in it.
    const isRoute = request.route?.stack.some((layer: { handle: unknown }) => layer.handle === middleware);
    endpoint
      .handle(incomingFrom(request, isRoute ? "/" : undefined))
      .then((reply) => (reply ? sendReply(response, reply) : next()))
      .catch(next);
  };
  return Object.assign(middleware, endpoint.controls);
}
