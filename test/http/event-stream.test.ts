import { setImmediate as nextTick } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { createWorld, user } from "../support/world.ts";

/** Serves a loop of the test's own making, which is given a function to emit events with. */
function serving(act) {
  const serve = async (run) => {
    await act((event) => run.emit(event), run.signal);
    return { status: "finished" };
  };
  return createWorld({ agent: { name: "own", serve } });
}

const fragmentsOf = ({ events }) =>
  events.filter(({ delta }) => delta).map(({ messageId, toolCallId, delta }) => [messageId ?? toolCallId, delta]);

test("joins the fragments of one text that fall in one tick, and holds none back for the next", async () => {
  const world = await serving(async (emit) => {
    for (const text of ["a", "b", "c"]) emit({ type: "text", turnId: "one", text });
    await nextTick();
    for (const text of ["d", "e"]) emit({ type: "text", turnId: "one", text });
  });
  expect(fragmentsOf(await world.post({ messages: [user("Go")] }))).toEqual([
    ["one", "abc"],
    ["one", "de"],
  ]);
});

test("keeps apart the fragments of different messages and calls, in their order", async () => {
  const world = await serving((emit) => {
    for (const text of ["h", "m"]) emit({ type: "reasoning", turnId: "one", id: "thought", text });
    for (const turnId of ["one", "two", "one", "two", "two"]) emit({ type: "text", turnId, text: "x" });
    for (const callId of ["p", "q"]) emit({ type: "call", turnId: "one", callId, name: "card", frontend: true });
    for (const callId of ["p", "p", "q", "p"]) emit({ type: "args", callId, text: "1" });
  });
  expect(fragmentsOf(await world.post({ messages: [user("Go")] }))).toEqual([
    ["thought", "hm"],
    ["one", "x"],
    ["two", "x"],
    ["one", "x"],
    ["two", "xx"],
    ["p", "11"],
    ["q", "1"],
    ["p", "1"],
  ]);
});

test.each([
  ["in the middle of a run", (signal) => vi.waitUntil(() => signal.aborted)],
  ["at the end of a run", () => {}],
])("drops the connection and logs it when an event cannot be encoded %s", async (_, goOn) => {
  const world = await serving((emit, signal) => {
    emit({ type: "custom", name: "count", value: 1n });
    return goOn(signal);
  });
  await expect(world.post({ messages: [user("Go")] })).rejects.toThrow(TypeError);
  await expect.poll(() => world.logs).toMatchObject([{ level: "error", message: "A response could not be finished." }]);
});
