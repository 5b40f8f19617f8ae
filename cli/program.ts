// The commands. Each one's code is loaded only when it is called.
import { Argument, Command, CommanderError } from "commander";
import { usageError } from "../core/agent/outcome.ts";
import { VERSION } from "../core/version.ts";
import * as flags from "./flags.ts";

/** A command gets its arguments and then its flags, and gives its exit code. */
type Action = (...given: never[]) => number | Promise<number>;

export async function runProgram(args: string[]): Promise<number> {
  let exitCode = 0;
  const program = new Command("toolloop").version(VERSION).enablePositionalOptions().exitOverride()
    .description("Runs Claude's tool loop over MCP servers, and records every cycle.")
    .configureOutput({ outputError: () => {} })
    .addHelpText("after", '\nStart with "toolloop demo". It needs no API key.');

  const add = (parent: Command, usage: string, description: string, load: () => Promise<Action>) => {
    const command = parent.command(usage).description(description).action(async () => {
      // A flag may stand before a subcommand or after it.
      const inherited = Object.entries(parent.opts()).filter(([name]) =>
        parent.getOptionValueSource(name) !== "default"
      );
      const given = [...command.processedArgs, { ...command.opts(), ...Object.fromEntries(inherited) }];
      exitCode = await (await load())(...given as never[]);
    });
    return Object.assign(command, {
      with: (...groups: flags.FlagGroup[]) => groups.forEach((group) => group(command)),
    });
  };
  const { servers, permissions, model, limits, sessions, decisions, jobOutput, output, logDir, noLog, cluster, count } =
    flags;

  add(
    program,
    "demo",
    "see three scenarios run, with or without an API key",
    async () => (await import("./demo.ts")).demo,
  )
    .option("--offline", "use the scripted model even when there is a key")
    .with(logDir);

  add(
    program,
    "run [prompt]",
    "do one job; piped input is the prompt, or is added to it",
    async () => (await import("./run.ts")).run,
  )
    .option("--no-stdin", "do not read standard input")
    .with(
      servers,
      permissions,
      model,
      limits,
      output("json", "stream-json"),
      jobOutput,
      sessions,
      decisions,
      noLog,
      cluster,
    );

  add(program, "chat", "talk with Claude in the terminal", async () => (await import("./chat.ts")).chat)
    .with(servers, permissions, model, limits, sessions, noLog);

  add(
    program,
    "tools",
    "show the tools as Claude gets them, with each repair",
    async () => (await import("./tools.ts")).tools,
  )
    .with(servers, permissions, output("json"));

  add(program, "call <tool> [json]", "call one tool, with no model", async () => (await import("./tools.ts")).call)
    .with(servers, output("json"));

  const record = () => import("./logs.ts");
  const logs = add(program, "logs", "list and read past conversations", async () => (await record()).list)
    .option("--tool <glob>", "only those that called this tool")
    .option("--outcome <kind>", 'only those that ended this way, such as success, waiting or "error" for any failure')
    .option("--since <when>", "only those started since this date or age, such as 2027-01-31 or 2d")
    .option("--until <when>", "only those started up to this date or age")
    .option("-n, --limit <n>", "how many to list (default: 20 on a terminal, else all)", count(1));
  logs.with(output("json"), logDir);
  add(
    logs,
    "show <id>",
    'tell one conversation; the start of an id, "last" or a journal file will do',
    async () => (await record()).show,
  )
    .option("--cycle <n>", "show this cycle in full, counting from 1", count(1))
    .option("--request", "print the cycle's request body, byte for byte")
    .option("--attempt <n>", "with --request: which attempt (default: the last)", count(1))
    .with(output("json"), logDir);
  add(logs, "view <id>", "write one conversation as an HTML page", async () => (await import("./view.ts")).view)
    .option("--output <file>", "where to write it (default: in the log folder)")
    .with(output("json"), logDir);
  add(logs, "why <value>", "find the calls that used a value, and where it came from", async () => (await record()).why)
    .with(output("json"), logDir);
  add(
    logs,
    "prune",
    "remove old conversations, but none that waits or runs",
    async () => (await import("./prune.ts")).prune,
  )
    .option("--older-than <when>", "an age or a date", "30d")
    .option("--dry-run", "only say what would be removed")
    .with(output("json"), logDir);
  add(
    logs,
    "fetch <id>",
    "copy a conversation's journal from a cluster",
    async () => (await import("./cluster.ts")).fetchJournal,
  )
    .with(logDir, cluster);

  add(
    program,
    "replay <id-or-file> [prompt]",
    "run a recorded conversation again",
    async () => (await import("./replay.ts")).replayCommand,
  )
    .option("--live-tools", "send Claude's recorded calls to today's servers, and compare")
    .option(
      "--ignore <path-or-pattern>",
      "with --live-tools: a JSON path or a regular expression (repeatable)",
      flags.repeated,
    )
    .option("--live-model", "ask Claude again, on the recorded tool results; a prompt replaces the recorded one")
    .option("--from <n>", "with --live-model: the first cycle to ask again (default: 1)", count(1))
    .with(servers, permissions, model, limits, output("json"), noLog);

  add(
    program,
    "batch <template>",
    "do one job for each row of a file, filling {{field}} in the template",
    async () => (await import("./batch.ts")).batch,
  )
    .requiredOption("--input <file>", "a CSV, TSV or JSON Lines file")
    .requiredOption("--output <file>", "the JSON Lines file to write, with one line for each row")
    .option("--id-field <field>", "the field that names each row (default: a hash of the row)")
    .option("--parallel <n>", "how many rows run at once", count(1), 8)
    .option("--limit <n>", "do only the first n rows", count(1))
    .option("--max-errors <n>", "start no more rows once this many have failed", count(1))
    .option("--row <id>", "with --approve or --reject: settle only this row (repeatable)", flags.repeated)
    .with(servers, permissions, model, limits, jobOutput, decisions, noLog, cluster);

  add(program, "worker", "serve runs for a Restate cluster", async () => (await import("./worker.ts")).worker)
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--port <n>", "the port to listen on", count(0), 9080)
    .option("--identity-key <key>", "take only requests that Restate signed with this key (repeatable)", flags.repeated)
    .with(servers, permissions, flags.api);

  add(
    program,
    "mcp-server",
    "run a bundled server on stdio, for any MCP host",
    async () => (await import("./mcp_server.ts")).mcpServer,
  )
    .addArgument(new Argument("<name>").choices(["orders", "customers", "weather"]))
    .option("--db <file>", "orders and customers: the SQLite file (default: shop.db in the user's data folder)")
    .option("--base-url <url>", "weather: where Open-Meteo's two APIs are")
    .option("--timeout <seconds>", "weather: how long to wait for them", count(1), 10);

  add(
    program,
    "login <server>",
    "sign in to a remote server, by its name or its URL",
    async () => (await import("./login.ts")).login,
  )
    .with(servers);

  add(
    program,
    "trust",
    "print and approve this folder's .mcp.json and .env base URL",
    async () => (await import("./trust.ts")).trustFolder,
  );

  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError && /^commander\.(help|version)/.test(error.code)) return error.exitCode && 2;
    const command = program.commands.find((known) => known.name() === args[0]);
    const help = `See "toolloop ${command ? `${command.name()} ` : ""}--help".`;
    const failure = error instanceof CommanderError
      ? usageError(`${error.message.replace(/^error: /, "")}\n${help}`)
      : error;
    const wantsJson = args[0] === "run" && /(^| )(--json|--output-format[ =](stream-)?json)( |$)/.test(args.join(" "));
    return (await import("./report.ts")).reportFailure(failure, wantsJson);
  }
}
