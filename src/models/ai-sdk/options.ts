import type { MediaKind } from "../repairs/attachments.ts";
import type { ProviderOptions } from "./spec.ts";

/** Passed to the model as they are, under the AI SDK's names. */
export interface CallSettings {
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  stopSequences?: string[];
  seed?: number;
  headers?: Record<string, string | undefined>;
  /** V4 models only. */
  reasoning?: "provider-default" | "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
  providerOptions?: ProviderOptions;
}

export interface AiSdkOptions extends CallSettings {
  /** Tools that the provider runs itself, by name, such as `{ web_search: openai.tools.webSearch() }`. */
  providerTools?: Record<string, object>;
  /** Cache points for Anthropic. On by default. */
  cache?: boolean | { ttl: "5m" | "1h" };
  /** The kinds of attachment that the model reads. By default images and documents. */
  media?: MediaKind[];
  /** Whether the provider may fetch an attachment from this address, if it can. By default never. */
  allowUrl?: (url: URL) => boolean;
}
