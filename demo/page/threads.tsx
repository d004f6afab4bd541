import { useAgent } from "@copilotkit/react-core/v2";
import { useEffect, useState, useSyncExternalStore } from "react";

interface Thread {
  threadId: string;
  title?: string;
  paused: boolean;
}

/** The thread's id is the address's fragment, so a reload and the back button keep their place. */
export function useThreadId(): string {
  return useSyncExternalStore(onHashChange, () => {
    if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
    return location.hash.slice(1);
  });
}

function onHashChange(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function Threads({ current }: { current: string }) {
  const { agent } = useAgent({ updates: [] });
  const [threads, setThreads] = useState<Thread[]>([]);
  useEffect(() => {
    async function refresh() {
      // The chat reports a server that is down. The list keeps what it has.
      const response = await fetch("/agent/threads?limit=20").catch(() => undefined);
      if (response?.ok) setThreads((await response.json()).threads);
    }
    return agent.subscribe({ onRunFinalized: () => void refresh() }).unsubscribe;
  }, [agent]);

  return (
    <nav aria-label="Threads">
      <h2>
        Threads
        <button type="button" onClick={() => location.assign(`#${crypto.randomUUID()}`)}>
          New thread
        </button>
      </h2>
      <ul className="rows">
        {threads.map(({ threadId, title, paused }) => (
          <li key={threadId} aria-current={threadId === current}>
            <a href={`#${threadId}`}>{title ?? "Untitled"}</a>
            {paused && <small className="badge">paused</small>}
          </li>
        ))}
      </ul>
    </nav>
  );
}
