/** The agent under test. Its tools write down what they do themselves, so the evidence owes nothing to the ledger. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Agent, backoff, createAgent, type Model, type ToolContext, tool } from "turnbridge";
import { z } from "zod";
import { type Setup, SUBAGENT_DEPTH } from "./plan.ts";

export interface Effect {
  threadId: string;
  /** The model gives each call that it makes a ticket of its own. */
  ticket: string;
  kind: "work" | "lookup" | "pay" | "before-question" | "after-question" | "card";
  amount: number;
  at: number;
  /** Random, and the tool's result. */
  receipt: string;
  /** The same for all requests that the server must recognize as one. */
  occasion?: string | undefined;
}

/** Writes an effect down as it begins. The returned function is called when its tool is done. */
export type EffectLog = (effect: Effect) => () => void;

export const MODEL_ID = "us.anthropic.claude-sonnet-4-6";
export const SCOPE = "ann";

const input = z.object({ ticket: z.string(), amount: z.number(), ms: z.number() });

export function agentFor({ toolExecution }: Setup, model: Model, log: EffectLog): Agent {
  const effectOf =
    (kind: Effect["kind"]) =>
    async ({ ticket, amount, ms }: z.infer<typeof input>, { threadId, forwardedProps }: ToolContext) => {
      const { occasion } = forwardedProps as Pick<Effect, "occasion">;
      const receipt = `receipt ${randomUUID()}`;
      const done = log({ threadId, ticket, kind, amount, receipt, occasion, at: Date.now() });
      await sleep(ms);
      done();
      return receipt;
    };

  const leaves = [
    tool({ name: "work", description: "Has an effect", input, run: effectOf("work") }),
    tool({ name: "lookup", description: "May run again", input, idempotent: true, run: effectOf("lookup") }),
    tool({
      name: "pay",
      description: "Needs approval",
      input,
      needsApproval: true,
      approvalMessage: ({ ticket }) => ticket,
      run: effectOf("pay"),
    }),
    tool({
      name: "ask",
      description: "Has an effect, asks, and has another",
      input,
      async run(given, ctx) {
        await ctx.once("before", () => effectOf("before-question")(given, ctx));
        const schema = z.object({ amount: z.number() });
        const answer = await ctx.interrupt({ name: "amount", message: given.ticket, schema });
        return effectOf("after-question")({ ...given, ...answer }, ctx);
      },
    }),
  ];

  function agentAt(depth: number): Agent {
    const below = depth < SUBAGENT_DEPTH ? [agentAt(depth + 1).asTool({ name: "delegate", frontendTools: true })] : [];
    const retry = backoff({ firstDelayMs: 1 });
    return createAgent({ name: `level${depth}`, model, tools: [...leaves, ...below], toolExecution, retry });
  }
  return agentAt(0);
}

export function endpointOptionsFor({ history, onDisconnect, scoped }: Setup) {
  return { history, onDisconnect, ...(scoped && { scope: () => SCOPE }) };
}
