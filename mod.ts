import type { Agent } from "./core/agent.ts";
import type { EvalOptions } from "./core/eval/evaluate.ts";
import type { EvalReport } from "./core/eval/report.ts";
import type { ReplayOptions, ReplayReport } from "./core/replay/replay.ts";

export { Agent, type JobOptions } from "./core/agent.ts";
export { Chat, type ChatOptions } from "./core/chat.ts";
export { type FunctionTool, tool, UnknownOutcome } from "./core/tools/functions.ts";
export { attachment } from "./core/tools/media.ts";
export { McpServers, type McpServersOptions } from "./core/mcp/servers.ts";
export { FileStore } from "./core/store/files/store.ts";
export { PostgresStore } from "./core/store/postgres/store.ts";
export { Budget } from "./core/loop/budget.ts";
export { type Ending, type Outcome, ToolloopError } from "./core/base/outcome.ts";

export type { EvalOptions, EvalReport, ReplayOptions, ReplayReport };
export type { Block } from "./core/base/content.ts";
export type { Schema } from "./core/base/standard_schema.ts";
export type { BatchOptions, RowResult } from "./core/batch/batch.ts";
export type { Prices } from "./core/claude/models.ts";
export type { SdkClient } from "./core/claude/providers.ts";
export type { Definition } from "./core/definition.ts";
export type { CallResult, Decision, Entry } from "./core/loop/events.ts";
export type { Call, Charge, Clock, Counts, Journal, Model, Tools } from "./core/loop/ports.ts";
export type { Result, WaitingCall } from "./core/loop/result.ts";
export type { Approve, ApproveContext, PendingCall, Verdict } from "./core/loop/run.ts";
export type { CallContext, Progress, Vars } from "./core/loop/toolset.ts";
export type { Usage } from "./core/loop/usage.ts";
export type { ServerEntry } from "./core/mcp/config/entry.ts";
export type {
  AgentOptions,
  ConversationSettings,
  OpenOptions,
  Prompt,
  RunOptions,
  Settlement,
  WaitNotice,
} from "./core/options.ts";
export type { Difference } from "./core/replay/compare.ts";
export type { Rule } from "./core/rules/rule.ts";
export type { Lease, Overview, Query, Store } from "./core/store/store.ts";
export type { DirectOptions, Judgement, ToolReport } from "./core/tools/direct.ts";

/** Replays a journal file. It needs no API key, and starts only the servers that the caller names. */
export async function replay(file: string, options: ReplayOptions = {}): Promise<ReplayReport> {
  return await (await import("./core/replay/replay.ts")).replayFile(file, options);
}

/** Asks the live model about each case in these files or folders. No write reaches a server. */
export async function evaluate(agent: Agent, paths: string | string[], options: EvalOptions = {}): Promise<EvalReport> {
  return await (await import("./core/eval/evaluate.ts")).runEval(agent, paths, options);
}
