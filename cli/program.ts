// From the command line to a command, and from its end to an exit code.
import { Command, CommanderError } from "commander";
import { usageError } from "../core/base/outcome.ts";
import { VERSION } from "../core/base/version.ts";
import { COMMANDS, type CommandSpec } from "./commands.ts";

function addCommand(parent: Command, spec: CommandSpec, onExit: (code: number) => void): void {
  const command = parent.command(spec.usage).description(spec.description);
  command.action(async () => {
    // A flag may stand before a subcommand or after it.
    const inherited = Object.entries(parent.opts()).filter(([name]) => parent.getOptionValueSource(name) !== "default");
    const given = [...command.processedArgs, { ...command.opts(), ...Object.fromEntries(inherited) }];
    onExit(await (await spec.load())(...given as never[]));
  });
  for (const addFlags of spec.flags ?? []) addFlags(command);
  for (const subcommand of spec.subcommands ?? []) addCommand(command, subcommand, onExit);
}

function explain({ code, message }: CommanderError, command: string | undefined): string {
  const extra = command === "logs"
    ? ' To read one, use "toolloop logs show ID".'
    : " Put quotes around text with spaces.";
  const problem = message.replace(/^error: /, "") + (code === "commander.excessArguments" ? extra : "");
  return `${problem}\nSee "toolloop ${command ? `${command} ` : ""}--help".`;
}

export async function runProgram(args: string[]): Promise<number> {
  const program = new Command("toolloop").version(VERSION).enablePositionalOptions().exitOverride()
    .description("Runs Claude's tool loop over MCP servers, and records every cycle.")
    .configureOutput({ outputError: () => {} })
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText("after", '\nStart with "toolloop demo". It needs no API key.');
  const named = COMMANDS.find(({ usage }) => usage.split(" ")[0] === args[0]);
  let exitCode = 0;
  for (const spec of named ? [named] : COMMANDS) addCommand(program, spec, (code) => exitCode = code);

  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError && /^commander\.(help|version)/.test(error.code)) return error.exitCode && 2;
    const failure = error instanceof CommanderError ? usageError(explain(error, named && args[0])) : error;
    const wantsJson = args[0] === "run" && /(^| )(--json|--output-format[ =](stream-)?json)( |$)/.test(args.join(" "));
    return (await import("./ui/report.ts")).reportFailure(failure, wantsJson);
  }
}
