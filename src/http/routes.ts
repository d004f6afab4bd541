import { TurnbridgeError } from "../errors.ts";

export type Route =
  { name: "run" | "connect" | "stop" | "capabilities" | "list" } | { name: "read" | "delete"; threadId: string };

const FIXED = new Map<string, Route>([
  ["POST /", { name: "run" }],
  ["POST /connect", { name: "connect" }],
  ["POST /stop", { name: "stop" }],
  ["GET /capabilities", { name: "capabilities" }],
  ["GET /threads", { name: "list" }],
]);

const OWN_PATH = /\/(connect|stop|capabilities|threads(\/[^/]+)?)\/?$/;

/** For a host that does not say where the handler is mounted: any path that ends in no route is the run route. */
export function pathBelowMount(path: string): string {
  return OWN_PATH.exec(path)?.[0] ?? "/";
}

/** Returns undefined if the path is none of ours. */
export function routeOf(method: string, fullPath: string): Route | undefined {
  const path = fullPath.replace(/(?<=.)\/$/, "");
  const fixed = FIXED.get(`${method} ${path}`);
  if (fixed) return fixed;
  const encodedId = /^\/threads\/([^/]+)$/.exec(path)?.[1];
  if (encodedId !== undefined && (method === "GET" || method === "DELETE")) {
    return { name: method === "GET" ? "read" : "delete", threadId: decoded(encodedId) };
  }
  if (encodedId === undefined && !FIXED.has(`GET ${path}`) && !FIXED.has(`POST ${path}`)) return undefined;
  throw new TurnbridgeError("method_not_allowed", "This route does not take that method.");
}

function decoded(threadId: string): string {
  try {
    return decodeURIComponent(threadId);
  } catch (cause) {
    throw new TurnbridgeError("invalid_request", "threadId is not properly percent-encoded.", { cause });
  }
}
