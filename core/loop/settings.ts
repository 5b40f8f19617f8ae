import { usageError } from "../base/outcome.ts";
import type { Settings } from "./events.ts";

export const DEFAULTS = { model: "claude-sonnet-5-6", maxSteps: 20, maxResultChars: 100_000 } as const;

/** What is given wins over what the conversation has kept, except that a tool once denied stays denied. */
export function settingsOf(given: Partial<Settings>, kept: Settings, defaultModel: string | undefined): Settings {
  checkNumbers(1, { maxTokens: given.maxTokens, maxResultChars: given.maxResultChars });
  return {
    model: given.model || kept.model || defaultModel || DEFAULTS.model,
    system: given.system ?? kept.system,
    maxTokens: given.maxTokens ?? kept.maxTokens,
    effort: given.effort ?? kept.effort,
    maxResultChars: given.maxResultChars ?? (kept.maxResultChars || DEFAULTS.maxResultChars),
    deny: [...new Set([...kept.deny, ...given.deny ?? []])],
  };
}

export function checkNumbers(least: number, values: Record<string, number | undefined>): void {
  for (const [name, value] of Object.entries(values)) {
    if (value !== undefined && !(value >= least)) throw usageError(`${name} must be ${least} or more, not ${value}.`);
  }
}
