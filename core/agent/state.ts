// The state of a conversation: a fold over its events, and nothing else.
import type { Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { isDeepStrictEqual } from "node:util";
import type { CallResult, Decision, Entry, EntryOf, Feature, Home, Output, Settings, Totals } from "./events.ts";
import * as history from "./history.ts";
import type { Outcome } from "./outcome.ts";
import type { Call } from "./ports.ts";
import { clip } from "./text.ts";
import { type JsonObject, type OfferedTool, textOf, type Toolset } from "./tools.ts";
import { inputTokens, noSpending, spend, type Spending, usageOf } from "./usage.ts";

const TOKENS_PER_IMAGE = 1600;
/** Low on purpose: data is denser than prose, and a summary too early is better than a refusal. */
const CHARS_PER_TOKEN = 3;

/** A call in the newest reply. */
export interface OpenCall extends Call {
  unreadable?: string;
  /** A person was told that it waits, so `--approve` may settle it. */
  shown?: boolean;
  decision?: Decision;
  started?: "read" | "write";
  result?: CallResult;
}

export interface PastCall extends Call {
  status: CallResult["status"];
  ms: number;
}

/** All that follows one prompt, however many runs it takes. */
export interface Job extends Spending {
  prompt?: MessageParam;
  output?: Output;
  /** Claude has been told the output's shape in words. */
  described: boolean;
  replies: number;
  calls: PastCall[];
  answer: string;
}

/** Setbacks that are tried again a bounded number of times. A new run starts these from zero. */
type Tries = Record<"retries" | "overflows" | "schema" | "pauses" | "cutOffs" | "mends", number>;

export interface State extends Spending {
  id: string;
  home?: Home;
  startedAt: number;
  settings: Settings;
  toolset?: Toolset;
  tools: Map<string, OfferedTool>;
  search: boolean;
  /** Features that this endpoint has refused. */
  without: Set<Feature>;
  messages: MessageParam[];
  prompts: string[];
  job: Job;
  /** The newest reply, until something follows it. */
  reply?: Message;
  open: OpenCall[];
  request?: Omit<EntryOf<"request">, "body">;
  /** The newest response, when it failed or was discarded and nothing has been done about that. */
  setback?: EntryOf<"response">;
  tries: Tries;
  /** A call was cut off, so requests ask for as many tokens as the model can give. */
  raised: boolean;
  /** What the requests with a known price have cost. */
  pricedUsd: number;
  cycles: number;
  rounds: number;
  contextTokens: number;
  window?: number;
  media: { count: number; pixels: number };
  /** By call id, the text of results that were cut. */
  wholes: Map<string, string>;
  writes: PastCall[];
  /** Writes with an unknown outcome, which must not be repeated without a decision. */
  unsure: Call[];
  alwaysAllowed: Set<string>;
  toolsUsed: Set<string>;
  /** How the last run ended, until the next one does something. */
  outcome?: Outcome;
}

const newJob = (): Job => ({ ...noSpending(), described: false, replies: 0, calls: [], answer: "" });
const noTries = (): Tries => ({ retries: 0, overflows: 0, schema: 0, pauses: 0, cutOffs: 0, mends: 0 });

export function newState(): State {
  return {
    ...noSpending(),
    id: "",
    startedAt: 0,
    settings: { model: "", maxResultChars: 0, deny: [] },
    tools: new Map(),
    search: false,
    without: new Set(),
    messages: [],
    prompts: [],
    job: newJob(),
    open: [],
    tries: noTries(),
    raised: false,
    pricedUsd: 0,
    cycles: 0,
    rounds: 0,
    contextTokens: 0,
    media: { count: 0, pixels: 0 },
    wholes: new Map(),
    writes: [],
    unsure: [],
    alwaysAllowed: new Set(),
    toolsUsed: new Set(),
  };
}

export function fold(entries: Iterable<Entry>): State {
  const state = newState();
  for (const entry of entries) apply(state, entry);
  return state;
}

/** Moves `state` on by one event, in place. */
export function apply(state: State, entry: Entry): void {
  switch (entry.type) {
    case "session":
      state.id = entry.id;
      state.home = entry.home;
      state.startedAt = entry.at;
      return;
    case "settings": {
      const { model, system } = state.settings;
      if (model !== entry.settings.model || system !== entry.settings.system) {
        rewrite(state, history.withoutThinking(state.messages));
        state.window = undefined;
      }
      state.settings = entry.settings;
      return;
    }
    case "tools":
      state.toolset = entry.toolset;
      state.search = entry.search;
      state.tools = new Map(entry.toolset.tools.map((tool) => [tool.definition.name, tool]));
      return rewrite(state, history.withoutSearches(state.messages));
    case "fallback":
      state.without.add(entry.without);
      state.setback = undefined;
      if (entry.without === "tool_search") rewrite(state, history.withoutSearches(state.messages));
      return;
    case "trim":
      return applyTrim(state, entry);
    case "prompt":
      return applyPrompt(state, entry);
    case "nudge":
      if (entry.why === "format") state.job.described = true;
      if (entry.why === "mend") state.tries.mends++;
      if (entry.why !== "continue") state.job.answer = "";
      return void addUserText(state, entry.text);
    case "request": {
      const { body: _, ...request } = entry;
      state.request = request;
      state.setback = state.outcome = undefined;
      return;
    }
    case "response":
      return applyResponse(state, entry);
    case "decision":
      if (entry.verdict === "always") state.alwaysAllowed.add(entry.name);
      openCall(state, entry.id).decision = entry;
      return;
    case "tool_call":
      openCall(state, entry.id).started = entry.write ? "write" : "read";
      state.toolsUsed.add(entry.name);
      state.outcome = undefined;
      return;
    case "tool_result":
      return applyResult(state, entry);
    case "end":
      for (const id of entry.waiting) openCall(state, id).shown = true;
      state.outcome = entry.outcome;
      state.setback = undefined;
      state.tries = noTries();
      return;
  }
}

function openCall(state: State, id: string): OpenCall {
  const call = state.open.find((open) => open.id === id);
  if (!call) throw new Error(`the call ${id} is not open`);
  return call;
}

function rewrite(state: State, messages: MessageParam[]): void {
  state.messages = messages;
  state.media.count = history.countMedia(history.resultsIn(messages).flat());
  // A paused reply that was rewritten cannot be resumed, so it is asked for again.
  if (state.reply?.stop_reason === "pause_turn") {
    state.messages = messages.slice(0, messages.findLastIndex(({ role }) => role === "user") + 1);
    state.reply = undefined;
  }
}

function applyTrim(state: State, trim: EntryOf<"trim">): void {
  state.setback = undefined;
  if (trim.what === "thinking") rewrite(state, history.withoutThinking(state.messages));
  else if (trim.what === "media") rewrite(state, history.withNewestMedia(state.messages, trim.keep));
  else {
    rewrite(state, history.withShorterResults(state.messages, trim.chars, state.wholes));
    state.contextTokens = state.tries.overflows = 0;
  }
}

function addUserText(state: State, text: string): MessageParam {
  const message: MessageParam = { role: "user", content: text };
  state.messages = history.withoutOpenSearch(state.messages);
  state.messages.push(message);
  state.contextTokens += text.length / CHARS_PER_TOKEN;
  state.reply = state.setback = state.outcome = undefined;
  return message;
}

function applyPrompt(state: State, { text, output }: EntryOf<"prompt">): void {
  // A prompt that was refused outright would spoil every later request.
  const refused = state.outcome?.kind === "refusal" || state.outcome?.kind === "too_long";
  if (refused && !state.job.replies) {
    state.messages = state.messages.filter((message) => message !== state.job.prompt);
    state.prompts.pop();
  }
  state.prompts.push(text);
  state.job = { ...newJob(), prompt: addUserText(state, text), output };
}

function applyResponse(state: State, entry: EntryOf<"response">): void {
  const { message, failure, discarded } = entry, { tries } = state;
  for (const spending of [state, state.job]) spend(spending, message?.usage, entry.costUsd);
  state.pricedUsd += entry.costUsd ?? 0;
  tries.retries = failure?.kind === "transient" ? tries.retries + 1 : 0;
  if (!message || discarded) {
    state.setback = entry;
    state.window = failure?.window ?? state.window;
    if (discarded === "cut_off_call") state.raised = true;
    if (discarded === "schema") tries.schema++;
    if (state.request?.summarises && isOverflow(entry)) tries.overflows++;
    return;
  }
  state.cycles++;
  tries.schema = 0;
  if (entry.summary === undefined) return applyReply(state, message, entry.unreadable);
  const kept = history.withoutThinking(state.messages.slice(state.request!.summarises));
  rewrite(state, [{ role: "user", content: entry.summary }, ...kept]);
  state.contextTokens = tries.overflows = 0;
}

function applyReply(state: State, reply: Message, unreadable: Record<string, string> | undefined): void {
  const usage = usageOf(reply.usage), { job, tries } = state;
  job.answer = (state.reply ? "" : job.answer) + textOf(reply.content, "");
  job.replies++;
  state.reply = reply;
  state.messages.push(...history.replyTurn(reply));
  state.contextTokens = inputTokens(usage) + usage.output_tokens;
  state.open = reply.content.filter((block) => block.type === "tool_use")
    .map(({ id, name, input }) => ({ id, name, input: input as JsonObject, unreadable: unreadable?.[id] }));
  tries.pauses = isPaused(reply) ? tries.pauses + 1 : 0;
  tries.cutOffs = reply.stop_reason !== "tool_use" && state.open.length ? tries.cutOffs + 1 : 0;
}

function applyResult(state: State, result: CallResult): void {
  const call = openCall(state, result.id), { id, name, input } = call;
  const past = { id, name, input, status: result.status, ms: result.ms };
  call.result = result;
  state.job.calls.push(past);
  if (result.whole !== undefined) state.wholes.set(id, result.whole);
  if (call.started === "write") state.writes.push(past);
  if (result.status === "unknown") {
    state.unsure.push(past);
    // A yes that was given before this happened is not a yes to doing it twice.
    for (const twin of state.open) {
      if (sameCall(twin, call) && twin.decision?.verdict !== "no") twin.decision = undefined;
    }
  }
  const media = history.countMedia(result.content);
  state.media = { count: state.media.count + media, pixels: Math.max(state.media.pixels, result.imagePixels ?? 0) };
  state.contextTokens += textOf(result.content).length / CHARS_PER_TOKEN + media * TOKENS_PER_IMAGE;

  if (state.open.some((open) => !open.result)) return;
  state.messages.push(history.resultsTurn(state.open.map((open) => open.result!)));
  state.open = [];
  state.reply = undefined;
  state.job.answer = "";
  state.rounds++;
}

export const sameCall = (a: Omit<Call, "id">, b: Omit<Call, "id">): boolean =>
  a.name === b.name && isDeepStrictEqual(a.input, b.input);

export const isPaused = ({ stop_reason }: Message): boolean => ["pause_turn", "compaction"].includes(stop_reason ?? "");

export const isOverflow = ({ failure, discarded }: EntryOf<"response">): boolean =>
  failure?.kind === "too_long" || failure?.kind === "too_large" || discarded === "context_full";

/** The calls that a person was asked about, and has not yet decided. */
export const waitingCalls = (state: State): OpenCall[] =>
  state.open.filter((call) => call.shown && !call.decision && !call.started && !call.result);

export function totalsOf({ startedAt, prompts, cycles, costUsd, toolsUsed }: State): Totals {
  return { startedAt, prompt: clip(prompts[0] ?? "", 200), cycles, costUsd, tools: [...toolsUsed] };
}
