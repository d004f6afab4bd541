/** An agent behind Express. Its threads are in SQLite, in `.turnbridge/` under the working directory. */
import type { AddressInfo } from "node:net";
import express from "express";
import { agui } from "turnbridge/express";
import { agent } from "./agent.ts";

const app = express().use("/agent", agui(agent));

const server = app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/agent`);
});
