import { CopilotRuntime } from "@copilotkit/runtime/v2";
import { HttpAgent } from "turnbridge/client";
import { StoredThreadRunner } from "./runner.ts";

/** CopilotRuntime passes `authorization` and `x-*` headers on, for the endpoint's `scope` to read. */
export function runtimeOverHttp(url: string) {
  return new CopilotRuntime({
    agents: { default: new HttpAgent({ url }) },
    runner: new StoredThreadRunner(({ headers }) => new HttpAgent({ url, headers })),
  });
}
