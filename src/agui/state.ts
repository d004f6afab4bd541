import { type Event, EventType, type JsonPatch } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { isObject } from "../json.ts";
import type { StatePrediction } from "../loop/events.ts";

/** Returns undefined if the client has this state already. */
export function stateEvent(state: unknown, previous?: unknown): Event | undefined {
  if (!isObject(state) || !isObject(previous)) return { type: EventType.STATE_SNAPSHOT, snapshot: state };
  const delta = jsonPatch.compare(previous, state) as JsonPatch;
  return delta.length > 0 ? { type: EventType.STATE_DELTA, delta } : undefined;
}

/** CopilotKit keeps only the last such event, so each one names every tool seen so far. */
export function predictionEvent(byTool: ReadonlyMap<string, readonly StatePrediction[]>): Event {
  const value = [...byTool].flatMap(([tool, predictions]) =>
    predictions.map(({ stateKey, argument }) => ({
      state_key: stateKey,
      tool,
      ...(argument && { tool_argument: argument }),
    })),
  );
  return { type: EventType.CUSTOM, name: "PredictState", value };
}
