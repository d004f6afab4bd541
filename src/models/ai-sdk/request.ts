import type { ModelRequest, ToolSpec } from "../model.ts";
import { admitAttachments } from "../repairs/attachments.ts";
import { ToolNames } from "../repairs/identifiers.ts";
import { objectRooted } from "../repairs/schema.ts";
import type { ModelName } from "../repairs/turns.ts";
import { wellFormed } from "../repairs/unicode.ts";
import { addCachePoints, settleThinking } from "./anthropic.ts";
import type { AiSdkOptions, CallSettings } from "./options.ts";
import { appendPageContext, renderPrompt } from "./prompt.ts";
import { mergeOptions } from "./provider-options.ts";
import type { LanguageModel, PromptMessage, PromptTool, SystemMessage } from "./spec.ts";
import { attachmentPolicy, traitsOf } from "./traits.ts";

export interface RenderedCall {
  call: CallSettings & {
    prompt: (SystemMessage | PromptMessage)[];
    tools: PromptTool[] | undefined;
    toolChoice: { type: "tool"; toolName: string } | undefined;
  };
  names: ToolNames;
  warnings: string[];
}

export async function renderCall(
  { instructions, turns, tools, forceTool, pageContext }: ModelRequest,
  model: ModelName,
  languageModel: LanguageModel,
  options: AiSdkOptions,
): Promise<RenderedCall> {
  const { providerTools = {}, cache, media: _media, allowUrl, ...settings } = options;
  const traits = traitsOf(languageModel);
  const warnings: string[] = [];
  const names = new ToolNames(tools);
  const policy = attachmentPolicy(traits, options, allowUrl ? await languageModel.supportedUrls : {});
  const messages = renderPrompt(turns, {
    model,
    version: languageModel.specificationVersion,
    traits,
    names,
    providerTools: Object.keys(providerTools),
    readContent: admitAttachments(turns, policy, warnings),
  });
  const system: SystemMessage[] = instructions.trim() ? [{ role: "system", content: instructions.toWellFormed() }] : [];

  let providerOptions = mergeOptions(traits.providerOptions, settings.providerOptions);
  if (traits.isAnthropic) {
    providerOptions = settleThinking(providerOptions, messages, warnings);
    addCachePoints(system, messages, cache);
  }
  if (pageContext?.trim()) appendPageContext(messages, pageContext, traits);

  const offered = wellFormed(tools.map((tool) => renderTool(tool, names)));
  for (const [name, tool] of Object.entries(providerTools)) {
    const { id, args } = tool as { id: string; args: unknown };
    offered.push({ type: "provider", name, id, args });
  }
  const forced = tools.find(({ name }) => name === forceTool);
  const call: RenderedCall["call"] = {
    ...settings,
    providerOptions,
    prompt: [...system, ...messages],
    tools: offered.length > 0 ? offered : undefined,
    toolChoice: forced && { type: "tool", toolName: names.toWire(forced.name) },
  };
  return { call, names, warnings };
}

function renderTool({ name, description, parameters }: ToolSpec, names: ToolNames): PromptTool {
  return {
    type: "function",
    name: names.toWire(name),
    description: description.trim() ? description : undefined,
    inputSchema: objectRooted(parameters),
  };
}
