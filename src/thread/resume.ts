/** A resume counts whole or not at all. */
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { camelCased, type JsonSchema } from "../json.ts";
import type { Answer, EntryOf } from "../ledger/entries.ts";
import { type Pause, pathOf } from "../ledger/thread.ts";
import type { Loop, Session } from "../loop/run.ts";
import { type Checked, check } from "../schema.ts";
import type { Problem, ResumeEntry } from "./request.ts";

export interface CheckedResume {
  answers: EntryOf<"answered">[];
  /** Unless this is empty, none of the answers may be recorded. */
  problems: Map<Pause, Problem>;
}

const verdictSchema = z.preprocess(
  camelCased,
  z.object({
    approved: z.boolean(),
    reason: z.string().nullish(),
    editedArgs: z.record(z.string(), z.unknown()).nullish(),
  }),
);

export async function checkResume(
  loop: Loop,
  session: Session,
  open: readonly Pause[],
  resume: readonly ResumeEntry[],
): Promise<CheckedResume> {
  const checked: CheckedResume = { answers: [], problems: new Map() };
  const given = new Map(open.map(({ interrupt }) => [interrupt.id, [] as ResumeEntry[]]));
  for (const entry of resume) given.get(entry.interruptId)?.push(entry);
  for (const pause of open) {
    const interruptId = pause.interrupt.id;
    const answer = await answerTo(loop, session, pause, given.get(interruptId) ?? []);
    if ("code" in answer) checked.problems.set(pause, answer);
    else checked.answers.push({ type: "answered", interruptId, answer });
  }
  return checked;
}

async function answerTo(loop: Loop, session: Session, pause: Pause, entries: ResumeEntry[]): Promise<Answer | Problem> {
  const [entry] = entries;
  const { approval, expiresAt, responseSchema } = pause.interrupt;
  if (!entry) return { code: "unanswered", message: "This must be answered or cancelled before anything else runs." };
  if (entries.some((other) => !isDeepStrictEqual(other, entry))) {
    return { code: "invalid", message: "It was answered twice, in different ways." };
  }
  if (entry.status === "cancelled") return { status: "cancelled" };
  if (expiresAt !== undefined && Date.parse(expiresAt) <= Date.now()) {
    return { code: "expired", message: "It has expired, and can only be cancelled." };
  }
  const checked = approval
    ? await checkVerdict(loop, session, [...pathOf(pause.holder), approval.tool], entry.payload)
    : await checkPayload(responseSchema, entry.payload);
  if (checked.problem !== undefined) return { code: "invalid", message: checked.problem };
  return { status: "resolved", payload: checked.value };
}

async function checkVerdict(loop: Loop, session: Session, path: string[], payload: unknown): Promise<Checked> {
  const checked = await check(verdictSchema, payload);
  if (checked.problem !== undefined || !checked.value.approved || !checked.value.editedArgs) return checked;
  const problem = await loop.checkEdit?.(session, path, checked.value.editedArgs);
  return problem === undefined ? checked : { problem: `editedArgs: ${problem}` };
}

/** The payload is kept as it came, because the code that asked parses it with its own schema. */
async function checkPayload(responseSchema: JsonSchema | undefined, payload: unknown): Promise<Checked> {
  // JSON Schema cannot say that the whole answer is optional.
  if (payload === undefined && responseSchema?.type !== "object") return { value: payload };
  const { problem } = await check(schemaFrom(responseSchema), payload);
  return problem === undefined ? { value: payload } : { problem };
}

function schemaFrom(responseSchema: JsonSchema = {}): z.ZodType {
  // JSON Schema loses a pattern's flags, and a format may read back stricter than it was, so either could bar every answer.
  const isLossy = (keyword: string, value: unknown) => /^(pattern|format)$/.test(keyword) && typeof value === "string";
  const text = JSON.stringify(responseSchema, (keyword, value) => (isLossy(keyword, value) ? undefined : value));
  try {
    // Without them, more than one branch may fit.
    return z.fromJSONSchema(JSON.parse(text.replaceAll('"oneOf":[', '"anyOf":[')));
  } catch {
    // zod cannot read every keyword back. The code that asked checks the answer in any case, and asks again.
    return z.unknown();
  }
}
