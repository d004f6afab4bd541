import { isDeepStrictEqual } from "node:util";
import { digestOf, isObject, type JsonObject, type JsonSchema, spelledOut } from "../json.ts";
import { type Pause, verdictOf } from "../ledger/thread.ts";
import type { Context } from "../loop/context.ts";
import type { HookDecision, HookEvent, Plugin } from "../loop/hook-points.ts";
import { invalidArguments } from "../loop/results.ts";
import { checkInput, expiryAfter, type Tool } from "../loop/tool.ts";
import { nestUnder } from "../schema.ts";

type Decision = HookDecision<"beforeTool">;
type Planned = Readonly<HookEvent<"beforeTool">>;

/** It has the last word among the before-tool hooks, so what a person approves is what runs. */
export const approval: Plugin = {
  name: "approval",
  async beforeTool(planned, ctx) {
    const { call, tool, requested, input, needsApproval } = planned;
    const record = ctx.run.session.ledger.thread.call(call.id);
    const asked = record?.pauses.findLast(({ interrupt }) => interrupt.approval);
    const decided = asked && honour(asked, planned);
    if (decided || !tool) return decided;
    // Whatever lets a call begin also lets it go on.
    if (record?.attempt) return undefined;
    if (!asked && !needsApproval && !tool.needsApproval && !requested?.needsApproval) return undefined;

    const checked = await checkInput(tool, input);
    if (checked.problem !== undefined) return { cancel: invalidArguments(checked.problem) };
    const swappedOut = requested === tool ? undefined : requested;
    const needed = asked || needsApproval || (await asks(tool, input, ctx)) || (await asks(swappedOut, input, ctx));
    if (!needed) return undefined;
    const effective = await asItWillRun(tool, input, checked.value);
    return { pause: await request(tool, { ...planned, input: effective }, checked.value as never, ctx) };
  },
};

/** Returns undefined if the answer does not cover what would run, which happens when a hook changes an edit. */
function honour(pause: Pause, { tool, requested, input }: Planned): Decision | undefined {
  const verdict = verdictOf(pause);
  const asked = pause.interrupt.approval;
  if (!verdict || !asked) return { cancel: "The user cancelled this call. It did not run." };
  if (!verdict.approved) {
    return {
      cancel: `The user denied this call. It did not run.${verdict.reason ? ` Reason: ${verdict.reason}` : ""}`,
    };
  }
  if (tool?.name !== asked.tool || shapeOf(tool, requested) !== asked.shape) {
    return { cancel: "The tool was changed or removed while this call waited for approval. It did not run." };
  }
  if (!verdict.editedArgs) return { input: asked.input };
  return isDeepStrictEqual(input, verdict.editedArgs) ? { input } : undefined;
}

async function asks(tool: Tool | undefined, input: JsonObject, ctx: Context): Promise<boolean> {
  if (typeof tool?.needsApproval !== "function") return Boolean(tool?.needsApproval);
  const checked = await checkInput(tool, input);
  return checked.problem !== undefined || Boolean(await tool.needsApproval(checked.value as never, ctx));
}

/** With unknown members dropped and defaults filled in, unless a transform keeps that from being input again. */
async function asItWillRun(tool: Tool, input: JsonObject, parsed: unknown): Promise<JsonObject> {
  if (!isObject(parsed)) return input;
  const candidate = spelledOut(parsed);
  const again = await Promise.resolve(checkInput(tool, candidate)).catch(() => undefined);
  return again && again.problem === undefined && isDeepStrictEqual(again.value, parsed) ? candidate : input;
}

async function request(
  tool: Tool,
  { requested, input }: Planned,
  parsed: never,
  ctx: Context,
): Promise<Decision["pause"]> {
  const { name, approvalMessage = `Allow ${name} with ${JSON.stringify(input)}?`, approvalExpiresIn } = tool;
  return {
    name: "approval",
    occurrence: 0,
    message: String(typeof approvalMessage === "function" ? await approvalMessage(parsed, ctx) : approvalMessage),
    responseSchema: verdictSchema(tool.parameters ?? { type: "object" }),
    approval: { tool: name, shape: shapeOf(tool, requested), input },
    ...(approvalExpiresIn !== undefined && { expiresAt: expiryAfter(approvalExpiresIn) }),
  };
}

function verdictSchema(parameters: JsonSchema): JsonSchema {
  const { properties } = nestUnder("editedArgs", parameters);
  return {
    type: "object",
    properties: { approved: { type: "boolean" }, reason: { type: "string" }, ...properties },
    required: ["approved"],
  };
}

/**
 * New wording does not change what was approved, and a default may be computed anew by each process. A hook's
 * stand-in differs from the agent's own tool even under the same name and schema.
 */
function shapeOf(tool: Tool, requested: Tool | undefined): string {
  const isWording = (name: string, value: unknown) =>
    name === "default" || ((name === "description" || name === "title") && !isObject(value));
  const schema = JSON.stringify(tool.parameters ?? {}, (name, value) => (isWording(name, value) ? undefined : value));
  return digestOf(tool === requested ? schema : [schema, "swapped"]);
}
