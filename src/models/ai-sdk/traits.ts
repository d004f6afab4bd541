/** What providers refuse and their AI SDK packages do not repair. */
import type { AttachmentLimit, AttachmentPolicy } from "../repairs/attachments.ts";
import { NINE_ALPHANUMERICS } from "../repairs/identifiers.ts";
import { isText } from "../repairs/media-type.ts";
import type { AiSdkOptions } from "./options.ts";
import type { LanguageModel, ProviderOptions, SupportedUrls } from "./spec.ts";

const MB = 1024 * 1024;

export interface Traits {
  callId: RegExp;
  /** Takes cache points, text in the same message as results, a failure flag on results and a thinking budget. */
  isAnthropic: boolean;
  userAfterResults: boolean;
  image: AttachmentLimit;
  totalBytes: number;
  providerOptions: ProviderOptions;
}

const COMMON: Traits = {
  // Anthropic's characters and OpenAI's length.
  callId: /^[\w-]{1,40}$/,
  isAnthropic: false,
  userAfterResults: true,
  image: { count: 20 },
  totalBytes: 14 * MB,
  providerOptions: {},
};

/** Every row that matches "provider model" applies. */
const KNOWN: readonly [RegExp, Partial<Traits>][] = [
  [/^\S*(anthropic|openai)/, { totalBytes: 22 * MB }],
  [/^\S*anthropic/, { isAnthropic: true }],
  [/claude/, { image: { count: 20, bytes: 3.75 * MB, pixels: 8000 } }],
  [/mistral/, { callId: NINE_ALPHANUMERICS, userAfterResults: false }],
  // Stored items are replayed by their ids alone, so a thread would break for good once they expire.
  [/^openai\.responses/, { providerOptions: { openai: { store: false } } }],
];

export function traitsOf({ provider, modelId }: LanguageModel): Traits {
  const rows = KNOWN.filter(([pattern]) => pattern.test(`${provider} ${modelId}`.toLowerCase()));
  return Object.assign({}, COMMON, ...rows.map(([, row]) => row));
}

export function attachmentPolicy(traits: Traits, options: AiSdkOptions, supported: SupportedUrls): AttachmentPolicy {
  const { media = ["image", "document"], allowUrl } = options;
  return {
    limitFor(type) {
      const isOfficeFile = type.kind === "document" && type.format !== "pdf" && !isText(type);
      if (isOfficeFile || !media.includes(type.kind)) return undefined;
      return type.kind === "image" ? traits.image : {};
    },
    totalBytes: traits.totalBytes,
    allowsUrl: (url, { mimeType }) => canFetch(supported, url, mimeType) && allowUrl?.(url) === true,
  };
}

/** The keys are media types, which may end in a wildcard. */
function canFetch(supported: SupportedUrls, url: URL, mimeType: string): boolean {
  return Object.entries(supported).some(
    ([type, patterns]) =>
      mimeType.startsWith(type.replace(/\*.*/, "")) && patterns.some((pattern) => pattern.test(url.href.toLowerCase())),
  );
}
