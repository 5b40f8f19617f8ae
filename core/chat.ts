import process from "node:process";
import { systemClock } from "./base/abort.ts";
import { usageError } from "./base/outcome.ts";
import { Claude, type ClaudeOptions } from "./claude/claude.ts";
import { Conversation, type ConversationOptions, type Setup } from "./loop/conversation.ts";
import type { Entry } from "./loop/events.ts";
import type { ServerEntry } from "./mcp/config/entry.ts";
import { McpServers } from "./mcp/servers.ts";
import { openRecording, warningsTo } from "./recording.ts";
import { findSession } from "./store/files/folder.ts";
import { findEndpoint } from "./system/environment.ts";
import { functionSource, type FunctionTool } from "./tools/functions.ts";
import { Toolbox } from "./tools/toolbox.ts";

export interface GivenTools {
  tools?: FunctionTool[];
  /** Entries as in a config file, which this chat starts and ends, or servers that many chats share. */
  mcpServers?: Record<string, ServerEntry> | McpServers;
}

export interface ChatOptions
  extends ConversationOptions, GivenTools, Partial<Omit<ClaudeOptions, "rateLimitPatienceMs">> {
  /** Turns on the journal and the text logs. */
  logDir?: string;
  /** A conversation in `logDir` to go on with: its id, the start of its id, or `last`. */
  resume?: string;
  /** Sees each event as it is recorded. Without it, warnings go to `process.emitWarning`. */
  onEvent?(entry: Entry): void;
}

/** The Tools port for these options, and how to end the servers that were started for it. */
export function openTools(
  { tools = [], mcpServers = {} }: GivenTools,
  apiKey?: string,
): [Toolbox, () => Promise<void>] {
  const servers = mcpServers instanceof McpServers ? mcpServers : new McpServers(mcpServers, { apiKey });
  const toolbox = new Toolbox(tools.length ? [functionSource(tools), servers] : [servers], apiKey ? [apiKey] : []);
  return [toolbox, async () => servers === mcpServers ? undefined : await servers.close()];
}

const emitWarnings = (entry: Entry): void =>
  void (entry.type === "warning" && process.emitWarning(entry.text, "toolloop"));

/** The live ports. The journal is locked from here on. */
function setupOf(options: ChatOptions): Setup {
  const { logDir, resume, onEvent = emitWarnings } = options;
  if (resume !== undefined && logDir === undefined) throw usageError("To resume a conversation, give its logDir.");
  const endpoint = findEndpoint(options), model = new Claude({ ...options, ...endpoint });
  const [tools, closeTools] = openTools(options, endpoint.apiKey);
  const id = resume === undefined ? crypto.randomUUID() : findSession(logDir!, resume);
  const { journal, views, release, past } = openRecording(id, logDir, warningsTo(onEvent));
  return {
    id,
    past,
    ports: { model, tools, journal, clock: systemClock },
    views: [...views, (entry) => onEvent(entry)],
    defaultModel: process.env.ANTHROPIC_MODEL,
    release: async () => void await Promise.all([release(), closeTools()]),
  };
}

/** A conversation with Claude, over function tools and MCP servers. */
export class Chat extends Conversation {
  constructor(options: ChatOptions = {}) {
    super(setupOf(options), { ...options, allow: options.allow ?? (options.approve ? [] : ["*"]) });
  }
}
