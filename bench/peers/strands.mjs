// @ag-ui/aws-strands, on the Strands SDK. It keeps its threads in memory.
import { StrandsAgent } from "@ag-ui/aws-strands";
import { createStrandsApp } from "@ag-ui/aws-strands/server";
import { Agent, BedrockModel, tool } from "@strands-agents/sdk";
import { z } from "zod";
import { forecast, INSTRUCTIONS, MODEL_ID, serve } from "../common.mjs";

const inputSchema = z.object({ city: z.string() });
const lookup = tool({ name: "lookup", description: "Gets a forecast", inputSchema, callback: forecast });
const model = new BedrockModel({ modelId: MODEL_ID });
const agent = new Agent({ model, systemPrompt: INSTRUCTIONS, tools: [lookup], printer: false });

serve(await createStrandsApp(new StrandsAgent({ agent, name: "weather" }), { path: "/agent" }));
