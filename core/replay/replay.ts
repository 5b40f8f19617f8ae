// Runs a recorded conversation again: the real loop, on Claude's recorded replies.
import type { ElicitResult } from "@modelcontextprotocol/client";
import { basename, dirname, resolve } from "node:path";
import { sleep } from "../base/abort.ts";
import { isString } from "../base/json.ts";
import { type Outcome, ToolloopError, usageError } from "../base/outcome.ts";
import { clip } from "../base/text.ts";
import { Budget } from "../loop/budget.ts";
import { type CallResult, type Entry, JOURNAL_VERSION } from "../loop/events.ts";
import { fold } from "../loop/fold.ts";
import { loop } from "../loop/loop.ts";
import { cap } from "../loop/pager.ts";
import type { Call, Group } from "../loop/ports.ts";
import { Recorder } from "../loop/recorder.ts";
import type { Run } from "../loop/run.ts";
import type { State } from "../loop/state.ts";
import { type ServerOutput, toolsByName, type Toolset } from "../loop/toolset.ts";
import type { ServerConfig } from "../mcp/config/entry.ts";
import type { AgentOptions } from "../options.ts";
import { rulesOf, withoutDenied } from "../rules/rule.ts";
import { journalText, readJournal } from "../store/format.ts";
import { writeText } from "../system/files.ts";
import { callDirectly, judgeDirectly } from "../tools/direct.ts";
import { Wiring } from "../wiring.ts";
import { Comparer, type Difference } from "./compare.ts";
import { Player, type Witness } from "./player.ts";

/** With `tools` or `mcpServers`, the recorded calls go to those and their answers are compared with the record. */
export interface ReplayOptions extends
  Pick<
    AgentOptions,
    "tools" | "mcpServers" | "allow" | "deny" | "rules" | "toolTimeoutMs" | "onText" | "onEvent" | "onTrace"
  > {
  /** JSON paths, key names and patterns for what may change, such as ids and timestamps. */
  ignore?: (string | RegExp)[];
  /** Accepts today's tools and results, and writes them into the journal file. */
  update?: boolean;
  signal?: AbortSignal;
}

export interface ReplayReport {
  /** Empty when the replay matches its record. */
  differences: Difference[];
  /** Claude's last answer. */
  answer: string;
  /** How the recorded conversation ended. A faithful replay of a failure is not a difference. */
  recorded?: Outcome;
}

/** A server that is named after its file or host takes the name in the record, so that the file can be renamed. */
function withRecordedNames(servers: ReplayOptions["mcpServers"], { toolset }: State): ReplayOptions["mcpServers"] {
  if (!Array.isArray(servers) || servers.some(isString)) return servers;
  const configs = servers as ServerConfig[];
  const recorded = new Set([
    ...Object.keys(toolset?.origins ?? {}),
    ...toolset?.tools.flatMap(({ server }) => server ?? []) ?? [],
  ]);
  const unclaimed = [...recorded].filter((name) => !configs.some((config) => config.name === name));
  return configs.map((config) =>
    config.isNameGuessed && !recorded.has(config.name) ? { ...config, name: unclaimed.shift() ?? config.name } : config
  );
}

class LiveWitness implements Witness {
  readonly differences: Difference[] = [];
  /** Tools that the record calls, and that are gone. */
  readonly missing = new Set<string>();
  readonly wiring: Wiring;
  readonly #recorded: State;
  readonly #comparer: Comparer;
  readonly #accepts: boolean;
  readonly #answers: NonNullable<ServerOutput["elicited"]>[];

  constructor(entries: Entry[], recorded: State, { ignore, update = false, signal: _, ...options }: ReplayOptions) {
    this.#recorded = recorded;
    this.#comparer = new Comparer(ignore);
    this.#accepts = update;
    this.#answers = entries.flatMap((entry) => entry.type === "server" && entry.elicited || []);
    const mcpServers = withRecordedNames(options.mcpServers, recorded);
    this.wiring = new Wiring({
      ...options,
      mcpServers,
      exclusive: true,
      onElicit: (_, { message }) => Promise.resolve(this.#answerTo(message)),
    });
  }

  #answerTo(question: string): ElicitResult {
    const at = this.#answers.findIndex((recorded) => recorded.question === question);
    return at < 0 ? { action: "decline" } : this.#answers.splice(at, 1)[0].answer as ElicitResult;
  }

  async #offered(): Promise<Toolset> {
    return withoutDenied(await this.wiring.tools.list(), [
      ...rulesOf(this.#recorded.settings),
      ...rulesOf(this.wiring.options),
    ]);
  }

  async tools(recorded: Toolset): Promise<Toolset> {
    const live = await this.#offered();
    const found = this.#comparer.toolsets(recorded, live).map((difference) => ({ ...difference, ofTools: true }));
    this.differences.push(...found.filter(({ what }) => !this.differences.some((known) => known.what === what)));
    return this.#accepts && found.length ? live : recorded;
  }

  async call(call: Call, recorded: CallResult, { signal, maxResultChars }: Group): Promise<CallResult> {
    const what = `${call.name} ${clip(JSON.stringify(call.input), 200)}`;
    if (!toolsByName(await this.#offered()).has(call.name)) {
      this.missing.add(call.name);
      return recorded;
    }
    // Whether this is a write is for today's server and the caller to say. A journal can claim anything.
    const options = { vars: this.#recorded.vars, signal };
    const { verdict, reason } = await judgeDirectly(this.wiring, call.name, call.input, options);
    if (verdict === "wait") {
      throw new ToolloopError(
        "waiting",
        `The replay stopped before ${call.name}, which ${reason}. Point it at test data, and let it run with the allow setting.`,
      );
    }
    const live = await callDirectly(this.wiring, call.name, call.input, options);
    const found = recorded.status === "unknown"
      ? []
      : this.#comparer.results(`The result of ${what} has changed`, recorded, live);
    this.differences.push(...found);
    return this.#accepts && found.length
      ? { ...live, id: call.id, ...cap(call.id, live.content, maxResultChars) }
      : recorded;
  }
}

async function play(
  entries: Entry[],
  witness: Witness | undefined,
  { onEvent, onText, signal }: ReplayOptions,
): Promise<{ played: Entry[]; player: Player; state: State }> {
  const player = new Player(entries, witness);
  const played: Entry[] = [];
  const clock = { now: () => player.now, sleep };
  const recorder = new Recorder({ model: player, tools: player, clock }, [], [
    (entry) => played.push(entry),
    (entry) => onEvent?.(entry),
  ]);
  const stop = signal ?? new AbortController().signal;
  const run: Run = {
    next: player.next,
    whyDiscard: player.whyDiscard,
    cachesHistory: player.cachesHistory,
    traits: player.traits,
    liveTools: () => player.list(),
    guessTools: () => undefined,
    gate: () => ({ denied: "is part of a replay" }), // it is never asked: the record says what became of each call
    decider: { how: "hook" },
    budget: new Budget(),
    maxSteps: Infinity,
    firstRound: 0,
    readsAhead: false,
    signal: stop,
    writeSignal: stop,
    onText,
  };
  for await (const _ of loop(recorder, run));
  return { played, player, state: recorder.state };
}

/** `file` is where an update is written. */
export async function replayEntries(entries: Entry[], options: ReplayOptions, file?: string): Promise<ReplayReport> {
  const recorded = fold(entries);
  if (!recorded.prompts.length) {
    throw usageError(`${file ?? recorded.id} has no prompt, so there is nothing to replay.`);
  }
  const witness = options.tools || options.mcpServers ? new LiveWitness(entries, recorded, options) : undefined;
  if (options.update && !witness) {
    throw usageError("An update takes today's results, so it needs the servers or the tools.");
  }
  if (options.update && (!file || basename(dirname(resolve(file))) === "sessions")) {
    throw usageError("The record itself is never rewritten. Update a copy of it, such as one that a run has saved.");
  }
  try {
    const { played, player, state } = await play(entries, witness, options);
    const differences = [...player.differences, ...witness?.differences ?? []];
    if (options.update && witness!.missing.size) {
      throw new ToolloopError(
        "differs",
        `${file} calls ${[...witness!.missing].join(", ")}, which is gone. Record it again.`,
      );
    }
    if (options.update && differences.length) {
      writeText(
        file!,
        journalText(
          played.map((entry) =>
            entry.type === "session" ? { ...entry, version: JOURNAL_VERSION, home: "replay" } : entry
          ),
        ),
      );
    }
    return { differences, answer: state.open.length ? "" : state.job.answer, recorded: recorded.outcome };
  } finally {
    await witness?.wiring.close();
  }
}

export async function replayFile(file: string, options: ReplayOptions = {}): Promise<ReplayReport> {
  return await replayEntries([...readJournal(file)], options, file);
}
