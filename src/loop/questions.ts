import { randomUUID } from "node:crypto";
import { deferred } from "../abort.ts";
import { TurnbridgeError } from "../errors.ts";
import { asStored } from "../json.ts";
import type { Interrupt } from "../ledger/entries.ts";
import { type CallRecord, rootOf, type TurnRecord } from "../ledger/thread.ts";
import { check, jsonSchemaOf } from "../schema.ts";
import type { Asking, Question } from "./context.ts";
import type { Session } from "./run.ts";
import { expiryAfter } from "./tool.ts";

export const PAUSED = Symbol("paused");

/**
 * The questions of one call, or of a turn's calls as a whole. A question without an answer never settles, so no
 * `try` around it can turn the pause into a result; the loop stops waiting for the code that asked instead.
 */
export class Questions {
  readonly #session: Session;
  readonly #owner: CallRecord | TurnRecord;
  readonly #asked = new Map<string, number>();
  readonly #raised: Omit<Interrupt, "id">[] = [];
  readonly #paused = deferred<typeof PAUSED>();
  readonly #onceRunning = new Map<string, Promise<unknown>>();

  constructor(session: Session, owner: CallRecord | TurnRecord) {
    this.#session = session;
    this.#owner = owner;
  }

  /** Whether a person chose not to answer. The code that asked does not run again then. */
  get declined(): boolean {
    return this.#owner.pauses.some(({ interrupt, answer }) => !interrupt.approval && answer?.status === "cancelled");
  }

  readonly interrupt: Asking["interrupt"] = async <Payload>({
    name,
    message,
    schema,
    expiresIn,
  }: Question<Payload>) => {
    if (typeof name !== "string" || typeof message !== "string") {
      throw new TurnbridgeError("misconfigured", "ctx.interrupt needs a name and a message.");
    }
    const occurrence = this.#asked.get(name) ?? 0;
    this.#asked.set(name, occurrence + 1);
    const { answer } =
      this.#owner.pauses.findLast(({ interrupt: known }) => {
        return !known.approval && known.name === name && known.occurrence === occurrence;
      }) ?? {};

    let problem: string | undefined;
    if (answer?.status === "resolved") {
      // The resume was checked against JSON Schema, which cannot express a refinement.
      const payload = structuredClone(answer.payload);
      const checked = schema ? await check(schema, payload) : { value: payload as Payload };
      if (checked.problem === undefined) return checked.value;
      problem = checked.problem;
    }
    this.raise({
      name,
      occurrence,
      message: problem === undefined ? message : askedAgain(message, problem),
      ...(schema && { responseSchema: jsonSchemaOf(schema, `The schema of the question ${name}`) }),
      ...(expiresIn !== undefined && { expiresAt: expiryAfter(expiresIn) }),
    });
    return new Promise<never>(() => {});
  };

  raise(interrupt: Omit<Interrupt, "id">): void {
    this.#raised.push(interrupt);
    this.#paused.resolve(PAUSED);
  }

  once<T>(record: CallRecord, key: string, work: () => T | Promise<T>): Promise<T> {
    if (record.once?.has(key)) return Promise.resolve(asStored(record.once.get(key)) as T);
    // Work that began now could not be recorded before the pause is.
    if (this.#raised.length > 0) return new Promise(() => {});
    const running = this.#onceRunning.get(key) ?? this.#runOnce(record, key, work);
    this.#onceRunning.set(key, running);
    return running as Promise<T>;
  }

  /** Waits for `work`, unless it asks something new. In that case the pause is stored. */
  async unlessPaused<T>(work: Promise<T>): Promise<T | typeof PAUSED> {
    const first = await Promise.race([this.#paused.promise, work]);
    if (first === PAUSED) await this.storePause();
    return first;
  }

  async storePause(): Promise<void> {
    await Promise.allSettled(this.#onceRunning.values());
    const { ledger, state } = this.#session;
    const asker = this.#owner;
    const [owner, holder] = "call" in asker ? [asker.call.id, asker.holder] : [asker.turn.id, asker];
    for (const interrupt of this.#raised) {
      ledger.add({ type: "paused", owner, interrupt: { id: randomUUID(), ...interrupt } });
    }
    state.save(ledger, rootOf(holder).turn.id);
    await ledger.flush();
  }

  async #runOnce(record: CallRecord, key: string, work: () => unknown): Promise<unknown> {
    const { ledger } = this.#session;
    try {
      const value = asStored(await Promise.resolve().then(work));
      ledger.add({ type: "once", callId: record.call.id, key, value: asStored(value) });
      await ledger.flush();
      return value;
    } finally {
      this.#onceRunning.delete(key);
    }
  }
}

export function askedAgain(message: string, problem: string): string {
  return `${message} (The last answer was not accepted. ${problem})`;
}
