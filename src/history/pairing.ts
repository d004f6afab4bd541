import { digestOf } from "../json.ts";
import type { ReportRepair } from "./repair.ts";
import { parseArguments, type ReplayedCall, supersedes } from "./replayed.ts";
import type { AssistantTurn, Call, ToolResult } from "./transcript.ts";

/** The calls of one turn that share an id: nearly always just one. */
interface Namesakes {
  turn: AssistantTurn;
  messageId: string;
  calls: Call[];
  answered: number;
  /** The name and arguments of each call, made only once the id repeats. */
  signatures?: Set<string>;
}

/** Pairs replayed results with replayed calls by id, where ids may repeat and results may come early. */
export class Pairing {
  readonly #latest = new Map<string, Namesakes>();
  readonly #early = new Map<string, { result: ToolResult; firstCall?: Call }>();
  readonly #report: ReportRepair;

  constructor(report: ReportRepair) {
    this.#report = report;
  }

  /** Adds the call to the turn, unless it repeats one that is known. */
  addCall(replayed: ReplayedCall, messageId: string, turn: AssistantTurn): void {
    const call = this.#read(replayed);
    const earlier = this.#latest.get(call.id);
    const isSameTurn = earlier && (earlier.turn === turn || (messageId !== "" && earlier.messageId === messageId));
    if (earlier && isSameTurn && absorbs(earlier, call)) {
      this.#report("duplicate_call", call.id);
      return;
    }
    turn.parts.push(call);
    if (earlier?.turn === turn) earlier.calls.push(call);
    else this.#latest.set(call.id, { turn, messageId, calls: [call], answered: 0 });
    const early = this.#early.get(call.id);
    if (early) early.firstCall ??= call;
  }

  /** Gives the result to the nearest earlier call with this id, and returns that call's turn if it was waiting. */
  addResult(callId: string, result: ToolResult): AssistantTurn | undefined {
    const namesakes = this.#latest.get(callId);
    const waiting = namesakes?.calls[namesakes.answered];
    if (namesakes && waiting) {
      waiting.result = result;
      namesakes.answered++;
      return namesakes.turn;
    }
    const holder = namesakes?.calls.at(-1) ?? this.#early.get(callId);
    if (!holder) this.#early.set(callId, { result });
    else this.#report("duplicate_result", callId);
    if (holder?.result && supersedes(result, holder.result)) holder.result = result;
    return undefined;
  }

  /** Lets a waiting call have this result until one of its own comes, and returns that call's turn. */
  lendResult(callId: string, result: ToolResult): AssistantTurn | undefined {
    const namesakes = this.#latest.get(callId);
    const waiting = namesakes?.calls[namesakes.answered];
    if (!waiting || waiting.result) return undefined;
    waiting.result = result;
    return namesakes?.turn;
  }

  /** A result that came before any call with its id goes to the first such call, if that got no other. */
  settleEarlyResults(): void {
    for (const [callId, { result, firstCall }] of this.#early) {
      this.#report(!firstCall ? "orphan_result" : firstCall.result ? "duplicate_result" : "result_moved", callId);
      if (firstCall) firstCall.result ??= result;
    }
  }

  #read({ id, function: { name, arguments: text } }: ReplayedCall): Call {
    const input = parseArguments(text ?? "");
    if (input) return { type: "call", id, nativeId: id, name, input };
    this.#report("bad_arguments", id);
    return { type: "call", id, nativeId: id, name, input: salvageArguments(text ?? ""), malformed: true };
  }
}

/** Whether the call is one of `namesakes` again. A whole copy completes one whose arguments were cut off. */
function absorbs(namesakes: Namesakes, call: Call): boolean {
  const last = namesakes.calls.at(-1);
  const signature = ({ name, input }: Call) => digestOf([name, input]);
  namesakes.signatures ??= new Set(namesakes.calls.map(signature));
  if (namesakes.signatures.has(signature(call))) return true;
  namesakes.signatures.add(signature(call));
  if (last?.name !== call.name || last.malformed === call.malformed) return false;
  if (last.malformed) Object.assign(last, { input: call.input, malformed: undefined });
  return true;
}

/** For replay only, since nothing is ever run on these: undoes double encoding, or else keeps the text as text. */
function salvageArguments(text: string): Call["input"] {
  const encodedTwice = parseArguments(`{"text":${text}}`)?.text;
  return (typeof encodedTwice === "string" && parseArguments(encodedTwice)) || { unparsed_arguments: text };
}
