// The request that a state calls for. Everything toolloop adds to what Claude sees is here, in pager.ts or in a nudge.
import type { ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import { textBlock } from "../base/content.ts";
import type { BodyParts } from "./body.ts";
import type { Feature } from "./events.ts";
import { PAGER } from "./pager.ts";
import type { ModelTraits } from "./ports.ts";
import type { State } from "./state.ts";
import { SUMMARY_REQUEST } from "./summary.ts";
import { estimateTokens, type Toolset } from "./toolset.ts";

const DEFAULT_MAX_TOKENS = 32_000;
const DEFER_ABOVE_TOKENS = 10_000;
const CACHE = { type: "ephemeral" } as const;
const SEARCH_TOOL = { type: "tool_search_tool_bm25_20251119", name: "tool_search_tool_bm25" } as const;

export const needsSearch = ({ tools }: Toolset): boolean =>
  estimateTokens(tools.map(({ definition }) => definition)) > DEFER_ABOVE_TOKENS;

export function uses({ without, search, job }: State, feature: Feature): boolean {
  const wanted = { tool_search: search, output_format: !!job.output?.format, cache_control: true };
  return wanted[feature] && !without.has(feature);
}

export function maxTokensOf({ settings, raised }: State, { maxOutput }: ModelTraits): number {
  return settings.maxTokens ?? (raised ? maxOutput : Math.min(DEFAULT_MAX_TOKENS, maxOutput));
}

function opening({ tools: offered, instructions }: Toolset, prompt: string | undefined, deferred: boolean): string {
  const definitions = offered.map(({ definition }) => deferred ? { ...definition, defer_loading: true } : definition);
  const tools: ToolUnion[] = offered.length ? [...deferred ? [SEARCH_TOOL] : [], ...definitions, { ...PAGER }] : [];
  const servers = [...new Set(offered.map(({ server }) => server ?? "functions"))];
  const system = [
    prompt,
    instructions,
    deferred ? `Use tool search to find the tools of: ${servers.join(", ")}.` : undefined,
  ].flatMap((text) => text?.trim() ? [textBlock(text)] : []);
  // This marker lets other conversations read the same tools and system prompt from the cache.
  const last = system.at(-1) ?? tools.at(-1);
  if (last) last.cache_control = CACHE;
  const json = JSON.stringify({ ...(tools.length && { tools }), ...(system.length && { system }), messages: [] });
  return json.slice(0, -"]}".length);
}

/** A tool list can be megabytes, so it is serialised once for all the requests and conversations that share it. */
const openings = new WeakMap<Toolset, { system?: string; deferred: boolean; text: string }>();

function cachedOpening(state: State): string {
  const toolset = state.toolset!, { system } = state.settings, deferred = uses(state, "tool_search");
  let known = openings.get(toolset);
  if (!known || known.system !== system || known.deferred !== deferred) {
    openings.set(toolset, known = { system, deferred, text: opening(toolset, system, deferred) });
  }
  return known.text;
}

export function requestParts(state: State, traits: ModelTraits, summarises?: number): BodyParts {
  const { model, effort } = state.settings;
  const format = uses(state, "output_format") && !summarises
    ? { type: "json_schema", schema: state.job.output!.format }
    : undefined;
  const parameters = {
    model,
    max_tokens: maxTokensOf(state, traits),
    stream: true,
    ...(uses(state, "cache_control") && { cache_control: CACHE }),
    ...(traits.thinks && { thinking: { type: "adaptive", display: "summarized" } }),
    ...((effort || format) && { output_config: { effort, format } }),
    ...(summarises && state.tools.size && { tool_choice: { type: "none" } }),
  };
  return {
    opening: cachedOpening(state),
    messages: summarises
      ? [...state.messages.slice(0, summarises), { role: "user", content: SUMMARY_REQUEST }]
      : state.messages,
    closing: `],${JSON.stringify(parameters).slice(1)}`,
  };
}
