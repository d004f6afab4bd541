import { createAgent, type Model, type ToolContext, ToolError, tool } from "turnbridge";
import { z } from "zod";
import { ORDERS, PRIORITIES, type Ticket, ticketSchema } from "./data.ts";

type DeskContext = ToolContext<unknown, Ticket>;

const lookupOrder = tool({
  name: "lookup_order",
  description: "Look up an order's item, total and status",
  input: z.object({ orderId: z.string() }),
  idempotent: true,
  run: ({ orderId }) => {
    const { item, total, status } = findOrder(orderId);
    return `Order ${orderId} (${item}, $${total}) is ${status}.`;
  },
});

const refund = tool({
  name: "refund",
  description: "Refund some or all of an order, in dollars",
  input: z.object({ orderId: z.string(), amount: z.number().positive() }),
  needsApproval: true,
  approvalMessage: ({ orderId }) => `Refund order ${orderId}?`,
  run: ({ orderId, amount }, ctx: DeskContext) => {
    const { total } = findOrder(orderId);
    if (amount > total) throw new ToolError(`Order ${orderId} cost only $${total}.`);
    return note(ctx, `Refunded $${amount} on order ${orderId}.`);
  },
});

const escalate = tool({
  name: "escalate",
  description: "Raise the ticket's priority by one step",
  run: (_, ctx: DeskContext) => {
    const from = ctx.state.priority;
    const to = PRIORITIES[PRIORITIES.indexOf(from) + 1];
    if (!to) throw new ToolError(`The ticket is already ${from}.`);
    ctx.setState((ticket) => ({ ...ticket, priority: to }));
    return note(ctx, `Raised the priority from ${from} to ${to}.`);
  },
});

const bookDelivery = tool({
  name: "book_delivery",
  description: "Book a delivery. It asks the customer for a time.",
  input: z.object({ orderId: z.string() }),
  run: async ({ orderId }, ctx: DeskContext) => {
    const { item } = findOrder(orderId);
    const { slot } = await ctx.interrupt({
      name: "slot",
      message: `When should the courier bring the ${item.toLowerCase()}?`,
      schema: z.object({ slot: z.enum(["Monday morning", "Tuesday evening", "Friday noon"]) }),
    });
    return note(ctx, `Booked order ${orderId} for ${slot}.`);
  },
});

export function supportAgent(model: Model) {
  const courier = createAgent({
    name: "courier",
    description: "Arranges deliveries",
    model,
    instructions: "You arrange deliveries. Book one, then report in one sentence.",
    tools: [bookDelivery],
  });
  return createAgent({
    name: "support",
    model,
    instructions: "You work at a furniture shop's support desk. Be brief. Returns are free for 30 days.",
    tools: [lookupOrder, refund, escalate, courier.asTool()],
    state: ticketSchema,
  });
}

function findOrder(id: string) {
  const order = ORDERS.find((order) => order.id === id);
  if (!order) throw new ToolError(`There is no order ${id}.`);
  return order;
}

function note(ctx: DeskContext, text: string): string {
  ctx.setState((ticket) => ({ ...ticket, notes: [...ticket.notes, text] }));
  return text;
}
