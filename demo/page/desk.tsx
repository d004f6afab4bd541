import { Chat } from "./chat.tsx";
import { Inspector } from "./inspector.tsx";
import { Orders } from "./orders.tsx";
import { Threads, useThreadId } from "./threads.tsx";
import { TicketCard } from "./ticket.tsx";

export function Desk({ modelId }: { modelId?: string }) {
  const threadId = useThreadId();
  return (
    <div className="desk">
      <header>
        <h1>
          Support desk <small>turnbridge and CopilotKit</small>
        </h1>
        <p className="badge">{modelId ? `Bedrock: ${modelId}` : "Bedrock emulator: scripted replies, real tools"}</p>
      </header>
      <aside className="side">
        <TicketCard />
        <Orders key={threadId} />
        <Threads current={threadId} />
      </aside>
      <Chat threadId={threadId} />
      <Inspector key={threadId} />
    </div>
  );
}
