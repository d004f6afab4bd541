/** What differs between the models on Bedrock. */
import { TurnbridgeError } from "../../errors.ts";
import type { MediaKind } from "../repairs/attachments.ts";
import { NINE_ALPHANUMERICS } from "../repairs/identifiers.ts";
import type { BedrockOptions } from "./options.ts";

export interface Traits {
  callId: RegExp;
  /** `any` can force a call, but not name the tool. */
  forcing: "tool" | "any" | "none";
  /** Where cache points may go. `text` is the system prompt and messages of nothing but text. */
  caching: "anywhere" | "text" | "none";
  /** Takes Anthropic's `thinking` field. */
  thinking: boolean;
  signedReasoning: boolean;
  resultStatus: boolean;
  /** A schema's root may hold only `type`, `properties` and `required`. */
  plainSchemaRoot: boolean;
  textBesideCalls: boolean;
  /** Text and images may share a message with results. */
  contentBesideResults: boolean;
  media: readonly MediaKind[];
  mediaInResults: readonly MediaKind[];
}

/** For a model that nothing is known of. */
const CAUTIOUS: Traits = {
  // Converse also allows `.` and `:`, but Claude does not.
  callId: /^[\w-]{1,64}$/,
  forcing: "none",
  caching: "none",
  thinking: false,
  signedReasoning: true,
  resultStatus: false,
  plainSchemaRoot: false,
  textBesideCalls: true,
  contentBesideResults: false,
  media: ["image", "document"],
  mediaInResults: [],
};

export type FamilyName = "claude" | "nova" | "llama" | "mistral" | "deepseek" | "gpt-oss";

/** Every row that matches a model's id applies, in order. */
const KNOWN: readonly [RegExp, Partial<Traits>][] = [
  [/claude|nova/, { resultStatus: true, contentBesideResults: true }],
  [/claude/, { caching: "anywhere", thinking: true, mediaInResults: ["image", "document"] }],
  [/claude-(instant|v2|3-(haiku|sonnet|opus|5-sonnet))/, { caching: "none" }],
  // From Fable 5.1 and Opus 5.5 on, Claude refuses to be forced.
  [/claude-(3|[a-z]+-4|[a-z]+-5(?!-\d\b))/, { forcing: "tool" }],
  [/nova/, { forcing: "tool", caching: "text", plainSchemaRoot: true }],
  [/nova/, { media: ["image", "document", "video"], mediaInResults: ["image"] }],
  [/nova-micro/, { media: [] }],
  [/llama/, { mediaInResults: ["image", "document"] }],
  [/mistral/, { callId: NINE_ALPHANUMERICS, mediaInResults: ["document"] }],
  [/mistral-large/, { forcing: "any" }],
  [/voxtral/, { media: ["audio"] }],
  [/deepseek|gpt-oss/, { signedReasoning: false, media: ["document"] }],
];

export function traitsOf(modelId: string, { family, media, cache }: BedrockOptions): Traits {
  const rows = KNOWN.filter(([pattern]) => pattern.test(family ?? modelId));
  if (family !== undefined && rows.length === 0) {
    const names = "claude, nova, llama, mistral, deepseek or gpt-oss";
    throw new TurnbridgeError("misconfigured", `family must name ${names}. Leave it out for any other model.`);
  }
  const traits: Traits = Object.assign({}, CAUTIOUS, ...rows.map(([, row]) => row));
  if (media) traits.media = media;
  if (cache === false) traits.caching = "none";
  else if (cache && traits.caching === "none") traits.caching = "text";
  return traits;
}

const UNREAD_MEDIA = /(?:doesn't|does not) support (?:the )?(image|document|video|audio)(?:s\b| content block)/;

/**
 * Reads from a refusal what the table got wrong, since models come out faster than it can follow them. Each lesson
 * takes something away for good, so a request is sent again only a few times.
 */
export function lessonFrom(refusal: string, traits: Traits): Partial<Traits> | undefined {
  if (traits.textBesideCalls && refusal.includes("Conversation blocks and tool use blocks cannot")) {
    return { textBesideCalls: false };
  }
  if (traits.forcing !== "none" && /support the toolConfig\.toolChoice|tool_choice: .* not supported/.test(refusal)) {
    return { forcing: "none" };
  }
  if (traits.caching !== "none" && /allow prompt caching|\[cachePoint\] is not|the cachePoint field/.test(refusal)) {
    return { caching: "none" };
  }
  const unread = UNREAD_MEDIA.exec(refusal)?.[1];
  const media = traits.media.filter((kind) => kind !== unread);
  return media.length < traits.media.length ? { media } : undefined;
}
