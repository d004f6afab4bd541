/** What the emulator says in place of a model. Only its words are scripted: the tools really run. */
import type { BedrockAnswer, BedrockRequest, Block } from "turnbridge/testing";
import { PROMPTS } from "./data.ts";

const POLICY = `You can return anything within 30 days of delivery, and we pay for the pickup. Keep the packaging if \
you can, though we take things back without it. Once the item reaches our depot we check it, and the money is back \
on your card within five working days. If something arrives broken, a photo is enough and you need not send it back.

This answer is slow on purpose. Reload the page while it streams and the server carries on, or press Stop and the \
server stops too. That is the whole policy.`;

const SCENES: Record<keyof typeof PROMPTS, BedrockAnswer> = {
  mixed: say(
    "Let me pull that up.",
    { tool: "show_order", input: { orderId: "1044" } },
    { tool: "lookup_order", input: { orderId: "1044" } },
  ),
  approval: say("I am sorry about that.", { tool: "refund", input: { orderId: "1042", amount: 89 } }),
  subagent: say("I will ask them.", { tool: "courier", input: { input: "Redeliver order 1043." } }),
  state: say("Right away.", { tool: "escalate", input: {} }),
  long: { ...say(POLICY), gapMs: 90 },
};

export function scriptedReply({ messages, toolConfig }: BedrockRequest): BedrockAnswer {
  const latest = messages.at(-1)?.content ?? [];
  const asked = latest.flatMap(({ text }) => Object.entries(PROMPTS).filter(([, { message }]) => text === message));
  const scene = asked.at(-1)?.[0] as keyof typeof PROMPTS | undefined;
  if (scene) return SCENES[scene];

  // The last call of each scene is the one whose result the customer wants to hear.
  const result = latest.findLast((block) => block.toolResult)?.toolResult;
  if (result) {
    const call = messages.at(-2)?.content.findLast((block) => block.toolUse)?.toolUse;
    const verdict = result.status === "error" ? "Nothing changed." : "Done.";
    return say(`${call?.name === "courier" ? "The courier says:" : verdict} ${result.content[0]?.text}`);
  }
  const isCourier = toolConfig?.tools.some(({ toolSpec }) => toolSpec?.name === "book_delivery");
  if (isCourier) return { blocks: [{ tool: "book_delivery", input: { orderId: "1043" } }] };
  return say("I am a script on the Bedrock emulator, and know only the prompts below.");
}

function say(text: string, ...calls: Block[]): BedrockAnswer {
  return { blocks: [{ text: text.split(/(?<= )/) }, ...calls], gapMs: 15 };
}
