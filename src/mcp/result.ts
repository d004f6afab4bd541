import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock, EmbeddedResource } from "@modelcontextprotocol/sdk/types.js";
import type { MediaPart } from "../history/transcript.ts";
import { type ToolContent, toolContent } from "../loop/tool.ts";

export function contentOf({ content, structuredContent, isError }: CallToolResult): ToolContent {
  const parts = content.flatMap(partsOf);
  // Servers are asked to repeat structured content as text, and some give only a summary there.
  if (structuredContent && !parts.some((part) => spells(part, structuredContent))) {
    parts.push(JSON.stringify(structuredContent));
  }
  return toolContent(parts, { isError });
}

function partsOf(block: ContentBlock): (string | MediaPart)[] {
  switch (block.type) {
    case "text":
      return [block.text];
    case "image":
    case "audio":
      return [media(block.type, block.data, block.mimeType)];
    case "resource":
      return resourceParts(block.resource);
    case "resource_link": {
      const { uri, name, description, mimeType } = block;
      return [`Link to a resource: ${JSON.stringify({ uri, name, description, mimeType })}`];
    }
  }
}

function resourceParts(resource: EmbeddedResource["resource"]): (string | MediaPart)[] {
  const { uri, mimeType } = resource;
  const label = `Resource ${uri}:`;
  if ("text" in resource) return [`${label}\n${resource.text}`];
  const kind = (["image", "audio", "video"] as const).find((type) => mimeType?.startsWith(`${type}/`));
  return [label, media(kind ?? "document", resource.blob, mimeType)];
}

function media(type: MediaPart["type"], value: string, mimeType = "application/octet-stream"): MediaPart {
  return { type, source: { type: "data", value, mimeType } };
}

function spells(part: string | MediaPart, value: unknown): boolean {
  try {
    return typeof part === "string" && isDeepStrictEqual(JSON.parse(part), value);
  } catch {
    return false;
  }
}
