import fc from "fast-check";
import { createHandler, memoryStore } from "turnbridge";
import { agentFor, endpointOptionsFor } from "../../chaos/simulation/agent.ts";
import { audit } from "../../chaos/simulation/audit.ts";
import { Director } from "../../chaos/simulation/director.ts";
import { Visit } from "../../chaos/simulation/visit.ts";
import { receive, requestTo } from "../../chaos/simulation/wire.ts";
import { recordingLogger } from "./support.ts";

const EXPECTED_ERRORS = ["model_stream_broken", "store_failed"];

export const act = (tool, more = {}) => ({ tool, verdict: "approve", ms: 0, ...more });
export const step = (...acts) => ({ acts, opening: "reasoning", breaks: false });

/** A write that fails, before or after it took effect. If the process `dies` of it, the response breaks off too. */
export const failedWrite = fc.record({ number: fc.nat(20), tookEffect: fc.boolean(), dies: fc.boolean() });

/** Plays one conversation in this process. Each request meets a new agent and endpoint, and only the store stays. */
export async function simulate(plan, { emulator, model }, { failedWrites = [], onRequest } = {}) {
  const [director, store, logger, effects, handlers] = [new Director(), memoryStore(), recordingLogger(), [], []];
  Object.assign(emulator, { fallback: director.reply, refusals: [] });
  let writes = 0;

  async function wire(sending) {
    await onRequest?.(sending.input, store);
    let hasDied = false;
    async function append(...args) {
      const failure = failedWrites.find(({ number }) => number === writes);
      writes++;
      if (!failure) return store.append(...args);
      if (failure.tookEffect) await store.append(...args);
      hasDied = failure.dies;
      throw new Error("The connection was reset.");
    }
    const agent = agentFor(plan.setup, model, (effect) => effects.push(effect) && (() => {}));
    const handler = createHandler(agent, { ...endpointOptionsFor(plan.setup), store: { ...store, append }, logger });
    handlers.push(handler);
    const { events, whole } = await receive(handler(requestTo("http://localhost/agent", sending)), sending);
    return hasDied ? { events: events.slice(0, 1), whole: false } : { events, whole };
  }

  const visit = new Visit("thread", plan, director, wire);
  await visit.converse();
  await Promise.all(handlers.map((handler) => handler.close()));
  await visit.close();
  await audit(visit, director, effects, store);
  const refusals = emulator.refusals.map((refusal) => ["invalid_request", refusal]);
  const errors = logger.errors.filter(({ code }) => !EXPECTED_ERRORS.includes(code)).map((error) => ["crash", error]);
  return { visit, findings: [...refusals, ...errors, ...visit.findings] };
}
