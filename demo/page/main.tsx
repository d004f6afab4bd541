import { CopilotKitProvider } from "@copilotkit/react-core/v2";
import "@copilotkit/react-core/v2/styles.css";
import { createRoot } from "react-dom/client";
import { HttpAgent } from "turnbridge/client";
import { Desk } from "./desk.tsx";
import "./style.css";

const agents = { default: new HttpAgent({ url: "/agent" }) };
const { modelId } = await (await fetch("/model")).json();

createRoot(document.getElementById("root") as HTMLElement).render(
  <CopilotKitProvider agents__unsafe_dev_only={agents} enableInspector={false}>
    <Desk modelId={modelId} />
  </CopilotKitProvider>,
);
