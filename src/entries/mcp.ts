export { type McpOptions, type McpToolSettings, mcpTools } from "../mcp/tools.ts";
