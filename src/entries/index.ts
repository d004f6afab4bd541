export { type Agent, createAgent } from "../agent/agent.ts";
export type { MadeCall, RunInput, RunOptions, RunResult, StreamEvent } from "../agent/direct.ts";
export type { AgentOptions } from "../agent/options.ts";
export { type RunnableLoop, runnable } from "../agent/runnable.ts";
export type { SubagentOptions } from "../agent/subagent.ts";
export { type ErrorCode, ToolError, TurnbridgeError } from "../errors.ts";
export type { OmittedFile } from "../files/fit.ts";
export { type AttachmentLimit, type AttachmentPolicy, DEFAULT_ATTACHMENT_POLICY } from "../files/policy.ts";
export { type NormalizedHistory, normalizeHistory } from "../history/normalize.ts";
export type { Repair, RepairKind } from "../history/repair.ts";
export type { ReplayedMessage } from "../history/replayed.ts";
export type {
  AssistantTurn,
  Call,
  Citation,
  Content,
  ToolResult,
  Turn,
  UserTurn,
  ValidTurn,
} from "../history/transcript.ts";
export { createHandler, type Handler, type HandlerOptions } from "../http/fetch.ts";
export type {
  Acquired,
  AppendOptions,
  Checkpoint,
  IndexedPause,
  Lease,
  ListedThread,
  Listing,
  ReadOptions,
  Store,
  ThreadKey,
} from "../ledger/store.ts";
export type { Limits } from "../limits.ts";
export type { Logger } from "../logger.ts";
export type { Hook, HookContext, HookDecision, HookEvent, HookPoint, Plugin } from "../loop/hook-points.ts";
export type { Model, ModelDelta, ModelFinish, ModelRequest, ModelUsage, ToolSpec, Usage } from "../models/model.ts";
export type { ThreadUpdate } from "../owner/amend.ts";
export type { LogEntry } from "../owner/log.ts";
export type { ExportedThread, StoredThread } from "../owner/read.ts";
export type { Settled } from "../owner/settle.ts";
export type { PendingPage, ThreadPage, ThreadSummary, Threads } from "../owner/threads.ts";
export { backoff, type ModelFailure, type RetryStrategy } from "../plugins/retry.ts";
export type { ToolSettings } from "../run/adopt.ts";
export type { Context, Question, ToolContext } from "../run/context.ts";
export type { Draft } from "../run/draft.ts";
export type { LoopEvent } from "../run/events.ts";
export { loneCalls } from "../run/lone-calls.ts";
export type { Caller, Loop, Outcome } from "../run/loop.ts";
export type { PendingCall } from "../run/pending-call.ts";
export { PAUSED } from "../run/questions.ts";
export { UnknownOutcomeError } from "../run/results.ts";
export { toolContent } from "../run/returned.ts";
export type { Run } from "../run/run.ts";
export { settleTurn } from "../run/settle.ts";
export { type Tool, type ToolOptions, tool } from "../run/tool.ts";
export type { Schema } from "../schema.ts";
export { memoryStore } from "../stores/memory.ts";
export type { Ignored, ResumeEntry } from "../thread/command.ts";
export type { UsageReport } from "../thread/host.ts";
export type { OpenInterrupt } from "../thread/interrupts.ts";
