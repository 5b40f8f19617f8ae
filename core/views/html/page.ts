// A conversation as one HTML file that needs nothing else.
import type { ContentBlock } from "@anthropic-ai/sdk/resources/messages";
import { createHash } from "node:crypto";
import type { Block } from "../../base/content.ts";
import { ENDINGS } from "../../base/outcome.ts";
import { clip, grouped, plural } from "../../base/text.ts";
import type { Entry } from "../../loop/events.ts";
import type { State } from "../../loop/state.ts";
import { inputTokens, type Usage } from "../../loop/usage.ts";
import type { Cycle, CycleCall } from "../cycles.ts";
import { dollars, duration, minuteOf, remarkOn } from "../format.ts";
import { statusOf } from "../logs/story.ts";
import { Markup, markup } from "./markup.ts";
import { SCRIPT } from "./script.ts";
import { STYLE } from "./style.ts";
import { barsOf, endOf, waterfall } from "./waterfall.ts";

const MAX_SHOWN_CHARS = 200_000;

const pretty = (value: unknown): string => clip(JSON.stringify(value, null, 2), MAX_SHOWN_CHARS);
const cached = (usage: Usage): string =>
  `${Math.round(100 * usage.cache_read_input_tokens / (inputTokens(usage) || 1))}%`;
const folded = (title: string, text: string): Markup =>
  markup`<details><summary class="soft">${title}</summary><pre>${text}</pre></details>`;

function resultBlock(block: Block): Markup {
  if (block.type === "text") return markup`<pre>${block.text}</pre>`;
  if (block.type !== "image" || block.source.type !== "base64") {
    return markup`<p class="soft">A ${block.type} was attached.</p>`;
  }
  return markup`<img alt="An image in the result" src="data:${block.source.media_type};base64,${block.source.data}">`;
}

function call(made: CycleCall): Markup {
  const { name, input, start, result } = made, ok = result?.status === "ok", whole = result?.whole;
  const facts = [start?.write && "write", statusOf(made), start && result && duration(result.ms)];
  return markup`<details class="call" ${!ok && "open"}><summary>
<b class="${start?.write ? "write" : "read"}">${name}</b><code>${clip(JSON.stringify(input), 200)}</code>
<span class="${ok ? "soft" : "bad"}">${facts.filter(Boolean).join(" · ")}</span></summary>
<h2>Input</h2><pre>${pretty(input)}</pre>
${result && markup`<h2>Given to Claude</h2>${result.content.map(resultBlock)}`}
${!!result?.raw && folded("As the server returned it", pretty(result.raw))}
${whole && folded(`All ${plural(whole.length, "character")}, before the cut`, clip(whole, MAX_SHOWN_CHARS))}
</details>`;
}

function replyBlock(block: ContentBlock, { calls }: Cycle): Markup | undefined {
  if (block.type === "text") return markup`<p>${block.text}</p>`;
  if (block.type === "thinking" && block.thinking) return markup`<p class="thinking">${block.thinking}</p>`;
  if (block.type === "server_tool_use") {
    return markup`<p class="soft">Searched for tools: ${JSON.stringify(block.input)}</p>`;
  }
  const made = block.type === "tool_use" && calls.find(({ id }) => id === block.id);
  return made ? call(made) : undefined;
}

function event(entry: Entry, cycle: Cycle): Markup {
  const remark = remarkOn(entry), failed = entry.type === "response" && entry.failure;
  const said = markup`${remark && markup`<p class="${failed ? "bad" : "remark"}">${remark}</p>`}`;
  if (entry.type === "prompt") return markup`<p class="prompt">${entry.text}</p>`;
  if (entry.type === "server") return folded(`${entry.server} ${entry.stream}: ${clip(entry.text, 80)}`, entry.text);
  if (entry.type === "response" && !entry.discarded) {
    return markup`${said}${entry.message?.content.map((block) => replyBlock(block, cycle))}`;
  }
  if (entry.type !== "end" || entry.outcome.kind === "success") return said;
  const { kind, message = `The run ended: ${kind}.` } = entry.outcome;
  return markup`<p class="${entry.waiting.length ? "remark" : "bad"}">${message}</p>`;
}

function section(cycle: Cycle, requestIndex: Map<Entry, number>): Markup {
  const { number, usage, costUsd, attempts, entries } = cycle;
  const firstTokenMs = attempts.at(-1)?.response?.http.firstTokenMs;
  const facts = [
    `${grouped(inputTokens(usage))} in, ${cached(usage)} cached`,
    `${grouped(usage.output_tokens)} out`,
    dollars(costUsd),
    firstTokenMs !== undefined && `first token ${duration(firstTokenMs)}`,
  ];
  const wire = attempts.map(({ request, response }) => {
    const which = attempts.length > 1 ? ` ${request.attempt}` : "", { http, message, failure } = response ?? {};
    return markup`<details data-request="${requestIndex.get(request)}">
<summary class="soft">Request${which}</summary><pre></pre></details>
${response && folded(`Response${which}`, pretty({ http, message, failure }))}`;
  });
  return markup`<section class="cycle" id="cycle-${number}" tabindex="-1" aria-label="Cycle ${number}">
<div class="head"><h2>Cycle ${number}</h2><span class="soft">${facts.filter(Boolean).join(" · ")}</span></div>
${entries.map((entry) => event(entry, cycle))}<div class="more">${wire}</div></section>`;
}

export function page(state: State, cycles: Cycle[]): string {
  const { id, startedAt, settings, usage, costUsd, outcome, prompts } = state, title = clip(prompts[0] ?? id, 160);
  const requests = cycles.flatMap(({ attempts }) => attempts.map(({ request }) => request)), bars = barsOf(cycles);
  const requestIndex = new Map<Entry, number>(requests.map((request, at) => [request, at]));
  const differences = JSON.stringify(requests.map(({ body: { keep, add } }) => ({ keep, add })));
  const scriptHash = createHash("sha256").update(SCRIPT).digest("base64");
  const totals = {
    "Cycles": grouped(state.cycles),
    "Tool calls": grouped(cycles.reduce((sum, { calls }) => sum + calls.length, 0)),
    "Failures": grouped(bars.flat().filter(({ kind }) => kind === "bad").length),
    "Time": duration(endOf(bars.flat())),
    "Tokens in": grouped(inputTokens(usage)),
    "From cache": cached(usage),
    "Tokens out": grouped(usage.output_tokens),
    "Cost": dollars(costUsd),
  };
  const policy = `default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'`;
  const figure = (name: string, value: string, tone = "") =>
    markup`<div><dt>${name}</dt><dd class="${tone}">${value}</dd></div>`;
  const tone = ENDINGS[outcome?.kind ?? "failed"]?.exit === 0 ? "good" : "bad";
  return markup`<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>toolloop: ${title}</title><style>${new Markup(STYLE)}</style>
<header><div class="soft">toolloop · ${id} · ${settings.model} · ${minuteOf(startedAt)} UTC</div>
<h1>${title}</h1><dl class="totals">${figure("Outcome", outcome?.kind.replace("_", " ") ?? "unfinished", tone)}
${Object.entries(totals).map(([name, value]) => figure(name, value))}</dl></header>
<div class="columns"><nav aria-label="Cycles">
<input type="search" aria-label="Search" placeholder="Search with /, move with j and k">
<output class="soft" aria-live="polite"></output>${waterfall(bars)}</nav>
<main>${cycles.map((cycle) => section(cycle, requestIndex))}</main></div>
<script type="application/json" id="differences">${new Markup(differences.replaceAll("<", "\\u003c"))}</script>
<script>${new Markup(SCRIPT)}</script></html>
`.source;
}
