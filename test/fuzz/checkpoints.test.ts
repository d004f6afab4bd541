/** A checkpoint is only a cache: a thread that is folded from one behaves as it does on a store that keeps none. */
import fc from "fast-check";
import { createAgent, createHandler, memoryStore, tool } from "turnbridge";
import { scriptedModel } from "turnbridge/testing";
import { expect, test, vi } from "vitest";
import { Page } from "../../chaos/simulation/page.ts";
import { recordingLogger } from "./logger.ts";
import { accepted, fuzz, post, TIMEOUT } from "./support.ts";

/** The model's window, in turns. */
const WINDOW = 12;
/** Enough exchanges for a checkpoint to be worth making. */
const PAST = 24;

const move = fc.record({
  kind: fc.constantFrom(
    "type",
    "type",
    "regenerate",
    "edit",
    "replace",
    "rewind",
    "settle",
    "switch",
    "duplicate",
    "connect",
  ),
  /** The tool that the model calls for a new message. */
  calls: fc.constantFrom("work", "read", "job", "expense", "pay", "card"),
  /** How many of the user's messages it goes back over, or how many waiting calls it passes over. */
  back: fc.oneof(fc.nat(2), fc.nat(8), fc.nat(PAST)),
  /** The page sends all that it holds, or only its last few messages. */
  sendsAll: fc.boolean(),
});

function appOn(store) {
  const [requests, jobs] = [[], []];
  function reply({ turns, tools }) {
    requests.push(turns);
    if (turns.length > WINDOW) return { failWith: "context_overflow" };
    const { role, parts } = turns.at(-1);
    const named = role === "user" && tools.find(({ name }) => parts[0].text.startsWith(`${name} `));
    return named ? [{ tool: named.name, id: `call${requests.length}` }] : `Answer ${requests.length}.`;
  }
  const count = (_, ctx) => ctx.setState((state) => ({ ...state, count: (state.count ?? 0) + 1 }));
  const define = (name, more = {}) => tool({ name, description: name, run: count, ...more });
  const tools = [
    define("work"),
    define("read", { readOnly: true }),
    define("pay", { needsApproval: true }),
    define("expense", { approver: "finance" }),
    define("job", { run: (_, ctx) => jobs.push(ctx.callId) && ctx.defer("Begun.") }),
  ];
  const agent = createAgent({ name: "main", model: scriptedModel([], { fallback: reply }), tools });
  return {
    handler: createHandler(agent, { history: "server", scope: () => "ann", store, logger: recordingLogger() }),
    requests,
    jobs,
  };
}

/** Resolves to what the model, the page and the owner were shown after each move. */
async function play(moves, store) {
  const { handler, requests, jobs } = appOn(store);
  const { threads } = handler;
  let [page, otherPage] = [new Page("thread"), new Page("thread")];

  async function send(sendsAll, more = {}) {
    const input = page.request(more);
    const from = sendsAll ? 0 : input.messages.findLastIndex(({ role }) => role === "assistant");
    const body = JSON.stringify({ ...input, messages: input.messages.slice(Math.max(from, 0)) });
    const { interrupts } = await accepted(await post(handler, body), page);
    const resume = interrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved: true } }));
    const due = page.dueCalls();
    page.answer(resume);
    for (const { id } of due) page.addResult(id, "shown");
    if (resume.length + due.length > 0) await send(sendsAll, { resume });
  }

  /** The other page catches up. */
  async function connect(sendsAll) {
    const input = otherPage.request();
    const body = JSON.stringify({ ...input, messages: input.messages.slice(sendsAll ? 0 : -2) });
    return (await accepted(await post(handler, body, "/connect"), otherPage)).events;
  }

  async function settle(back) {
    const { pending } = await threads.pending({ approver: "finance" });
    const interruptId = pending.at(back % pending.length)?.interrupt.id ?? "none";
    return [
      await threads.answer("ann", "thread", { interruptId, status: "resolved", payload: { approved: true } }),
      await threads.complete("ann", "thread", jobs.at(back % jobs.length) ?? "none", "Done."),
    ];
  }

  async function make({ kind, calls, back, sendsAll }, number) {
    if (kind === "settle") return settle(back);
    // A large thread gets a new checkpoint at every cut.
    if (kind === "enlarge") return threads.update("ann", "thread", { state: { padding: "x".repeat(600_000) } });
    if (kind === "shrink") return threads.update("ann", "thread", { state: {} });
    if (kind === "connect") return connect(sendsAll);
    if (kind === "duplicate") otherPage = page.duplicate();
    if (kind === "switch") [page, otherPage] = [otherPage, page];
    const question = page.questions.at(-1 - back) ?? page.questions[0];
    if (question && kind === "rewind") {
      return threads.rewind("ann", "thread", { before: question.id }).catch(({ code }) => code);
    }
    const goesBack = question && ["regenerate", "edit", "replace"].includes(kind);
    if (goesBack) page.keepFirst(page.messages.indexOf(question) + Number(kind === "regenerate"));
    if (kind !== "regenerate") page.type(`${calls} ${number}`, kind === "edit" ? question?.id : `message${number}`);
    return send(sendsAll, { forwardedProps: kind === "replace" ? { turnbridge: { before: question?.id } } : {} });
  }

  const shown = [];
  for (const [number, one] of moves.entries()) {
    const reported = await make(one, number);
    const listed = (await threads.list("ann")).threads.map((thread) => ({ ...thread, updatedAt: 0 }));
    const { messages, state } = page;
    shown.push(withoutIds({ move: one, reported, requests: requests.slice(-3), messages, state, listed }));
  }
  return shown;
}

const withoutIds = (value) => JSON.parse(JSON.stringify(value).replace(/[0-9a-f]{8}-[0-9a-f-]{27}/g, "id"));

const plain = (kind, more = {}) => ({ kind, calls: "work", back: 0, sendsAll: false, ...more });
const LARGE = [plain("enlarge"), plain("shrink")];
const typed = (count) => Array(count).fill(plain("type"));

/** Resolves to how many checkpoints were made. A thread has none while its first calls wait for an outcome. */
async function expectSameWithoutCheckpoint(moves) {
  const store = memoryStore();
  const putCheckpoint = vi.spyOn(store, "putCheckpoint");
  const cached = await play(moves, store);
  const whole = await play(moves, { ...memoryStore(), putCheckpoint: async () => true });
  for (const [number, shown] of cached.entries()) expect(shown, `move ${number}`).toEqual(whole[number]);
  return putCheckpoint.mock.calls.length;
}

test("a thread gives the same model requests, pages and listing with and without its checkpoint", TIMEOUT, async () => {
  const [early, late] = [fc.array(move, { minLength: 2, maxLength: 4 }), fc.array(move, { minLength: 10 })];
  let checkpoints = 0;
  await fuzz(5, fc.tuple(fc.constantFrom([], LARGE), early, late), async ([size, first, last]) => {
    checkpoints += await expectSameWithoutCheckpoint([...typed(1), ...size, ...first, ...typed(PAST), ...last]);
  });
  expect(checkpoints).toBeGreaterThan(0);
});

test("so it does for a page that connects after another has gone on, or back", async () => {
  const [connect, edit] = [plain("connect"), plain("edit", { back: 1 })];
  const moves = [...typed(PAST + 4), plain("duplicate"), plain("type", { calls: "pay" }), connect, edit, connect];
  expect(await expectSameWithoutCheckpoint([...moves, ...typed(8), connect])).toBeGreaterThan(0);
});

test("so it does after a rewind that leaves the question of the cut, and not the note at which that ends", async () => {
  const [rewind, sentWhole] = [plain("rewind", { back: 4 }), plain("type", { sendsAll: true })];
  const moves = [...typed(29), plain("replace"), ...typed(2), sentWhole, rewind, ...typed(3)];
  expect(await expectSameWithoutCheckpoint(moves)).toBeGreaterThan(0);
});

test("so it does after a rewind from before the checkpoint, whose cut ends at a note that stays", async () => {
  const moves = [
    ...typed(1),
    ...LARGE,
    ...typed(29),
    plain("rewind"),
    ...typed(4),
    plain("rewind", { back: 5 }),
    ...typed(1),
  ];
  expect(await expectSameWithoutCheckpoint(moves)).toBeGreaterThan(0);
});

test("so it does for a page that lacks the first messages, and asks again on a branch that was left", async () => {
  const moves = [...typed(2), ...LARGE, plain("switch"), ...typed(8), plain("rewind"), plain("regenerate")];
  expect(await expectSameWithoutCheckpoint(moves)).toBeGreaterThan(0);
});
