import { useFrontendTool } from "@copilotkit/react-core/v2";
import { useState } from "react";
import { z } from "zod";
import { ORDERS } from "../desk/data.ts";

export function Orders() {
  const [shown, setShown] = useState<string>();
  useFrontendTool({
    name: "show_order",
    description: "Highlight an order on the customer's screen",
    parameters: z.object({ orderId: z.string() }),
    // Returning nothing makes an empty result, which Bedrock refuses. The side panel shows the repair.
    handler: async ({ orderId }) => setShown(orderId),
  });
  return (
    <section aria-label="Orders">
      <h2>Orders</h2>
      <ul className="rows">
        {ORDERS.map(({ id, item, total }) => (
          <li key={id} aria-current={id === shown}>
            <span>
              <code>{id}</code> {item}
            </span>
            <small>${total}</small>
          </li>
        ))}
      </ul>
    </section>
  );
}
