export const MODEL_ID = "us.anthropic.claude-sonnet-4-6";
export const INSTRUCTIONS = "Answer questions about the weather.";

/** A paced stream has 50 deltas a second. */
export const DELTA_GAP_MS = 20;

/** In milliseconds, on a clock that all processes of one machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export const forecast = ({ city }) => `${city}: ${"light rain, then sun. ".repeat(8)}`;

/** Listens on loopback, and tells the parent process what this one has used whenever it asks. */
export function serve(app) {
  const server = app.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => process.send(server.address().port));
  server.keepAliveTimeout = 0;
  process.on("disconnect", () => process.exit());
  process.on("message", ({ collect }) => {
    if (collect) globalThis.gc();
    const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
    const heapBytes = process.memoryUsage().heapUsed;
    process.send({ cpuMs: (userCPUTime + systemCPUTime) / 1000, heapBytes, peakBytes: maxRSS * 1024 });
  });
}

/** The thinnest Express route around an AG-UI `AbstractAgent`. */
export function routeTo(agent) {
  return (request, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    const next = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
    const end = () => response.end();
    const subscription = agent.clone().run(request.body).subscribe({ next, error: end, complete: end });
    response.on("close", () => subscription.unsubscribe());
  };
}
