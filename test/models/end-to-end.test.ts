import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HttpAgent } from "@ag-ui/client";
import express from "express";
import { createAgent, tool } from "turnbridge";
import { agui } from "turnbridge/express";
import { sqliteStore } from "turnbridge/sqlite";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { provider } from "./provider-server.ts";
import { blocksOf, CLAUDE, emulated } from "./support.ts";

const THINKING = { providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 1024 } } } };
const refundCall = (id) => ({ tool: "refund", id, input: { orderId: "A7" } });

/** One browser and one database. Each run meets a new server, with nothing in memory, on the model that is given. */
function thread() {
  const folder = mkdtempSync(join(tmpdir(), "turnbridge-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const refund = vi.fn(({ orderId }) => `refunded ${orderId}`);
  const input = z.object({ orderId: z.string() });
  const client = new HttpAgent({ url: "", threadId: randomUUID() });

  async function run(model, parameters = {}) {
    const store = sqliteStore(join(folder, "threads.db"));
    const tools = [
      tool({ name: "refund", description: "Refund an order", input, needsApproval: true, run: refund }),
      tool({ name: "lookup", description: "Find an order", input, run: ({ orderId }) => `found ${orderId}` }),
    ];
    const agent = createAgent({ name: "support", model, instructions: "Help.", tools });
    const server = express().use("/agent", agui(agent, { store })).listen(0, "127.0.0.1");
    await once(server, "listening");
    client.url = `http://127.0.0.1:${server.address().port}/agent`;
    const events = [];
    await client.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
    server.close().closeAllConnections();
    await store.close();
    expect(events.at(-1).type).toBe("RUN_FINISHED");
    return events.at(-1).outcome;
  }

  return {
    client,
    refund,
    say(model, content) {
      client.addMessage({ id: randomUUID(), role: "user", content });
      return run(model);
    },
    approve(model, { interrupts }) {
      const resume = interrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved: true } }));
      return run(model, { resume });
    },
  };
}

describe.each(["v3", "v4"])("specification %s", (version) => {
  test.each([
    ["chat", {}, ["native_1", "native_1", "refunded A7"]],
    ["responses", {}, ["sealed", "native_1", "native_1", "refunded A7"]],
    ["anthropic", THINKING, ["sealed", "native_1", "native_1", "refunded A7"]],
  ])("an approval on %s is answered on a new server", async (name, options, replayed) => {
    const replies = [[{ reasoning: "hm", signature: "sealed" }, refundCall("native_1")], [{ text: "Refunded." }]];
    const { server, model } = await provider(name, version, { replies, ...options });
    const { client, refund, say, approve } = thread();

    const paused = await say(model, "Refund A7");
    expect(refund).not.toHaveBeenCalled();
    await approve(model, paused);

    expect(refund).toHaveBeenCalledOnce();
    expect(server.requests).toHaveLength(2);
    expect(JSON.stringify(server.requests[1]).match(/sealed|native_1|refunded A7/g)).toEqual(replayed);
    expect(client.messages.at(-1).content).toBe("Refunded.");
  });

  test("a thread moves from Bedrock to OpenAI, to Anthropic while an approval is open, and back", async () => {
    const longId = `tooluse.${"x".repeat(50)}`;
    const lookup = { tool: "lookup", id: longId, input: { orderId: "A7" } };
    const bedrock = await emulated(
      CLAUDE,
      {},
      { replies: [[{ reasoning: "hm", signature: "by-bedrock" }, lookup], "It is late."] },
    );
    const openai = await provider("chat", version, { replies: [[refundCall("functions.refund:0")]] });
    const anthropic = await provider("anthropic", version, { replies: [[{ text: "Refunded." }]], ...THINKING });
    const { client, refund, say, approve } = thread();

    await say(bedrock.model, "Where is A7?");
    await approve(anthropic.model, await say(openai.model, "Refund it"));
    await say(bedrock.model, "Thanks");

    expect([bedrock.emulator, openai.server, anthropic.server].flatMap(({ refusals }) => refusals)).toEqual([]);
    expect(refund).toHaveBeenCalledOnce();
    const seenByAnthropic = JSON.stringify(anthropic.server.requests[0].messages);
    expect(seenByAnthropic).toMatch(/Where is A7.*found A7.*It is late.*Refund it.*refunded A7/);
    expect(seenByAnthropic).not.toContain("by-bedrock");
    const last = bedrock.emulator.requests.at(-1);
    expect(blocksOf(last, "reasoningContent")).toEqual([{ reasoningText: { text: "hm", signature: "by-bedrock" } }]);
    expect(blocksOf(last, "text")).toEqual(["Where is A7?", "It is late.", "Refund it", "Refunded.", "Thanks"]);
    expect(client.messages.at(-1).content).toBe("done");
  });
});
