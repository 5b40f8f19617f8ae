// `chat`: read a message, answer it, and again.
import process from "node:process";
import { unlessAborted } from "../../core/base/abort.ts";
import { ENDINGS, messageOf, outcomeOf, usageError } from "../../core/base/outcome.ts";
import { clip, plural } from "../../core/base/text.ts";
import { indent, printable, wrapped } from "../../core/views/format.ts";
import { terminalView } from "../../core/views/terminal/view.ts";
import { askingPerson, checkRoad, optionsFrom, withAgent } from "../agent.ts";
import { type ChatCommands, chatCommands } from "../chat/commands.ts";
import { InputHistory } from "../chat/history.ts";
import { messageReader } from "../chat/line_editor.ts";
import { Talk } from "../chat/talk.ts";
import type { Flags } from "../flags.ts";
import { checkHasServers, chooseSession } from "../session.ts";
import { commandLine, flagsToResume } from "../ui/hints.ts";
import { complain, screen } from "../ui/report.ts";

export async function chat(flags: Flags<"chat">, first?: string): Promise<number> {
  const options = { ...await optionsFrom(flags), ...askingPerson(), exclusive: true };
  return await withAgent(options, async (agent) => {
    const resume = await chooseSession(agent, flags);
    await checkRoad(agent);
    const talk = new Talk(agent, flags, await terminalView(screen, true));
    await talk.open({ resume, key: flags.key });
    try {
      checkHasServers(talk.chat, agent, flags);
      await converse(talk, await greet(talk), first);
    } finally {
      await talk.chat.close();
    }
    if (talk.chat.history.length && !flags.noLog) {
      screen.note(
        `To come back:\n  ${commandLine(agent, "chat", ...flagsToResume(flags), "--resume", talk.chat.id)}`,
        "dim",
      );
    }
    return outcomeOf(talk.ended.signal.reason).kind === "terminated" ? ENDINGS.terminated.exit : 0;
  });
}

async function greet(talk: Talk): Promise<ChatCommands> {
  const { agent, chat, ended } = talk;
  screen.status(() => "Starting the servers");
  const tools = await unlessAborted(agent.tools(), ended.signal).finally(() => screen.status());
  const offered = plural(tools.filter((tool) => tool.offered).length, "tool");
  screen.note(
    wrapped([agent.name ?? "toolloop", chat.model, offered, "/help for commands"].map(printable), " · ", screen.width),
    "dim",
  );
  if (chat.state.prompts.length) {
    screen.note(`Going on with ${chat.id}, which has ${plural(chat.history.length, "message")}.`, "dim");
    screen.note(
      `\n${indent(printable(clip(chat.state.prompts.at(-1)!, 1000)), "> ")}\n\n${
        printable(clip(chat.state.job.answer, 2000))
      }`.trimEnd(),
      "dim",
    );
  }
  return await chatCommands(talk);
}

async function converse(talk: Talk, commands: ChatCommands, first?: string): Promise<void> {
  const { signal } = talk.ended;
  const { scrub } = talk.agent.wiring.tools;
  const read = messageReader({
    prompt: screen.paint("cyan", "> "),
    completions: () => [...commands.keys()].map((name) => `/${name}`),
    history: new InputHistory(talk.agent.wiring.store !== undefined, scrub),
  });
  if (first?.trim() || talk.startsFromTemplate) await talk.say(first);
  while (!signal.aborted) {
    process.stderr.write("\n");
    const message = (await read(signal))?.trim();
    if (message === undefined) break;
    // A path such as /etc/hosts starts a message, not a command.
    const [, name, rest] = /^\/([\w:.-]+)(?:\s+([^]*))?$/.exec(message) ?? [];
    try {
      if (name && !commands.has(name)) throw usageError(`There is no /${name}. /help lists the commands.`);
      if (message) await (name ? commands.get(name)!.run(rest ?? "") : talk.say(message));
    } catch (error) {
      complain(scrub(messageOf(error)));
    }
  }
}
