/**
 * Another agent loop behind the same bridge. It records turns and results. The bridge repairs the history, keeps the
 * ids, holds the thread's lease and orders the events. Approvals, hooks and retries belong to `createAgent`.
 */
import { randomUUID } from "node:crypto";
import type { AddressInfo } from "node:net";
import express from "express";
import type { AssistantTurn, Call, Loop, ModelDelta, Run } from "turnbridge";
import { agui } from "turnbridge/express";
import { model } from "./model.ts";

const MAX_STEPS = 10;
const WEATHER = {
  name: "get_weather",
  description: "Gives sample weather for a city",
  parameters: { type: "object", properties: { city: { type: "string" } } },
};

const loop: Loop = {
  name: "own-loop",
  async serve(run) {
    for (let step = 0; step < MAX_STEPS; step++) {
      const turn = await askModel(run);
      run.recordTurn(turn);
      const calls = turn.parts.filter((part) => part.type === "call");
      if (calls.length === 0) return { status: "finished" };

      for (const { id, name, input } of calls.filter(({ runBy }) => runBy !== "frontend")) {
        const isKnown = name === WEATHER.name;
        const text = isKnown ? JSON.stringify({ city: input.city, celsius: 4, sky: "rain" }) : "There is no such tool.";
        await run.recordResult(id, { content: [{ type: "text", text }], isError: !isKnown });
      }
      // The bridge now hands the frontend calls over. Their answers come in a new run.
      if (calls.some(({ runBy }) => runBy === "frontend")) return { status: "waiting" };
    }
    return { status: "cancelled", stopReason: "max_steps" };
  },
};

/** Streams the text alone. The bridge shows the rest of a turn when it is recorded. */
async function askModel(run: Run): Promise<AssistantTurn> {
  const turnId = randomUUID();
  const deltas: ModelDelta[] = [];
  const tools = [WEATHER, ...run.frontendTools.filter(({ name }) => name !== WEATHER.name)];
  const onDelta = (delta: ModelDelta) => {
    deltas.push(delta);
    if (delta.type === "text") run.emit({ type: "text", turnId, text: delta.text });
  };
  await model.generate(
    { instructions: "You report the weather.", turns: run.validTurns(), tools },
    onDelta,
    run.signal,
  );

  const join = (pieces: ModelDelta[]) => pieces.map((delta) => ("text" in delta ? delta.text : "")).join("");
  const text = join(deltas.filter(({ type }) => type === "text"));
  const calls = deltas
    .filter((delta) => delta.type === "call")
    .map(({ block, nativeId, name }): Call => {
      const input = JSON.parse(join(deltas.filter((delta) => delta.block === block)) || "{}");
      const isFrontend = name !== WEATHER.name && tools.some((tool) => tool.name === name);
      return { type: "call", id: randomUUID(), nativeId, name, input, runBy: isFrontend ? "frontend" : undefined };
    });
  return { role: "assistant", id: turnId, parts: [{ type: "text", text }, ...calls] };
}

const app = express().use("/agent", agui(loop));

const server = app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/agent`);
});
