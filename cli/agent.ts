// From flags to an agent.
import process from "node:process";
import { isatty } from "node:tty";
import { Agent, overriding } from "../core/agent.ts";
import { outcomeOf, ToolloopError, usageError } from "../core/base/outcome.ts";
import { within } from "../core/definition.ts";
import { findServers } from "../core/mcp/config/sources.ts";
import type { AgentOptions, Settlement } from "../core/options.ts";
import { systemUser } from "../core/rules/decisions.ts";
import { readObject } from "../core/system/files.ts";
import { Untrusted } from "../core/system/trust.ts";
import { printable } from "../core/views/format.ts";
import type { AgentFlags, DecisionFlags } from "./flags.ts";
import { screen, warnOnce } from "./ui/report.ts";

export const canAsk = (): boolean => isatty(0) && isatty(2);
export const questions = () => import("./ui/questions.ts");

export const NO_SERVERS =
  "There are no servers. Name some with --agent FILE, --mcp-config FILE, --stdio COMMAND or --url URL.";

/** Runs `read`, asking at a terminal about whatever in this folder it needs trusted. */
export async function trusting<T>(read: () => T): Promise<T> {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof Untrusted) || !canAsk() || !await (await questions()).askTrust(error.risk)) throw error;
    return trusting(read);
  }
}

const printTrace: AgentOptions["onTrace"] = (server, direction, message) =>
  screen.note(printable(`${direction === "sent" ? "→" : "←"} ${server} ${JSON.stringify(message)}`), "dim");

/** For a command that one person is watching: a server's questions are put to them. */
export const askingPerson = (): AgentOptions =>
  canAsk() ? { onElicit: async (server, request) => (await questions()).askForServer(server, request) } : {};

/** For a command with many conversations, or none: of all their events, only warnings are shown. */
export const onlyWarnings: AgentOptions = { onEvent: (entry) => entry.type === "warning" && warnOnce(entry.text) };

/** A flag wins over the agent file, and that over the environment. */
export async function optionsFrom(flags: AgentFlags, { withServers = true } = {}): Promise<AgentOptions> {
  const { TOOLLOOP_LOG_DIR, TOOLLOOP_STORE, TOOLLOOP_PRICES } = process.env;
  if (flags.env && !flags.stdio) throw usageError("--env goes with --stdio. In a config, give the server an env.");
  if (flags.headers && !flags.url) throw usageError("--header goes with --url. In a config, give the server headers.");
  const file = flags.agent === undefined
    ? undefined
    : await (await import("../core/agent_file/read.ts")).readAgentFile(flags.agent, { withServers });
  const fromEnvironment = {
    logDir: TOOLLOOP_LOG_DIR || undefined,
    store: TOOLLOOP_STORE || undefined,
    prices: TOOLLOOP_PRICES || undefined,
  };
  const options = overriding({ defaultLogDir: "logs", ...fromEnvironment, ...file }, {
    ...within(flags, "conversation", "run", "agent"),
    mcpServers: withServers ? await trusting(() => findServers(flags, file?.mcpServers)) : [],
    onTrace: flags.trace ? printTrace : undefined,
  });
  return flags.noLog ? { ...options, logDir: undefined, store: undefined } : options;
}

/** Gives `use` an agent, and closes it afterwards. No secret of the agent's leaves in an error. */
export async function withAgent<T>(options: AgentOptions, use: (agent: Agent) => Promise<T>): Promise<T> {
  const scripted = options.model === "scripted" && (await import("../demo/offline.ts")).scriptedOptions();
  const agent = new Agent({ ...options, ...scripted });
  try {
    return await use(agent);
  } catch (error) {
    const { kind, message } = outcomeOf(error);
    throw new ToolloopError(kind, agent.wiring.tools.scrub(message), { cause: error });
  } finally {
    await agent.close();
  }
}

/** Fails early, and clearly, when there is no way to Claude. */
export const checkRoad = (agent: Agent): Promise<unknown> => trusting(() => agent.wiring.claude);

/** These belong to a cluster's workers. A job that named them would seem to have them. */
export function checkFitsCluster({ typed }: AgentFlags): void {
  const workers = ["mcpConfig", "stdio", "url", "allow", "toolTimeoutMs", "maxRetries", "provider", "trace"];
  const flag = typed.find(({ name }) => workers.includes(name))?.words[0];
  if (flag) throw usageError(`${flag} cannot go with --cluster. Give it to "toolloop worker": a job cannot set it.`);
}

export function settlementFrom({ approve, reject, call, edit, by }: DecisionFlags): Settlement | undefined {
  if (approve && reject !== undefined) throw usageError("--approve cannot go with --reject.");
  if (edit !== undefined && !approve) throw usageError("--edit goes with --approve.");
  if (!approve && reject === undefined) {
    if (call) throw usageError("--call goes with --approve or --reject.");
    return undefined;
  }
  const verdict = reject !== undefined ? { reject } : edit === undefined || { input: readObject(edit, "--edit") };
  return { verdict, calls: call, by: by ?? systemUser(), how: "flag" };
}
