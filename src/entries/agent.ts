export { BridgeAgent, type BridgeAgentOptions, type CallerOptions } from "../agui/agent.ts";
