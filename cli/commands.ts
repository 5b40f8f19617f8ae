// Every command. Its code is loaded only when it is called.
import type { FlagsOf, FlagTable } from "./flag.ts";
import { FLAGS } from "./flags.ts";

type Handler<Table> = (flags: FlagsOf<Table>, ...operands: never[]) => number | Promise<number>;

export interface CommandSpec {
  usage: string;
  about: string;
  flags: FlagTable;
  /** The handler gets the flags and then the operands, and gives the exit code. */
  load(): Promise<Handler<FlagTable>>;
  subcommands?: CommandSpec[];
}

function command<Table extends FlagTable>(
  usage: string,
  about: string,
  flags: Table,
  load: () => Promise<Handler<NoInfer<Table>>>,
): CommandSpec {
  return { usage, about, flags, load: load as CommandSpec["load"] };
}

const list = () => import("./commands/logs/list.ts");
const read = () => import("./commands/logs/read.ts");
const keep = () => import("./commands/logs/keep.ts");

const LOGS = [
  command(
    "show <id>",
    'tell one conversation, by the start of its id, "last" or its journal file',
    FLAGS.show,
    async () => (await read()).show,
  ),
  command("view <id>", "write one conversation as an HTML page", FLAGS.view, async () => (await read()).view),
  command(
    "export <id>",
    "give one conversation's journal, for replay or eval",
    FLAGS.export,
    async () => (await read()).exportJournal,
  ),
  command(
    "why <value>",
    "find the calls that used a value, and where it came from",
    FLAGS.why,
    async () => (await list()).why,
  ),
  command("cost", "add up what was spent", FLAGS.cost, async () => (await list()).cost),
  command(
    "prune",
    "remove old conversations, but none that is still needed",
    FLAGS.prune,
    async () => (await keep()).pruneOld,
  ),
  command(
    "fetch <id>",
    "copy a conversation's journal from a cluster",
    FLAGS.fetch,
    async () => (await keep()).fetchFromCluster,
  ),
];

export const COMMANDS: CommandSpec[] = [
  command(
    "demo",
    "see three scenarios run, with or without an API key",
    FLAGS.demo,
    async () => (await import("./commands/demo.ts")).demo,
  ),
  command(
    "run [prompt]",
    "do one job; piped input is the prompt, or is added to it",
    FLAGS.run,
    async () => (await import("./commands/run.ts")).run,
  ),
  command(
    "chat [prompt]",
    "talk with Claude in the terminal",
    FLAGS.chat,
    async () => (await import("./commands/chat.ts")).chat,
  ),
  command(
    "batch [template]",
    "do one job for each row of a file, filling in each {{field}}",
    FLAGS.batch,
    async () => (await import("./commands/batch.ts")).batch,
  ),
  command(
    "serve",
    "offer agents as MCP tools, with an inbox for approvals",
    FLAGS.serve,
    async () => (await import("./commands/serve.ts")).serve,
  ),
  {
    ...command("logs", "list and read past conversations", FLAGS.logs, async () => (await list()).list),
    subcommands: LOGS,
  },
  command(
    "replay <paths...>",
    "run recorded conversations again: ids, journal files or folders",
    FLAGS.replay,
    async () => (await import("./commands/replay.ts")).replay,
  ),
  command(
    "eval <paths...>",
    "measure how often Claude passes these cases",
    FLAGS.eval,
    async () => (await import("./commands/eval.ts")).evaluate,
  ),
  command(
    "tools [name]",
    "show the tools as Claude gets them, and the rules on each",
    FLAGS.tools,
    async () => (await import("./commands/tools.ts")).tools,
  ),
  command(
    "call <name> [arguments...]",
    "call one tool with no model, on key=value or JSON",
    FLAGS.call,
    async () => (await import("./commands/call.ts")).call,
  ),
  command(
    "worker",
    "serve runs for a Restate cluster",
    FLAGS.worker,
    async () => (await import("./commands/worker.ts")).worker,
  ),
  command(
    "mcp-server <name>",
    "run a bundled server: orders, customers, refunds or weather",
    FLAGS.mcpServer,
    async () => (await import("./commands/mcp_server.ts")).mcpServer,
  ),
  command(
    "login <server>",
    "sign in to a remote server, by its name or its URL",
    FLAGS.login,
    async () => (await import("./commands/login.ts")).login,
  ),
  command(
    "trust",
    "print and approve this folder's .mcp.json and .env base URL",
    FLAGS.trust,
    async () => (await import("./commands/trust.ts")).trustFolder,
  ),
];
