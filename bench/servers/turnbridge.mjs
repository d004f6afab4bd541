// turnbridge, set up as the first argument says. Each set-up loads only what it uses.
import express from "express";
import { createAgent, createHandler, tool } from "turnbridge";
import { bedrock } from "turnbridge/bedrock";
import { agui } from "turnbridge/express";
import { z } from "zod";
import { forecast, INSTRUCTIONS, MODEL_ID, routeTo, serve } from "../common.mjs";

const define = (name, description, shape, more) => tool({ name, description, input: z.object(shape), ...more });
const lookup = define("lookup", "Gets a forecast", { city: z.string() }, { run: forecast });
const base = { name: "weather", model: bedrock(MODEL_ID), instructions: INSTRUCTIONS, tools: [lookup] };
const agent = createAgent(base);

function withEveryTool() {
  const pay = define("pay", "Sends money", { to: z.string() }, { needsApproval: true, run: () => "Sent." });
  const write = define(
    "write",
    "Replaces the document",
    { text: z.string() },
    { predictState: [{ stateKey: "text", argument: "text" }], run: ({ text }, ctx) => ctx.setState(() => ({ text })) },
  );
  return createAgent({ ...base, tools: [lookup, pay, write, agent.asTool({ name: "worker" })] });
}

const scope = () => "ann";
const mounted = (agent, options) => express().use("/agent", agui(agent, { scope, ...options }));
const routed = (route) => express().post("/agent", express.json({ limit: "32mb" }), route);
const postgres = async () => (await import("turnbridge/postgres")).postgresStore(process.env.POSTGRES_URL);

const SETUPS = {
  turnbridge: () => mounted(agent),
  "every-tool": () => mounted(withEveryTool()),
  "server-history": () => mounted(withEveryTool(), { history: "server" }),
  postgres: async () => mounted(agent, { store: await postgres() }),
  "postgres-history": async () => mounted(withEveryTool(), { history: "server", store: await postgres() }),

  async fetch() {
    const { createAdaptorServer } = await import("@hono/node-server");
    return createAdaptorServer({ fetch: createHandler(agent, { scope }) });
  },

  async "bridge-agent"() {
    const { BridgeAgent } = await import("turnbridge/agent");
    return routed(routeTo(new BridgeAgent(agent, { scope: scope() })));
  },

  async "ai-sdk"() {
    const [{ aiSdk }, { model }] = await Promise.all([
      import("turnbridge/ai-sdk"),
      import("../peers/ai-sdk-model.mjs"),
    ]);
    return mounted(createAgent({ ...base, model: aiSdk(model) }));
  },

  "agent-run": () =>
    routed(async ({ body: { threadId, messages } }, response) => {
      const { text } = await agent.run(messages.at(-1).content, { threadId, scope: scope() });
      const events = [{ type: "TEXT_MESSAGE_CONTENT", delta: text }, { type: "RUN_FINISHED" }];
      response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
    }),
};

serve(await SETUPS[process.argv[2]]());
