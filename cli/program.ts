// From the command line to a command, and from its end to an exit code.
import { Command, CommanderError } from "commander";
import { usageError } from "../core/base/outcome.ts";
import { VERSION } from "../core/base/version.ts";
import { causeOf, codeOf } from "../core/system/files.ts";
import { COMMANDS, type CommandSpec } from "./commands.ts";
import { addFlags, type FlagsOf, type FlagTable } from "./flag.ts";
import { complain, reportFailure, screen } from "./ui/report.ts";

/** A flag may stand before a subcommand or after it, so all of them fill the same `given`. */
function addCommand(
  parent: Command,
  spec: CommandSpec,
  given: FlagsOf<FlagTable>,
  onExit: (code: number) => void,
): void {
  const command = parent.command(spec.usage).description(spec.about);
  command.action(async () => onExit(await (await spec.load())(given, ...command.processedArgs as never[])));
  addFlags(command, spec.flags, given);
  for (const subcommand of spec.subcommands ?? []) addCommand(command, subcommand, given, onExit);
}

function explain({ code, message }: CommanderError, command: string | undefined): string {
  const extra = command === "logs"
    ? ' To read one, use "toolloop logs show ID".'
    : " Put quotes around text with spaces.";
  const problem = message.replace(/^error: /, "") + (code === "commander.excessArguments" ? extra : "");
  return `${problem}\nSee "toolloop ${command ? `${command} ` : ""}--help".`;
}

async function dispatch(args: string[]): Promise<number> {
  const program = new Command("toolloop").version(VERSION).enablePositionalOptions().exitOverride()
    .description("Runs Claude's tool loop over MCP servers, and records every cycle.")
    .configureOutput({ writeOut: (text) => screen.out(text), outputError: () => {} })
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText("after", '\nStart with "toolloop demo". It needs no API key.');
  const named = COMMANDS.find(({ usage }) => usage.split(" ")[0] === args[0]);
  const given = { typed: [] };
  let exitCode = 0;
  for (const spec of named ? [named] : COMMANDS) addCommand(program, spec, given, (code) => exitCode = code);

  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError && /^commander\.(help|version)/.test(error.code)) return error.exitCode && 2;
    const failure = error instanceof CommanderError ? usageError(explain(error, named && args[0])) : error;
    const wantsJson = args[0] === "run" && /(^| )(--json|--output-format[ =](stream-)?json)( |$)/.test(args.join(" "));
    return reportFailure(failure, wantsJson);
  }
}

/** Exit 0 means that all of the output was delivered. */
export async function runProgram(args: string[]): Promise<number> {
  const code = await dispatch(args);
  const lost = await screen.delivered();
  if (!lost) return code;
  // A reader that leaves early, such as `head`, is no news. This is the code that a shell gives for it.
  if (codeOf(lost) === "EPIPE") return code || 141;
  complain(`Cannot write standard output: ${causeOf(lost)}`);
  await screen.delivered();
  return code || 1;
}
