import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { onTestFinished } from "vitest";
import { z } from "zod";

const INFO = { name: "test", version: "1.0.0" };

export const said = (text) => ({ content: [{ type: "text", text }] });
export const listing = (name, more = {}) => ({ name, inputSchema: { type: "object" }, ...more });

export function notesServer(effects = []) {
  const server = new McpServer(INFO);
  const inputSchema = { id: z.number().int() };
  const register = (name, annotations) =>
    server.registerTool(name, { description: `Will ${name} a note`, inputSchema, annotations }, ({ id }) => {
      effects.push(`${name} ${id}`);
      return said(`${name} note ${id}`);
    });
  register("read", { readOnlyHint: true });
  register("archive", { idempotentHint: true });
  register("send", undefined);
  return server;
}

/** The SDK's low-level server, which can page its list and answer with protocol errors. */
export function rawServer(onCall, onList = () => ({ tools: [listing("act")] })) {
  const server = new Server(INFO, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => onList(params?.cursor));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => onCall(params, extra));
  return server;
}

export async function clientOn(transport) {
  const client = new Client(INFO);
  await client.connect(transport);
  onTestFinished(() => client.close());
  return client;
}

export async function clientOf(server) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  await server.connect(far);
  return clientOn(near);
}
