import { once } from "node:events";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { conform } from "../../loop/shapes.ts";
import { only } from "../../models/shapes.ts";
import { newScript, nextAnswer, type Reply, type Script, type ScriptOptions } from "../script.ts";
import { SCRIPT_OPTIONS } from "../script-shapes.ts";
import { answerShape, type BedrockAnswer, type BedrockException, exceptionOf, framesOf } from "./answer.ts";
import { callsStandAlone, familyRules } from "./family-rules.ts";
import { type HttpRequest, type HttpResponse, listen } from "./listener.ts";
import { MEDIA_RULES } from "./media-rules.ts";
import { type BedrockRequest, blocksOf, type Rule } from "./request.ts";
import { COMMON_RULES } from "./rules.ts";

export interface BedrockEmulatorOptions extends ScriptOptions<BedrockRequest, BedrockAnswer> {
  replies?: readonly Reply<BedrockRequest, BedrockAnswer>[];
  contextLimit?: number;
  /** Refuses reasoning whose signature this emulator did not issue for that text. */
  checkSignatures?: boolean;
  /** Set to false to apply only the rules that hold for every model. */
  familyRules?: boolean;
  /** Refuses a message that has text beside a tool call, as some models do. */
  callsStandAlone?: boolean;
}

export interface BedrockEmulator extends Script<BedrockRequest, BedrockAnswer> {
  readonly url: string;
  /** For `bedrock(id, { clientConfig })` or `new BedrockRuntimeClient(…)`. */
  readonly clientConfig: {
    endpoint: string;
    region: string;
    credentials: { accessKeyId: string; secretAccessKey: string };
  };
  /** Why requests were refused, and what reply functions threw. A refused request takes no reply off the queue. */
  refusals: string[];
  /** The longest request that is accepted, in tokens, counting four characters of its body as one. */
  contextLimit: number;
  /** How many responses have neither ended nor been closed by the client. */
  readonly openStreams: number;
  close(): Promise<void>;
}

const optionsShape = only({
  replies: z.array(z.unknown()),
  ...SCRIPT_OPTIONS,
  contextLimit: z.number().or(z.literal(Number.POSITIVE_INFINITY)),
  checkSignatures: z.boolean(),
  familyRules: z.boolean(),
  callsStandAlone: z.boolean(),
}).partial();

const CHARACTERS_PER_TOKEN = 4;

/** Starts a loopback server that speaks Bedrock's ConverseStream, and refuses what Bedrock is known to refuse. */
export async function bedrockEmulator(options: BedrockEmulatorOptions = {}): Promise<BedrockEmulator> {
  conform("The options of bedrockEmulator()", optionsShape, options);
  const { replies = [], keepRequests = true, contextLimit = Number.POSITIVE_INFINITY } = options;
  const script = newScript(replies, options, answerShape);
  const signatures = options.checkSignatures ? signatureRegister() : undefined;
  const rules = [...COMMON_RULES, ...MEDIA_RULES];
  if (options.familyRules ?? true) rules.push(familyRules);
  if (options.callsStandAlone) rules.push(callsStandAlone);
  if (signatures) rules.push(signatures.rule);
  let openStreams = 0;

  async function answerTo(incoming: HttpRequest): Promise<BedrockAnswer> {
    const body = await text(incoming);
    const request = parseRequest(incoming, body);
    if (keepRequests) emulator.requests.push(request);
    for (const rule of rules) for (const broken of rule(request)) throw new Error(broken);
    if (body.length > emulator.contextLimit * CHARACTERS_PER_TOKEN) {
      throw new Error(exceptionOf("context_overflow").message);
    }
    return nextAnswer(emulator, request, answerShape);
  }

  function refusal(error: unknown): BedrockAnswer {
    const message = error instanceof Error ? error.message : String(error);
    emulator.refusals.push(message);
    return { failWith: { name: "ValidationException", message } };
  }

  async function serve(incoming: HttpRequest, response: HttpResponse, signal: AbortSignal): Promise<void> {
    const answer = await answerTo(incoming).catch((error) => {
      signal.throwIfAborted();
      return refusal(error);
    });
    if (answer.failWith && !answer.blocks) return sendError(response, exceptionOf(answer.failWith));
    response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" });
    for await (const frame of answer.raw ?? framesOf(answer, (...signed) => signatures?.add(...signed), signal)) {
      signal.throwIfAborted();
      if (!response.write(frame)) await once(response, "drain", { signal });
    }
    if (answer.cut === "reset") response.write("", () => response.destroy(new Error("Reset by the script.")));
    else response.end();
  }

  const { url, close } = await listen((incoming, response) => {
    const closed = new AbortController();
    openStreams++;
    response.once("close", () => {
      openStreams--;
      closed.abort();
    });
    serve(incoming, response, closed.signal).catch((error) => response.destroy(error));
  });

  const emulator: BedrockEmulator = {
    ...script,
    url,
    clientConfig: { endpoint: url, region: "us-east-1", credentials: { accessKeyId: "test", secretAccessKey: "test" } },
    refusals: [],
    contextLimit,
    get openStreams() {
      return openStreams;
    },
    close,
  };
  return emulator;
}

function parseRequest({ method, url = "", headers }: HttpRequest, body: string): BedrockRequest {
  const modelId = /^\/model\/([^/]+)\/converse-stream$/.exec(url)?.[1];
  if (method !== "POST" || !modelId) throw new Error(`Only ConverseStream is emulated, not ${method} ${url}.`);
  return { messages: [], ...JSON.parse(body), modelId: decodeURIComponent(modelId), headers };
}

function sendError(response: HttpResponse, { name, message, status = 400 }: BedrockException): void {
  response.writeHead(status, { "content-type": "application/json", "x-amzn-errortype": name });
  response.end(JSON.stringify({ message }));
}

function signatureRegister(): { add(text: string, signature: string): void; rule: Rule } {
  const issued = new Set<string>();
  return {
    add: (text, signature) => issued.add(JSON.stringify([text, signature])),
    *rule(request) {
      for (const { reasoningText: reasoning } of blocksOf(request, "reasoningContent")) {
        if (reasoning?.signature && !issued.has(JSON.stringify([reasoning.text, reasoning.signature]))) {
          yield "Invalid signature in thinking block: thinking blocks cannot be modified.";
        }
      }
    },
  };
}
