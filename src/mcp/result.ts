import { isDeepStrictEqual } from "node:util";
import {
  type ContentBlock,
  ContentBlockSchema,
  type EmbeddedResource,
  type Result,
} from "@modelcontextprotocol/sdk/types.js";
import type { MediaPart } from "../history/transcript.ts";
import { type ToolContent, toolContent } from "../loop/tool.ts";

/** The tool has run by now, so nothing odd in its result may lose the rest of it. */
export function contentOf({ content, structuredContent, isError }: Result): ToolContent {
  const parts = [content ?? []].flat().flatMap(readBlock);
  // Servers are asked to repeat structured content as text, and some give only a summary there.
  if ((structuredContent ?? null) !== null && !parts.some((part) => spells(part, structuredContent))) {
    parts.push(JSON.stringify(structuredContent));
  }
  return toolContent(parts, { isError: isError === true });
}

/** A block that cannot be read is passed on as JSON, without the base64 that it may hold. */
function readBlock(item: unknown): (string | MediaPart)[] {
  const { annotations, _meta, ...essentials } = Object(item);
  const { data: block } = ContentBlockSchema.safeParse(essentials);
  if (block) return partsOf(block);
  return [JSON.stringify(item, (key, value) => (isBinary(key, value) ? "(left out)" : value))];
}

function isBinary(key: string, value: unknown): boolean {
  return (key === "data" || key === "blob") && typeof value === "string";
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
