import { existsSync } from "node:fs";
import type { Agent } from "../../core/agent.ts";
import { unlessAborted } from "../../core/base/abort.ts";
import { endingOf, usageError, wasAnswered, wasStopped } from "../../core/base/outcome.ts";
import { fill, variablesIn } from "../../core/base/template.ts";
import type { Entry } from "../../core/loop/events.ts";
import type { Result } from "../../core/loop/result.ts";
import { type Prompt, withAttachments } from "../../core/options.ts";
import { journalText } from "../../core/store/format.ts";
import { decodeText, readText, writeText } from "../../core/system/files.ts";
import { indent, printable } from "../../core/views/format.ts";
import { costLine, terminalView } from "../../core/views/terminal/view.ts";
import { askingPerson, checkFitsCluster, checkRoad, optionsFrom, settlementFrom, withAgent } from "../agent.ts";
import type { Flags } from "../flags.ts";
import { collectGarbage } from "../memory.ts";
import { checkHasServers, chooseSession, openChat } from "../session.ts";
import { interruption, stopper } from "../signals.ts";
import { readPipedInput } from "../stdin.ts";
import { complain, describeCall, print, printJson, printResult, screen, warn } from "../ui/report.ts";

const COLLECT_EVERY_CYCLES = 20;

type RunFlags = Flags<"run">;

export async function run(flags: RunFlags, given?: string): Promise<number> {
  const stop = stopper(flags.timeoutMs);
  const decision = settlementFrom(flags);
  if (flags.cluster) checkFitsCluster(flags);
  if (given && /^\S+\.md$/i.test(given) && existsSync(given) && /^\s*---/.test(readText(given))) {
    throw usageError(`${given} would be sent as the prompt. Name an agent with --agent, or send a file with --attach.`);
  }
  const options = await optionsFrom(flags, { withServers: !flags.cluster });
  return await withAgent({ ...options, ...askingPerson(), exclusive: true, rememberTools: true }, async (agent) => {
    const resume = await chooseSession(agent, flags, decision !== undefined);
    if (!flags.cluster) await checkRoad(agent);
    const prompt = await unlessAborted(promptFrom(agent, flags, given), stop.signal);
    if (prompt === undefined && !resume && flags.key === undefined && options.prompt === undefined) {
      throw usageError('There is no prompt. Give one, as in: toolloop run "What is in order O1?"');
    }

    const streams = (flags.format ?? "text") === "text" && screen.streams && !options.output && !flags.cluster;
    const view = await terminalView(screen, streams);
    const entries: Entry[] = [];
    let hasStreamed = false;
    function onEvent(entry: Entry): void {
      view.onEvent(entry);
      hasStreamed ||= streams && entry.type === "response";
      if (flags.save) entries.push(entry);
      // Once the request has left, there is nothing to do but wait.
      if (entry.type === "request" && entry.cycle % COLLECT_EVERY_CYCLES === 0) setTimeout(collectGarbage, 1);
      if (flags.format === "stream-json") printJson(withoutBulk(entry));
    }

    const job = { key: flags.key, vars: flags.vars, resume, onEvent };
    let result: Result;
    if (flags.cluster) {
      const { runOnCluster } = await import("../../core/restate/jobs.ts");
      const onSubmitted = (id: string) => screen.status(() => `Running ${id} on the cluster`);
      result = await runOnCluster(agent, {
        ...job,
        prompt,
        decision,
        url: flags.cluster,
        signal: stop.signal,
        onSubmitted,
      });
      screen.status();
    } else {
      const chat = await openChat(agent, job, { view, by: flags.by, interrupt: () => stop.abort(interruption()) });
      try {
        if (prompt !== undefined || !wasAnswered(chat.state.outcome?.kind)) checkHasServers(chat, agent, flags);
        result = await chat.run(prompt, { decision, signal: stop.signal, once: flags.key !== undefined });
      } finally {
        await chat.close();
      }
    }
    await report(agent, result, flags, hasStreamed);
    if (flags.save && result.session_id) {
      writeText(flags.save, journalText(await agent.wiring.store?.read(result.session_id) ?? entries));
    }
    return result.exit_code;
  });
}

/** Undefined leaves it to the agent's own prompt, or goes on with a job. */
async function promptFrom(agent: Agent, flags: RunFlags, given?: string): Promise<Prompt | undefined> {
  const { attach = [], vars = {}, noStdin, approve, reject } = flags;
  const bytes = noStdin || approve || reject !== undefined ? undefined : await readPipedInput();
  const media = bytes?.length ? await import("../../core/tools/media.ts") : undefined;
  const pipedMedia = media?.isMediaBytes(bytes!) ? [media.attachment("standard input", bytes)] : [];
  const pipedText = media && !pipedMedia.length ? decodeText(bytes!, "standard input") : "";
  const hasMore = attach.length > 0 || pipedMedia.length > 0 || pipedText.trim() !== "";
  if (!hasMore) return given?.trim() ? given : undefined;

  const isNew = !flags.continue && flags.resume === undefined;
  const template = agent.wiring.options.prompt;
  // Piped text is added to a template that has its variables, and otherwise stands in for it.
  const hasVars = variablesIn(template).every((name) => Object.hasOwn(vars, name));
  const own = given ?? (isNew && (hasVars || !pipedText) ? fill(template, vars) : undefined);
  return await withAttachments([own, pipedText].filter((part) => part?.trim()).join("\n\n"), attach, pipedMedia);
}

/** An event for `stream-json`, less what only the journal needs. */
function withoutBulk(entry: Entry): unknown {
  if (entry.type === "request") return { ...entry, body: undefined };
  if (entry.type === "tool_result") return { ...entry, raw: undefined, whole: undefined };
  return entry.type === "response" && entry.discarded ? { ...entry, message: undefined } : entry;
}

async function report(agent: Agent, result: Result, flags: RunFlags, hasStreamed: boolean): Promise<void> {
  const ending = endingOf(result);
  const isReadable = wasAnswered(ending) || ending === "cut_off" && !agent.wiring.options.output;
  if (flags.format && flags.format !== "text") printResult(result);
  else if (wasAnswered(ending) && result.structured_output !== null) printJson(result.structured_output);
  else if (!hasStreamed && result.result && isReadable) print(result.result);

  const isRecorded = result.session_id && !flags.noLog;
  if (result.num_turns) screen.note(costLine(result, screen.width), "dim");
  if (isRecorded) screen.note(`Session ${result.session_id}`, "dim");
  if (result.error) complain(result.error);
  if (result.unknown_outcomes.length && ending !== "unknown_outcome") {
    warn("Check whether these writes took effect, as their outcome is unknown:");
  }
  for (const { name, input } of result.unknown_outcomes) screen.note(printable(`  ${name} ${JSON.stringify(input)}`));
  if (isRecorded && (ending === "waiting" || wasStopped(ending))) await explainHowToGoOn(agent, result, flags);
}

async function explainHowToGoOn(agent: Agent, result: Result, flags: RunFlags): Promise<void> {
  const { commandLine, flagsToResume } = await import("../ui/hints.ts");
  const again = (...words: string[]) =>
    commandLine(agent, "run", ...flagsToResume(flags), "--resume", result.session_id!, ...words);
  if (endingOf(result) !== "waiting") return screen.note(`To go on:\n  ${again()}`);
  // Naming the calls means that this command, run twice, cannot approve a later call unseen.
  const calls = result.waiting_calls.flatMap(({ id }) => ["--call", id]);
  // The error has given the first call's reason.
  const shown = result.waiting_calls.map((call, at) => describeCall(at ? call : { ...call, reason: undefined }));
  screen.note(`\n${indent(shown.join("\n"))}\n`);
  screen.note(`To approve:\n  ${again("--approve", ...calls)}`);
  screen.note(`To change a call, add --edit '{"key": value}'. To reject, put --reject "why" in place of --approve.`);
}
