/** Answers the emulator's requests from the plans. Like a real model, it goes by the request alone. */
import type { BedrockAnswer, BedrockRequest, Block } from "turnbridge/testing";
import { blocksOf, pick } from "../../src/testing/bedrock/request.ts";
import type { Act, Step } from "./plan.ts";

export interface Ticket {
  id: string;
  threadId: string;
  act: Act;
  /** Where the call stands in its plan. A model that is asked twice issues two tickets for one place. */
  place: string;
  task: string;
  step: number;
  /** The tickets of the same turn. */
  turn: Ticket[];
  /** The ids and results with which later requests showed this call to the model. */
  shownIds: Set<string>;
  /** Each with the time when it was last shown. */
  shownResults: Map<string, number>;
}

interface Task {
  threadId: string;
  steps: Step[];
  /** The user messages of the last request that had this task to do. */
  heard?: string[];
}

export const PLANNED_AMOUNT = 1;

export const finished = (task: string) => `Finished ${task}.`;
export const nativeIdOf = (ticket: string) => `native_${ticket}`;

/** A sub-agent's task is named after the ticket of its call. */
export function ticketIn(input: unknown): string {
  const { ticket, input: task } = input as { ticket?: string; input?: string };
  return ticket ?? task ?? "";
}

export class Director {
  readonly tickets = new Map<string, Ticket>();
  /** By the text of the user message that asks for them. */
  readonly tasks = new Map<string, Task>();
  readonly #broken = new Set<Step>();

  readonly reply = (request: BedrockRequest): BedrockAnswer => {
    const fromUser = request.messages.flatMap(({ role, content }) => (role === "user" ? content : []));
    const heard = pick(fromUser, "text").filter((text) => this.tasks.has(text));
    const name = heard.at(-1) ?? "";
    const task = this.tasks.get(name);
    if (!task) throw new Error("The request holds no message of the user's.");
    task.heard = heard;

    const done = this.#callsIn(request).filter((ticket) => ticket.task === name);
    const index = Math.max(-1, ...done.map(({ step }) => step)) + 1;
    const step = task.steps[index];
    if (!step) return { blocks: [{ text: finished(name) }] };
    const cut = step.breaks && !this.#broken.has(step);
    if (cut) this.#broken.add(step);
    const turn: Ticket[] = [];
    for (const [position, act] of step.acts.entries()) {
      const place = `${this.tickets.get(name)?.place ?? name}/${index}.${position}`;
      turn.push(this.#issue({ threadId: task.threadId, act, place, task: name, step: index, turn }));
    }
    return { blocks: [...OPENINGS[step.opening], ...turn.map(callFor)], cut };
  };

  #issue(about: Omit<Ticket, "id" | "shownIds" | "shownResults">): Ticket {
    const id = `ticket${this.tickets.size}`;
    const ticket: Ticket = { id, ...about, shownIds: new Set(), shownResults: new Map() };
    this.tickets.set(id, ticket);
    if (about.act.steps) this.tasks.set(id, { threadId: about.threadId, steps: about.act.steps });
    return ticket;
  }

  /** Also notes how the request shows each of them. */
  #callsIn(request: BedrockRequest): Ticket[] {
    const results = new Map(blocksOf(request, "toolResult").map(({ toolUseId, content }) => [toolUseId, content]));
    return blocksOf(request, "toolUse").flatMap(({ toolUseId, input }) => {
      const ticket = this.tickets.get(ticketIn(input));
      ticket?.shownIds.add(toolUseId);
      ticket?.shownResults.set(results.get(toolUseId)?.[0]?.text ?? "", Date.now());
      return ticket ?? [];
    });
  }
}

const OPENINGS: Record<Step["opening"], Block[]> = {
  nothing: [],
  text: [{ text: ["One ", "moment."] }],
  reasoning: [{ reasoning: ["Let me ", "think."] }],
};

function callFor({ id, act: { tool, ms } }: Ticket): Block {
  const json = JSON.stringify(tool === "delegate" ? { input: id } : { ticket: id, amount: PLANNED_AMOUNT, ms });
  return { tool, id: nativeIdOf(id), rawInput: [json.slice(0, 14), json.slice(14)] };
}
