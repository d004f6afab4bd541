import { get } from "node:http";
import type { Browser } from "playwright-core";
import { bedrockEmulator } from "turnbridge/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { PROMPTS } from "../desk/data.ts";
import { launchChromium, openDesk, startServer } from "./browser.ts";

const POLICY_START = "You can return anything";
const POLICY_END = "That is the whole policy.";

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

async function setUp(env) {
  const server = await startServer(env);
  return { server, desk: await openDesk(browser, server.url) };
}

async function setUpWithModel(replies) {
  const emulator = await bedrockEmulator({ replies });
  onTestFinished(() => emulator.close());
  const env = { BEDROCK_MODEL_ID: "us.amazon.nova-pro-v1:0", AWS_ENDPOINT_URL_BEDROCK_RUNTIME: emulator.url };
  return { emulator, ...(await setUp(env)) };
}

test("says that it runs on the emulator, and offers the prompts that it knows", async () => {
  const { desk } = await setUp();
  await desk.type("Tell me a <b>joke</b>");
  await desk.sees("know only the prompts below");
  expect(await desk.page.getByRole("banner").innerText()).toContain("Bedrock emulator");
  for (const { title } of Object.values(PROMPTS)) await desk.sees(title);
  await expect.poll(() => desk.page.getByRole("link").allInnerTexts()).toEqual(["Tell me a <b>joke</b>"]);
});

test("calls the model that BEDROCK_MODEL_ID names, and shows its failure", async () => {
  const { emulator, desk } = await setUpWithModel(["Hello from Nova.", { failWith: "model_access" }]);
  await desk.type("Hello");
  await desk.sees("Hello from Nova.");
  expect(emulator.requests[0].modelId).toBe("us.amazon.nova-pro-v1:0");
  expect(await desk.page.getByRole("banner").innerText()).toContain("Bedrock: us.amazon.nova-pro-v1:0");

  await desk.type("Again");
  await desk.page.getByRole("alert").waitFor();
  expect(await desk.itemsOf("Events")).toContain("RUN_ERROR model_access");
});

test("a mixed turn delivers the backend result before the frontend call ends", async () => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.mixed);
  await desk.sees("Done. Order 1044 (Wool blanket, $65) is in transit.");
  const shown = desk.page.getByRole("region", { name: "Orders" }).locator("[aria-current=true]");
  expect(await shown.innerText()).toContain("1044");

  const events = await desk.itemsOf("Events");
  expect(events.filter((row) => /^TOOL_CALL_(START|END|RESULT)/.test(row))).toEqual([
    "TOOL_CALL_START show_order",
    "TOOL_CALL_START lookup_order",
    "TOOL_CALL_END lookup_order",
    "TOOL_CALL_RESULT lookup_order",
    "TOOL_CALL_END show_order",
  ]);
  expect(await desk.itemsOf("Call ids")).toEqual([
    expect.stringMatching(/^show_order\swire\s+(?!tooluse_)\S+\snative\s+tooluse_/),
    expect.stringMatching(/^lookup_order\swire\s+(?!tooluse_)\S+\snative\s+tooluse_/),
  ]);
  expect(await desk.itemsOf("History repairs")).toEqual(["empty_result show_order"]);
});

test("an approval runs with the arguments as edited", async () => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.approval);
  expect(await desk.approval.getByLabel("amount").inputValue()).toBe("89");
  expect(await desk.itemsOf("Ticket")).toEqual([]);
  await desk.approval.getByLabel("amount").fill("40.5");
  await desk.approval.getByRole("button", { name: "Approve" }).click();
  await desk.sees("Done. Refunded $40.5 on order 1042.");
  expect(await desk.itemsOf("Ticket")).toEqual(["Refunded $40.5 on order 1042."]);
});

test("an edit that breaks the schema is asked again, and a denial runs nothing", async () => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.approval);
  await desk.approval.getByLabel("amount").fill("-5");
  await desk.approval.getByRole("button", { name: "Approve" }).click();
  await expect.poll(() => desk.approval.innerText()).toContain("amount:");
  await desk.approval.getByRole("button", { name: "Deny" }).click();
  await desk.sees("Nothing changed. The user denied this call.");
  expect(await desk.itemsOf("Ticket")).toEqual([]);
});

test("a message that is sent during a pause waits for the answer", async () => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.approval);
  await desk.approval.waitFor();
  await desk.choose(PROMPTS.state);
  await desk.sees("Answer the form first.");
  await desk.approval.getByRole("button", { name: "Approve" }).click();
  await desk.sees("Done. Raised the priority");
  expect(await desk.itemsOf("Ticket")).toEqual([
    "Refunded $89 on order 1042.",
    "Raised the priority from normal to high.",
  ]);
});

test("a sub-agent pauses for a question, and goes on after a reload", async () => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.subagent);
  await desk.question.waitFor();
  expect(await desk.itemsOf("Events")).toContain("SUBAGENT_STARTED courier");
  await desk.page.reload();
  await desk.question.getByLabel("slot").selectOption("Friday noon");
  await desk.question.getByRole("button", { name: "Answer" }).click();
  await desk.sees("The courier says: Done. Booked order 1043 for Friday noon.");
  expect(await desk.itemsOf("Ticket")).toEqual(["Booked order 1043 for Friday noon."]);
});

test("state goes both ways, and survives a reload", async () => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.state);
  await desk.sees("Done. Raised the priority from normal to high.");
  expect(await desk.priority.inputValue()).toBe("high");

  await desk.priority.selectOption("low");
  await desk.choose(PROMPTS.state);
  await desk.sees("Done. Raised the priority from low to normal.");
  await desk.page.reload();
  await expect.poll(() => desk.itemsOf("Ticket")).toHaveLength(2);
});

test("a thread and its open approval outlive a killed server", async () => {
  const { server, desk } = await setUp();
  await desk.choose(PROMPTS.mixed);
  await desk.sees("is in transit.");
  await desk.choose(PROMPTS.approval);
  await desk.approval.waitFor();
  const before = await desk.chat.innerText();

  await server.kill();
  await server.start();
  await desk.page.reload();
  await expect.poll(() => desk.chat.innerText()).toBe(before);
  await desk.approval.getByRole("button", { name: "Approve" }).click();
  await desk.sees("Done. Refunded $89 on order 1042.");
  expect(await desk.itemsOf("Ticket")).toEqual(["Refunded $89 on order 1042."]);
});

test("an approval given while the server is down is asked again", async () => {
  const { server, desk } = await setUp();
  await desk.choose(PROMPTS.approval);
  await desk.approval.waitFor();
  await server.kill();
  await desk.approval.getByRole("button", { name: "Approve" }).click();
  await desk.page.getByRole("alert").waitFor();

  await server.start();
  await desk.type("Are you back?");
  await desk.approval.getByRole("button", { name: "Approve" }).click();
  await expect.poll(() => desk.itemsOf("Ticket")).toEqual(["Refunded $89 on order 1042."]);
});

test("threads keep their own messages, state and pauses", async () => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.approval);
  await desk.approval.waitFor();
  await desk.page.getByRole("button", { name: "New thread" }).click();
  await desk.approval.waitFor({ state: "detached" });
  await desk.choose(PROMPTS.state);
  await desk.sees("Done. Raised the priority");
  expect(await desk.chat.innerText()).not.toContain(PROMPTS.approval.message);
  await expect
    .poll(() => desk.page.getByRole("navigation").getByRole("listitem").allTextContents())
    .toEqual([PROMPTS.state.message, `${PROMPTS.approval.message}paused`]);

  await desk.page.getByRole("link", { name: PROMPTS.approval.message }).click();
  await desk.approval.waitFor();
  expect(await desk.priority.inputValue()).toBe("normal");
  expect(await desk.chat.innerText()).not.toContain(PROMPTS.state.message);
});

test.for([
  ["a reload", ({ page }) => page.reload()],
  [
    "a visit to another thread",
    async ({ page, idle }) => {
      await page.getByRole("button", { name: "New thread" }).click();
      await idle();
      await page.goBack();
    },
  ],
])("an answer goes on through %s", async ([, leave]) => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.long);
  await desk.sees(POLICY_START);
  await leave(desk);
  await desk.sees(POLICY_END);
  expect((await desk.chat.innerText()).split(POLICY_START)).toHaveLength(2);
});

test("Stop ends the run on the server too", async () => {
  const { desk } = await setUp();
  await desk.choose(PROMPTS.long);
  await desk.sees(POLICY_START);
  await desk.stop();
  await desk.choose(PROMPTS.state);
  await desk.sees("Done. Raised the priority");
  await desk.page.reload();
  await desk.sees("Done. Raised the priority");
  expect(await desk.chat.innerText()).not.toContain(POLICY_END);
});

test("Stop in a resumed run leaves the chat usable", async () => {
  const { emulator, desk } = await setUpWithModel([
    [{ tool: "refund", input: { orderId: "1042", amount: 89 } }],
    [{ text: "It is sent, and" }, { wait: new Promise(() => {}) }],
    "Still here.",
  ]);
  await desk.type("Refund it");
  await desk.approval.getByRole("button", { name: "Approve" }).click();
  await desk.sees("It is sent, and");
  await desk.stop();
  await expect.poll(() => emulator.openStreams).toBe(0);
  await desk.type("Hello?");
  await desk.sees("Still here.");
  expect(await desk.itemsOf("Ticket")).toEqual(["Refunded $89 on order 1042."]);
});

test("refuses a request that names another host", async () => {
  const { url } = await startServer();
  const response = await new Promise((resolve) => get(`${url}/model`, { headers: { host: "shop.test" } }, resolve));
  expect(response.resume().statusCode).toBe(403);
});
