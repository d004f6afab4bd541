/** A user who goes through one planned conversation, and notes what the server told them. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Event, EventType, type Interrupt, type ResumeEntry, type RunAgentInput } from "@ag-ui/core";
import type { Effect } from "./agent.ts";
import { type Director, finished, PLANNED_AMOUNT, ticketIn } from "./director.ts";
import type { Finding } from "./findings.ts";
import { approvingAll, forged } from "./forgery.ts";
import { Page } from "./page.ts";
import type { Conversation, Exchange, Mishap } from "./plan.ts";
import { checkHandover, checkStream } from "./stream-checks.ts";
import { type Delivery, errorOf, type Sending, type Wire } from "./wire.ts";

const NO_MISHAP: Mishap = { kind: "none", after: 0 };
const CUTTING = new Set<Mishap["kind"]>(["resent", "retried", "stopped", "reloaded"]);
/** Not `thread_busy`: a request that ends so has outwaited any lease already. */
const PASSING_ERRORS = new Set(["model_stream_broken", "model_unavailable", "store_failed", "lease_lost"]);
const EDITED_AMOUNT = 2;
const MAX_REQUESTS = 200;
const SLOWEST_RETRY_MS = 500;

export class Visit {
  readonly threadId: string;
  readonly plan: Conversation;
  readonly findings: Finding[] = [];
  readonly typed: string[] = [];
  readonly suffered: Mishap["kind"][] = [];
  /** The amount that the user agreed to, by ticket. */
  readonly approved = new Map<string, number>();
  /** Every result that any response carried. */
  readonly acknowledged: { callId: string; content: string }[] = [];
  readonly interruptIds = new Set<string>();
  readonly cardEffects: Effect[] = [];
  readonly log: (Delivery & Pick<Sending, "route" | "input">)[] = [];
  page: Page;
  /** The page has kept an answer that broke off, or lost its own, so some calls may stay without a result. */
  hasGaps = false;

  readonly #director: Director;
  readonly #wire: Wire;

  constructor(threadId: string, plan: Conversation, director: Director, wire: Wire) {
    this.threadId = threadId;
    this.plan = plan;
    this.page = new Page(threadId);
    this.#director = director;
    this.#wire = wire;
  }

  async converse(): Promise<void> {
    for (const exchange of this.plan.exchanges) await this.#exchange(exchange);
  }

  /** Whatever happened before, the thread must answer one more message. */
  close(): Promise<void> {
    return this.#exchange({ steps: [], mishaps: [] });
  }

  async #exchange({ steps, mishaps }: Exchange): Promise<void> {
    const task = `${this.threadId}-${this.typed.length}`;
    this.#director.tasks.set(task, { threadId: this.threadId, steps });
    this.typed.push(task);
    this.page.type(task);
    try {
      const mayStall = await this.#requestUntilQuiet(mishaps);
      const isAnswered = this.page.messages.some(({ content }) => content === finished(task));
      if (!isAnswered && !mayStall) this.findings.push(["stuck", `${task} got no answer.`]);
    } catch (error) {
      this.findings.push(["bad_stream", `${task}: ${error}`]);
    }
  }

  /** Resolves to whether the user's own doing may have left the message without an answer. */
  async #requestUntilQuiet(mishaps: readonly Mishap[]): Promise<boolean> {
    let resume: ResumeEntry[] = [];
    let mayStall = false;
    for (let count = 0; count < MAX_REQUESTS; count++) {
      const mishap = mishaps[count] ?? NO_MISHAP;
      const { events, whole } = await this.#suffer(mishap, this.#request(resume));
      const hasFinished = whole && events.at(-1)?.type === EventType.RUN_FINISHED;
      if (whole && !hasFinished && !PASSING_ERRORS.has(errorOf(events) ?? "")) return false;
      const keepsHalf = !whole && mishap.kind !== "resent" && CUTTING.has(mishap.kind);
      if (whole || keepsHalf) await this.page.take(events);
      mayStall ||= keepsHalf;
      this.hasGaps ||= keepsHalf || lostItsStore(events);
      const ranCards = whole && this.#runCards(events);

      if (mishap.kind === "reloaded" && this.plan.setup.history === "server") {
        await this.#reload();
        mayStall = this.hasGaps = true;
        if (this.page.interrupts.length === 0) return true;
      }
      if (this.page.interrupts.length > 0) resume = this.#answer();
      else if (ranCards) resume = [];
      else if (hasFinished) return mayStall;
      else if (mishap.kind === "stopped") return true;
      else await backOff(count);
    }
    return false;
  }

  #request(resume: ResumeEntry[]): RunAgentInput {
    // Under client history the server can tell a repeat from a regenerate only if it is a resume.
    const occasion = this.plan.setup.history === "server" ? this.threadId : resume[0]?.interruptId;
    return this.page.request({ forwardedProps: { occasion }, ...(resume.length > 0 && { resume }) });
  }

  async #suffer({ kind, after }: Mishap, input: RunAgentInput): Promise<Delivery> {
    if (kind !== "none") this.suffered.push(kind);
    if (kind === "lost" || kind === "forged") await this.#sendAside(kind === "lost" ? input : forged(input));
    const [delivery] = await Promise.all([
      this.#send("", input, CUTTING.has(kind) ? after : undefined),
      kind === "doubled" && this.#sendAside(input),
    ]);
    const wasTaken = delivery.events.at(-1)?.type === EventType.RUN_FINISHED;
    if (kind === "echoed" && wasTaken && input.forwardedProps.occasion) await this.#sendAside(approvingAll(input));
    return delivery;
  }

  /** The page never sees this response, but a client must be able to take it. */
  async #sendAside(input: RunAgentInput): Promise<void> {
    const { events } = await this.#send("", input);
    await new Page(this.threadId, input.messages).take(events);
  }

  async #send(route: Sending["route"], input: RunAgentInput, cutAfter?: number): Promise<Delivery> {
    const delivery = await this.#wire({ route, input, cutAfter, onEvent: (event) => this.#note(event) });
    this.log.push({ route, input, ...delivery });
    this.findings.push(...checkStream(delivery));
    return delivery;
  }

  #note(event: Event): void {
    if (event.type === EventType.TOOL_CALL_RESULT) {
      this.acknowledged.push({ callId: event.toolCallId, content: String(event.content) });
    } else if (event.type === EventType.RUN_FINISHED && event.outcome?.type === "interrupt") {
      for (const { id } of event.outcome.interrupts) this.interruptIds.add(id);
    }
  }

  async #reload(): Promise<void> {
    this.page = new Page(this.threadId);
    for (let count = 0; count < MAX_REQUESTS; count++) {
      const { events, whole } = await this.#send("/connect", this.page.request({}));
      if (whole && !lostItsStore(events)) return this.page.take(events);
      await backOff(count);
    }
    this.findings.push(["stuck", "The thread could not be reloaded."]);
  }

  #runCards(events: readonly Event[]): boolean {
    const due = this.page.dueCalls();
    for (const call of due) {
      const ticket = ticketIn(JSON.parse(call.function.arguments));
      const turn = this.#director.tickets.get(ticket)?.turn ?? [];
      this.findings.push(...checkHandover(call, turn, events, this.page.messages));
      const receipt = `shown ${randomUUID()}`;
      this.cardEffects.push({
        threadId: this.threadId,
        ticket,
        kind: "card",
        amount: PLANNED_AMOUNT,
        receipt,
        at: Date.now(),
      });
      this.page.addResult(call.id, receipt);
    }
    return due.length > 0;
  }

  #answer(): ResumeEntry[] {
    const resume = this.page.interrupts.map((interrupt) => this.#answerTo(interrupt));
    this.page.answer(resume);
    return resume;
  }

  #answerTo({ id: interruptId, reason, message: ticket = "" }: Interrupt): ResumeEntry {
    const { verdict, ms } = this.#director.tickets.get(ticket)?.act ?? {};
    const resolved = (payload: object): ResumeEntry => ({ interruptId, status: "resolved", payload });
    if (verdict === "deny" && reason === "tool_call") return resolved({ approved: false });
    if (verdict !== "approve" && verdict !== "edit") return { interruptId, status: "cancelled" };
    const amount = verdict === "edit" ? EDITED_AMOUNT : PLANNED_AMOUNT;
    this.approved.set(ticket, amount);
    if (reason !== "tool_call") return resolved({ amount });
    return resolved({ approved: true, ...(verdict === "edit" && { editedArgs: { ticket, amount, ms } }) });
  }
}

function lostItsStore(events: readonly Event[]): boolean {
  return errorOf(events) === "store_failed" || errorOf(events) === "lease_lost";
}

function backOff(count: number): Promise<void> {
  return sleep(Math.min(5 * count ** 2, SLOWEST_RETRY_MS));
}
