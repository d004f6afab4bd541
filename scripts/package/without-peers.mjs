// Copied into an app that has none of the optional peers, where it serves one run in protobuf on the default store.
import assert from "node:assert/strict";
import { createAgent, createHandler } from "turnbridge";
import { scriptedModel } from "turnbridge/testing";

const handler = createHandler(createAgent({ name: "plain", model: scriptedModel([[{ text: ["Hello."] }]]) }));
const headers = { "content-type": "application/json", accept: "application/vnd.ag-ui.event+proto" };
const body = JSON.stringify({ threadId: "t", messages: [{ id: "m", role: "user", content: "Hi" }] });
const response = await handler(new Request("http://localhost/", { method: "POST", headers, body }));

assert.equal(response.headers.get("content-type"), headers.accept);
assert.match(await response.text(), /Hello\./);
