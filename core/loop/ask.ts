// One attempt at a reply from Claude.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { unlessAborted } from "../base/abort.ts";
import { textOf } from "../base/content.ts";
import type { Attempt } from "./events.ts";
import { whyDiscard } from "./next.ts";
import type { SendOptions } from "./ports.ts";
import type { Session } from "./recorder.ts";
import { requestParts } from "./request.ts";
import { summaryMessage } from "./summary.ts";
import type { Toolset } from "./toolset.ts";

/** Starting servers takes all the cores, so a request on remembered tools gets this long to leave first. */
const HEAD_START_MS = 10;

export interface Asking extends Pick<SendOptions, "signal" | "onText"> {
  liveTools(): Promise<Toolset>;
}

/** Gives the reply when it entered the history. Whatever happened is in the state. */
export async function ask(session: Session, asking: Asking, summarises?: number): Promise<Message | undefined> {
  const { state, ports: { model, tools } } = session;
  const remembered = tools.remembered?.();
  const guess = remembered && (!state.toolset || session.offers(remembered)) ? remembered : undefined;
  session.adopt(guess ?? await asking.liveTools());

  const traits = model.traits(state.settings.model), cycle = state.cycles + 1;
  const attempt = state.request?.cycle === cycle ? state.request.attempt + 1 : 1;
  const body = session.body.write(requestParts(state, traits, summarises));
  session.record({ type: "request", cycle, attempt, body, summarises });

  const options = {
    model: state.settings.model,
    retries: state.tries.retries,
    signal: asking.signal,
    onText: summarises ? undefined : asking.onText,
  };
  const { response, stale } = guess
    ? await sendOnGuess(session, asking, options)
    : { response: await model.send(session.body.bytes, options), stale: false };

  const { message } = response;
  const discarded = stale ? "stale_tools" : message && whyDiscard(state, message, traits);
  const summary = message && summarises && !discarded
    ? summaryMessage(state, summarises, textOf(message.content))
    : undefined;
  session.record({ type: "response", ...response, discarded, summary });
  return discarded || summarises ? undefined : message;
}

/** Sends while the servers start. Nothing is shown or kept unless their tools turn out to be the ones sent. */
async function sendOnGuess(
  session: Session,
  { liveTools }: Asking,
  { signal, onText, ...options }: SendOptions,
): Promise<{ response: Attempt; stale: boolean }> {
  const { model, clock } = session.ports, wrongGuess = new AbortController();
  let held: string | undefined = "";
  const sending = model.send(session.body.bytes, {
    ...options,
    signal: AbortSignal.any([signal, wrongGuess.signal]),
    onText: (delta) => held === undefined ? onText?.(delta) : held += delta,
  });
  await clock.sleep(HEAD_START_MS, signal);
  // When the servers fail, the next attempt asks them again and ends the run with their error.
  const confirmed = await unlessAborted(liveTools(), signal).then((live) => session.offers(live), () => false);
  if (!confirmed) {
    wrongGuess.abort();
    const { failure, ...response } = await sending;
    return {
      response: { ...response, failure: failure && { ...failure, kind: "aborted", retryInMs: undefined } },
      stale: true,
    };
  }
  if (held) onText?.(held);
  held = undefined;
  return { response: await sending, stale: false };
}
