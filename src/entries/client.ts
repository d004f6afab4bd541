export { HttpAgent } from "../client/http-agent.ts";
