/** An agent behind Hono. Any host that turns a `Request` into a `Response` takes the same handler. */
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { createHandler } from "turnbridge";
import { agent } from "./agent.ts";

const handler = createHandler(agent);
const app = new Hono().all("/agent/*", (context) => handler(context.req.raw));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) => {
  console.log(`Listening on http://127.0.0.1:${port}/agent`);
});
