/** An MCP server's tools as ordinary backend tools. The app owns the client and its connection. */
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { Tool as McpTool } from "@modelcontextprotocol/sdk/types.js";
import { TurnbridgeError } from "../errors.ts";
import type { JsonObject } from "../json.ts";
import type { AnyState } from "../loop/state.ts";
import { type ApprovalOptions, type LeafTool, tool } from "../loop/tool.ts";
import { callTool } from "./call.ts";
import { inputSchemaOf } from "./input.ts";
import { listTools } from "./listing.ts";

export interface McpToolSettings<Values = unknown, State = AnyState>
  extends ApprovalOptions<JsonObject, Values, State> {
  /** A call whose outcome is unknown may be run again. */
  idempotent?: boolean;
  /** By default one minute. */
  timeoutMs?: number;
}

/** Its settings hold for every tool. By default each call needs approval. */
export interface McpOptions<Values = unknown, State = AnyState> extends McpToolSettings<Values, State> {
  /** Goes before each name, to keep the tools of several servers apart. */
  prefix?: string;
  /** The tools to offer, by the server's names or by a test. By default all. */
  include?: readonly string[] | ((tool: McpTool) => boolean);
  /** Believes a server that marks a tool as read-only, which then needs no approval, or as idempotent. */
  trustAnnotations?: boolean;
  /** Settings for single tools, by the server's names. */
  perTool?: Readonly<Record<string, McpToolSettings<Values, State>>>;
}

const DEFAULT_TIMEOUT_MS = 60_000;

export async function mcpTools<Values = unknown, State = AnyState>(
  client: Client,
  options: McpOptions<Values, State> = {},
): Promise<LeafTool<Values, State>[]> {
  const { prefix = "", include = () => true, trustAnnotations = false, perTool = {}, ...shared } = options;
  const listed = await listTools(client);
  const own = new Map(Object.entries(perTool));
  refuseUnknown([...(typeof include === "function" ? [] : include), ...own.keys()], listed);
  const isIncluded = typeof include === "function" ? include : ({ name }: McpTool) => include.includes(name);

  return [...listed.values()].filter(isIncluded).map((listing) => {
    const { name, title = "", description = title, inputSchema, annotations } = listing;
    const hints = trustAnnotations ? annotations : undefined;
    const {
      needsApproval = hints?.readOnlyHint !== true,
      idempotent = hints?.readOnlyHint === true || hints?.idempotentHint === true,
      timeoutMs = DEFAULT_TIMEOUT_MS,
      ...wording
    } = { ...shared, ...own.get(name) };
    return tool<JsonObject, Values, State>({
      ...wording,
      name: prefix + name,
      description,
      input: inputSchemaOf(inputSchema),
      needsApproval,
      idempotent,
      timeoutMs,
      run: (input, ctx) => callTool(client, name, input, ctx),
    });
  });
}

/** A misspelt name would silently leave a tool without its approval. */
function refuseUnknown(names: readonly string[], listed: ReadonlyMap<string, McpTool>): void {
  const unknown = names.filter((name) => !listed.has(name));
  if (unknown.length === 0) return;
  const message = `The MCP server offers no tool named ${unknown.join(", ")}. It has: ${[...listed.keys()].join(", ")}.`;
  throw new TurnbridgeError("misconfigured", message);
}
