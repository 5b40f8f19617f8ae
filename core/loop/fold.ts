// How each event moves the state on. Nothing else changes it.
import type { Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import * as history from "./history.ts";
import { type Block, blocksOf, isMedia, replyText, textBlock, textOf } from "../base/content.ts";
import { defined, sameJson } from "../base/json.ts";
import { dayOf } from "../base/text.ts";
import type { Attempt, CallResult, Entry, EntryOf, Fallback, Settings, Trim } from "./events.ts";
import { applyToCall } from "./fold_calls.ts";
import { callsOf, isOverflow, isPaused, isWhole, modelOf, newJob, newState, noTries, type State } from "./state.ts";
import { sameOffer, toolsByName } from "./toolset.ts";
import { inputTokens, spend, usageOf } from "./usage.ts";

const TOKENS_PER_IMAGE = 1600;
/** Low on purpose: data is denser than prose, and a summary too early is better than a refusal. */
export const CHARS_PER_TOKEN = 3;

export function fold(entries: Iterable<Entry>): State {
  const state = newState();
  for (const entry of entries) apply(state, entry);
  return state;
}

/** Moves `state` on by one event, in place. */
export function apply(state: State, entry: Entry): void {
  switch (entry.type) {
    case "session": {
      const { type: _, version: __, at, ...header } = entry;
      return void Object.assign(state, defined(header), { startedAt: at });
    }
    case "settings":
      return applySettings(state, entry.settings);
    case "tools": {
      const isNew = !sameOffer(state.toolset, entry.toolset) || state.search !== entry.search;
      state.toolset = entry.toolset;
      state.search = entry.search;
      state.tools = toolsByName(entry.toolset);
      return isNew ? rewrite(state, history.withoutSearches(state.messages)) : undefined;
    }
    case "history":
      for (const block of entry.messages.flatMap(blocksOf)) if (block.type === "tool_use") state.callIds.add(block.id);
      state.contextTokens = entry.messages.reduce((sum, message) => sum + tokensIn(blocksOf(message)), 0);
      return rewrite(state, history.withoutThinking(entry.messages));
    case "fallback":
      return applyFallback(state, entry);
    case "trim":
      return applyTrim(state, entry);
    case "prompt":
      return applyPrompt(state, entry);
    case "nudge":
      if (entry.why === "format") state.job.described = true;
      if (entry.why === "mend") state.tries.mends++;
      if (entry.why !== "continue") state.job.answer = "";
      return void addUserTurn(state, entry.text);
    case "request": {
      const { body: _, ...request } = entry;
      state.request = request;
      state.setback = state.outcome = undefined;
      return;
    }
    case "response":
      return applyResponse(state, entry);
    case "mend":
    case "hold":
    case "decision":
    case "tool_call":
    case "tool_result":
      applyToCall(state, entry);
      if (entry.type === "tool_result") afterResult(state, entry);
      return;
    case "checked":
      for (const write of state.unsure) if (write.id === entry.id) write.found = entry.done ? "done" : "not_done";
      return;
    case "end":
      return applyEnd(state, entry);
  }
}

const tokensIn = (blocks: { type: string }[]): number =>
  textOf(blocks).length / CHARS_PER_TOKEN + history.countMedia(blocks) * TOKENS_PER_IMAGE;

function rewrite(state: State, messages: MessageParam[]): void {
  state.messages = messages;
  state.media.count = history.droppableMedia(messages, state.job.prompt);
  // A paused reply that was rewritten cannot be resumed, so it is asked for again.
  if (state.reply?.stop_reason === "pause_turn") {
    state.messages = messages.slice(0, messages.findLastIndex(({ role }) => role === "user") + 1);
    state.reply = undefined;
  }
}

/** Thinking is bound to the model that did it, and so are the limits that were learned. */
function leaveModel(state: State): void {
  rewrite(state, history.withoutThinking(state.messages));
  state.window = state.maxOutput = state.job.model = undefined;
}

function applySettings(state: State, settings: Settings): void {
  const binding = ({ model, system, serverTools }: Settings) => [model, system, serverTools];
  if (!sameJson(binding(state.settings), binding(settings))) leaveModel(state);
  state.settings = settings;
}

function applyFallback(state: State, fallback: Fallback): void {
  state.setback = undefined;
  if ("maxTokens" in fallback) state.maxOutput = fallback.maxTokens;
  else if ("model" in fallback) {
    leaveModel(state);
    state.job.model = fallback.model;
    state.tries.retries = 0;
  } else {
    state.without.add(fallback.without);
    state.suspects.push(fallback.without);
    if (fallback.without === "tool_search") rewrite(state, history.withoutSearches(state.messages));
  }
}

function applyTrim(state: State, trim: Trim): void {
  state.setback = undefined;
  if (trim.what === "thinking") rewrite(state, history.withoutThinking(state.messages));
  else if (trim.what === "media") rewrite(state, history.withNewestMedia(state.messages, trim.keep, state.job.prompt));
  else {
    rewrite(state, history.withShorterResults(state.messages, trim.chars, state.wholes));
    state.contextTokens = state.tries.overflows = 0;
  }
}

function addUserTurn(state: State, content: string | Block[]): MessageParam {
  const message: MessageParam = { role: "user", content };
  state.messages = history.withoutOpenServerCalls(state.messages);
  state.messages.push(message);
  state.contextTokens += tokensIn(blocksOf(message));
  state.reply = state.setback = state.outcome = undefined;
  return message;
}

function applyPrompt(state: State, { text, content, output, at }: EntryOf<"prompt">): void {
  const { job } = state;
  // A prompt that was refused outright would spoil every later request.
  const refused = state.outcome?.kind === "refusal" || state.outcome?.kind === "too_long";
  if (refused && !job.replies) {
    state.messages = state.messages.filter((message) => message !== job.prompt);
    state.prompts.pop();
  } else if (job.prompt) state.media.count += history.countMedia(blocksOf(job.prompt));
  if (job.model) leaveModel(state);
  if (state.request) state.request.answered = true;
  if (state.container && Date.parse(state.container.expires_at) < at) state.container = undefined;
  state.prompts.push(text);
  state.opener ??= content ?? text;
  state.job = { ...newJob(), prompt: addUserTurn(state, content ?? text), output, unknown: [...state.untold] };
}

function applyResponse(state: State, entry: EntryOf<"response">): void {
  const { message, failure, discarded, costUsd } = entry;
  const { tries, request } = state;
  request!.answered = true;
  for (const spending of [state, state.job]) spend(spending, message?.usage, costUsd);
  if (costUsd) {
    const key = `${dayOf(entry.at)} ${modelOf(state)}`;
    state.spent[key] = (state.spent[key] ?? 0) + costUsd;
  }
  if (!failure?.uncounted) tries.retries = failure?.kind === "transient" ? tries.retries + 1 : 0;
  if (message) state.suspects = [];
  if (!message || discarded) {
    state.setback = entry;
    state.window = failure?.window ?? state.window;
    if (discarded === "cut_off_call") state.raised = true;
    if (discarded === "schema" || discarded === "empty") tries.discards++;
    if (request!.summarises && isOverflow(entry)) tries.overflows++;
    return;
  }
  state.cycles++;
  tries.discards = 0;
  if (entry.summary === undefined) applyReply(state, message, entry);
  else applySummary(state, entry.summary, request!.summarises!);
}

function applySummary(state: State, summary: string, reach: number): void {
  const { job, messages } = state;
  const kept = history.withoutThinking(messages.slice(reach));
  const attached = job.prompt && !kept.includes(job.prompt) ? blocksOf(job.prompt).filter(isMedia) : [];
  const start: MessageParam = { role: "user", content: attached.length ? [...attached, textBlock(summary)] : summary };
  if (attached.length) job.prompt = start;
  rewrite(state, [start, ...kept]);
  state.contextTokens = state.tries.overflows = 0;
}

/** How much of the window is used once this reply is in the history. */
function contextAfter({ contextTokens }: State, { usage, content }: Message, startTokens: number | undefined): number {
  const reported = inputTokens(usageOf(usage)) + (usage?.output_tokens ?? 0);
  const estimated = () => (startTokens || contextTokens) + JSON.stringify(content).length / CHARS_PER_TOKEN;
  if (!inputTokens(usageOf(usage))) return estimated();
  // The input of each of a server tool's passes is added up in the usage.
  const hasPasses = content.some(({ type }) => type === "server_tool_use" || type.endsWith("_tool_result"));
  return hasPasses ? Math.min(reported, estimated()) : reported;
}

function applyReply(state: State, reply: Message, { unreadable, startTokens }: Attempt): void {
  const { job, tries } = state;
  job.answer = (state.reply ? "" : job.answer) + replyText(reply.content);
  job.replies++;
  state.reply = reply;
  state.container = reply.container ?? state.container;
  state.messages.push(...history.replyTurn(reply));
  state.contextTokens = contextAfter(state, reply, startTokens);
  state.open = callsOf(reply).map((call) => ({ ...call, unreadable: unreadable?.[call.id] }));
  for (const { id } of state.open) state.callIds.add(id);
  tries.pauses = isPaused(reply) ? tries.pauses + 1 : 0;
  tries.cutOffs = !isWhole(reply) && state.open.length ? tries.cutOffs + 1 : 0;
}

function afterResult(state: State, { content, imagePixels = 0 }: CallResult): void {
  state.media = {
    count: state.media.count + history.countMedia(content),
    pixels: Math.max(state.media.pixels, imagePixels),
  };
  state.contextTokens += tokensIn(content);
  if (!state.open.length || state.open.some(({ result }) => !result)) return;
  state.messages.push(history.resultsTurn(state.open));
  state.open = [];
  state.reply = undefined;
  state.job.answer = "";
  state.rounds++;
}

function applyEnd(state: State, { outcome, waiting }: EntryOf<"end">): void {
  for (const call of state.open) call.shown ||= waiting.includes(call.id);
  // Nothing that was given up got a reply, so the refusal was about something else.
  for (const feature of state.suspects.splice(0)) state.without.delete(feature);
  state.outcome = outcome;
  state.setback = undefined;
  state.tries = noTries();
  state.untold = [];
  state.roundsAtEnd = state.rounds;
}
