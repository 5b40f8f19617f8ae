import { fstatSync } from "node:fs";
import process from "node:process";
import { unlessAborted } from "../../core/base/abort.ts";
import { usageError, wasAnswered } from "../../core/base/outcome.ts";
import type { Entry } from "../../core/loop/events.ts";
import type { Result } from "../../core/loop/result.ts";
import { indent, printable } from "../../core/views/format.ts";
import { costLine, TerminalView } from "../../core/views/terminal/view.ts";
import type { DecisionFlags, JobFlags, OutputFlags, SessionFlags } from "../flags.ts";
import { claudeOptions, decisionOption, openServers, runOptions } from "../options.ts";
import { chooseSession, openChat } from "../session.ts";
import { interruption, stopper } from "../signals.ts";
import { complain, describeCall, print, printJson, screen } from "../ui/report.ts";

const MAX_INPUT_BYTES = 32 * 2 ** 20;

type RunFlags = JobFlags & SessionFlags & DecisionFlags & OutputFlags & { stdin: boolean };

export async function run(given: string | undefined, flags: RunFlags): Promise<number> {
  const stop = stopper(flags.timeout), { signal } = stop, decision = decisionOption(flags);
  const resume = await chooseSession(flags), options = { ...runOptions(flags), decision, signal };
  const claude = flags.cluster ? undefined : await claudeOptions(flags);
  const piped = flags.stdin && !decision ? await unlessAborted(readPipedInput(), signal) : "";
  const prompt = [given, piped].filter((part) => part?.trim()).join("\n\n") || undefined;
  if (!prompt && !resume) throw usageError('There is no prompt. Give one, as in: toolloop run "What is in order O1?"');

  const streams = flags.outputFormat === "text" && screen.streams && !options.schema && !flags.cluster;
  const view = new TerminalView(screen, streams);
  let streamed = false;
  const onEvent = (entry: Entry) => {
    view.onEvent(entry);
    streamed ||= streams && entry.type === "response";
    if (flags.outputFormat === "stream-json") printJson(withoutBulk(entry));
  };

  if (flags.cluster) {
    const { runOnCluster } = await import("./cluster.ts");
    return await report(await runOnCluster(resume, prompt, flags, options, onEvent), flags, false);
  }
  const servers = await openServers(flags, { rememberTools: true });
  try {
    const chat = openChat(flags, servers, view, () => stop.abort(interruption()), { ...claude, resume, onEvent });
    const result = await chat.run(prompt, options);
    await chat.close();
    return await report(result, flags, streamed);
  } finally {
    await servers.close();
  }
}

async function readPipedInput(): Promise<string> {
  if (fstatSync(0).isCharacterDevice()) return ""; // a terminal, or /dev/null
  const hint = setTimeout(() => screen.note("Waiting for standard input to end. --no-stdin skips it.", "dim"), 2000);
  const decoder = new TextDecoder();
  let text = "";
  try {
    for await (const chunk of process.stdin) {
      hint.refresh();
      text += decoder.decode(chunk, { stream: true });
      if (text.length > MAX_INPUT_BYTES) {
        throw usageError('Standard input is over 32 MB. For many items, use "toolloop batch".');
      }
    }
    return text + decoder.decode();
  } finally {
    clearTimeout(hint);
  }
}

/** An event for `stream-json`, less what only the journal needs. */
function withoutBulk(entry: Entry): unknown {
  if (entry.type === "request") return { ...entry, body: undefined };
  if (entry.type === "tool_result") return { ...entry, raw: undefined, whole: undefined };
  return entry.type === "response" && entry.discarded ? { ...entry, message: undefined } : entry;
}

async function report(result: Result, flags: RunFlags, streamed: boolean): Promise<number> {
  const { exit_code, structured_output, session_id } = result, answered = wasAnswered(exit_code);
  if (flags.outputFormat !== "text") printJson(result);
  else if (answered && structured_output !== null) printJson(structured_output);
  else if (!streamed && result.result && (answered || result.subtype === "error_cut_off" && !flags.jsonSchema)) {
    print(result.result);
  }

  const recorded = session_id && flags.log !== false;
  if (result.num_turns) screen.note(costLine(result), "dim");
  if (recorded) screen.note(`Session ${session_id}`, "dim");
  if (result.error) complain(result.error);
  for (const { name, input } of result.unknown_outcomes) {
    screen.note(`  ${printable(`${name} ${JSON.stringify(input)}`)}`);
  }
  if (recorded && [3, 5, 124, 130, 143].includes(exit_code)) await explainHowToGoOn(result, flags);
  return exit_code;
}

async function explainHowToGoOn({ session_id, exit_code, waiting_calls }: Result, flags: RunFlags): Promise<void> {
  const { commandLine, flagWords, KEPT_FLAGS } = await import("../ui/hints.ts");
  const kept = flagWords(flags, [...KEPT_FLAGS, "outputFormat"]);
  const again = (...words: string[]) => commandLine("run", ...kept, "--resume", session_id!, ...words);
  if (exit_code !== 5) return screen.note(`To go on:\n  ${again()}`);
  // Naming the calls means that this command, run twice, cannot approve a later call unseen.
  const calls = waiting_calls.flatMap(({ id }) => ["--call", id]);
  screen.note(`\n${indent(waiting_calls.map(describeCall).join("\n"))}\n`);
  screen.note(`To approve:\n  ${again("--approve", ...calls)}\nTo reject, put --reject "why" in place of --approve.`);
}
