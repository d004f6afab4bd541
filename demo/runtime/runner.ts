import { randomUUID } from "node:crypto";
import type { BaseEvent, RunAgentInput } from "@ag-ui/client";
import { type AgentRunnerConnectRequest, InMemoryAgentRunner } from "@copilotkit/runtime/v2";
import type { Observable } from "rxjs";

type AgentFor = (request: AgentRunnerConnectRequest) => { connect(input: RunAgentInput): Observable<BaseEvent> };

/** CopilotRuntime answers a reload from its own memory, which a restart empties. This runner asks turnbridge. */
export class StoredThreadRunner extends InMemoryAgentRunner {
  readonly #agentFor: AgentFor;

  constructor(agentFor: AgentFor) {
    super();
    this.#agentFor = agentFor;
  }

  override connect(request: AgentRunnerConnectRequest) {
    const input = { threadId: request.threadId, runId: randomUUID(), messages: [], tools: [], context: [] };
    return this.#agentFor(request).connect({ ...input, protocolVersion: "1.0" });
  }
}
