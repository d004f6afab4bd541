/** The recipes of docs/migration.md that are more than a change of name. */
import { expect, test } from "vitest";
import { z } from "zod";
import { call, createWorld } from "../support/world.ts";

test("stateContextBuilder: a hook shows the shared state to the model", async () => {
  const plugins = [{ beforeModel: (_, { state }) => ({ pageContext: `The recipe is ${state.recipe}.` }) }];
  const world = await createWorld({ agent: { plugins } });
  await world.chat({ initialState: { recipe: "soup" } }).say("What is it?");

  expect(world.lastRequest().messages.at(-1).content.at(-1).text).toContain("The recipe is soup.");
});

test("stateFromArgs: a hook puts a frontend call's arguments in the state", async () => {
  const plugins = [{ beforeTools: ({ calls }, ctx) => ctx.setState(() => calls[0].input) }];
  const chat = (await createWorld({ replies: [[call("card", { recipe: "soup" })]], agent: { plugins } })).chat();
  await chat.say("Show it");

  expect(chat.client.state).toEqual({ recipe: "soup" });
});

test("stopStreamingAfterResult: a hook ends the run after a tool", async () => {
  const plugins = [{ afterTools: () => ({ end: true }) }];
  const world = await createWorld({ replies: [[call("lookup", { q: "a" })]], agent: { plugins } });

  expect((await world.chat().say("Look")).results).toEqual(["found a"]);
  expect(world.emulator.requests).toHaveLength(1);
});

test("inputSchema: a tool takes plain JSON Schema through zod", async () => {
  const input = z.fromJSONSchema({ type: "object", properties: { n: { type: "number" } }, required: ["n"] });
  const agent = ({ define }) => ({ tools: [define("double", ({ n }) => n * 2, { input })] });
  const world = await createWorld({ replies: [[call("double", { n: 2 })], [call("double")]], agent });

  expect((await world.chat().say("Go")).results).toEqual(["4", expect.stringContaining("not valid")]);
});
