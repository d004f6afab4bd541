/** Reads a server's tools one by one, so that an odd one does not cost the others. */
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { type Tool as McpTool, ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { TurnbridgeError } from "../errors.ts";

const MAX_PAGES = 1000;

const textOrAbsent = z.string().optional().catch(undefined);
const objectOrAbsent = z.looseObject({}).optional().catch(undefined);

const listingShape = z.looseObject({
  name: z.string().min(1),
  title: textOrAbsent,
  description: textOrAbsent,
  // Arguments are an object, whether or not the schema says so.
  inputSchema: objectOrAbsent.transform((schema) => ({ ...schema, type: "object" as const })),
  annotations: objectOrAbsent,
  execution: objectOrAbsent,
});

/** Not `client.listTools`, which fails as a whole over one schema that it cannot read or compile. */
export async function listTools(client: Client): Promise<Map<string, McpTool>> {
  const tools = new Map<string, McpTool>();
  const followed = new Set<string | undefined>();
  // The first page has no cursor, so a missing one ends the list just as a repeated one does.
  for (let cursor: string | undefined; !followed.has(cursor); ) {
    if (followed.add(cursor).size > MAX_PAGES) {
      throw new TurnbridgeError("misconfigured", `The MCP server's list of tools goes on past ${MAX_PAGES} pages.`);
    }
    const page = await client.request({ method: "tools/list", params: { cursor } }, ResultSchema);
    if (!Array.isArray(page.tools)) throw new TurnbridgeError("misconfigured", "The MCP server gave no list of tools.");
    for (const item of page.tools) {
      const { data: listing } = listingShape.safeParse(item);
      if (listing && !needsTasks(listing)) tools.set(listing.name, listing);
    }
    cursor = textOrAbsent.parse(page.nextCursor);
  }
  return tools;
}

/** Such a tool refuses an ordinary call. */
function needsTasks({ execution }: McpTool): boolean {
  return execution?.taskSupport === "required";
}
