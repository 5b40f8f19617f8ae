// The request that a state calls for. Everything toolloop adds to what Claude sees is here, in pager.ts or in a nudge.
import type { ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import { isDeepStrictEqual } from "node:util";
import { textBlock } from "../base/content.ts";
import { defined, fieldsOf, isObject, isString, type JsonObject } from "../base/json.ts";
import { usageError } from "../base/outcome.ts";
import type { BodyParts } from "./body.ts";
import { SUMMARY_REQUEST } from "./compaction.ts";
import type { Feature, Settings } from "./events.ts";
import { CHARS_PER_TOKEN } from "./fold.ts";
import { PAGER } from "./pager.ts";
import type { ModelTraits } from "./ports.ts";
import { modelOf, type State } from "./state.ts";
import { estimateTokens, type Toolset } from "./toolset.ts";

export const DEFAULT_MAX_TOKENS = 32_000;
const DEFER_ABOVE_TOKENS = 10_000;
const CACHE = { type: "ephemeral" } as const;
const SEARCH_TOOL = { type: "tool_search_tool_bm25_20251119", name: "tool_search_tool_bm25" } as const;

/** The versions that every current model takes. A whole definition can name a newer one. */
export const SERVER_TOOLS: Record<string, string> = {
  web_search: "web_search_20250305",
  web_fetch: "web_fetch_20250910",
  code_execution: "code_execution_20250825",
};

/** By parameter, the setting to use in its place. Without one, it would get round the rules or the record. */
const OWNED: Record<string, string | undefined> = {
  model: "model",
  system: "system",
  max_tokens: "maxTokens",
  tools: "serverTools",
  messages: undefined,
  stream: undefined,
  cache_control: undefined,
  mcp_servers: undefined,
  thread: undefined,
  output_format: "output",
};

export function checkRequest(request: JsonObject = {}): void {
  const given = [...Object.keys(request), ...fieldsOf(request.output_config).format ? ["output_format"] : []];
  const owned = given.find((name) => Object.hasOwn(OWNED, name));
  if (!owned) return;
  const remedy = OWNED[owned] ? `Use the ${OWNED[owned]} setting` : "Leave it out";
  throw usageError(`The request setting cannot have "${owned}", which the loop sets. ${remedy}.`);
}

const sizes = new WeakMap<Toolset, number>();

export function needsSearch(toolset: Toolset, mode: Settings["toolSearch"] = "auto"): boolean {
  if (mode !== "auto") return mode === "on" && toolset.tools.length > 0;
  if (!sizes.has(toolset)) sizes.set(toolset, estimateTokens(toolset.tools.map(({ definition }) => definition)));
  return sizes.get(toolset)! > DEFER_ABOVE_TOKENS;
}

export function uses({ without, search, job, request }: State, feature: Feature): boolean {
  const wanted = {
    tool_search: search,
    output_format: !!job.output?.format,
    cache_control: true,
    tool_choice: !!request?.summarises,
  };
  return wanted[feature] && !without.has(feature);
}

export function maxTokensOf({ settings, raised, maxOutput: learned }: State, { maxOutput }: ModelTraits): number {
  const most = Math.min(maxOutput, learned ?? Infinity);
  return settings.maxTokens ?? (raised ? most : Math.min(DEFAULT_MAX_TOKENS, most));
}

interface Opening extends Pick<Settings, "system" | "serverTools"> {
  deferred: boolean;
  cache?: typeof CACHE & { ttl?: "1h" };
}

function writeOpening(
  { tools: offered, instructions }: Toolset,
  { system: prompt, serverTools = [], deferred, cache }: Opening,
): string {
  const tools: ToolUnion[] = [
    ...deferred ? [SEARCH_TOOL] : [],
    ...serverTools.map((tool) =>
      (isString(tool) ? { type: SERVER_TOOLS[tool], name: tool } : { ...tool }) as ToolUnion
    ),
    ...offered.map(({ definition }) => deferred ? { ...definition, defer_loading: true } : definition),
    ...offered.length ? [{ ...PAGER }] : [],
  ];
  const servers = [...new Set(offered.map(({ server }) => server ?? "functions"))];
  const system = [
    prompt,
    instructions,
    deferred ? `Use tool search to find the tools of: ${servers.join(", ")}.` : undefined,
  ].flatMap((text) => text?.trim() ? [textBlock(text)] : []);
  // This marker lets other conversations read the same tools and system prompt from the cache.
  const last = system.at(-1) ?? tools.at(-1);
  if (last) last.cache_control = cache;
  const json = JSON.stringify({ ...(tools.length && { tools }), ...(system.length && { system }), messages: [] });
  return json.slice(0, -"]}".length);
}

/** A tool list can be megabytes, so it is serialised once for all the requests and conversations that share it. */
const openings = new WeakMap<Toolset, { options: Opening; text: string }>();

function openingOf(state: State, { batched }: ModelTraits): string {
  const toolset = state.toolset!;
  const { system, serverTools } = state.settings;
  // A Message Batch may take longer than the five minutes of the usual cache.
  const cache = uses(state, "cache_control") ? { ...CACHE, ...batched && { ttl: "1h" as const } } : undefined;
  const options = { system, serverTools, deferred: uses(state, "tool_search"), cache };
  const known = openings.get(toolset);
  if (!known || !isDeepStrictEqual(known.options, options)) {
    openings.set(toolset, { options, text: writeOpening(toolset, options) });
  }
  return openings.get(toolset)!.text;
}

function parametersOf(state: State, traits: ModelTraits, summarises?: number): JsonObject {
  const { effort, request: { betas: _, output_config, container, ...extra } = {} } = state.settings;
  const format = uses(state, "output_format") && !summarises
    ? { type: "json_schema", schema: state.job.output!.format }
    : undefined;
  const outputConfig = { ...fieldsOf(output_config), ...defined({ effort, format }) };
  const containerId = state.container?.id;
  const forbidsTools = summarises && state.tools.size && !state.without.has("tool_choice");
  return {
    model: modelOf(state),
    max_tokens: maxTokensOf(state, traits),
    ...(!traits.batched && { stream: true }),
    ...(traits.thinks && { thinking: { type: "adaptive", display: "summarized" } }),
    ...(Object.keys(outputConfig).length && { output_config: outputConfig }),
    container: isObject(container) ? { ...container, ...defined({ id: containerId }) } : containerId ?? container,
    ...extra,
    ...(summarises && { tool_choice: forbidsTools ? { type: "none" } : undefined }),
  };
}

/** `cacheHistory` costs a quarter more on the new messages, and pays only if another request reads them in time. */
export function requestParts(state: State, traits: ModelTraits, cacheHistory: boolean, summarises?: number): BodyParts {
  const { messages } = state;
  const marks = cacheHistory && !summarises && uses(state, "cache_control") && messages.at(-1)?.role === "user";
  return {
    opening: openingOf(state, traits),
    messages: summarises ? [...messages.slice(0, summarises), { role: "user", content: SUMMARY_REQUEST }] : messages,
    // On a block, because gateways drop the marker for the whole request, and Bedrock refuses it.
    marker: marks ? `,"cache_control":${JSON.stringify(CACHE)}` : undefined,
    closing: `],${JSON.stringify(parametersOf(state, traits, summarises)).slice(1)}`,
  };
}

/** The most that the next request can cost, short of a server tool's own work. */
export function mostUsdOf(state: State, traits: ModelTraits): number {
  const opening = state.cycles || uses(state, "tool_search") ? 0 : openingOf(state, traits).length / CHARS_PER_TOKEN;
  return traits.mostUsd?.(opening + state.contextTokens, maxTokensOf(state, traits)) ?? 0;
}
