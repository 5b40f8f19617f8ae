import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { fieldsOf } from "../base/json.ts";
import { usageError } from "../base/outcome.ts";
import type { ModelTraits } from "../loop/ports.ts";
import { inputTokens, usageOf } from "../loop/usage.ts";

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  /** A tenth of `input` when not given. */
  cacheRead?: number;
  /** A quarter more than `input` when not given. */
  cacheWrite?: number;
  /** The price of a request whose prompt has more than `tokens`. */
  above?: Price & { tokens: number };
}

export type Prices = Record<string, Price>;

const OPUS_5_5 = { input: 4, output: 20, cacheRead: 0.2 };
const SONNET_5_5 = { input: 2, output: 10, cacheRead: 0.1 };
const OPUS_4 = { input: 5, output: 25 };

/** As of 2027-01-02. */
const PRICES: Prices = {
  "claude-opus-5-6": OPUS_5_5,
  "claude-opus-5-5": OPUS_5_5,
  "claude-sonnet-5-6": SONNET_5_5,
  "claude-sonnet-5-5": SONNET_5_5,
  "claude-haiku-5-5": { input: 0.1, output: 0.5, above: { tokens: 100_000, input: 0.5, output: 2.5 } },
  "claude-fable-5-2": { input: 8, output: 40, cacheRead: 0.2 },
  "claude-fable-5-1": { input: 10, output: 50, cacheRead: 0.25 },
  "claude-fable-5": { input: 10, output: 50 },
  "claude-opus-5": OPUS_4,
  "claude-opus-4-8": OPUS_4,
  "claude-opus-4-7": OPUS_4,
  "claude-opus-4-6": OPUS_4,
  "claude-opus-4-5": OPUS_4,
  "claude-sonnet-5": { input: 2, output: 10 },
  "claude-sonnet-4-6": { input: 3, output: 15 },
  "claude-haiku-4-5": { input: 1, output: 5 },
};

const NEWEST: Record<string, string> = {
  sonnet: "claude-sonnet-5-6",
  opus: "claude-opus-5-6",
  haiku: "claude-haiku-5-5",
  fable: "claude-fable-5-2",
};

const WEB_SEARCH_USD = 0.01;
const US_ONLY_FACTOR = 1.1;
const BATCH_FACTOR = 0.5;

/** `prefix` is what the provider puts before Anthropic's ids. */
export const resolveModel = (model: string, prefix = ""): string =>
  Object.hasOwn(NEWEST, model.toLowerCase()) ? prefix + NEWEST[model.toLowerCase()] : model;

/** Anthropic's own id, out of a cloud's or a gateway's: `eu.anthropic.claude-haiku-4-5-20251001-v1:0` has one inside. */
const plainId = (model: string): string =>
  /claude-[a-z]+-\d+([-.]\d{1,2}(?!\d))?(?=-\d{8}|-v\d|[@:]|$)/.exec(model)?.[0].replace(".", "-") ??
    model.replace(/-\d{8}$/, "");

function lookUp(prices: Prices, model: string): Price | undefined {
  if (Object.hasOwn(prices, model)) return prices[model];
  return Object.keys(prices).length && Object.hasOwn(prices, plainId(model)) ? prices[plainId(model)] : undefined;
}

export function traitsOf(model: string, overrides: Prices): ModelTraits {
  const known = !!lookUp(PRICES, model);
  const small = /-4-5$/.test(plainId(model));
  const priced = known || lookUp(overrides, model);
  return {
    // A smaller window than this is learned from the first refusal.
    window: small ? 200_000 : 1_000_000,
    maxOutput: known && !small ? 128_000 : 64_000,
    thinks: known && /^claude-[a-z]+-5/.test(plainId(model)),
    mostUsd: priced
      ? (input, output) => costOf(model, { cache_creation_input_tokens: input, output_tokens: output }, overrides)!
      : undefined,
  };
}

/** Null when the model's price is unknown. */
export function costOf(model: string, given: Partial<Message["usage"]>, overrides: Prices): number | null {
  const listed = lookUp(overrides, model) ?? lookUp(PRICES, model);
  if (!listed) return null;
  const usage = usageOf(given);
  const price = listed.above && inputTokens(usage) > listed.above.tokens ? listed.above : listed;
  const { input, output, cacheRead = input / 10, cacheWrite = input * 1.25 } = price;
  const hourWrites = given.cache_creation?.ephemeral_1h_input_tokens ?? 0;
  const tokens = usage.input_tokens * input + usage.output_tokens * output + usage.cache_read_input_tokens * cacheRead +
    (usage.cache_creation_input_tokens - hourWrites) * cacheWrite + hourWrites * 2 * input;
  const factor = (given.inference_geo === "us" ? US_ONLY_FACTOR : 1) *
    (given.service_tier === "batch" ? BATCH_FACTOR : 1);
  return factor * tokens / 1e6 + (given.server_tool_use?.web_search_requests ?? 0) * WEB_SEARCH_USD;
}

function isPrice(value: unknown): value is Price {
  const { input, output, cacheRead = 0, cacheWrite = 0, above, tokens = 0, ...rest } = fieldsOf(value);
  const isRate = (rate: unknown) => Number.isFinite(rate) && rate as number >= 0;
  return [input, output, cacheRead, cacheWrite, tokens].every(isRate) && !Object.keys(rest).length &&
    (above === undefined || isPrice(above) && "tokens" in above);
}

export function checkPrices(prices: Prices): Prices {
  const mispriced = Object.keys(prices).find((model) => !isPrice(prices[model]));
  if (mispriced === undefined) return prices;
  throw usageError(`The price of ${mispriced} must look like {"input": 2, "output": 10, "cacheRead": 0.1}.`);
}
