// How each event moves the state on. Nothing else changes it.
import type { Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { textOf } from "../base/content.ts";
import type { JsonObject } from "../base/json.ts";
import type { CallResult, Entry, EntryOf } from "./events.ts";
import { isOverflow, isPaused, newJob, newState, noTries, type OpenCall, sameCall, type State } from "./state.ts";
import { inputTokens, spend, usageOf } from "./usage.ts";
import * as history from "./history.ts";

const TOKENS_PER_IMAGE = 1600;
/** Low on purpose: data is denser than prose, and a summary too early is better than a refusal. */
const CHARS_PER_TOKEN = 3;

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
