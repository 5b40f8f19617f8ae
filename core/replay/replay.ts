// Runs a recorded conversation again: the real loop, on Claude's recorded replies.
import { systemClock } from "../base/abort.ts";
import { type Outcome, ToolloopError, usageError } from "../base/outcome.ts";
import { clip } from "../base/text.ts";
import { type GivenTools, openTools } from "../chat.ts";
import { Conversation, type ConversationOptions } from "../loop/conversation.ts";
import type { CallResult, Entry } from "../loop/events.ts";
import { fold } from "../loop/fold.ts";
import type { Tools } from "../loop/ports.ts";
import type { Toolset } from "../loop/toolset.ts";
import { toolTest, withoutDenied } from "../rules/globs.ts";
import { readJournal } from "../store/files/read.ts";
import { Comparer, type Difference } from "./compare.ts";
import { Player, type Witness } from "./player.ts";
import { takesOf } from "./tape.ts";

/** With `tools` or `mcpServers`, the recorded calls go to those and their answers are compared with the record. */
export interface ReplayOptions extends GivenTools, Pick<ConversationOptions, "allow" | "deny" | "onText"> {
  /** JSON paths, key names and patterns for what may change, such as ids and timestamps. */
  ignore?: (string | RegExp)[];
  signal?: AbortSignal;
  onEvent?(entry: Entry): void;
}

export interface ReplayReport {
  /** Empty when the replay matches its record. */
  differences: Difference[];
  /** Claude's last answer. */
  answer: string;
  /** How the recorded conversation ended. A faithful replay of a failure is not a difference. */
  recorded?: Outcome;
}

function liveWitness(
  live: Tools,
  { allow = [], ignore }: ReplayOptions,
  deny: string[],
  differences: Difference[],
): Witness {
  const comparer = new Comparer(ignore), allowed = toolTest(allow), compared = new Set<Toolset>();
  const offered = async () => withoutDenied(await live.list(), deny);
  return {
    async tools(recorded) {
      if (compared.has(recorded)) return;
      compared.add(recorded);
      const found = comparer.toolsets(recorded, await offered());
      differences.push(...found.filter(({ what }) => !differences.some((known) => known.what === what)));
    },
    async call(call, recorded, signal) {
      // Whether this is a write is for today's server and the caller to say. A journal can claim anything.
      const tool = (await offered()).tools.find(({ definition }) => definition.name === call.name);
      if (!tool) return;
      if (!tool.readOnly && !allowed(tool)) {
        throw new ToolloopError(
          "waiting",
          `The replay stopped before ${call.name}, a write. Point it at test data, and --allow it.`,
        );
      }
      let result: CallResult | undefined;
      await live.run({
        calls: [call],
        write: !tool.readOnly,
        maxResultChars: Infinity,
        signal,
        onResult: (got) => result = got,
      });
      signal.throwIfAborted();
      const what = `The result of ${call.name} ${clip(JSON.stringify(call.input), 200)} has changed`;
      if (recorded.status !== "unknown") differences.push(...comparer.results(what, recorded, result!));
    },
  };
}

/** Replays a journal file. It needs no API key, and starts only the servers that the caller names. */
export async function replay(file: string, options: ReplayOptions = {}): Promise<ReplayReport> {
  const entries = [...readJournal(file)], recorded = fold(entries), differences: Difference[] = [];
  if (!recorded.prompts.length) throw usageError(`${file} has no prompt, so there is nothing to replay.`);
  const [live, closeLive] = openTools(options), deny = [...recorded.settings.deny, ...options.deny ?? []];
  const player = new Player(
    entries,
    options.tools || options.mcpServers ? liveWitness(live, options, deny, differences) : undefined,
  );
  const conversation = new Conversation({
    id: recorded.id,
    ports: { model: player, tools: player, clock: systemClock },
    views: [player.follow, (entry) => options.onEvent?.(entry)],
  }, { approve: player.approve, onText: options.onText });
  try {
    for (const take of takesOf(entries)) {
      const signal = AbortSignal.any([player.load(take), ...options.signal ? [options.signal] : []]);
      conversation.configure({ system: undefined, maxTokens: undefined, effort: undefined, ...take.settings });
      await conversation.run(take.prompt?.text, { maxSteps: Infinity, signal, schema: take.prompt?.output?.schema });
      if (player.finished && !options.signal?.aborted) continue;
      const { kind, message = "The replay ended before its record did." } = conversation.outcome!;
      if (options.signal?.aborted || ["waiting", "server_unavailable", "usage"].includes(kind)) {
        throw new ToolloopError(kind, message);
      }
      differences.push({ what: "The loop left the record", diff: `+${message}` });
      break;
    }
  } finally {
    await closeLive();
  }
  return {
    differences: [...player.differences, ...differences],
    answer: conversation.result!.result,
    recorded: recorded.outcome,
  };
}
