// About the least that Express can do: text deltas copied to SSE, with no signing, checksums, tools, history or store.
import http from "node:http";
import express from "express";
import { serve } from "../common.mjs";

const sse = (event) => `data: ${JSON.stringify(event)}\n\n`;

function relay({ body: { runId: messageId, messages } }, response) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  let unread = Buffer.alloc(0);

  function copy(chunk) {
    unread = unread.length > 0 ? Buffer.concat([unread, chunk]) : chunk;
    let delta = "";
    while (unread.length >= 4 && unread.length >= unread.readUInt32BE(0)) {
      const frameEnd = unread.readUInt32BE(0);
      delta += JSON.parse(unread.toString("utf8", 12 + unread.readUInt32BE(4), frameEnd - 4)).delta?.text ?? "";
      unread = unread.subarray(frameEnd);
    }
    if (delta) response.write(sse({ type: "TEXT_MESSAGE_CONTENT", messageId, delta }));
  }

  http
    .request(process.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME, { method: "POST" }, (frames) => {
      frames.on("data", copy).on("end", () => response.end(sse({ type: "RUN_FINISHED" })));
    })
    .end(JSON.stringify({ messages: [{ role: "user", content: [{ text: messages.at(-1).content }] }] }));
}

serve(express().post("/agent", express.json(), relay));
