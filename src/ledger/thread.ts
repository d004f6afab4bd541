import { TurnbridgeError } from "../errors.ts";
import type { ReplayedMessage } from "../history/replayed.ts";
import type { AssistantTurn, Call } from "../history/transcript.ts";
import type { JsonObject } from "../json.ts";
import type { Answer, Entry, EntryOf, Interrupt, RecordedOutcome, Verdict } from "./entries.ts";
import { SavedState } from "./saved-state.ts";

/** What was last recorded of the shared state and of a run's end: on one turn, or in the whole thread. */
interface Marks {
  state?: SavedState;
  outcome?: RecordedOutcome;
}

export interface TurnRecord extends Marks {
  readonly turn: AssistantTurn;
  readonly parent: CallRecord | undefined;
  readonly after: string | undefined;
  readonly calls: CallRecord[];
  /** Questions about the turn's calls as a whole. */
  readonly pauses: Pause[];
  /** The turns that runs made after resuming this one. */
  readonly continuation: TurnRecord[];
}

export interface CallRecord {
  readonly call: Call;
  readonly holder: TurnRecord;
  readonly pauses: Pause[];
  /** The turns of the sub-agent that this call runs. */
  readonly children: TurnRecord[];
  once?: Map<string, unknown>;
  /** The last attempt. `open` means that it has neither returned nor paused. */
  attempt?: { input: JsonObject; repeatable: boolean; open: boolean };
  /** Positions in the ledger. */
  firstStartedAt?: number;
  finishedAt?: number;
  /** The id of the client's message that gave the result. */
  answeredBy?: string | undefined;
  handedAs?: { wireId: string; messageId: string };
}

export interface Pause {
  readonly interrupt: Interrupt;
  readonly holder: TurnRecord;
  readonly call: CallRecord | undefined;
  answer?: Answer;
}

/** A ledger's entries, folded into what they mean now. */
export class Thread {
  /** Stored messages and top-level turns, in the order in which they came. */
  readonly timeline: (ReplayedMessage | TurnRecord)[] = [];
  readonly calls: CallRecord[] = [];
  readonly openPauses = new Set<Pause>();
  readonly summaries: EntryOf<"summary">[] = [];
  /** By message id. */
  readonly blocked = new Map<string, EntryOf<"blocked">>();
  /** It has an outcome only while nothing has been recorded since. */
  readonly latest: Marks = {};
  /** How many entries there are, and how many of them are known to be past being lost. */
  position = 0;
  storedPosition = 0;

  readonly #turns = new Map<string, TurnRecord>();
  readonly #calls = new Map<string, CallRecord>();
  readonly #pauses = new Map<string, Pause>();

  /** Finds a turn by its id, or by any id under which one of its calls was shown. */
  turn(id: string): TurnRecord | undefined {
    return this.#turns.get(id) ?? this.#calls.get(id)?.holder;
  }

  call(wireId: string): CallRecord | undefined {
    return this.#calls.get(wireId);
  }

  pause(interruptId: string): Pause | undefined {
    return this.#pauses.get(interruptId);
  }

  load(records: readonly string[]): this {
    for (const record of records) for (const entry of JSON.parse(record) as Entry[]) this.apply(entry);
    this.storedPosition = this.position;
    return this;
  }

  apply(entry: Entry): void {
    this.position++;
    this.latest.outcome = undefined;
    if ("callId" in entry) this.#applyToCall(entry, known(this.#calls, entry.callId));
    else if (entry.type === "message") this.timeline.push(entry.message);
    else if (entry.type === "turn") this.#addTurn(entry);
    else if (entry.type === "paused") this.#addPause(entry);
    else if (entry.type === "answered") this.#answer(entry);
    else if (entry.type === "summary") this.summaries.push(entry);
    else if (entry.type === "blocked") this.blocked.set(entry.messageId, entry);
    else if (entry.type === "state") this.#mark(entry.turnId, { state: new SavedState(entry, this.latest.state) });
    else if (entry.type === "ended") this.#mark(entry.turnId, { outcome: entry.outcome });
    else throw new TurnbridgeError("store_failed", "This thread was written by a newer turnbridge. Upgrade this one.");
  }

  #addTurn({ turn, parent: parentId, after, continues }: EntryOf<"turn">): void {
    const parent = parentId === undefined ? undefined : known(this.#calls, parentId);
    const holder: TurnRecord = { turn, parent, after, calls: [], pauses: [], continuation: [] };
    this.#turns.set(turn.id, holder);
    (parent?.children ?? this.timeline).push(holder);
    if (continues !== undefined) known(this.#turns, continues).continuation.push(holder);
    for (const call of turn.parts) {
      if (call.type !== "call") continue;
      const record: CallRecord = { call, holder, pauses: [], children: [] };
      holder.calls.push(record);
      this.calls.push(record);
      this.#calls.set(call.id, record);
    }
  }

  #applyToCall(entry: Extract<Entry, { callId: string }>, record: CallRecord): void {
    switch (entry.type) {
      case "started":
        record.attempt = { input: entry.input ?? record.call.input, repeatable: entry.repeatable ?? false, open: true };
        record.firstStartedAt ??= this.position;
        break;
      case "result":
        record.call.result = entry.result;
        record.answeredBy = entry.messageId;
        record.finishedAt = this.position;
        break;
      case "handed":
        record.handedAs = entry;
        this.#calls.set(entry.wireId, record);
        this.#turns.set(entry.messageId, record.holder);
        break;
      case "once":
        record.once ??= new Map();
        record.once.set(entry.key, entry.value);
        break;
    }
  }

  #addPause({ owner, interrupt }: EntryOf<"paused">): void {
    const call = this.#calls.get(owner);
    const pause: Pause = { interrupt, call, holder: call?.holder ?? known(this.#turns, owner) };
    (call ?? pause.holder).pauses.push(pause);
    if (call?.attempt) call.attempt.open = false;
    this.#pauses.set(interrupt.id, pause);
    this.openPauses.add(pause);
  }

  #answer({ interruptId, answer }: EntryOf<"answered">): void {
    const pause = known(this.#pauses, interruptId);
    pause.answer = answer;
    this.openPauses.delete(pause);
    const { approved, editedArgs } = verdictOf(pause) ?? {};
    if (pause.call && approved && editedArgs) Object.assign(pause.call.call, { input: editedArgs, edited: true });
  }

  #mark(turnId: string | undefined, marks: Marks): void {
    Object.assign(this.latest, marks);
    const record = turnId === undefined ? undefined : this.#turns.get(turnId);
    if (record) Object.assign(record, marks);
  }
}

function known<T>(records: ReadonlyMap<string, T>, id: string): T {
  const record = records.get(id);
  if (record === undefined) throw new TurnbridgeError("store_failed", `The ledger does not know the id ${id}.`);
  return record;
}

export function verdictOf({ interrupt, answer }: Pause): Verdict | undefined {
  return interrupt.approval && answer?.status === "resolved" ? (answer.payload as Verdict) : undefined;
}

/** The id under which the client knows the call. */
export function wireIdOf({ call, handedAs }: CallRecord): string {
  return handedAs?.wireId ?? call.id;
}

/** The top-level turn under which a turn was made. */
export function rootOf(record: TurnRecord): TurnRecord {
  return record.parent ? rootOf(record.parent.holder) : record;
}

/** The names of the sub-agents under which a turn was made, from the top. */
export function pathOf({ parent }: TurnRecord): string[] {
  return parent ? [...pathOf(parent.holder), parent.call.name] : [];
}

/** The frontend calls that the turn waits for, its sub-agents' included. */
export function awaitedFromFrontend(record: TurnRecord): CallRecord[] {
  return record.calls.flatMap((waiting) => {
    if (waiting.call.result) return [];
    return waiting.call.runBy === "frontend" ? [waiting] : waiting.children.slice(-1).flatMap(awaitedFromFrontend);
  });
}
