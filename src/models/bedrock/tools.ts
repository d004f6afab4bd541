import type { JsonSchema } from "../../json.ts";
import type { ToolSpec } from "../model.ts";
import { inlineReferences, objectRooted } from "../repairs/schema.ts";
import type { MessageSetting } from "./messages.ts";
import type { Message, Tool, ToolConfig } from "./wire.ts";

/** Tool blocks in the history need a `toolConfig`, which cannot be empty and has no choice of "none". */
const PLACEHOLDER: ToolSpec = {
  name: "no_tools_available",
  description: "No tool can be used now. Never call this: answer in text.",
};

export function renderToolConfig(
  offered: readonly ToolSpec[],
  forceTool: string | undefined,
  messages: readonly Message[],
  setting: MessageSetting,
): ToolConfig | undefined {
  const { traits, names, systemTools } = setting;
  const forced = offered.find(({ name }) => name === forceTool);
  // A model that can only be made to call some tool is shown no other.
  if (forced && traits.forcing === "any") return { tools: [renderTool(forced, setting)], toolChoice: { any: {} } };

  const tools = offered.map((spec) => renderTool(spec, setting));
  for (const name of systemTools) tools.push({ systemTool: { name } });
  if (forced && traits.forcing === "tool") return { tools, toolChoice: { tool: { name: names.toWire(forced.name) } } };
  if (tools.length > 0) return { tools };
  const holdsResults = messages.some(({ content }) => content[0]?.toolResult);
  return holdsResults ? { tools: [renderTool(PLACEHOLDER, setting)] } : undefined;
}

/** A description may be absent, but not empty. */
function renderTool({ name, description, parameters }: ToolSpec, { traits, names }: MessageSetting): Tool {
  const schema = objectRooted(parameters);
  return {
    toolSpec: {
      name: names.toWire(name),
      description: description.trim() ? description : undefined,
      inputSchema: { json: traits.plainSchemaRoot ? withPlainRoot(schema) : schema },
    },
  };
}

/** Nova may ignore a tool whose root has other keywords. That includes `$defs`, so references are inlined. */
function withPlainRoot(schema: JsonSchema): JsonSchema {
  return { type: "object", properties: inlineReferences(schema.properties, schema), required: schema.required };
}
