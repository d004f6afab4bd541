/** Renders turns as AI SDK messages, with all of a turn's results in one tool message right after it. */
import type { AnsweredCall, ReasoningPart, TextPart, ValidTurn } from "../../history/transcript.ts";
import { type Attachment, movedNote, type ReadContent } from "../repairs/attachments.ts";
import { callIds, type ToolNames } from "../repairs/identifiers.ts";
import { isText } from "../repairs/media-type.ts";
import {
  append,
  isFrom,
  type ModelName,
  providerCallAsText,
  RESULTS_RECEIVED,
  TOOL_FAILED,
  textBeforeCalls,
  type ValidAssistantTurn,
  withoutTrailingReasoning,
  writeTurns,
} from "../repairs/turns.ts";
import { wellFormed } from "../repairs/unicode.ts";
import type { LanguageModel, Native, PromptMessage, PromptPart, ProviderOptions } from "./spec.ts";
import type { Traits } from "./traits.ts";

export interface PromptSetting {
  model: ModelName;
  version: LanguageModel["specificationVersion"];
  traits: Traits;
  names: ToolNames;
  providerTools: readonly string[];
  readContent: ReadContent;
}

export function renderPrompt(turns: readonly ValidTurn[], setting: PromptSetting): PromptMessage[] {
  return writeTurns(turns, setting.readContent, new PromptWriter(setting));
}

class PromptWriter {
  readonly messages: PromptMessage[] = [];
  readonly #setting: PromptSetting;
  readonly #idOf: ReturnType<typeof callIds>;

  constructor(setting: PromptSetting) {
    this.#setting = setting;
    this.#idOf = callIds(setting.traits.callId);
  }

  addUser(parts: readonly (TextPart | Attachment)[]): void {
    const { traits, version } = this.#setting;
    if (!traits.userAfterResults && this.messages.at(-1)?.role === "tool") {
      append(this.messages, "assistant", [promptText(RESULTS_RECEIVED)]);
    }
    const content = parts.map((part) => (part.type === "text" ? promptText(part.text) : promptFile(part, version)));
    append(this.messages, "user", content);
  }

  addAssistant(turn: ValidAssistantTurn): void {
    const isOwn = isFrom(turn, this.#setting.model);
    const content: PromptPart[] = [];
    const results: PromptPart[] = [];
    const moved: Attachment[] = [];
    for (const part of textBeforeCalls(turn.parts)) {
      const native: Native = (isOwn && part.native) || {};
      if (part.type === "text") content.push(promptText(part.text, native.options));
      else if (part.type === "reasoning") content.push(...(isOwn ? [promptReasoning(part, native)] : []));
      else if (part.runBy === "provider") content.push(...this.#providerCall(part, native));
      else {
        const toolCallId = this.#idOf(part.nativeId, isOwn);
        const call = { toolCallId, toolName: this.#setting.names.toWire(part.name), providerOptions: native.options };
        content.push({ type: "tool-call", ...call, input: wellFormed(part.input) });
        results.push({ type: "tool-result", ...call, output: this.#output(part, moved) });
      }
    }
    append(this.messages, "assistant", withoutTrailingReasoning(content));
    append(this.messages, "tool", results);
    if (moved.length > 0) this.addUser(moved);
  }

  /** Attachments are put on `moved`, because several providers would show the model their base64 as text. */
  #output({ result }: AnsweredCall, moved: Attachment[]): { type: string; value: string } {
    const lines = result.isError && !this.#setting.traits.isAnthropic ? [TOOL_FAILED] : [];
    for (const part of this.#setting.readContent(result.content)) {
      if (part.type === "attachment") moved.push(part);
      lines.push(part.type === "text" ? part.text : movedNote(part));
    }
    return { type: result.isError ? "error-text" : "text", value: lines.join("\n").toWellFormed() };
  }

  /** The provider's own call goes back as it came, with its result in the same message, while that tool is on offer. */
  #providerCall(part: AnsweredCall, { options, result }: Native): PromptPart[] {
    if (!result || !this.#setting.providerTools.includes(part.name)) return [promptText(providerCallAsText(part))];
    const call = { toolCallId: this.#idOf(part.nativeId, true), toolName: part.name };
    const output = { type: part.result.isError ? "error-json" : "json", value: result.value };
    return [
      { type: "tool-call", ...call, input: part.input, providerExecuted: true, providerOptions: options },
      { type: "tool-result", ...call, output, providerOptions: result.options },
    ];
  }
}

function promptText(text: string, providerOptions?: ProviderOptions): PromptPart {
  return { type: "text", text: text.toWellFormed(), providerOptions };
}

function promptReasoning({ text }: ReasoningPart, { customKind, options: providerOptions }: Native): PromptPart {
  return customKind
    ? { type: "custom", kind: customKind, providerOptions }
    : { type: "reasoning", text, providerOptions };
}

/** Few providers take a text file as a file, and all take text. V4 tags a file's data with its kind. */
function promptFile(attachment: Attachment, version: PromptSetting["version"]): PromptPart {
  const { source, mimeType: mediaType } = attachment;
  const filename = attachment.filename?.toWellFormed();
  if ("url" in source) {
    return {
      type: "file",
      mediaType,
      filename,
      data: version === "v3" ? source.url : { type: "url", url: source.url },
    };
  }
  if (isText(attachment)) return promptText(`[Attached file: ${filename ?? mediaType}]\n${source.bytes.toString()}`);
  const data = source.bytes.toString("base64");
  return { type: "file", mediaType, filename, data: version === "v3" ? data : { type: "data", data } };
}

/** After results it joins the last one, since a user message would read as a new question. Anthropic joins the two. */
export function appendPageContext(messages: PromptMessage[], text: string, { isAnthropic }: Traits): void {
  const last = messages.at(-1)?.content.at(-1);
  if (last?.type === "tool-result" && !isAnthropic) last.output.value += `\n\n${text.toWellFormed()}`;
  else append(messages, "user", [promptText(text)]);
}
