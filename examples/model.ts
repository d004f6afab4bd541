/** The examples' model: Bedrock if BEDROCK_MODEL_ID is set, and otherwise a script on the emulator. */
import { bedrock } from "turnbridge/bedrock";
import { type BedrockRequest, bedrockEmulator } from "turnbridge/testing";

/** Whatever it is asked, it calls a browser tool and a server tool in one turn, and then sums up. */
function script({ messages }: BedrockRequest) {
  const hasResults = messages.at(-1)?.content.some((block) => block.toolResult);
  if (hasResults) return "It is 4 °C and raining in Oslo. The map is on your screen.";
  return [
    { text: "Let me look." },
    { tool: "show_map", input: { city: "Oslo" } },
    { tool: "get_weather", input: { city: "Oslo" } },
  ];
}

const modelId = process.env.BEDROCK_MODEL_ID;

export const emulator = modelId ? undefined : await bedrockEmulator({ fallback: script, keepRequests: false });
export const model = bedrock(modelId || "us.anthropic.claude-sonnet-4-6", { clientConfig: emulator?.clientConfig });

console.log(
  modelId
    ? `Model: ${modelId} on Bedrock.`
    : "Model: SCRIPTED replies on a local Bedrock emulator. Set BEDROCK_MODEL_ID to use a real model.",
);
