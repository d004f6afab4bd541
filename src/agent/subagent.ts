import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { onAbort } from "../abort.ts";
import { TurnbridgeError } from "../errors.ts";
import { errorResult, type ToolResult, type Turn, textOf, textPart } from "../history/transcript.ts";
import { type CallRecord, type Pause, pathOf, type TurnRecord } from "../ledger/thread.ts";
import { timedOut } from "../loop/results.ts";
import { failed, type Loop, type Outcome, Run, type Session, WAITING } from "../loop/run.ts";
import { conform, nameShape } from "../loop/shapes.ts";
import { type ApprovalOptions, commonToolShape, type SubagentTool, toResult } from "../loop/tool.ts";
import { jsonSchemaOf } from "../schema.ts";

export interface SubagentOptions<Values = unknown> extends ApprovalOptions<{ input: string }, Values> {
  /** By default the agent's own. */
  name?: string;
  description?: string;
  /** The parent's frontend tools that the sub-agent may call: all of them, or these. By default none. */
  frontendTools?: boolean | readonly string[];
  /** Keeps the sub-agent's conversation between its calls in one thread. */
  preserveContext?: boolean;
  /** After this long in one request the sub-agent is aborted, and the outcome counts as unknown. */
  timeoutMs?: number;
}

const optionsShape = commonToolShape.extend({
  name: nameShape.optional(),
  frontendTools: z.union([z.boolean(), z.array(z.string())], "expected a boolean or a list of names").optional(),
  preserveContext: z.boolean().optional(),
});

const input = z.object({ input: z.string().describe("The task, with all that is needed to do it") });

/** A sub-agent is the same loop under a parent call, so it has nothing to rebuild: its turns are in the ledger. */
export function subagentTool(agent: Loop, options: SubagentOptions): SubagentTool {
  conform(`The sub-agent ${agent.name}`, optionsShape, options);
  const { frontendTools = false, preserveContext = false, timeoutMs, ...approval } = options;
  const { name = agent.name, description = agent.description || `Hands a task to the agent ${agent.name}.` } = options;
  const isGiven = (tool: string) => (typeof frontendTools === "boolean" ? frontendTools : frontendTools.includes(tool));

  async function delegate(_: never, run: Run, parent: CallRecord): Promise<ToolResult | undefined> {
    const { session } = run;
    if (pathOf(parent.holder).length >= session.limits.subagentDepth) {
      return errorResult(`Sub-agents may be nested only ${session.limits.subagentDepth} deep. This one did not run.`);
    }
    const turns = [...(preserveContext ? earlierCalls(session, parent) : []), parent].flatMap(conversationOf);
    const pending = wholeTurnsOf(parent).slice(-1);
    const start = { turns, pending, frontendTools: run.frontendTools.filter((tool) => isGiven(tool.name)), parent };
    const callId = parent.call.id;

    run.emit({ type: "subagent-start", callId, name: agent.name, description: agent.description ?? "" });
    const served = await within(timeoutMs, session, (own) => agent.serve(new Run(own, start)).catch(failed));
    const isLate = served.status === "cancelled" && served.stopReason === "aborted" && !run.signal.aborted;
    // A person's answer must find its call still open.
    const outcome = isLate && isAsking(parent) ? WAITING : served;
    run.emit({ type: "subagent-end", callId, outcome });
    if (outcome.status === "failed") session.logger.error("A sub-agent failed.", { callId, error: outcome.error });
    if (isLate && outcome !== WAITING) return timedOut(timeoutMs as number);
    return resultOf(outcome, wholeTurnsOf(parent));
  }

  return {
    ...approval,
    name,
    description,
    input,
    parameters: jsonSchemaOf(input, "A sub-agent's input"),
    agent,
    needsScope: preserveContext || agent.needsScope === true,
    delegate,
  };
}

/** Gives `work` the session with a signal that also aborts when the time is up. */
async function within<T>(
  timeoutMs: number | undefined,
  session: Session,
  work: (own: Session) => Promise<T>,
): Promise<T> {
  if (timeoutMs === undefined) return work(session);
  const control = new AbortController();
  setMaxListeners(0, control.signal);
  const unlink = onAbort(session.signal, () => control.abort(session.signal.reason));
  const timer = setTimeout(
    () => control.abort(new DOMException("The sub-agent timed out.", "TimeoutError")),
    timeoutMs,
  );
  return work({ ...session, signal: control.signal }).finally(() => {
    clearTimeout(timer);
    unlink();
  });
}

function isAsking({ children }: CallRecord): boolean {
  const isOpen = ({ answer }: Pause) => !answer;
  return children.some(
    ({ pauses, calls }) => pauses.some(isOpen) || calls.some((call) => call.pauses.some(isOpen) || isAsking(call)),
  );
}

/** Only calls that had finished when this one began, so its conversation reads the same after a pause. */
function earlierCalls({ ledger, caller, history }: Session, current: CallRecord): CallRecord[] {
  if (caller.scope === "" && history === "client") {
    throw new TurnbridgeError("misconfigured", "preserveContext reads a thread back, so the endpoint needs a scope.");
  }
  const path = pathOf(current.holder);
  return ledger.thread.calls.filter(({ call, holder, children, finishedAt = Infinity }) => {
    const hadFinished = children.length > 0 && finishedAt < (current.firstStartedAt ?? 0);
    return hadFinished && call.name === current.call.name && isDeepStrictEqual(pathOf(holder), path);
  });
}

function conversationOf(record: CallRecord): Turn[] {
  const task = String(record.attempt?.input.input);
  const request: Turn = { role: "user", id: `input-${record.call.id}`, parts: [textPart(task)] };
  return [request, ...wholeTurnsOf(record).map(({ turn }) => turn)];
}

function wholeTurnsOf({ children }: CallRecord): TurnRecord[] {
  return children.filter(({ turn }) => turn.stopReason !== "broken");
}

function resultOf(outcome: Outcome, turns: readonly TurnRecord[]): ToolResult | undefined {
  const said = turns.map(({ turn }) => textOf(turn.parts)).findLast((text) => text.trim() !== "") ?? "";
  switch (outcome.status) {
    case "waiting":
      return undefined;
    case "failed":
      return errorResult(`The sub-agent failed, and may have done part of its task. ${outcome.error.publicMessage}`);
    case "cancelled":
      if (outcome.stopReason === "aborted") return undefined;
      return errorResult(`The sub-agent was stopped (${outcome.stopReason}) before it finished. ${said}`.trim());
    case "finished":
      if (outcome.output !== undefined) return toResult(outcome.output);
      return toResult(outcome.stopReason ? `${said}\n[This answer is not whole: ${outcome.stopReason}.]` : said);
  }
}
