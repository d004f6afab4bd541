import {
  CopilotChat,
  useAgent,
  useConfigureSuggestions,
  useCopilotKit,
  useDefaultRenderTool,
  useInterrupt,
} from "@copilotkit/react-core/v2";
import { useEffect, useState } from "react";
import { PROMPTS } from "../desk/data.ts";
import { Pause } from "./pause.tsx";

const LABELS = { chatDisclaimerText: "Reload the page or restart the server at any point." };
const WITHOUT_TOOLBAR = { toolbar: () => null };
const MESSAGE_VIEW = { assistantMessage: WITHOUT_TOOLBAR, userMessage: WITHOUT_TOOLBAR };

export function Chat({ threadId }: { threadId: string }) {
  const { agent } = useAgent();
  const failure = useFailure();
  useConfigureSuggestions({ suggestions: Object.values(PROMPTS), available: "always" });
  useDefaultRenderTool({
    render: ({ name, parameters, result }) => (
      <p className="call" title={result}>
        <span>{result === undefined ? "no result yet" : "answered"}</span>
        <b>{name}</b> {JSON.stringify(parameters)}
      </p>
    ),
  });
  useInterrupt({
    render: ({ interrupts, resolve, cancel }) => (
      <div>
        {interrupts.map((interrupt) => (
          <Pause
            key={interrupt.id}
            interrupt={interrupt}
            onAnswer={(answer) => resolve(answer, interrupt.id)}
            onCancel={() => cancel(interrupt.id)}
          />
        ))}
      </div>
    ),
  });
  return (
    <main>
      {failure && <p role="alert">{failure}</p>}
      {agent.messages.length === 0 && (
        <div className="welcome">
          <h2>How can we help?</h2>
          Pick a prompt. The dark panel shows what passes between this page and the server.
        </div>
      )}
      <CopilotChat threadId={threadId} labels={LABELS} messageView={MESSAGE_VIEW} />
    </main>
  );
}

/** Why the last request failed, until the next one starts. */
function useFailure(): string | undefined {
  const { copilotkit } = useCopilotKit();
  const { agent } = useAgent({ updates: [] });
  const [failure, setFailure] = useState<string>();
  useEffect(() => {
    return copilotkit.subscribe({
      onAgentRunStarted: () => setFailure(undefined),
      onError: ({ error }) =>
        setFailure(
          agent.pendingInterrupts.length > 0 ? "Answer the form first. Your message goes with it." : error.message,
        ),
    }).unsubscribe;
  }, [copilotkit, agent]);
  return failure;
}
