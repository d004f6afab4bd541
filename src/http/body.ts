import { TurnbridgeError } from "../errors.ts";

/** Hands each chunk to `take`, and stops if that throws. */
export type ReadChunks = (take: (chunk: Uint8Array) => void) => Promise<void> | void;

/** Bytes that are still to be read, or what the app's own body parser has made of them. */
export type Body = { read: ReadChunks } | { parsed: unknown };

export type HeaderOf = (name: string) => string | null | undefined;

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** A page on another site can post a form or plain text with the user's cookies, but not JSON. */
export function requireJson(header: HeaderOf): void {
  if (/^application\/([\w.-]+\+)?json\s*(;|$)/i.test(header("content-type") ?? "")) return;
  throw new TurnbridgeError("unsupported_media_type", "content-type must be application/json.");
}

export async function readJson(body: Body, header: HeaderOf, maxBytes: number): Promise<unknown> {
  const tooLarge = () => new TurnbridgeError("too_large", `body: at most ${maxBytes} bytes are allowed.`);
  if (Number(header("content-length")) > maxBytes) throw tooLarge();
  if ("parsed" in body) return body.parsed;
  if ((header("content-encoding") ?? "identity") !== "identity") {
    throw new TurnbridgeError("unsupported_media_type", "content-encoding is not supported.");
  }

  const chunks: Uint8Array[] = [];
  let length = 0;
  try {
    await body.read((chunk) => {
      length += chunk.length;
      if (length > maxBytes) throw tooLarge();
      chunks.push(chunk);
    });
    return JSON.parse(utf8.decode(Buffer.concat(chunks, length)));
  } catch (cause) {
    if (cause instanceof TurnbridgeError) throw cause;
    throw new TurnbridgeError("invalid_request", "body: expected whole JSON text in UTF-8.", { cause });
  }
}
