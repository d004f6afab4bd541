/** One server process. It tells its parent its port, each tool that starts, and the code of each error that it logs. */
import { appendFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import express, { type RequestHandler } from "express";
import { bedrock } from "turnbridge/bedrock";
import { agui } from "turnbridge/express";
import type { BedrockEmulator } from "turnbridge/testing";
import type { LogFields } from "../src/logger.ts";
import { openStore } from "./database.ts";
import type { EffectLine } from "./effect-log.ts";
import { agentFor, type EffectLog, endpointOptionsFor, MODEL_ID } from "./simulation/agent.ts";
import type { Setup } from "./simulation/plan.ts";

export interface WorkerSettings {
  database: string;
  effectFile: string;
  clientConfig: BedrockEmulator["clientConfig"];
  leaseMs: number;
}

export type WorkerNews = { port: number } | { toolStarted: true } | { error: string };

const { database, effectFile, clientConfig, leaseMs }: WorkerSettings = JSON.parse(process.argv[2] ?? "");
const tell = (news: WorkerNews) => void process.send?.(news);
const store = openStore(database);
const model = bedrock(MODEL_ID, { clientConfig });

const log: EffectLog = (effect) => {
  const write = (moment: EffectLine["moment"]) => {
    const line: EffectLine = { ...effect, moment, pid: process.pid, at: Date.now() };
    appendFileSync(effectFile, `${JSON.stringify(line)}\n`);
  };
  write("began");
  tell({ toolStarted: true });
  return () => write("ended");
};

const logger = {
  info() {},
  warn() {},
  error(_: string, { error }: LogFields) {
    const { code = "internal_error" } = error as { code?: string };
    if (code === "internal_error") console.error(error);
    tell({ error: code });
  },
};

const endpoints = new Map<string, RequestHandler>();

function endpointFor(json: string): RequestHandler {
  const setup: Setup = JSON.parse(json);
  const options = { ...endpointOptionsFor(setup), store, logger, limits: { leaseMs } };
  const endpoint = endpoints.get(json) ?? agui(agentFor(setup, model, log), options);
  endpoints.set(json, endpoint);
  return endpoint;
}

const server = express()
  .use("/:setup", (request, response, next) => endpointFor(request.params.setup)(request, response, next))
  .listen(0, "127.0.0.1", () => tell({ port: (server.address() as AddressInfo).port }));
process.once("disconnect", () => process.exit());
