import type { Readable } from "node:stream";

/**
 * Hands each chunk to `take` as it comes, at a fraction of the cost of the stream's iterator.
 * If `take` throws, this rejects with that and leaves the stream open. If the stream breaks, with what `broke` returns.
 */
export function readChunks(
  stream: Readable,
  take: (chunk: Buffer) => void,
  broke: (cause: Error) => Error,
): Promise<void> {
  return new Promise((resolve, reject) => {
    function onData(chunk: Buffer): void {
      try {
        take(chunk);
      } catch (error) {
        stream.off("data", onData);
        reject(error);
      }
    }
    const onError = (cause: Error) => reject(broke(cause));
    const onClose = () => stream.readableEnded || onError(stream.errored ?? new Error("it closed early"));
    if (stream.destroyed) onClose();
    stream.on("data", onData).on("end", resolve).on("error", onError).on("close", onClose).resume();
  });
}
