// The conversation that `run` and `chat` work on: which one, and watched how.
import type { Agent } from "../core/agent.ts";
import { usageError } from "../core/base/outcome.ts";
import type { Chat } from "../core/chat.ts";
import type { Approve } from "../core/loop/run.ts";
import type { OpenOptions } from "../core/options.ts";
import type { Overview } from "../core/store/store.ts";
import type { TerminalView } from "../core/views/terminal/view.ts";
import { canAsk, questions } from "./agent.ts";
import type { AgentFlags, SessionFlags } from "./flags.ts";

/** The id of the conversation to go on with. Undefined for a new one, and for one that a key finds. */
export async function chooseSession(
  { name, wiring: { store } }: Agent,
  flags: SessionFlags,
  isDeciding = false,
): Promise<string | undefined> {
  const { resume, key, cluster } = flags;
  if ([flags.continue, resume, key].filter((given) => given !== undefined).length > 1) {
    throw usageError("Give only one of --continue, --resume and --key.");
  }
  if (!flags.continue && resume === undefined) {
    if (isDeciding && key === undefined) {
      throw usageError("--approve and --reject need --resume ID, --key KEY or --continue.");
    }
    return undefined;
  }
  if (!store) throw usageError("--no-log cannot go with --continue or --resume, which need the record.");
  if (resume !== undefined) return cluster && resume.length === 36 ? resume : await store.find(resume);

  const waiting: Overview[] = [];
  for await (
    const overview of store.list({ agents: name ? [name] : undefined, only: isDeciding ? "waiting" : undefined })
  ) {
    if (isDeciding) waiting.push(overview);
    else if (overview.home !== "trial" && overview.home !== "replay") return overview.id;
  }
  if (waiting.length === 1) return waiting[0].id;
  if (!isDeciding) {
    throw usageError(`There are no conversations${name ? ` of ${name}` : ""} in ${store.place}. Check --log-dir.`);
  }
  if (!waiting.length) throw usageError(`No conversation in ${store.place} waits for a decision.`);
  const choices = waiting.slice(0, 20).map(({ id, prompt }) =>
    `\n  --resume ${id}  ${JSON.stringify(prompt.slice(0, 40))}`
  );
  throw usageError(`${waiting.length} conversations wait for a decision. Name one:${choices.join("")}`);
}

interface Watching {
  view: TerminalView;
  /** Ctrl-C was pressed at a question. */
  interrupt(): void;
  by?: string;
}

export async function openChat(agent: Agent, options: OpenOptions, { view, interrupt, by }: Watching): Promise<Chat> {
  const approve: Approve = async (call, context) => (await questions()).askApproval(call, context, interrupt);
  const chat = await agent.chat(
    { ...view.hooks, approve: canAsk() ? approve : undefined, ...options },
    { decider: { how: "terminal", by } },
  );
  view.resumeFrom(chat.state.toolset);
  return chat;
}

/** Going on with no servers at all is a forgotten flag. Naming a config that has none says that it is meant. */
export function checkHasServers({ state }: Chat, { wiring }: Agent, flags: AgentFlags): void {
  const needed = [...new Set(state.toolset?.tools.flatMap(({ server }) => server ?? []))];
  if (!needed.length || wiring.servers.names.length || flags.mcpConfig || flags.agent) return;
  const remedy = state.agent
    ? `the file of the agent ${state.agent} with --agent`
    : "the same --mcp-config, --stdio or --url";
  throw usageError(`This conversation used the servers ${needed.join(", ")}. Give ${remedy}.`);
}
