import { CopilotRuntime } from "@copilotkit/runtime/v2";
import type { BridgeAgent } from "turnbridge/agent";
import { StoredThreadRunner } from "./runner.ts";

export function runtimeInProcess(bridge: BridgeAgent, userOf: (request: Request) => { id: string; name: string }) {
  return new CopilotRuntime({
    identifyUser: userOf,
    agents: ({ request }) => ({ default: bridge.withCaller({ scope: userOf(request).id }) }),
    runner: new StoredThreadRunner(({ ownerId }) => bridge.withCaller({ scope: ownerId })),
  });
}
