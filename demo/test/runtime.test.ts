/** CopilotKit's own client against CopilotRuntime, with turnbridge behind it over HTTP and in process. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { CopilotKitCore } from "@copilotkit/core";
import { createCopilotExpressHandler } from "@copilotkit/runtime/v2/express";
import express from "express";
import { createAgent, memoryStore, tool } from "turnbridge";
import { BridgeAgent } from "turnbridge/agent";
import { bedrock } from "turnbridge/bedrock";
import { agui } from "turnbridge/express";
import { bedrockEmulator } from "turnbridge/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { runtimeInProcess } from "../runtime/in-process.ts";
import { runtimeOverHttp } from "../runtime/over-http.ts";

const NEVER = new Promise(() => {});
const REFUND = [{ tool: "refund", input: { amount: 89 } }];

async function listen(...middleware) {
  const server = express()
    .use(...middleware)
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const WAYS = {
  async "over HTTP"(agent, options) {
    const endpoint = agui(agent, { ...options, scope: (request) => request.get("x-user") });
    return runtimeOverHttp(await listen(endpoint));
  },
  "in process"(agent, options) {
    const userOf = ({ headers }) => ({ id: headers.get("x-user"), name: headers.get("x-user") });
    return runtimeInProcess(new BridgeAgent(agent, options), userOf);
  },
};

describe.each(Object.entries(WAYS))("through CopilotRuntime %s", (_, runtimeFor) => {
  async function setUp(replies, options = {}) {
    const emulator = await bedrockEmulator({ replies });
    onTestFinished(async () => {
      await emulator.close();
      expect(emulator.refusals).toEqual([]);
    });
    const refunds = [];
    const refund = tool({
      name: "refund",
      description: "Refund",
      input: z.object({ amount: z.number() }),
      needsApproval: true,
      run: ({ amount }, ctx) => {
        refunds.push({ amount, scope: ctx.scope });
        ctx.setState((state) => ({ ...state, refunded: amount }));
        return "refunded";
      },
    });
    const lookup = tool({ name: "lookup", description: "Look up", run: () => "in transit" });
    const model = bedrock("us.anthropic.claude-sonnet-4-6", { clientConfig: emulator.clientConfig });
    const agent = createAgent({ name: "support", model, tools: [lookup, refund] });
    const runtime = await runtimeFor(agent, { store: memoryStore(), history: "server", ...options });
    const url = await listen(createCopilotExpressHandler({ runtime, basePath: "/copilotkit", cors: false }));
    const threadId = randomUUID();
    const open = (page = {}) => openChat(`${url}/copilotkit`, { threadId, ...page });
    return { emulator, refunds, runtime, open };
  }

  test("a mixed turn gives the model both results", async () => {
    const { emulator, open } = await setUp([[{ tool: "show", input: {} }, { tool: "lookup" }], "It is on its way."]);
    const chat = await open();
    await chat.say("Where is it?");
    const results = emulator.requests[1].messages.at(-1).content.flatMap((block) => block.toolResult?.content ?? []);
    expect(results).toEqual([{ text: "shown" }, { text: "in transit" }]);
    expect(chat.texts().at(-1)).toBe("It is on its way.");
    expect(chat.errors).toEqual([]);
  });

  test("connect restores an approval that the runtime has forgotten, for its owner alone", async () => {
    const { refunds, runtime, open } = await setUp([REFUND, "Sent."]);
    await (await open()).say("Refund it");
    runtime.runner.clearThreads();
    expect(runtime.runner.listThreads()).toEqual([]);

    const stranger = await open({ user: "eve" });
    expect([stranger.agent.messages, stranger.agent.pendingInterrupts]).toEqual([[], []]);

    const chat = await open();
    expect(chat.texts()).toEqual(["Refund it"]);
    await chat.answer({ approved: true, editedArgs: { amount: 40 } });
    expect(refunds).toEqual([{ amount: 40, scope: "ada" }]);

    const reloaded = await open();
    expect(reloaded.texts()).toEqual(["Refund it", "refunded", "Sent."]);
    expect(reloaded.agent.state).toEqual({ refunded: 40 });
    expect([...chat.errors, ...reloaded.errors]).toEqual([]);
  });

  test.for(["abort", "continue"])(
    "Stop in a resumed run ends it and leaves the chat usable, with onDisconnect %s",
    async (onDisconnect) => {
      const replies = [REFUND, [{ text: "Sent, and" }, { wait: NEVER }], "Still here."];
      const { emulator, refunds, open } = await setUp(replies, { onDisconnect });
      const chat = await open();
      await chat.say("Refund it");
      const resumed = chat.answer({ approved: true });
      await expect.poll(chat.texts).toContain("Sent, and");
      chat.stop();
      await resumed;
      await expect.poll(() => emulator.openStreams).toBe(0);

      await chat.say("Hello?");
      expect(chat.texts().at(-1)).toBe("Still here.");
      expect(refunds).toHaveLength(1);
      expect(chat.errors).toEqual([]);
    },
  );

  test("Stop works in a page that rejoined a running answer", async () => {
    const { emulator, open } = await setUp([[{ text: "Well" }, { wait: NEVER }]]);
    const first = await open();
    const running = first.say("Go");
    await expect.poll(first.texts).toContain("Well");

    const reloaded = await open({ waitForConnect: false });
    await expect.poll(reloaded.texts).toContain("Go");
    reloaded.stop();
    await expect.poll(() => emulator.openStreams).toBe(0);
    await Promise.all([running, reloaded.connected]);
  });

  test("each run has its own clone, so Stop spares another thread", async () => {
    let release = () => {};
    const held = new Promise((resolve) => {
      release = resolve;
    });
    const { emulator, open } = await setUp([
      [{ text: "One" }, { wait: NEVER }],
      [{ text: "Two" }, { wait: held }, { text: " ends." }],
    ]);
    const [first, second] = [await open(), await open({ threadId: randomUUID() })];
    const stopped = first.say("Go");
    await expect.poll(first.texts).toContain("One");
    const spared = second.say("Go");
    await expect.poll(second.texts).toContain("Two");
    first.stop();
    await stopped;
    await expect.poll(() => emulator.openStreams).toBe(1);
    release();
    await spared;
    expect(second.texts().slice(1).join("")).toBe("Two ends.");
  });
});

/** Does what CopilotChat does when it mounts. */
async function openChat(runtimeUrl, { threadId, user = "ada", waitForConnect = true }) {
  // The client contacts a runtime only where there is a window.
  vi.stubGlobal("window", {});
  const show = { name: "show", description: "Show", parameters: z.object({}), handler: async () => "shown" };
  const core = new CopilotKitCore({ runtimeUrl, runtimeTransport: "rest", headers: { "x-user": user }, tools: [show] });
  const errors = [];
  core.subscribe({ onError: ({ error }) => void errors.push(error.message) });
  await expect.poll(() => core.getAgent("default")).toBeDefined();
  vi.unstubAllGlobals();

  const agent = core.getAgent("default");
  agent.threadId = threadId;
  const connected = core.connectAgent({ agent });
  if (waitForConnect) await connected;
  return {
    connected,
    agent,
    errors,
    texts: () => agent.messages.flatMap(({ content }) => content || []),
    stop: () => core.stopAgent({ agent }),
    say(content) {
      agent.addMessage({ id: randomUUID(), role: "user", content });
      return core.runAgent({ agent });
    },
    answer(payload) {
      const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload }));
      return core.runAgent({ agent, resume });
    },
  };
}
