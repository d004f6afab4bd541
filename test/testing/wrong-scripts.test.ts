import { bedrockEmulator, scriptedModel } from "turnbridge/testing";
import { expect, test } from "vitest";
import { emulated, generate } from "../models/support.ts";

test.each([
  [[{ tool: "w" }], /reply 0: tool is unknown: a block goes in a list of its own/],
  [["Hi", ["Hello"]], /reply 1, block 0: expected an object with one of text, tool/],
  [[[{ tool: "w", args: {} }]], /args is unknown: use tool, input/],
  [[[{ text: "Hi", tool: "w" }]], /tool is unknown: use text/],
  [[[{ text: 1 }]], /text: expected text or a list/],
  [[{ failWith: "throttled" }], /failWith: .*model_throttled/],
  [[undefined], /expected a text, a list of blocks/],
])("both fakes refuse the replies %j", async (replies, message) => {
  expect(() => scriptedModel(replies)).toThrow(message);
  await expect(bedrockEmulator({ replies })).rejects.toThrow(message);
});

test("each fake says how it takes its arguments", async () => {
  expect(() => scriptedModel({ replies: ["Hello"] })).toThrow('as in scriptedModel(["Hello."])');
  expect(() => scriptedModel("Hello")).toThrow("expected a list of replies");
  expect(() => scriptedModel([], { default: "Hello" })).toThrow("default is unknown: use fallback");
  expect(() => scriptedModel([], { fallback: { text: "Hello" } })).toThrow("fallback: text is unknown");
  await expect(bedrockEmulator(["Hello"])).rejects.toThrow("expected { replies, ");
  await expect(bedrockEmulator({ reply: "Hello" })).rejects.toThrow("reply is unknown: use replies");
});

test("a wrong reply that comes later fails its request", async () => {
  const scripted = scriptedModel([() => ({ tool: "w" })]);
  await expect(generate(scripted)).rejects.toThrow("a block goes in a list");

  const { emulator, model } = await emulated();
  emulator.replies.push({ tool: "w" });
  await expect(generate(model)).rejects.toThrow("a block goes in a list");
});
