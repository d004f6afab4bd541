import fc from "fast-check";
import { createAgent, memoryStore, tool } from "turnbridge";
import { scriptedModel } from "turnbridge/testing";
import { describe, expect, test } from "vitest";
import { call, createWorld, resolved, user } from "../support/world.ts";
import { everywhere, textsOf } from "./scene.ts";

const TOO_LONG = { failWith: "context_overflow" };
const DROPPED = "[Earlier messages were left out, because the conversation grew too long.]";
const summaryOf = (text) => `[A summary of the earlier conversation:]\n${text}`;
const lookups = (...queries) => queries.map((q) => [call("lookup", { q })]);
const ASK = expect.stringContaining("Summarize");

everywhere((createScene) => {
  test.each([
    ["drop", [], DROPPED],
    ["summarize", ["Looked up things."], summaryOf("Looked up things.")],
  ])("%s cuts a long answer's oldest steps, and keeps the question", async (overflow, summary, note) => {
    const replies = [...lookups("a".repeat(400), "b", "c"), TOO_LONG, ...summary, ...lookups("d")];
    const scene = await createScene({ agent: { overflow }, replies });

    expect(await scene.go()).toMatchObject({ said: "done", ending: "success" });
    expect(textsOf(scene.world.lastRequest())).toEqual([note, "Go"]);
    expect(scene.lastPairs().map(({ result }) => result)).toEqual(["found b", "found c", "found d"]);
    expect(scene.effects).toHaveLength(4);
  });

  test("a cut outlives a pause and a restart", async () => {
    const replies = [...lookups("a".repeat(400), "b"), TOO_LONG, "Gist.", [call("transfer", { to: "bob" })]];
    const scene = await createScene({ agent: { overflow: "summarize" }, replies });
    const { interrupts } = await scene.go();
    scene.restart();
    await scene.resume(resolved(interrupts[0]));

    expect(textsOf(scene.world.lastRequest())).toEqual([summaryOf("Gist."), "Go"]);
    expect(scene.lastPairs().map(({ result }) => result)).toEqual(["found b", "sent to bob"]);
  });

  test("fail cuts nothing", async () => {
    const scene = await createScene({ agent: { overflow: "fail" }, replies: [...lookups("a", "b"), TOO_LONG] });
    expect((await scene.go()).ending).toBe("context_overflow");
    expect(scene.requests).toHaveLength(3);
  });
});

describe.each(["client", "server"])("a long conversation under %s history", (history) => {
  async function talk(agent, ...replies) {
    const world = await createWorld({ agent, endpoint: { history }, replies: ["a1", "a2", "a3", ...replies] });
    const chat = world.chat();
    for (const question of ["q1", "q2", "q3"]) await chat.say(question);
    return { world, chat, sent: (at = -1) => textsOf(world.emulator.requests.at(at)) };
  }

  test("loses its oldest exchanges for the model alone, and for good", async () => {
    const { world, chat, sent } = await talk({}, TOO_LONG, "a4");
    expect((await chat.say("q4")).text).toBe("a4");
    expect(sent()).toEqual([DROPPED, "q3", "a3", "q4"]);
    expect(chat.client.messages).toHaveLength(8);
    expect(world.logs).toMatchObject([{ level: "warn", turns: 4, summarized: false }]);

    world.restart();
    await chat.say("q5");
    expect(sent()).toEqual([DROPPED, "q3", "a3", "q4", "a4", "q5"]);
  });

  test("is summarized out of the client's sight, and each summary builds on the last", async () => {
    const { chat, sent } = await talk({ overflow: "summarize" }, TOO_LONG, "S1", "a4", TOO_LONG, "S2");
    const run = await chat.say("q4");
    expect(run).toMatchObject({ text: "a4", last: { usage: [{ inputTokens: 20 }] } });
    expect(sent(-2)).toEqual(["q1", "a1", "q2", "a2", ASK]);

    await chat.say("q5");
    expect(sent(-2)).toEqual([summaryOf("S1"), "q3", "a3", ASK]);
    expect(sent()).toEqual([summaryOf("S2"), "q4", "a4", "q5"]);
  });

  test.each([
    ["is throttled once", [{ failWith: "model_throttled" }, "S"], summaryOf("S")],
    ["is too long itself", [TOO_LONG], DROPPED],
    ["is empty", [" "], DROPPED],
    ["is blocked", [{ blocks: [{ text: "No." }], stopReason: "blocked_output" }], DROPPED],
  ])("goes on if the summary %s", async (_, replies, note) => {
    const { chat, sent } = await talk({ overflow: "summarize" }, TOO_LONG, ...replies);
    expect((await chat.say("q4")).text).toBe("done");
    expect(sent()[0]).toBe(note);
  });

  test("keeps from the summary what a hook keeps from the model", async () => {
    const beforeModel = ({ turns }) => ({ turns: JSON.parse(JSON.stringify(turns).replace('"q1"', '"***"')) });
    const { chat, sent } = await talk({ overflow: "summarize", plugins: [{ beforeModel }] }, TOO_LONG, "S");
    await chat.say("q4");
    expect(sent(-2)).toEqual(["***", "a1", "q2", "a2", ASK]);
  });

  test("does not spend its retries on cuts", async () => {
    const throttled = { failWith: "model_throttled" };
    const { chat } = await talk({}, TOO_LONG, TOO_LONG, throttled, throttled);
    expect((await chat.say("q4")).text).toBe("done");
  });

  test("goes on after a message that can never fit", async () => {
    const { chat, sent } = await talk({}, TOO_LONG, TOO_LONG, TOO_LONG, TOO_LONG);
    expect((await chat.say("x".repeat(1000))).error).toBe("context_overflow");
    expect((await chat.say("Shorter")).text).toBe("done");
    expect(sent()).toEqual([DROPPED, "Shorter"]);
  });

  if (history === "server") return;

  test("keeps its past if the user takes back a message that could never fit", async () => {
    const { chat, sent } = await talk({}, TOO_LONG, TOO_LONG, TOO_LONG);
    expect((await chat.say("Huge")).error).toBe("context_overflow");
    chat.client.setMessages(chat.client.messages.slice(0, -1));
    await chat.say("q4");
    expect(sent()).toEqual(["q1", "a1", "q2", "a2", "q3", "a3", "q4"]);
  });

  test("forgets a summary of messages that the user has edited", async () => {
    const { chat, sent } = await talk({ overflow: "summarize" }, TOO_LONG, "S");
    await chat.say("q4");
    chat.client.setMessages(chat.client.messages.with(0, user("edited")));
    await chat.say("q5");
    expect(sent().slice(0, 2)).toEqual(["edited", "a1"]);
  });
});

test("whatever its shape, a conversation that can fit is answered, with the question and the newest results", async () => {
  const size = fc.integer({ min: 1, max: 400 });
  const exchanges = fc.array(fc.tuple(size, fc.array(size, { maxLength: 5 })), { minLength: 1, maxLength: 8 });
  const fill = tool({ name: "fill", description: "", run: ({ length }) => "r".repeat(length) });
  const logger = { info() {}, warn() {}, error() {} };
  const answered = fc.asyncProperty(exchanges, fc.constantFrom("drop", "summarize"), async (shape, overflow) => {
    const script = [];
    const fallback = ({ turns, tools }) =>
      JSON.stringify(turns).length > 2000 ? TOO_LONG : tools.length === 0 ? "Gist." : script.shift();
    const model = scriptedModel([], { fallback });
    const agent = createAgent({ name: "a", model, tools: [fill], overflow });
    const options = { store: memoryStore(), threadId: "t", logger };
    for (const [index, [length, results]] of shape.entries()) {
      script.push(...results.map((length) => [call("fill", { length })]), "ok");
      const question = `${index}`.repeat(length);
      expect((await agent.run(question, options)).text).toBe("ok");
      const { turns } = model.requests.at(-1);
      expect(turns.findLast(({ role }) => role === "user").parts.at(-1).text).toBe(question);
      if (results.length > 0) expect(turns.at(-1).parts[0].result.content[0].text).toHaveLength(results.at(-1));
    }
  });
  await fc.assert(answered, { seed: 4, numRuns: 60 });
});
