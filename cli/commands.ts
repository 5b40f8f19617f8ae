// Every command and its flags. A command's code is loaded only when it is called.
import { Argument } from "commander";
import * as flags from "./flags.ts";

export interface CommandSpec {
  usage: string;
  description: string;
  /** The action gets the command's arguments and then its flags, and gives its exit code. */
  load(): Promise<(...given: never[]) => number | Promise<number>>;
  flags?: flags.FlagGroup[];
  subcommands?: CommandSpec[];
}

const { cluster, count, decisions, limits, logDir, model, noLog, permissions, repeated, servers, sessions } = flags;
const json = flags.output("json");
const job = [servers, permissions, model, limits];

const LOGS: CommandSpec[] = [{
  usage: "show <id>",
  description: 'tell one conversation, by the start of its id, "last" or its journal file',
  load: async () => (await import("./commands/logs.ts")).show,
  flags: [
    (command) =>
      command.option("--cycle <n>", "show this cycle in full, counting from 1", count(1))
        .option("--request", "print the cycle's request body, byte for byte")
        .option("--attempt <n>", "with --request: which attempt (default: the last)", count(1)),
    json,
    logDir,
  ],
}, {
  usage: "view <id>",
  description: "write one conversation as an HTML page",
  load: async () => (await import("./commands/view.ts")).view,
  flags: [
    (command) => command.option("--output <file>", "where to write it (default: in the log folder)"),
    json,
    logDir,
  ],
}, {
  usage: "why <value>",
  description: "find the calls that used a value, and where it came from",
  load: async () => (await import("./commands/logs.ts")).why,
  flags: [json, logDir],
}, {
  usage: "prune",
  description: "remove old conversations, but none that waits or runs",
  load: async () => (await import("./commands/prune.ts")).prune,
  flags: [
    (command) =>
      command.option("--older-than <when>", "an age or a date", "30d")
        .option("--dry-run", "only say what would be removed"),
    json,
    logDir,
  ],
}, {
  usage: "fetch <id>",
  description: "copy a conversation's journal from a cluster",
  load: async () => (await import("./commands/cluster.ts")).fetchJournal,
  flags: [logDir, cluster],
}];

export const COMMANDS: CommandSpec[] = [{
  usage: "demo",
  description: "see three scenarios run, with or without an API key",
  load: async () => (await import("./commands/demo.ts")).demo,
  flags: [(command) => command.option("--offline", "use the scripted model even when there is a key"), logDir],
}, {
  usage: "run [prompt]",
  description: "do one job; piped input is the prompt, or is added to it",
  load: async () => (await import("./commands/run.ts")).run,
  flags: [
    (command) => command.option("--no-stdin", "do not read standard input"),
    ...job,
    flags.output("json", "stream-json"),
    flags.jsonSchema,
    sessions,
    decisions,
    noLog,
    cluster,
  ],
}, {
  usage: "chat",
  description: "talk with Claude in the terminal",
  load: async () => (await import("./commands/chat.ts")).chat,
  flags: [...job, sessions, noLog],
}, {
  usage: "tools",
  description: "show the tools as Claude gets them, with each repair",
  load: async () => (await import("./commands/tools.ts")).tools,
  flags: [servers, permissions, json],
}, {
  usage: "call <tool> [json]",
  description: "call one tool, with no model",
  load: async () => (await import("./commands/tools.ts")).call,
  flags: [servers, json],
}, {
  usage: "logs",
  description: "list and read past conversations",
  load: async () => (await import("./commands/logs.ts")).list,
  flags: [
    (command) =>
      command.option("--tool <glob>", "only those that called this tool")
        .option("--outcome <kind>", 'only those that ended so: success, waiting, "error" for any failure, and more')
        .option("--since <when>", "only those started since this date or age, such as 2027-01-31 or 2d")
        .option("--until <when>", "only those started up to this date or age")
        .option("-n, --limit <n>", "how many to list (default: 20 on a terminal, else all)", count(1)),
    json,
    logDir,
  ],
  subcommands: LOGS,
}, {
  usage: "replay <id-or-file> [prompt]",
  description: "run a recorded conversation again",
  load: async () => (await import("./commands/replay.ts")).replayCommand,
  flags: [
    (command) =>
      command.option("--live-tools", "send Claude's recorded calls to today's servers, and compare")
        .option("--ignore <path-or-pattern>", "with --live-tools: a JSON path or a pattern (repeatable)", repeated)
        .option("--live-model", "ask Claude again, on the recorded tool results; a prompt replaces the recorded one")
        .option("--from <n>", "with --live-model: the first cycle to ask again (default: 1)", count(1)),
    ...job,
    json,
    noLog,
  ],
}, {
  usage: "batch <template>",
  description: "do one job for each row of a file, filling {{field}} in the template",
  load: async () => (await import("./commands/batch.ts")).batch,
  flags: [
    (command) =>
      command.requiredOption("--input <file>", "a CSV, TSV or JSON Lines file")
        .requiredOption("--output <file>", "the JSON Lines file to write, with one line for each row")
        .option("--id-field <field>", "the field that names each row (default: a hash of the row)")
        .option("--parallel <n>", "how many rows run at once", count(1), 8)
        .option("--limit <n>", "do only the first n rows", count(1))
        .option("--max-errors <n>", "start no more rows once this many have failed", count(1))
        .option("--row <id>", "with --approve or --reject: settle only this row (repeatable)", repeated),
    ...job,
    flags.jsonSchema,
    decisions,
    noLog,
    cluster,
  ],
}, {
  usage: "worker",
  description: "serve runs for a Restate cluster",
  load: async () => (await import("./commands/worker.ts")).worker,
  flags: [
    (command) =>
      command.option("--host <address>", "the address to listen on", "127.0.0.1")
        .option("--port <n>", "the port to listen on", count(0), 9080)
        .option("--identity-key <key>", "take only requests that Restate signed with this key (repeatable)", repeated),
    servers,
    permissions,
    flags.api,
  ],
}, {
  usage: "mcp-server",
  description: "run a bundled server on stdio, for any MCP host",
  load: async () => (await import("./commands/mcp_server.ts")).mcpServer,
  flags: [
    (command) =>
      command.addArgument(new Argument("<name>", "which server").choices(["orders", "customers", "weather"]))
        .option("--db <file>", "orders and customers: the SQLite file (default: shop.db in the user's data folder)")
        .option("--base-url <url>", "weather: where Open-Meteo's two APIs are")
        .option("--timeout <seconds>", "weather: how long to wait for them", count(1), 10),
  ],
}, {
  usage: "login <server>",
  description: "sign in to a remote server, by its name or its URL",
  load: async () => (await import("./commands/login.ts")).login,
  flags: [servers],
}, {
  usage: "trust",
  description: "print and approve this folder's .mcp.json and .env base URL",
  load: async () => (await import("./commands/trust.ts")).trustFolder,
}];
