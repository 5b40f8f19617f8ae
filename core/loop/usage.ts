import type { Message } from "@anthropic-ai/sdk/resources/messages";

/** Tokens as the API counts them: `input_tokens` are those neither written to the cache nor read from it. */
export interface Usage {
  input_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
  output_tokens: number;
}

export interface Spending {
  usage: Usage;
  /** Null once a model with no known price has answered. */
  costUsd: number | null;
}

export function usageOf(some?: Partial<Message["usage"]>, more?: Partial<Message["usage"]>): Usage {
  const total = (name: keyof Usage) => (some?.[name] ?? 0) + (more?.[name] ?? 0);
  return {
    input_tokens: total("input_tokens"),
    cache_creation_input_tokens: total("cache_creation_input_tokens"),
    cache_read_input_tokens: total("cache_read_input_tokens"),
    output_tokens: total("output_tokens"),
  };
}

export const inputTokens = (usage: Usage): number =>
  usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;

export const noSpending = (): Spending => ({ usage: usageOf(), costUsd: 0 });

export function spend(spending: Spending, usage: Partial<Message["usage"]> | undefined, costUsd: number | null): void {
  spending.usage = usageOf(spending.usage, usage);
  spending.costUsd = spending.costUsd === null || costUsd === null ? null : spending.costUsd + costUsd;
}
