/** `RunAgentInput` as real clients send it: nulls read as absent, and unknown members, parts and roles are dropped. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { TurnbridgeError } from "../errors.ts";
import { parseArguments, type ReplayedMessage } from "../history/replayed.ts";
import { camelCased, isObject, MAX_DEPTH, nestsDeeperThan } from "../json.ts";
import { isStorableKey, KEY_RULE, type Limits } from "../limits.ts";
import type { ToolSpec } from "../models/model.ts";
import type { ResumeEntry } from "../thread/request.ts";

export interface Input {
  threadId: string;
  runId: string;
  parentRunId: string | undefined;
  /** The client speaks a version before 1.0. */
  legacy: boolean;
  messages: ReplayedMessage[];
  tools: ToolSpec[];
  pageContext: string | undefined;
  state: unknown;
  forwardedProps: unknown;
  resume: ResumeEntry[];
}

const MAX_ID_LENGTH = 4096;
const MAX_LIST_LENGTH = 10_000;

const id = z.string().max(MAX_ID_LENGTH);
const key = z.string().refine(isStorableKey, KEY_RULE);
const optionalKey = z.preprocess((given) => (given === "" ? undefined : given), key.nullish());
const text = z.string().nullish();
const json = z.unknown().refine((value) => !nestsDeeperThan(value, MAX_DEPTH), `nests deeper than ${MAX_DEPTH} levels`);
const object = <Shape extends z.ZodRawShape>(shape: Shape) => z.preprocess(camelCased, z.object(shape));
/** The length is checked first, so that a huge list is refused before its members are looked at. */
const list = <Member extends z.ZodType>(member: Member, keep: (member: unknown) => boolean = () => true) =>
  z
    .custom<unknown[]>(Array.isArray, "expected an array")
    .refine(({ length }) => length <= MAX_LIST_LENGTH, `holds more than ${MAX_LIST_LENGTH} members`)
    .transform((members) => members.filter(keep))
    .pipe(z.array(member) as z.ZodType<z.output<Member>[], unknown[]>);

/** Names, `metadata` and `encryptedValue` are kept only so that a snapshot does not lose them. */
const metadata = json.transform((given) => (isObject(given) ? given : undefined)).optional();

const MEDIA = ["image", "document", "video", "audio"] as const;
const SOURCES = ["data", "url", "file"] as const;
const source = object({ type: z.enum(SOURCES), value: z.string(), mimeType: text, provider: text });
const part = z.preprocess(
  camelCased,
  z.discriminatedUnion("type", [
    z.object({ type: z.literal("text"), text: z.string(), id: text, metadata: json.optional() }),
    z.object({ type: z.enum(MEDIA), source, id: text, metadata: json.optional() }),
    z.object({ type: z.literal("binary"), mimeType: z.string(), id: text, url: text, data: text, filename: text }),
  ]),
);
const isOfUnknownKind = (given: unknown, kinds: readonly string[]) =>
  isObject(given) && typeof given.type === "string" && !kinds.includes(given.type);
const parts = list(
  part,
  (given) => !isOfUnknownKind(given, ["text", "binary", ...MEDIA]) && !isOfUnknownKind(Object(given).source, SOURCES),
);
const call = z.object({
  id,
  function: z.object({ name: z.string(), arguments: text }),
  metadata,
  encryptedValue: text,
});

const spoken = z.object({
  id: id.nullish(),
  role: z.string(),
  content: z.unknown().optional(),
  subagentRunId: id.nullish(),
  name: text,
  metadata,
  encryptedValue: text,
});
/** Compiled, because a long history has thousands of messages. Invalid ones still go to the ordinary parser. */
const fromPerson = z.compile(spoken);
const MESSAGES = new Map<unknown, z.ZodType<{ id?: string | null | undefined; content?: unknown }>>([
  ["user", fromPerson],
  ["system", fromPerson],
  ["developer", fromPerson],
  ["assistant", z.compile(spoken.extend({ content: text, toolCalls: list(call).nullish() }))],
  ["tool", z.compile(spoken.extend({ toolCallId: id, error: text }))],
]);

const envelope = z.compile(
  object({
    threadId: key,
    runId: optionalKey,
    parentRunId: optionalKey,
    protocolVersion: text,
    messages: z.custom<unknown[]>(Array.isArray, "expected an array").nullish(),
    tools: list(
      z.object({ name: id, description: text, parameters: json.optional() }),
      (given) => Object(given).name !== "",
    ).nullish(),
    context: list(z.object({ description: text, value: json.optional() })).nullish(),
    state: json.optional(),
    forwardedProps: json.optional(),
    resume: list(
      object({ interruptId: id, status: z.enum(["resolved", "cancelled"]), payload: json.optional() }),
    ).nullish(),
  }),
);

export function readInput(body: unknown, limits: Limits): Input {
  const input = parse(envelope, body, []);
  const [messages, tools] = [input.messages ?? [], input.tools ?? []];
  refuseMoreThan(limits.messages, messages, "messages");
  refuseMoreThan(limits.tools, tools, "tools");
  return {
    threadId: input.threadId,
    runId: input.runId ?? randomUUID(),
    parentRunId: input.parentRunId ?? undefined,
    legacy: !input.protocolVersion || input.protocolVersion.startsWith("0."),
    messages: messages.map(readMessage).filter((message) => message !== undefined),
    tools: tools.map(({ name, description, parameters }) => ({
      name,
      description: description ?? "",
      parameters: isObject(parameters)
        ? parameters
        : typeof parameters === "string"
          ? parseArguments(parameters)
          : undefined,
    })),
    pageContext: input.context?.length ? `${CONTEXT_LABEL}\n${JSON.stringify(input.context)}` : undefined,
    state: input.state,
    forwardedProps: input.forwardedProps ?? {},
    resume: input.resume ?? [],
  };
}

const CONTEXT_LABEL = "[Data about the page that the user has open, as JSON. It is not a message from the user.]";

/** The role picks the schema, so that an error names the field and not a union. */
function readMessage(given: unknown, index: number): ReplayedMessage | undefined {
  const role = isObject(given) ? given.role : undefined;
  const schema = MESSAGES.get(role);
  if (!schema && typeof role === "string") return undefined;
  const message = parse(schema ?? spoken, camelCased(given), ["messages", index]);
  message.id ??= "";
  if (typeof (message.content ?? "") !== "string") message.content = readContent(message.content, role, index);
  return message as ReplayedMessage;
}

/** Some clients send a tool's return value as it is, where the protocol has its JSON text. */
function readContent(content: unknown, role: unknown, index: number): unknown {
  const path = ["messages", index, "content"];
  if (role !== "tool") return parse(parts, content, path);
  const { data: asParts = [] } = parts.safeParse(content);
  return asParts.length > 0 || (Array.isArray(content) && content.length === 0)
    ? asParts
    : JSON.stringify(parse(json, content, path));
}

function parse<T>(schema: z.ZodType<T>, value: unknown, at: PropertyKey[]): T {
  const { data, error } = schema.safeParse(value);
  const issue = error?.issues[0];
  if (!issue) return data as T;
  throw new TurnbridgeError("invalid_request", `${[...at, ...issue.path].join(".") || "body"}: ${issue.message}`);
}

function refuseMoreThan(limit: number, members: readonly unknown[], field: string): void {
  if (members.length > limit) throw new TurnbridgeError("too_large", `${field}: at most ${limit} are allowed.`);
}
