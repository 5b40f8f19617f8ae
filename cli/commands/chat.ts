import process from "node:process";
import { unlessAborted } from "../../core/base/abort.ts";
import { ENDINGS, messageOf, outcomeOf, usageError } from "../../core/base/outcome.ts";
import { clip, plural } from "../../core/base/text.ts";
import type { Entry } from "../../core/loop/events.ts";
import { noSpending, spend } from "../../core/loop/usage.ts";
import { splitCommand } from "../../core/mcp/config/entry.ts";
import type { McpServers } from "../../core/mcp/servers.ts";
import { withoutDenied } from "../../core/rules/globs.ts";
import { oneLine, printable, spendingLine, table } from "../../core/views/format.ts";
import { costLine, TerminalView } from "../../core/views/terminal/view.ts";
import type { JobFlags, SessionFlags } from "../flags.ts";
import { claudeOptions, openServers } from "../options.ts";
import { chooseSession, openChat } from "../session.ts";
import { interruption, stopper } from "../signals.ts";
import { commandLine, flagWords, KEPT_FLAGS } from "../ui/hints.ts";
import { messageReader } from "../ui/line_editor.ts";
import { complain, print, screen, warn } from "../ui/report.ts";
import { describeTools, NO_SERVERS } from "./tools.ts";

type Commands = Map<string, { help: string; run(rest: string): unknown }>;

export async function chat(flags: JobFlags & SessionFlags): Promise<number> {
  let turn: AbortController | undefined;
  const cancelTurn = () => {
    turn?.abort(interruption());
    return turn !== undefined;
  };
  const session = stopper(undefined, cancelTurn);
  const resume = await chooseSession(flags), claude = await claudeOptions(flags), servers = await openServers(flags);
  const spent = noSpending(), view = new TerminalView(screen, true);
  const onEvent = (entry: Entry) => {
    view.onEvent(entry);
    if (entry.type === "response") spend(spent, entry.message?.usage, entry.costUsd);
  };
  let current = openChat(flags, servers, view, cancelTurn, { ...claude, resume, onEvent });

  async function say(prompt?: string): Promise<void> {
    const { maxSteps, maxBudgetUsd, timeout } = flags;
    turn = new AbortController();
    const result = await current.run(prompt, {
      maxSteps,
      maxBudgetUsd: maxBudgetUsd && { limitUsd: maxBudgetUsd, spentUsd: () => spent.costUsd ?? 0 },
      timeoutMs: timeout && timeout * 1000,
      signal: AbortSignal.any([turn.signal, session.signal]),
    });
    turn = undefined;
    if (result.exit_code === 130) screen.note("\rCancelled. The conversation is kept, and /continue goes on.", "dim");
    else if (result.error) complain(result.error);
    else screen.note(costLine(result), "dim");
  }

  const commands: Commands = new Map(Object.entries({
    help: { help: "show these commands", run: () => print(helpText(commands)) },
    tools: {
      help: "list the tools that Claude has",
      run: async () => print(describeTools(withoutDenied(await servers.list(), flags.deny ?? []), false)),
    },
    mcp: { help: "list the servers", run: async () => print(await describeServers(servers)) },
    cost: { help: "show the tokens and cost of this conversation", run: () => print(spendingLine(current)) },
    model: {
      help: "show the model, or change it: /model NAME",
      run(model: string) {
        if (model) current.configure({ model });
        print(`The model is ${current.model}.`);
      },
    },
    continue: { help: "go on after a cancel, a limit or a failure", run: () => say() },
    clear: {
      help: "start a new conversation",
      async run() {
        await current.close();
        view.resumeFrom(undefined);
        current = openChat(flags, servers, view, cancelTurn, { ...claude, model: current.model, onEvent });
        print("This is a new conversation.");
      },
    },
    exit: { help: "leave, as Ctrl-D does", run: () => session.abort() },
  }));

  try {
    screen.status(() => "Starting the servers");
    const { tools } = await unlessAborted(servers.list(), session.signal).finally(() => screen.status());
    await addPrompts(commands, servers, say).catch((error) =>
      warn(`The servers' prompts cannot be listed: ${messageOf(error)}`)
    );
    screen.note(printable(`toolloop · ${current.model} · ${plural(tools.length, "tool")} · /help for commands`), "dim");
    if (resume) screen.note(`Going on with ${resume}, which has ${plural(current.history.length, "message")}.`, "dim");

    const read = messageReader(screen.paint("cyan", "> "), () => [...commands.keys()].map((name) => `/${name}`));
    while (!session.signal.aborted) {
      process.stderr.write("\n");
      const message = (await read(session.signal))?.trim();
      if (message === undefined) break;
      // A path such as /etc/hosts starts a message, not a command.
      const [, name, rest] = /^\/([\w:.-]+)(?:\s+([^]*))?$/.exec(message) ?? [];
      try {
        if (name && !commands.has(name)) throw usageError(`There is no /${name}. /help lists the commands.`);
        if (message) await (name ? commands.get(name)!.run(rest ?? "") : say(message));
      } catch (error) {
        complain(messageOf(error));
      }
    }
    if (current.history.length && flags.log !== false) {
      screen.note(
        `To come back:\n  ${commandLine("chat", ...flagWords(flags, KEPT_FLAGS), "--resume", current.id)}`,
        "dim",
      );
    }
    return session.signal.aborted && outcomeOf(session.signal.reason).kind === "terminated"
      ? ENDINGS.terminated.exit
      : 0;
  } finally {
    await Promise.all([current.close(), servers.close()]);
  }
}

function helpText(commands: Commands): string {
  const rows = table([...commands].map(([name, { help }]) => [`/${name}`, help])).map((row) =>
    clip(row, screen.width - 1)
  );
  return [...rows, "", "Ctrl-C cancels a turn. End a line with \\ to write another."].join("\n");
}

async function describeServers(servers: McpServers): Promise<string> {
  const rows = (await servers.status()).map(({ name, tools, protocol, problem }) =>
    problem ? [name, "unavailable", oneLine(problem, 200)] : [name, plural(tools, "tool"), `protocol ${protocol}`]
  );
  return table(rows).join("\n") || NO_SERVERS;
}

/** Each server's prompt is a command, with its arguments in order or as name=value. */
async function addPrompts(
  commands: Commands,
  servers: McpServers,
  say: (prompt: string) => Promise<void>,
): Promise<void> {
  for (const { server, name, description = "", arguments: wanted = [], text } of await servers.prompts()) {
    const command = `${server}:${name}`.replace(/[^\w:.-]/g, "_");
    const usage = wanted.map((argument) => argument.required ? `<${argument.name}>` : `[${argument.name}]`).join(" ");
    commands.set(command, {
      help: oneLine(`${usage} ${description}`, 200),
      async run(rest) {
        const values: Record<string, string> = {};
        for (const word of splitCommand(rest)) {
          const named = wanted.find((argument) => word.startsWith(`${argument.name}=`));
          const argument = named ?? wanted.find((argument) => !(argument.name in values)) ?? wanted.at(-1);
          if (argument) {
            values[argument.name] = named
              ? word.slice(argument.name.length + 1)
              : [values[argument.name], word].join(" ").trim();
          }
        }
        if (wanted.some((argument) => argument.required && !values[argument.name])) {
          throw usageError(`Use it as /${command} ${usage}`);
        }
        await say(await text(values));
      },
    });
  }
}
