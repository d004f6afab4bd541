import { useAgent } from "@copilotkit/react-core/v2";
import { PRIORITIES, ticketSchema } from "../desk/data.ts";

export function TicketCard() {
  const { agent } = useAgent();
  const ticket = ticketSchema.parse(agent.state);
  return (
    <section aria-label="Ticket">
      <h2>
        Ticket <small>shared state</small>
      </h2>
      <label className="priority">
        Priority
        <select
          value={ticket.priority}
          disabled={agent.isRunning}
          onChange={({ target }) => agent.setState({ ...ticket, priority: target.value })}
        >
          {PRIORITIES.map((priority) => (
            <option key={priority}>{priority}</option>
          ))}
        </select>
      </label>
      <ul className="notes">
        {ticket.notes.map((note, index) => (
          <li key={index}>{note}</li>
        ))}
      </ul>
    </section>
  );
}
