// The commands of a chat, each typed after a slash.
import { existsSync } from "node:fs";
import { messageOf, usageError } from "../../core/base/outcome.ts";
import { clip, plural } from "../../core/base/text.ts";
import { splitCommand } from "../../core/mcp/config/entry.ts";
import type { ServerPrompt } from "../../core/mcp/servers.ts";
import { withHome } from "../../core/system/files.ts";
import { attachment } from "../../core/tools/media.ts";
import { oneLine, spendingLine, table, wrapped } from "../../core/views/format.ts";
import { describeTools, promptUsage, statusCells } from "../../core/views/terminal/tools.ts";
import { NO_SERVERS } from "../agent.ts";
import { print, screen, warn } from "../ui/report.ts";
import type { Talk } from "./talk.ts";

export type ChatCommands = Map<string, { help: string; run(rest: string): unknown }>;

export async function chatCommands(talk: Talk): Promise<ChatCommands> {
  const { agent } = talk;
  const commands: ChatCommands = new Map(Object.entries({
    help: { help: "show these commands", run: () => print(helpText(commands)) },
    attach: {
      help: "send files with the next message: /attach FILE",
      run(rest: string) {
        if (!rest) throw usageError("Use it as /attach FILE");
        const files = existsSync(withHome(rest)) ? [rest] : splitCommand(rest);
        talk.attachments.push(...files.map((file) => attachment(withHome(file))));
        print(`${plural(talk.attachments.length, "file")} will go with your next message.`);
      },
    },
    tools: {
      help: "list the tools that Claude has",
      run: async () => print(describeTools(await agent.tools(), screen.width)),
    },
    mcp: {
      help: "list the servers, or start them afresh: /mcp restart [NAME]",
      async run(rest: string) {
        const { servers } = agent.wiring;
        const [action, name] = splitCommand(rest);
        if (action && action !== "restart") throw usageError("Use it as /mcp, or /mcp restart [NAME]");
        if (action) await servers.restart(name).then(() => addPrompts(commands, talk));
        print(table((await servers.status()).map(statusCells)).join("\n") || NO_SERVERS);
      },
    },
    cost: {
      help: "show the tokens and cost of this conversation",
      run: () => print(wrapped(spendingLine(talk.chat).split(" · "), " · ", screen.width)),
    },
    model: {
      help: "show the model, or change it: /model NAME",
      run(model: string) {
        if (model) talk.chat.configure({ model });
        print(`The model is ${talk.chat.model}.`);
      },
    },
    continue: { help: "go on after a cancel, a limit or a failure", run: () => talk.say() },
    clear: {
      help: "start a new conversation",
      async run() {
        await talk.open({ model: talk.chat.model });
        print("This is a new conversation.");
      },
    },
    exit: { help: "leave, as Ctrl-D does", run: () => talk.ended.abort() },
  }));
  await addPrompts(commands, talk);
  return commands;
}

function helpText(commands: ChatCommands): string {
  const rows = table([...commands].map(([name, { help }]) => [`/${name}`, help])).map((row) =>
    clip(row, screen.width - 1)
  );
  return [...rows, "", "Ctrl-C cancels a turn. Ctrl-J, Alt-Enter or a last \\ starts a new line."].join("\n");
}

/** A prompt's arguments are given in order, or as name=value. */
function valuesFor({ arguments: wanted = [] }: ServerPrompt, typed: string): Record<string, string> {
  const values: Record<string, string> = {};
  for (const word of wanted.length ? splitCommand(typed) : []) {
    const named = wanted.find(({ name }) => word.startsWith(`${name}=`));
    const { name } = named ?? wanted.find(({ name }) => !(name in values)) ?? wanted.at(-1)!;
    values[name] = named ? word.slice(name.length + 1) : [values[name], word].join(" ").trim();
  }
  return values;
}

/** Each server's prompt is a command. */
async function addPrompts(commands: ChatCommands, talk: Talk): Promise<void> {
  const prompts = await talk.agent.wiring.servers.prompts().catch((error) => {
    warn(`The servers' prompts cannot be listed: ${messageOf(error)}`);
    return [];
  });
  for (const name of commands.keys()) if (name.includes(":")) commands.delete(name);
  for (const prompt of prompts) {
    const command = `${prompt.server}:${prompt.name}`.replace(/[^\w:.-]/g, "_");
    commands.set(command, {
      help: oneLine(`${promptUsage(prompt)} ${prompt.description ?? ""}`, 200),
      async run(rest) {
        const values = valuesFor(prompt, rest);
        if (prompt.arguments?.some(({ name, required }) => required && !values[name])) {
          throw usageError(`Use it as /${command} ${promptUsage(prompt)}`);
        }
        await talk.say(await prompt.text(values));
      },
    });
  }
}
