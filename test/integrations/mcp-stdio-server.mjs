import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const server = new McpServer({ name: "fragile", version: "1.0.0" });
server.registerTool("greet", {}, () => ({ content: [{ type: "text", text: "Hello." }] }));
server.registerTool("crash", {}, () => process.exit(1));
await server.connect(new StdioServerTransport());
