/** What a thread's ledger can say. A stored record is a JSON array of these, so they are the store format. */
import type { Operation } from "fast-json-patch";
import type { ErrorCode } from "../errors.ts";
import type { ReplayedMessage } from "../history/replayed.ts";
import type { AssistantTurn, ToolResult } from "../history/transcript.ts";
import type { JsonObject, JsonSchema } from "../json.ts";

/** Something that only a person can answer. */
export interface Interrupt {
  id: string;
  /** With `message` and `occurrence`, finds the answer again when the code that asked runs again. */
  name: string;
  occurrence: number;
  message: string;
  responseSchema?: JsonSchema;
  /** ISO 8601. */
  expiresAt?: string;
  /** Set on an approval: exactly what would run. `shape` fingerprints the tool's schema. */
  approval?: { tool: string; shape: string; input: JsonObject };
}

export type Answer = { status: "resolved"; payload?: unknown } | { status: "cancelled" };

/** The payload that resolves an approval. */
export interface Verdict {
  approved: boolean;
  reason?: string | null | undefined;
  editedArgs?: JsonObject | null | undefined;
}

/** How a loop came to rest without failing. `waiting` means that some call has no result yet. */
export type Rest =
  | { status: "finished"; output?: unknown; stopReason?: AssistantTurn["stopReason"] }
  | { status: "waiting" }
  | { status: "cancelled"; stopReason: "aborted" | "hook" | "max_steps" };

export type RecordedOutcome = Rest | { status: "failed"; code: ErrorCode };

export type Refusal = "attachments" | "size";

export type Entry =
  /** Under server history, a message that a client sent. */
  | { type: "message"; message: ReplayedMessage }
  | {
      type: "turn";
      turn: AssistantTurn;
      /** The call whose sub-agent made it. */
      parent?: string | undefined;
      /** The turn before it, for putting it back into a history that lost it. */
      after?: string | undefined;
      /** The paused turn whose resume led to it. */
      continues?: string | undefined;
    }
  /** `input` is there if it is not the call's own. `repeatable` means that running it again is harmless. */
  | { type: "started"; callId: string; input?: JsonObject | undefined; repeatable?: boolean | undefined }
  /** `messageId` is there if a client gave the result. */
  | { type: "result"; callId: string; result: ToolResult; messageId?: string }
  /** `owner` is the call that asks, or the turn if the question is about all of its calls. */
  | { type: "paused"; owner: string; interrupt: Interrupt }
  | { type: "answered"; interruptId: string; answer: Answer }
  /** A frontend call was handed over: under its own ids, or under new ones if it had been withdrawn. */
  | { type: "handed"; callId: string; wireId: string; messageId: string }
  | { type: "once"; callId: string; key: string; value?: unknown }
  /** Has the whole `value`, or a JSON Patch against the state entry before it. */
  | { type: "state"; turnId?: string | undefined; value?: unknown; patch?: Operation[] }
  /** Stands in for all turns up to `through`, for as long as they still have this digest. */
  | { type: "summary"; through: string; digest: string; text: string }
  /** A provider refused this turn. Without `why`, a guardrail blocked it. */
  | { type: "blocked"; messageId: string; digest: string; why?: Refusal | undefined }
  | { type: "ended"; turnId?: string | undefined; outcome: RecordedOutcome };

export type EntryOf<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;
