import type { Agent } from "../../core/agent.ts";
import { ENDINGS, type Outcome, outcomeOf, usageError } from "../../core/base/outcome.ts";
import { plural } from "../../core/base/text.ts";
import type { Difference } from "../../core/replay/compare.ts";
import { replayEntries, type ReplayReport } from "../../core/replay/replay.ts";
import { filesUnder, writeText } from "../../core/system/files.ts";
import { printable } from "../../core/views/format.ts";
import { junit, type TestCase } from "../../core/views/junit.ts";
import { painter } from "../../core/views/terminal/screen.ts";
import { costLine, terminalView } from "../../core/views/terminal/view.ts";
import { checkRoad, NO_SERVERS, optionsFrom, withAgent } from "../agent.ts";
import type { Flags } from "../flags.ts";
import { isPath, journalOf, type Records } from "../record.ts";
import { inFlagTerms } from "../setting_flags.ts";
import { stopper } from "../signals.ts";
import { complain, print, printJson, screen } from "../ui/report.ts";

type ReplayFlags = Flags<"replay">;

/** One journal's replay. `failure` is why it could not be played to its end. */
interface Played extends ReplayReport {
  file: string;
  failure?: Outcome;
}

export async function replay(flags: ReplayFlags, paths: string[]): Promise<number> {
  const { liveTools, liveModel, agent } = flags;
  const { signal } = stopper(flags.timeoutMs);
  const namesServers = (flags.mcpConfig ?? flags.stdio ?? flags.url) !== undefined;
  checkFlags(flags, paths, namesServers);
  const options = await optionsFrom(flags, {
    withServers: !!liveTools || !!liveModel && (namesServers || agent !== undefined),
  });
  const played = await withAgent(options, (agent) => (liveModel ? askAgain : playAll)(agent, paths, flags, signal));
  return report(played, flags);
}

function checkFlags(
  { liveTools, liveModel, update, from, model, system }: ReplayFlags,
  paths: string[],
  namesServers: boolean,
): void {
  if (liveTools && liveModel) {
    throw usageError('--live-tools and --live-model together are a new run: use "toolloop run".');
  }
  if (liveModel && paths.length > 2) {
    throw usageError('--live-model takes one journal, and a prompt. For many, use "toolloop eval".');
  }
  if (!liveModel && ((from ?? model ?? system) !== undefined || /\s/.test(paths[1] ?? "") && !isPath(paths[1]))) {
    throw usageError("A prompt, --from, --model and --system-prompt go with --live-model.");
  }
  if (update && !liveTools) throw usageError("--update goes with --live-tools.");
  if (namesServers && !liveTools && !liveModel) {
    throw usageError(
      "Without --live-tools a replay uses no server, and would pass whatever these do. Add --live-tools.",
    );
  }
}

const recordsOf = ({ name, wiring }: Agent): Partial<Records> => ({
  store: wiring.store,
  agents: name ? [name] : undefined,
});

async function playAll(agent: Agent, paths: string[], flags: ReplayFlags, signal: AbortSignal): Promise<Played[]> {
  const { mcpServers, allow, deny, rules, toolTimeoutMs, onTrace } = agent.wiring.options;
  if (flags.liveTools && !agent.wiring.servers.names.length) {
    throw usageError(`${NO_SERVERS} A journal never says what to start.`);
  }
  const live = flags.liveTools &&
    { mcpServers, allow, deny, rules, toolTimeoutMs, onTrace, ignore: flags.ignore, update: flags.update };
  const files = filesUnder(paths, /\.jsonl$/);
  const onEvent = files.length === 1 ? (await terminalView(screen, false)).onEvent : undefined;
  const played: Played[] = [];
  for (const file of files) {
    try {
      const entries = await journalOf(recordsOf(agent), file);
      played.push({
        file,
        ...await replayEntries(entries, { ...live, signal, onEvent }, isPath(file) ? file : undefined),
      });
    } catch (error) {
      if (files.length === 1 || signal.aborted) throw error;
      played.push({ file, differences: [], answer: "", failure: outcomeOf(error) });
    }
    if (files.length > 1) {
      screen.note(
        `${problemWith(played.at(-1)!) ? screen.paint("red", "✗") : screen.paint("green", "✓")} ${printable(file)}`,
      );
    }
  }
  screen.status();
  return played;
}

async function askAgain(
  agent: Agent,
  [file, prompt]: string[],
  { from = 1 }: ReplayFlags,
  signal: AbortSignal,
): Promise<Played[]> {
  const { rerun } = await import("../../core/replay/rerun.ts");
  const entries = await journalOf(recordsOf(agent), file);
  await checkRoad(agent);
  const { onEvent } = await terminalView(screen, false);
  const { differences, result } = await rerun(agent, entries, { from, prompt, signal, onEvent });
  screen.note(costLine(result, screen.width), "dim");
  if (agent.wiring.store) screen.note(`Session ${result.session_id}`, "dim");
  return [{ file, differences, answer: result.result }];
}

const describeDifferences = (differences: Difference[]): string =>
  differences.map(({ what, diff }) => `${what}\n${diff}`).join("\n\n");

/** A change in the tool list is not this journal's own. */
const problemWith = ({ failure, differences }: Played): string | undefined =>
  failure?.message ?? (describeDifferences(differences.filter(({ ofTools }) => !ofTools)) || undefined);

function printProblems(cases: TestCase[]): void {
  const paint = painter(1);
  const colour = (line: string) =>
    line.startsWith("-") ? paint("red", line) : line.startsWith("+") ? paint("green", line) : line;
  for (const { name, failure } of cases.filter((one) => one.failure)) {
    const heading = cases.length > 1 ? `${paint("bold", printable(name))}\n` : "";
    screen.out(`\n${heading}${printable(inFlagTerms(failure!)).split("\n").map(colour).join("\n")}\n`);
  }
}

function report(played: Played[], flags: ReplayFlags): number {
  const all = played.flatMap(({ differences }) => differences);
  const toolChanges = [
    ...new Map(all.filter(({ ofTools }) => ofTools).map((change) => [change.what + change.diff, change])).values(),
  ];
  const differences = [...toolChanges, ...all.filter(({ ofTools }) => !ofTools)];
  const cases: TestCase[] = [
    ...toolChanges.length ? [{ name: "The tool list", failure: describeDifferences(toolChanges) }] : [],
    ...played.map((one) => ({ name: one.file, failure: problemWith(one) })),
  ];
  const failure = played.find((one) => one.failure)?.failure;
  const { exit, subtype } = ENDINGS[failure?.kind ?? (differences.length && !flags.update ? "differs" : "success")];
  const { answer = "", recorded } = played.length === 1 ? played[0] : {};

  if (flags.junit) writeText(flags.junit, junit("toolloop replay", cases));
  if (flags.format === "json") {
    const journals = played.map(({ file, differences, failure }) => ({
      file,
      differences,
      error: failure?.message ?? null,
    }));
    printJson({
      type: "result",
      subtype,
      is_error: exit !== 0,
      result: answer,
      differences,
      recorded_outcome: recorded?.kind,
      journals,
    });
  } else if (cases.some((one) => one.failure)) printProblems(cases);
  else if (answer) print(answer);

  const failed = played.filter(problemWith).length;
  const ending = recorded && recorded.kind !== "success" ? `, which ended as ${printable(recorded.kind)}` : "";
  const toolNote = toolChanges.length ? " The tool list has changed." : "";
  if (flags.update && !exit) {
    screen.note(
      `Updated ${played.filter((one) => one.differences.length).length} of ${plural(played.length, "journal")}.`,
      "green",
    );
  } else if (!exit) {
    screen.note(
      played.length > 1
        ? `All ${played.length} replays match their records.`
        : `The replay matches its record${ending}.`,
      "green",
    );
  } else if (played.length === 1) {
    complain(`The replay differs from its record in ${plural(differences.length, "place")}.`);
  } else complain(`${failed} of ${played.length} replays failed.${toolNote}`);
  if (exit === ENDINGS.differs.exit && flags.liveTools) {
    screen.note("If the changes are meant, add --update to accept them.", "dim");
  }
  return exit;
}
