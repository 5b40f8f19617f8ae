import { ENDINGS, usageError } from "../../core/base/outcome.ts";
import { plural } from "../../core/base/text.ts";
import { Claude } from "../../core/claude/claude.ts";
import { replay, type ReplayReport } from "../../core/replay/replay.ts";
import { rerun } from "../../core/replay/rerun.ts";
import { findJournal } from "../../core/store/files/folder.ts";
import { printable } from "../../core/views/format.ts";
import { painter } from "../../core/views/terminal/screen.ts";
import { costLine, TerminalView } from "../../core/views/terminal/view.ts";
import type { JobFlags, OutputFlags } from "../flags.ts";
import { claudeOptions, conversationOptions, openServers } from "../options.ts";
import { stopper } from "../signals.ts";
import { complain, print, printJson, screen } from "../ui/report.ts";
import { NO_SERVERS } from "./tools.ts";

type ReplayFlags = JobFlags & OutputFlags & {
  liveTools?: boolean;
  liveModel?: boolean;
  from?: number;
  ignore?: string[];
};

async function withRecordedModel(file: string, flags: ReplayFlags, signal: AbortSignal): Promise<ReplayReport> {
  const mcpServers = flags.liveTools ? await openServers(flags) : undefined, { allow, deny, ignore } = flags;
  if (mcpServers && !mcpServers.names.length) throw usageError(`${NO_SERVERS} A journal never says what to start.`);
  const { onEvent } = new TerminalView(screen, false);
  try {
    return await replay(file, { mcpServers, allow, deny, ignore, signal, onEvent });
  } finally {
    await mcpServers?.close();
  }
}

async function withLiveModel(
  file: string,
  prompt: string | undefined,
  flags: ReplayFlags,
  signal: AbortSignal,
): Promise<ReplayReport> {
  const endpoint = await claudeOptions(flags);
  const { onEvent } = new TerminalView(screen, false);
  const { from = 1, maxSteps, maxBudgetUsd } = flags;
  const logDir = flags.log === false ? undefined : flags.logDir, claude = new Claude(endpoint);
  const { differences, result } = await rerun(file, {
    ...conversationOptions(flags),
    ...{ claude, apiKey: endpoint.apiKey, from, prompt, logDir, maxSteps, maxBudgetUsd, signal, onEvent },
  });
  screen.note(costLine(result), "dim");
  if (logDir) screen.note(`Session ${result.session_id}`, "dim");
  return { differences, answer: result.result };
}

export async function replayCommand(given: string, prompt: string | undefined, flags: ReplayFlags): Promise<number> {
  const { liveTools, liveModel } = flags, { signal } = stopper(flags.timeout);
  if (liveTools && liveModel) {
    throw usageError('--live-tools and --live-model together are a new run: use "toolloop run".');
  }
  if (!liveModel && (prompt ?? flags.from ?? flags.model ?? flags.systemPrompt) !== undefined) {
    throw usageError("A prompt, --from, --model and --system-prompt go with --live-model.");
  }
  const file = findJournal(flags.logDir, given);
  const { differences, answer, recorded } =
    await (liveModel ? withLiveModel(file, prompt, flags, signal) : withRecordedModel(file, flags, signal));
  const { exit, subtype } = ENDINGS[differences.length ? "differs" : "success"], paint = painter(1);

  if (flags.outputFormat === "json") {
    printJson({
      type: "result",
      subtype,
      is_error: exit !== 0,
      result: answer,
      differences,
      recorded_outcome: recorded?.kind,
    });
  } else if (!exit && answer) print(answer);
  else {
    const colour = (line: string) =>
      line.startsWith("-") ? paint("red", line) : line.startsWith("+") ? paint("green", line) : line;
    for (const { what, diff } of differences) {
      screen.out(`\n${paint("bold", printable(what))}\n${printable(diff).split("\n").map(colour).join("\n")}\n`);
    }
  }
  const ending = recorded && recorded.kind !== "success" ? `, which ended as ${printable(recorded.kind)}` : "";
  if (exit) complain(`The replay differs from its record in ${plural(differences.length, "place")}.`);
  else screen.note(`The replay matches its record${ending}.`, "green");
  return exit;
}
