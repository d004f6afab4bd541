import { type Content, type MediaPart, type TextPart, textPart, type ValidTurn } from "../../history/transcript.ts";
import { longestSide } from "./image-size.ts";
import { type MediaType, typeOfBytes, typeOfLabel } from "./media-type.ts";

export type MediaKind = MediaPart["type"];

/** A file that the model can take, under the type that it really has. */
export interface Attachment extends MediaType {
  type: "attachment";
  filename: string | undefined;
  source: { bytes: Buffer } | { url: URL };
}

export interface AttachmentLimit {
  count?: number;
  bytes?: number;
  pixels?: number;
}

export interface AttachmentPolicy {
  /** `undefined` for a type that the model cannot read. */
  limitFor(type: MediaType): AttachmentLimit | undefined;
  /** For all attachments of one request together. */
  totalBytes: number;
  /** Whether the provider may be asked to fetch this itself. */
  allowsUrl(url: URL, type: MediaType): boolean;
}

/** Turns a user turn's or a result's content into text and usable attachments. */
export type ReadContent = (content: readonly Content[]) => (TextPart | Attachment)[];

const MAX_NAME_IN_NOTE = 100;

/**
 * Decides which of a request's attachments are sent. The newest have the first claim on the limits, and each of the
 * others gives way to a short note, because a refused attachment would fail every later request of its thread.
 */
export function admitAttachments(
  turns: readonly ValidTurn[],
  policy: AttachmentPolicy,
  warnings: string[],
): ReadContent {
  const verdicts = new Map<MediaPart, TextPart | Attachment>();
  const judge = newJudge(policy);
  for (const [part, uses] of [...mediaOf(turns)].reverse()) {
    const verdict = judge(part, uses);
    if (typeof verdict === "string") warnings.push(`An attached ${part.type} was left out: ${verdict}.`);
    verdicts.set(part, typeof verdict === "string" ? noteFor(part, verdict) : verdict);
  }
  return (content) => content.map((part) => (part.type === "text" ? part : (verdicts.get(part) as Attachment)));
}

/** Each media part with the number of places that hold it, ordered by the last of them. */
function mediaOf(turns: readonly ValidTurn[]): Map<MediaPart, number> {
  const media = new Map<MediaPart, number>();
  function collect(part: Content): void {
    if (part.type === "text") return;
    const uses = media.get(part) ?? 0;
    media.delete(part);
    media.set(part, uses + 1);
  }
  for (const turn of turns) {
    if (turn.role === "user") turn.parts.forEach(collect);
    else for (const part of turn.parts) if (part.type === "call") part.result.content.forEach(collect);
  }
  return media;
}

/** The judge returns the attachment, or why it is left out. */
function newJudge(policy: AttachmentPolicy): (part: MediaPart, uses: number) => Attachment | string {
  const counts = { image: 0, document: 0, video: 0, audio: 0 };
  let totalBytes = 0;
  return (part, uses) => {
    const source = sourceOf(part);
    if (!source) return "its content was not sent";
    const type = "bytes" in source ? typeOfBytes(source.bytes, part) : typeOfLabel(part);
    if ("url" in source && !(type && policy.allowsUrl(source.url, type))) return "links are not followed";
    if (!type) return "it is empty, damaged or in an unknown format";
    const limit = policy.limitFor(type);
    if (!limit) return `the model cannot read ${type.format} files`;
    const bytes = "bytes" in source ? source.bytes : Buffer.alloc(0);
    if (bytes.length > (limit.bytes ?? policy.totalBytes)) return "it is too large";
    if (limit.pixels && longestSide(bytes, type.format) > limit.pixels) return `it is over ${limit.pixels} pixels long`;
    const isFull = counts[type.kind] + uses > (limit.count ?? Number.POSITIVE_INFINITY);
    if (isFull || totalBytes + uses * bytes.length > policy.totalBytes) return "newer attachments took its place";
    counts[type.kind] += uses;
    totalBytes += uses * bytes.length;
    const { kind, format, mimeType } = type;
    return { type: "attachment", kind, format, mimeType, filename: part.filename, source };
  };
}

/** A provider's file handle is not passed on: it would let a client read any file of the server's account. */
function sourceOf({ source: { type, value } }: MediaPart): Attachment["source"] | undefined {
  if (type === "file") return undefined;
  const dataUrlHead = /^data:[^,]{0,200};base64,/.exec(value)?.[0] ?? "";
  if (type === "data" || dataUrlHead) return { bytes: Buffer.from(value.slice(dataUrlHead.length), "base64") };
  return URL.canParse(value) ? { url: new URL(value) } : undefined;
}

function noteFor({ type, filename }: MediaPart, reason: string): TextPart {
  const name = filename ? ` ${JSON.stringify(filename.slice(0, MAX_NAME_IN_NOTE))}` : "";
  return textPart(`[The attached ${type}${name} was left out: ${reason}.]`);
}

/** Takes an attachment's place in a result that cannot hold it. */
export function movedNote({ kind }: Attachment): string {
  return `[The ${kind} that this tool returned follows the results.]`;
}
