/** The demo's real server in a process of its own, and a page of it in Chromium. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

const demo = fileURLToPath(new URL("..", import.meta.url));
const tsx = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;

export function launchChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM_PATH ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("Install Chromium, or set CHROMIUM_PATH.");
  return chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
}

/** Runs in an empty folder, so the default store starts empty. */
export async function startServer(env = {}) {
  const cwd = await mkdtemp(join(tmpdir(), "turnbridge-demo-"));
  let child: ChildProcess;
  let exited: Promise<unknown>;

  async function start(port) {
    child = spawn(process.execPath, ["--import", tsx, join(demo, "server.ts")], {
      cwd,
      env: { ...process.env, BEDROCK_MODEL_ID: "", ...env, PORT: port, TSX_TSCONFIG_PATH: join(demo, "tsconfig.json") },
      stdio: ["ignore", "pipe", "inherit"],
    });
    exited = once(child, "exit");
    for await (const line of createInterface(child.stdout)) {
      const address = /http:\S+/.exec(line);
      if (address) return address[0];
    }
    throw new Error("The server ended without printing its address.");
  }

  async function kill() {
    child.kill("SIGKILL");
    await exited;
  }

  onTestFinished(async () => {
    await kill();
    await rm(cwd, { recursive: true });
  });
  const url = await start("0");
  return { url, kill, start: () => start(new URL(url).port) };
}

/** The test fails if the page throws, or asks any other site for something. */
export async function openDesk(browser, url) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);

  const chat = page.getByRole("main");
  const itemsOf = (name) => page.getByRole("region", { name }).getByRole("listitem").allInnerTexts();
  // CopilotKit offers its suggestions only between runs.
  const idle = () => chat.getByRole("button", { name: "Mixed turn" }).waitFor();
  return {
    page,
    chat,
    itemsOf,
    idle,
    priority: page.getByLabel("Priority"),
    approval: page.getByRole("form", { name: "Approval" }),
    question: page.getByRole("form", { name: "Question" }),
    choose: ({ title }) => chat.getByRole("button", { name: title }).click(),
    stop: () => chat.getByRole("button", { name: "Stop" }).click(),
    async type(text) {
      await chat.getByPlaceholder("Type a message").fill(text);
      await page.keyboard.press("Enter");
    },
    sees: (text) => expect.poll(() => chat.innerText()).toContain(text),
  };
}
