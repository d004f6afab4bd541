import type { ModelRequest } from "../model.ts";
import { admitAttachments } from "../repairs/attachments.ts";
import { ToolNames } from "../repairs/identifiers.ts";
import type { ModelName } from "../repairs/turns.ts";
import { RequestBody } from "./body.ts";
import { addCachePoints } from "./cache.ts";
import { attachmentPolicy } from "./media.ts";
import { appendPageContext, renderMessages } from "./messages.ts";
import type { BedrockOptions } from "./options.ts";
import { settleThinking } from "./thinking.ts";
import { renderToolConfig } from "./tools.ts";
import type { Traits } from "./traits.ts";
import type { Prompt } from "./wire.ts";

export interface RenderedRequest {
  body: Buffer;
  names: ToolNames;
  warnings: string[];
}

export function renderRequest(
  { instructions, turns, tools, forceTool, pageContext }: ModelRequest,
  model: ModelName,
  traits: Traits,
  options: BedrockOptions,
): RenderedRequest {
  const { temperature, topP, stopSequences, systemTools = [] } = options;
  const warnings: string[] = [];
  const names = new ToolNames(tools);
  const readContent = admitAttachments(turns, attachmentPolicy(traits, options), warnings);
  const body = new RequestBody();
  const setting = { model, traits, names, systemTools, readContent, body };

  const messages = renderMessages(turns, setting);
  const thinking = settleThinking(options, messages, warnings);
  const prompt: Prompt = {
    toolConfig: renderToolConfig(tools, thinking.isOn ? undefined : forceTool, messages, setting),
    system: instructions.trim() ? [{ text: instructions }] : undefined,
    messages,
  };
  addCachePoints(prompt, traits, options);
  if (pageContext?.trim()) appendPageContext(messages, pageContext, traits);

  const request = {
    inferenceConfig: { maxTokens: thinking.maxTokens, temperature, topP, stopSequences },
    additionalModelRequestFields: thinking.additionalModelRequestFields,
    guardrailConfig: guardrailConfig(options),
    ...prompt,
    ...options.requestFields,
  };
  return { body: body.encode(request), names, warnings };
}

/** Only the trace tells blocked input from blocked or masked output. */
function guardrailConfig({ guardrail }: BedrockOptions): object | undefined {
  if (!guardrail) return undefined;
  const { id, version, mode } = guardrail;
  return { guardrailIdentifier: id, guardrailVersion: version, streamProcessingMode: mode, trace: "enabled" };
}
