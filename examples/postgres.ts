/** Conversations kept in PostgreSQL. Start as many of these as you like: any of them can go on with any thread. */
import type { AddressInfo } from "node:net";
import express from "express";
import { agui } from "turnbridge/express";
import { postgresStore } from "turnbridge/postgres";
import { agent } from "./agent.ts";

const url = process.env.POSTGRES_URL;
if (!url) throw new Error("Set POSTGRES_URL, such as postgres://user:password@localhost/database.");

const store = postgresStore(url);
// Every caller is one user here. A real app returns the id of whoever has signed in.
const endpoint = agui(agent, { store, history: "server", scope: () => "example-user" });
const app = express().use("/agent", endpoint);

const server = app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/agent`);
});

process.once("SIGTERM", async () => {
  await endpoint.close();
  await store.close();
  process.exit();
});
