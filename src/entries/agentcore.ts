export { type AgentCoreApp, type AgentCoreOptions, agentCore } from "../http/agentcore.ts";
