import { ToolError } from "../errors.ts";
import { errorResult, type ToolResult, textPart } from "../history/transcript.ts";
import type { CallRecord } from "../ledger/thread.ts";
import { traceTool } from "../telemetry.ts";
import { ABORTED_ATTEMPT, type Attempt, attemptLeaf, thrown, wasAnswered } from "./attempt.ts";
import { contextOf } from "./context.ts";
import { type Frame, MAX_ATTEMPTS } from "./frame.ts";
import type { PlannedCall } from "./hook-points.ts";
import { PAUSED, Questions } from "./questions.ts";
import { cancelled, DECLINED, invalidArguments, MALFORMED, unknownOutcome } from "./results.ts";
import { checkInput, type Tool } from "./tool.ts";

/** With `refusal`, nothing should run. */
type Plan = PlannedCall & { refusal?: Attempt };

const CRASHED: Attempt = { result: unknownOutcome("the server stopped while the call ran"), unknown: "crash" };
const HALF_DONE = textPart("[The sub-agent was stopped midway, and may have done part of its task.]");

/** Takes one call as far as it will go: to a recorded result, or to a pause. */
export async function callStep(frame: Frame, record: CallRecord): Promise<void> {
  const result = record.call.malformed ? MALFORMED : await resultOf(frame, record);
  // If the store has failed on the way, this throws, and the run ends.
  if (result) await frame.run.recordResult(record.call.id, result);
}

async function resultOf(frame: Frame, record: CallRecord): Promise<ToolResult | undefined> {
  const { run, hooks, ctx } = frame;
  const { call } = record;
  const questions = new Questions(run.session, record);
  const plan = await prepare(frame, record, questions);
  if (plan === PAUSED) return undefined;
  const { tool, input } = plan;

  for (let attempt = 1; ; attempt++) {
    const tried = plan.refusal ?? (await attemptCall(frame, record, questions, plan).catch(thrown));
    if (tried === PAUSED) return undefined;
    if ("error" in tried) logFailure(frame, record, tried.error);

    const repeatable = isRepeatable(tool);
    const isLeafRun = !plan.refusal && tool !== undefined && "run" in tool;
    const mayRetry =
      isLeafRun &&
      !wasAnswered(record) &&
      (!tried.unknown || repeatable) &&
      attempt < MAX_ATTEMPTS &&
      !ctx.signal.aborted;
    const event = { call, tool, input, result: tried.result, error: tried.error, attempt, mayRetry };
    const { result, retry } = await hooks.after("afterTool", event, ctx).catch((error: unknown) => {
      logFailure(frame, record, error);
      // The hook may have been there to redact, so the result cannot pass.
      return { result: unknownOutcome("the call ran, but its result was withheld"), retry: false };
    });
    if (tried.unknown === "abort" && repeatable) return undefined;
    if (!retry || !mayRetry) return result;
  }
}

/** Asks the hooks what should run. */
async function prepare(
  { name, run, hooks, tools }: Frame,
  record: CallRecord,
  questions: Questions,
): Promise<Plan | typeof PAUSED> {
  const { call, attempt: earlier } = record;
  const requested = tools.get(call.name);
  const asRecorded = { tool: requested, input: structuredClone(call.input) };
  if (earlier?.open && !earlier.repeatable) return { ...asRecorded, refusal: CRASHED };
  if (questions.declined) return { ...asRecorded, refusal: { result: DECLINED } };

  const ctx = contextOf(run.session, name, { run, interrupt: questions.interrupt });
  const deciding = hooks.before("beforeTool", { call, requested, ...asRecorded }, ctx).then(
    ({ tool, input, cancel, pause }): Plan => {
      if (pause) questions.raise(pause);
      // A call that has begun goes on with the input that it began with.
      const plan = { tool, input: earlier ? structuredClone(earlier.input) : input };
      return cancel ? { ...plan, refusal: { result: cancelled(cancel) } } : plan;
    },
    (error: unknown): Plan => ({ ...asRecorded, refusal: thrown(error) }),
  );
  const plan = await questions.unlessPaused(deciding);
  if (plan === PAUSED || !earlier?.open || (!plan.refusal && isRepeatable(plan.tool))) return plan;
  if (record.children.length === 0) return { ...plan, refusal: { ...plan.refusal, ...CRASHED } };
  const why = plan.refusal?.result.content ?? [];
  return { ...plan, refusal: { ...plan.refusal, result: { content: [...why, HALF_DONE], isError: true } } };
}

async function attemptCall(
  frame: Frame,
  record: CallRecord,
  questions: Questions,
  { tool, input }: Plan,
): Promise<Attempt | typeof PAUSED> {
  const { run } = frame;
  const { ledger, resumes } = run.session;
  const { call } = record;
  if (!tool) return { result: errorResult(`There is no tool named ${JSON.stringify(call.name)}.`) };
  const checked = await checkInput(tool, input);
  if (checked.problem !== undefined) return { result: errorResult(invalidArguments(checked.problem)) };

  const changedInput = JSON.stringify(input) === JSON.stringify(call.input) ? undefined : input;
  const started = { callId: call.id, input: changedInput, repeatable: isRepeatable(tool) || undefined };
  ledger.add({ type: "started", ...started }, { sync: resumes !== undefined });
  await ledger.flush();

  return traceTool({ tool, callId: call.id, input, withContent: frame.traceContent }, async () => {
    if ("run" in tool) return attemptLeaf(frame, record, questions, tool, checked.value);
    const result = await tool.delegate(checked.value as never, run, record);
    return result ? { result } : run.signal.aborted ? ABORTED_ATTEMPT : PAUSED;
  });
}

/** A sub-agent repeats nothing when it runs again: it goes on from its recorded turns. */
function isRepeatable(tool: Tool | undefined): boolean {
  return tool !== undefined && ("delegate" in tool || tool.idempotent === true);
}

function logFailure({ run }: Frame, { call }: CallRecord, error: unknown): void {
  if (error instanceof ToolError) return;
  run.session.logger.error("A tool call failed.", { tool: call.name, callId: call.id, error });
}
