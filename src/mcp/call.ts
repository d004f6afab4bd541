import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { ErrorCode, ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { ToolError } from "../errors.ts";
import type { JsonObject } from "../json.ts";
import type { ToolContext } from "../loop/context.ts";
import { UnknownOutcomeError } from "../loop/results.ts";
import type { ToolContent } from "../loop/tool.ts";
import { contentOf } from "./result.ts";

/** The loop keeps the time and aborts the signal, so the SDK's own timer is set as far off as it goes. */
const NO_TIMEOUT = 2 ** 31 - 1;

/** The server turned the request away before any tool ran. The SDK's HTTP errors have their status as `code`. */
const REFUSALS = new Set<unknown>([
  ErrorCode.ParseError,
  ErrorCode.InvalidRequest,
  ErrorCode.MethodNotFound,
  ErrorCode.UrlElicitationRequired,
  ...[400, 401, 403, 404, 405, 413, 429],
]);

export async function callTool(
  client: Client,
  name: string,
  input: JsonObject,
  { signal, progress }: Pick<ToolContext, "signal" | "progress">,
): Promise<ToolContent> {
  if (!client.transport) throw new ToolError("The tool's server is not connected. The call did not run.");
  const request = { method: "tools/call", params: { name, arguments: input } } as const;
  // Not `client.callTool`, which reports a result that misses its output schema as if the call had been refused.
  const result = await client
    .request(request, ResultSchema, { signal, timeout: NO_TIMEOUT, onprogress: progress })
    .catch((error: unknown) => {
      throw explained(error);
    });
  return contentOf(result);
}

/** Anything but a clear refusal may have come after the tool took effect. */
function explained(cause: unknown): unknown {
  const { code, message } = Object(cause);
  if (code === ErrorCode.InvalidParams) return new ToolError(message, { cause });
  return REFUSALS.has(code) ? cause : new UnknownOutcomeError("the tool's server gave no result", { cause });
}
