import type { ModelTraits } from "../loop/ports.ts";
import { inputTokens, type Usage } from "../loop/usage.ts";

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

const undated = (model: string): string => model.replace(/-\d{8}$/, "");
const own = (prices: Prices, name: string): Price | undefined => Object.hasOwn(prices, name) ? prices[name] : undefined;
const lookUp = (prices: Prices, model: string): Price | undefined => own(prices, model) ?? own(prices, undated(model));
const priceOf = (model: string, overrides: Prices): Price | undefined =>
  lookUp(overrides, model) ?? lookUp(PRICES, model);

export function traitsOf(model: string, overrides: Prices): ModelTraits {
  const known = !!lookUp(PRICES, model), small = /-4-5$/.test(undated(model));
  return {
    // A smaller window than this is learned from the first refusal.
    window: small ? 200_000 : 1_000_000,
    maxOutput: known && !small ? 128_000 : 64_000,
    thinks: known && /^claude-[a-z]+-5/.test(model),
    priced: !!priceOf(model, overrides),
  };
}

export function costOf(model: string, usage: Usage, overrides: Prices): number | null {
  const listed = priceOf(model, overrides);
  if (!listed) return null;
  const price = listed.above && inputTokens(usage) > listed.above.tokens ? listed.above : listed;
  const { input, output, cacheRead = input / 10, cacheWrite = input * 1.25 } = price;
  return (usage.input_tokens * input + usage.output_tokens * output + usage.cache_read_input_tokens * cacheRead +
    usage.cache_creation_input_tokens * cacheWrite) / 1e6;
}

export function isPrice(value: unknown): value is Price {
  const { input, output, cacheRead = 0, cacheWrite = 0, above, tokens = 0, ...rest } = Object(value);
  return [input, output, cacheRead, cacheWrite, tokens].every((rate) => Number.isFinite(rate) && rate >= 0) &&
    !Object.keys(rest).length && (above === undefined || isPrice(above) && "tokens" in above);
}
