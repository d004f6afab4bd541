export { aiSdk } from "../models/ai-sdk/model.ts";
export type { AiSdkOptions } from "../models/ai-sdk/options.ts";
export type { LanguageModel } from "../models/ai-sdk/spec.ts";
