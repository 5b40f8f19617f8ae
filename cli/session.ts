// The conversation that `run` and `chat` work on: which one, with what servers, and watched how.
import { usageError } from "../core/base/outcome.ts";
import { Chat, type ChatOptions } from "../core/chat.ts";
import type { Approve } from "../core/loop/loop.ts";
import type { McpServers } from "../core/mcp/servers.ts";
import { findSession, journalFile } from "../core/store/files/folder.ts";
import { readJournal } from "../core/store/files/read.ts";
import type { TerminalView } from "../core/views/terminal/view.ts";
import type { DecisionFlags, JobFlags, SessionFlags } from "./flags.ts";
import { canAsk, conversationOptions, questions } from "./options.ts";

/** The id that the flags name, or undefined for a new conversation. */
export async function chooseSession(flags: JobFlags & SessionFlags & DecisionFlags): Promise<string | undefined> {
  const { logDir, resume } = flags, deciding = flags.approve || flags.reject !== undefined;
  if (!flags.continue && resume === undefined) {
    if (deciding) throw usageError("--approve and --reject need --resume ID, or --continue.");
    return undefined;
  }
  if (flags.log === false) throw usageError("--no-log cannot go with --continue or --resume, which need the record.");
  if (resume !== undefined) return flags.cluster && resume.length === 36 ? resume : findSession(logDir, resume);
  if (!deciding) return findSession(logDir, "last");
  const { listSessions } = await import("../core/store/files/listing.ts");
  const waiting = [...listSessions(logDir)].filter((listing) => listing.waiting);
  if (waiting.length === 1) return waiting[0].id;
  if (!waiting.length) throw usageError(`No conversation in ${logDir} waits for a decision.`);
  const choices = waiting.slice(0, 20).map(({ id, prompt }) =>
    `\n  --resume ${id}  ${JSON.stringify(prompt.slice(0, 40))}`
  );
  throw usageError(`${waiting.length} conversations wait for a decision. Name one:${choices.join("")}`);
}

export function openChat(
  flags: JobFlags,
  servers: McpServers,
  view: TerminalView,
  stop: () => void,
  more: ChatOptions,
): Chat {
  if (more.resume) {
    let toolset;
    for (const entry of readJournal(journalFile(flags.logDir, more.resume))) {
      if (entry.type === "tools") toolset = entry.toolset;
    }
    const needed = [...new Set(toolset?.tools.flatMap(({ server }) => server ?? []))];
    if (needed.length && !servers.names.length && !flags.mcpConfig) {
      throw usageError(
        `This conversation used the servers ${needed.join(", ")}. Give the same --mcp-config, --stdio or --url.`,
      );
    }
    view.resumeFrom(toolset);
  }
  const approve: Approve = async (call, { signal }) => (await questions()).askApproval(call, signal, stop);
  return new Chat({
    ...conversationOptions(flags),
    mcpServers: servers,
    logDir: flags.log === false ? undefined : flags.logDir,
    approve: canAsk() ? approve : undefined,
    onEvent: view.onEvent,
    onText: view.onText,
    onProgress: view.onProgress,
    ...more,
  });
}
