// One attempt at a reply from Claude.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { textOf } from "../base/content.ts";
import { isString } from "../base/json.ts";
import { summaryMessage } from "./compaction.ts";
import type { Attempt } from "./events.ts";
import { Guess } from "./guess.ts";
import type { ModelTraits, SendOptions } from "./ports.ts";
import type { ReadAhead } from "./read_ahead.ts";
import type { Recorder } from "./recorder.ts";
import { mostUsdOf, requestParts, uses } from "./request.ts";
import type { Run } from "./run.ts";
import { isQueued, isWhole, modelOf, type State } from "./state.ts";

/** Gives the reply when it entered the history. Whatever happened is in the state. */
export async function ask(
  recorder: Recorder,
  run: Run,
  ahead: ReadAhead,
  summarises?: number,
): Promise<Message | undefined> {
  const { state } = recorder;
  const traits = run.traits(modelOf(state));
  const isCollecting = isQueued(state) && traits.batched;
  const remembered = isCollecting ? undefined : run.guessTools();
  const isGuess = remembered !== undefined && (!state.toolset || recorder.offers(remembered));
  if (!isCollecting) recorder.adopt(isGuess ? remembered : await run.liveTools());

  // A Message Batch is held to the budget as it is made, and its replies are paid for whenever they are collected.
  const mostUsd = mostUsdOf(state, traits);
  if (!traits.batched && !await run.budget.enter(mostUsd, run.signal)) return undefined;
  let attempt: (Attempt & { stale: boolean }) | undefined;
  try {
    if (!isCollecting) recordRequest(recorder, run, traits, summarises);
    await recorder.ports.journal?.flush();
    attempt = await send(recorder, run, ahead, { mostUsd, guess: isGuess ? new Guess(recorder, run) : undefined });
  } finally {
    if (traits.batched) run.budget.pay(attempt?.costUsd ?? 0);
    else run.budget.leave(mostUsd, attempt?.costUsd ?? 0);
  }

  const { stale, ...response } = attempt;
  const { message } = response;
  const isStale = stale || isCollecting && !recorder.offers(await run.liveTools());
  const discarded = isStale ? "stale_tools" : message && run.whyDiscard(state, message, traits);
  const reply = discarded ? undefined : message;
  const summary = reply && summarises ? summaryMessage(state, summarises, textOf(reply.content)) : undefined;
  const dropped = reply && isWhole(reply) ? [] : ahead.drop();
  recorder.record({
    type: "response",
    ...response,
    discarded,
    summary,
    droppedReads: dropped.length ? dropped : undefined,
  });
  if (!reply) run.onDiscard?.();
  return summarises ? undefined : reply;
}

function recordRequest(recorder: Recorder, run: Run, traits: ModelTraits, summarises?: number): void {
  const { state } = recorder;
  const cycle = state.cycles + 1;
  const attempt = state.request?.cycle === cycle ? state.request.attempt + 1 : 1;
  const body = recorder.body.write(requestParts(state, traits, run.cachesHistory(state), summarises));
  recorder.record({ type: "request", cycle, attempt, body, summarises, batched: traits.batched });
}

async function send(
  recorder: Recorder,
  run: Run,
  ahead: ReadAhead,
  { mostUsd, guess }: { mostUsd: number; guess?: Guess },
): Promise<Attempt & { stale: boolean }> {
  const { state, ports, body } = recorder;
  const { cycle, attempt, summarises } = state.request!;
  const response = await ports.model.send(body, {
    model: modelOf(state),
    slot: `${state.id} ${cycle} ${attempt}`,
    attempt,
    retries: state.tries.retries,
    mostUsd,
    hasFormat: uses(state, "output_format"),
    betas: state.settings.request?.betas as string[] | undefined,
    signal: guess?.signal ?? run.signal,
    uniqueId: idMaker(state),
    onText: summarises ? undefined : guess?.onText ?? run.onText,
    onCall: summarises ? undefined : ahead.listen(guess?.confirms ?? (() => true)),
  });
  if (!guess || await guess.holdsFor(response)) return { ...response, stale: false };
  const failure = response.failure &&
    { ...response.failure, kind: "aborted" as const, retryInMs: undefined, unavailable: undefined };
  return { ...response, failure, stale: true };
}

/** Gateways send empty ids, and use one again. Two calls with one id could not be told apart in the record. */
function idMaker({ callIds, cycles }: State): SendOptions["uniqueId"] {
  const made = new Set<string>();
  return (given) => {
    let id = isString(given) ? given.trim() : "";
    const stem = `${id || "toolu"}_${cycles + 1}`;
    for (let count = made.size + 1; !id || callIds.has(id) || made.has(id); count++) id = `${stem}_${count}`;
    made.add(id);
    return id;
  };
}
