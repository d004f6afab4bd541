/** Random conversations, as data: what the model will do, what the user will answer, and what goes wrong in between. */
import fc from "fast-check";

export interface Setup {
  history: "client" | "server";
  scoped: boolean;
  onDisconnect: "abort" | "continue";
  toolExecution: "concurrent" | "sequential";
}

/** One tool call. `card` is the frontend's, and `delegate` runs a sub-agent through `steps`. */
export interface Act {
  tool: "work" | "lookup" | "pay" | "ask" | "card" | "delegate";
  verdict: "approve" | "edit" | "deny" | "cancel";
  ms: number;
  steps?: Step[];
}

/** One turn of the model's. */
export interface Step {
  acts: Act[];
  opening: "nothing" | "text" | "reasoning";
  /** The model's stream breaks off the first time. */
  breaks: boolean;
}

const MISHAPS = [
  /** Two copies of the request race. */
  "doubled",
  /** The response is lost whole, and the request is sent again. */
  "lost",
  /** The connection breaks, and the same request is sent again. */
  "resent",
  /** The connection breaks, and the page tries again with the half answer that it holds. */
  "retried",
  /** The user presses Stop, and goes on to the next message. */
  "stopped",
  "reloaded",
  /** A copy with forged results, arguments and calls comes first. */
  "forged",
  /** The request comes again after its answer, now approving everything. */
  "echoed",
] as const;

export interface Mishap {
  kind: "none" | (typeof MISHAPS)[number];
  /** How many events arrive, if the connection is to break. */
  after: number;
}

/** One message of the user's. Each request that it leads to takes the next mishap. */
export interface Exchange {
  steps: Step[];
  mishaps: Mishap[];
}

export interface Conversation {
  setup: Setup;
  exchanges: Exchange[];
}

export const SUBAGENT_DEPTH = 2;

const rarely = fc.nat(11).map((n) => n === 11);

function stepsAt(depth: number, slowestMs: number): fc.Arbitrary<Step[]> {
  const common = {
    verdict: fc.constantFrom("approve", "approve", "approve", "edit", "deny", "cancel"),
    ms: fc.nat(slowestMs),
  };
  const leaf = fc.record<Act>({ tool: fc.constantFrom("work", "pay", "card", "ask", "lookup"), ...common });
  const delegate = () =>
    fc.record<Act>({ tool: fc.constant("delegate"), steps: stepsAt(depth + 1, slowestMs), ...common });
  const act = depth < SUBAGENT_DEPTH ? fc.oneof({ arbitrary: leaf, weight: 5 }, delegate()) : leaf;
  const step = fc.record<Step>({
    acts: fc.array(act, { minLength: 1, maxLength: 3 }),
    opening: fc.constantFrom("nothing", "text", "reasoning"),
    breaks: rarely,
  });
  return fc.array(step, { minLength: 1, maxLength: 2 });
}

const setup = fc
  .record<Setup>({
    history: fc.constantFrom("client", "server"),
    scoped: fc.boolean(),
    onDisconnect: fc.constantFrom("abort", "continue"),
    toolExecution: fc.constantFrom("concurrent", "concurrent", "sequential"),
  })
  .map((drawn) => ({ ...drawn, scoped: drawn.scoped || drawn.history === "server" }));

/** `calm` is how many requests go well for each one that does not. */
export function conversations({ slowestMs, calm }: { slowestMs: number; calm: number }): fc.Arbitrary<Conversation> {
  const kind = fc.oneof({ arbitrary: fc.constant("none" as const), weight: calm }, fc.constantFrom(...MISHAPS));
  const exchange = fc.record<Exchange>({
    steps: stepsAt(0, slowestMs),
    mishaps: fc.array(fc.record<Mishap>({ kind, after: fc.nat(24) }), { maxLength: 6, size: "max" }),
  });
  return fc.record({ setup, exchanges: fc.array(exchange, { minLength: 1, maxLength: 2 }) });
}
