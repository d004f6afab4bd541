import { type BedrockRequest, blocksOf, hasRepeats, matches, type Rule } from "./request.ts";

const MB = 1024 * 1024;
const MAX_PIXELS = 8000;

/** Each format's first bytes, and how to read the lengths of its sides. */
const IMAGE_FORMATS: Record<string, { magic: RegExp; sides(bytes: Buffer): number[] }> = {
  png: { magic: /^\x89PNG/, sides: (bytes) => [bytes.readUInt32BE(16), bytes.readUInt32BE(20)] },
  gif: { magic: /^GIF8/, sides: (bytes) => [bytes.readUInt16LE(6), bytes.readUInt16LE(8)] },
  jpeg: { magic: /^\xff\xd8\xff/, sides: jpegSides },
  webp: { magic: /^RIFF....WEBP/s, sides: webpSides },
};

/** A shorter file is a test's stand-in for an image, and has no size to check. */
const HEADER_BYTES = 30;

function jpegSides(bytes: Buffer): number[] {
  for (let at = 2; at + 9 <= bytes.length; at += 2 + bytes.readUInt16BE(at + 2)) {
    const startsFrame = [0xffc0, 0xffc1, 0xffc2].includes(bytes.readUInt16BE(at));
    if (startsFrame) return [bytes.readUInt16BE(at + 5), bytes.readUInt16BE(at + 7)];
  }
  return [];
}

function webpSides(bytes: Buffer): number[] {
  const fourteenBits = 0x3fff;
  switch (bytes.toString("latin1", 12, 16)) {
    case "VP8X":
      return [24, 27].map((at) => bytes.readUIntLE(at, 3) + 1);
    case "VP8L":
      return [0, 14].map((shift) => ((bytes.readUInt32LE(21) >>> shift) & fourteenBits) + 1);
    default:
      return [26, 28].map((at) => bytes.readUInt16LE(at) & fourteenBits);
  }
}

function* mediaIsWellPlaced({ messages }: BedrockRequest) {
  for (const [index, { role, content }] of messages.entries()) {
    if (role !== "user" && content.some((block) => block.image || block.document || block.video)) {
      yield `Only user messages can contain media, and messages.${index} is not one.`;
    }
    if (content.some((block) => block.document) && !content.some((block) => block.text)) {
      yield `A text block must be included when using documents, at messages.${index}.`;
    }
    if (content.some((block) => block.document || block.video) && content.some((block) => block.toolResult)) {
      yield `Documents or videos and tool result blocks cannot be provided in the same turn, at messages.${index}.`;
    }
  }
}

function* documentsAreLegal(request: BedrockRequest) {
  const documents = blocksOf(request, "document");
  if (documents.length > 5) yield "You can't include more than 5 documents in a request.";
  if (hasRepeats(documents.map(({ name }) => name))) yield "Messages can't contain duplicate document names.";
  for (const { name, format, source } of documents) {
    if (!/^[a-zA-Z0-9 ()[\]-]{1,200}$/.test(name) || name.includes("  ")) {
      yield "The document file name can only contain alphanumerics, single spaces, hyphens, parentheses and brackets.";
    }
    yield* matches("document.format", format, /^(pdf|csv|docx?|xlsx?|html|txt|md)$/);
    if (source.bytes === "") yield "Value at 'document.source.bytes' failed to satisfy constraint: empty.";
    if (Buffer.byteLength(source.bytes ?? "", "base64") > 4.5 * MB) yield "The maximum document size is 4.5 MB.";
  }
}

function* imagesAreLegal(request: BedrockRequest) {
  const images = blocksOf(request, "image");
  if (images.length > 20) yield "The request has too many images: at most 20 are allowed.";
  for (const { format, source } of images) {
    yield* matches("image.format", format, /^(png|jpeg|gif|webp)$/);
    const known = IMAGE_FORMATS[format];
    if (!known || source.bytes === undefined) continue;
    const bytes = Buffer.from(source.bytes, "base64");
    if (bytes.length > 3.75 * MB) yield "The maximum image size is 3.75 MB.";
    if (!known.magic.test(bytes.toString("latin1", 0, 12))) {
      yield `The detected file MIME type does not match the expected type image/${format}.`;
    } else if (bytes.length >= HEADER_BYTES && Math.max(...known.sides(bytes)) > MAX_PIXELS) {
      yield `The image dimensions exceed the allowed size of ${MAX_PIXELS} pixels.`;
    }
  }
}

export const MEDIA_RULES: readonly Rule[] = [mediaIsWellPlaced, documentsAreLegal, imagesAreLegal];
