import { aiSdk } from "turnbridge/ai-sdk";
import { bedrock } from "turnbridge/bedrock";
import { expect, test } from "vitest";
import { CLAUDE } from "./support.ts";

const guardrail = { id: "g", version: "1" };
const refusal = (message) =>
  expect.objectContaining({ code: "misconfigured", message: expect.stringMatching(message) });

test.each([
  [{ guardrails: guardrail }, /guardrails is unknown: use .* guardrail,/],
  [
    { guardrail: { guardrailIdentifier: "g", guardrailVersion: "1" } },
    /guardrailIdentifier is unknown: use id, version/,
  ],
  [{ guardrail: "g" }, /guardrail: expected { id, version, mode }/],
  [{ requestFields: { guardrailConfig: {} } }, /requestFields: guardrailConfig is unknown/],
  [{ region: "eu-west-1" }, /write clientConfig: { region }/],
  [{ max_tokens: 100 }, /max_tokens is unknown: use .* maxTokens,/],
  [{ maxTokens: "100" }, /maxTokens: .*expected number/],
  [{ thinking: true }, /thinking: expected "adaptive" or { budgetTokens }/],
  [{ thinking: { budget_tokens: 2000 } }, /budgetTokens/],
  [{ cache: { ttl: "2h" } }, /cache.*"1h"/],
  [{ media: ["images"] }, /media.0: .*"image"/],
  [{ allowUrl: true }, /allowUrl: expected a function/],
  [{ client: { region: "eu-west-1" } }, /client: expected a BedrockRuntimeClient/],
  [null, /expected { client, /],
])("bedrock() refuses %j", (options, message) => {
  expect(() => bedrock(CLAUDE, options)).toThrow(refusal(message));
});

const languageModel = { specificationVersion: "v3", provider: "openai.chat", modelId: "gpt-5" };

test.each([
  [{ maxTokens: 100 }, /maxTokens is unknown: use maxOutputTokens,/],
  [{ thinking: true }, /write reasoning, or providerOptions/],
  [{ reasoning: true }, /reasoning: .*"low"/],
  [{ providerOptions: { store: true } }, /providerOptions.store: expected one provider's options/],
  [{ providerTools: { search: "web" } }, /providerTools.search: expected a provider's tool/],
  [{ prompt: [] }, /prompt is unknown/],
])("aiSdk() refuses %j", (options, message) => {
  expect(() => aiSdk(languageModel, options)).toThrow(refusal(message));
});

test("an option that is undefined counts as absent", () => {
  expect(bedrock(CLAUDE, { guardrail: undefined }).id).toBe(CLAUDE);
  expect(aiSdk(languageModel, { seed: undefined }).id).toBe("gpt-5");
});
