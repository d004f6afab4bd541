import { TurnbridgeError } from "../errors.ts";
import type { JsonObject } from "../json.ts";
import { checkAmount } from "../limits.ts";
import { type Context, contextOf } from "../loop/context.ts";
import type { Frame, LoopSettings } from "../loop/frame.ts";
import type { Hook, HookPoint, Plugin } from "../loop/hook-points.ts";
import { Hooks } from "../loop/hooks.ts";
import { runLoop } from "../loop/loop.ts";
import { failed, type Loop, type Outcome, type Run, type Session } from "../loop/run.ts";
import { checkInput, type SubagentTool, type Tool } from "../loop/tool.ts";
import { approval } from "../plugins/approval.ts";
import { blockedInput } from "../plugins/blocked-input.ts";
import { structuredOutput } from "../plugins/output.ts";
import { overflow } from "../plugins/overflow.ts";
import { backoff, retry } from "../plugins/retry.ts";
import { traceAgent } from "../telemetry.ts";
import { type RunOptions, type RunResult, runDirect, type StreamEvent, streamDirect } from "./direct.ts";
import type { AgentOptions, PerRequest } from "./options.ts";
import { type SubagentOptions, subagentTool } from "./subagent.ts";

export function createAgent<Values = unknown, State = JsonObject, Output = undefined>(
  options: AgentOptions<Values, State, Output>,
): Agent<Values, Output> {
  return new Agent(options as AgentOptions<Values, unknown, Output>);
}

/** Holds configuration alone, so one agent serves any number of requests at once. */
export class Agent<Values = unknown, Output = undefined> implements Loop<Values> {
  readonly name: string;
  readonly description: string;

  readonly #options: AgentOptions<unknown, unknown, unknown>;
  readonly #settings: LoopSettings;
  readonly #builtIn: { first: Plugin[]; last: Plugin[] };
  #plugins: Plugin[];

  constructor(options: AgentOptions<Values, unknown, Output>) {
    const { name, description = "", model, output, toolExecution = "concurrent", traceContent = false } = options;
    if (typeof name !== "string" || name === "") throw new TurnbridgeError("misconfigured", "An agent needs a name.");
    if (typeof model !== "function" && typeof model?.generate !== "function") {
      throw new TurnbridgeError(
        "misconfigured",
        `The agent ${name} needs a model, such as bedrock(id) or aiSdk(model).`,
      );
    }
    this.name = name;
    this.description = description;
    this.#options = options as AgentOptions<unknown, unknown, unknown>;
    this.#settings = {
      maxSteps: checkAmount("maxSteps", options.maxSteps ?? 50),
      modelIdleTimeoutMs: checkAmount("modelIdleTimeoutMs", options.modelIdleTimeoutMs ?? 300_000),
      toolExecution,
      traceContent,
    };
    this.#builtIn = {
      first: [blockedInput, overflow(options.overflow ?? "drop", this.#settings)],
      last: [...(output ? [structuredOutput(output)] : []), retry(options.retry ?? backoff()), approval],
    };
    this.#plugins = [...(this.#options.plugins ?? [])];
    byName(this.knownTools);
  }

  get knownTools(): Tool<Values>[] {
    const { tools = [] } = this.#options;
    return [...(typeof tools === "function" ? [] : tools), ...this.#plugins.flatMap((plugin) => plugin.tools ?? [])];
  }

  get needsScope(): boolean {
    return this.knownTools.some((tool) => "needsScope" in tool && tool.needsScope);
  }

  /** Adds a plugin from the next run on, and returns the way to remove it. */
  use(plugin: Plugin<Values>): () => void {
    byName([...this.knownTools, ...(plugin.tools ?? [])]);
    this.#plugins.push(plugin as Plugin);
    return () => {
      this.#plugins = this.#plugins.filter((other) => other !== plugin);
    };
  }

  on<Point extends HookPoint>(point: Point, hook: Hook<Point, Values>, { order = 0 } = {}): () => void {
    return this.use({ [point]: hook, order });
  }

  asTool(options: SubagentOptions<Values> = {}): SubagentTool<Values> {
    return subagentTool(this as Loop, options as SubagentOptions) as SubagentTool<Values>;
  }

  /** Runs without HTTP, on a stored thread. A failure rejects. */
  run(input: string | RunOptions<Values>, options?: RunOptions<Values>): Promise<RunResult<Output>> {
    return runDirect(this as Loop, merged(input, options)) as Promise<RunResult<Output>>;
  }

  /** Like `run`, with the loop's events first and the result last. Leaving the loop early aborts the run. */
  stream(input: string | RunOptions<Values>, options?: RunOptions<Values>): AsyncIterable<StreamEvent<Output>> {
    return streamDirect(this as Loop, merged(input, options)) as AsyncIterable<StreamEvent<Output>>;
  }

  serve(run: Run<Values>): Promise<Outcome> {
    return traceAgent(this.name, run.session.caller.threadId, () => this.#frame(run).then(runLoop).catch(failed));
  }

  async checkEdit(
    session: Session<Values>,
    [name, ...deeper]: readonly string[],
    input: JsonObject,
  ): Promise<string | undefined> {
    const tools = await this.#tools(contextOf(session, this.name, {}), this.#plugins);
    const tool = tools.get(name as string);
    if (deeper.length === 0) return tool && (await checkInput(tool, input)).problem;
    return tool && "agent" in tool ? tool.agent.checkEdit?.(session, deeper, input) : undefined;
  }

  async #frame(run: Run): Promise<Frame> {
    const { name } = this;
    const { model, instructions = "", state, frontendTools: displays = {} } = this.#options;
    if (state) run.session.state.require(state);
    const own = this.#plugins.toSorted((a, b) => (a.order ?? 0) - (b.order ?? 0));
    const plugins = [...this.#builtIn.first, ...own, ...this.#builtIn.last];
    const ctx = contextOf(run.session, name, { run });
    const tools = await this.#tools(ctx, plugins);

    const offered = run.frontendTools.filter((spec) => !tools.has(spec.name));
    if (offered.length < run.frontendTools.length) {
      const names = run.frontendTools.flatMap((spec) => (tools.has(spec.name) ? spec.name : []));
      run.session.logger.warn("Frontend tools with the names of backend tools were ignored.", { names });
    }
    const frontendTools = new Map(offered.map((spec) => [spec.name, { ...displays[spec.name], ...spec }]));
    const resolved = { model: await resolve(model, ctx), instructions: await resolve(instructions, ctx) };
    return { ...this.#settings, ...resolved, name, run, ctx, hooks: new Hooks(plugins), tools, frontendTools };
  }

  async #tools(ctx: Context, plugins: readonly Plugin[]): Promise<Map<string, Tool>> {
    const own = await resolve(this.#options.tools ?? [], ctx);
    return byName([...own, ...plugins.flatMap((plugin) => plugin.tools ?? [])]);
  }
}

function resolve<T extends string | object>(setting: PerRequest<T, unknown, unknown>, ctx: Context): T | Promise<T> {
  return typeof setting === "function" ? setting(ctx as Context<unknown, unknown>) : setting;
}

function byName<Named extends { name: string }>(tools: readonly Named[]): Map<string, Named> {
  const named = new Map<string, Named>();
  for (const tool of tools) {
    if (named.has(tool.name)) throw new TurnbridgeError("misconfigured", `Two tools are named ${tool.name}.`);
    named.set(tool.name, tool);
  }
  return named;
}

function merged(input: string | RunOptions, options: RunOptions | undefined): RunOptions {
  return { ...options, ...(typeof input === "string" ? { input } : input) };
}
