// A conversation as one HTML file that needs nothing else.
import type { ContentBlock } from "@anthropic-ai/sdk/resources/messages";
import { textOf } from "../../base/content.ts";
import { isString } from "../../base/json.ts";
import { wasAnswered } from "../../base/outcome.ts";
import { clip, grouped } from "../../base/text.ts";
import { type Cycle, cyclesOf } from "../../loop/cycles.ts";
import type { Entry, EntryOf, Settings } from "../../loop/events.ts";
import { fold } from "../../loop/fold.ts";
import { modelOf, type State, UNALLOWED, uncheckedWrites, waitingCalls } from "../../loop/state.ts";
import { inputTokens, type Usage } from "../../loop/usage.ts";
import { dollars, duration, minuteOf, percent } from "../format.ts";
import { partsOf, remarkOn, serverWork, settingLines, sourcesOf } from "../remarks.ts";
import { callMarkup, folded, hasFailed, pretty, promptMarkup } from "./calls.ts";
import { documentOf, Markup, markup } from "./markup.ts";
import { prose } from "./prose.ts";
import { SCRIPT } from "./script.ts";
import { STYLE } from "./style.ts";
import { barsOf, endOf, waterfall } from "./waterfall.ts";

const cached = (usage: Usage): string => percent(usage.cache_read_input_tokens / (inputTokens(usage) || 1));

function replyPart(part: string | ContentBlock, { calls }: Cycle): Markup | undefined {
  if (isString(part)) return prose(part);
  if (part.type === "thinking" && part.thinking) return markup`<p class="thinking">${part.thinking}</p>`;
  const work = serverWork(part);
  if (work) {
    return part.type === "server_tool_use"
      ? markup`<p class="soft">⇢ ${work}</p>`
      : markup`<pre class="soft">${work}</pre>`;
  }
  const call = part.type === "tool_use" && calls.find(({ id }) => id === part.id);
  return call ? callMarkup(call) : undefined;
}

/** A run that went wrong, where that is not just the failed request or the unknown write that is already counted. */
function endedBadly({ outcome: { kind } }: EntryOf<"end">): boolean {
  return !wasAnswered(kind) && !["waiting", "stopped", "api_error"].includes(kind);
}

const requestFailed = ({ failure, discarded }: EntryOf<"response">): boolean =>
  discarded !== "stale_tools" && !!failure && failure.kind !== "aborted";

class Telling {
  #settings?: Settings;

  /** Only what has changed, after the first time. */
  #settingsMarkup(settings: Settings): Markup {
    const before = new Map(this.#settings && settingLines(this.#settings));
    const isFirst = !this.#settings;
    this.#settings = settings;
    const changed = settingLines(settings).filter(([name, text]) => before.get(name) !== text);
    const others = changed.filter(([name]) => name !== "system" && (isFirst || name !== "model"));
    return markup`${
      !isFirst && before.get("model") !== settings.model &&
      markup`<p class="remark">The model is now ${settings.model}.</p>`
    }
${
      changed.some(([name]) => name === "system") &&
      folded(isFirst ? "System prompt" : "A new system prompt", settings.system!)
    }
${
      others.length > 0 &&
      folded(
        "Settings and rules",
        others.map(([name, text]) => `${name}: ${text.replaceAll("\n", "\n  ")}`).join("\n"),
      )
    }`;
  }

  event(entry: Entry, cycle: Cycle): Markup | undefined {
    const remark = remarkOn(entry);
    switch (entry.type) {
      case "settings":
        return this.#settingsMarkup(entry.settings);
      case "prompt":
        return promptMarkup(entry);
      case "history":
        return folded(remark!, entry.messages.map(({ role, content }) => `${role}: ${textOf(content)}`).join("\n\n"));
      case "server":
        return folded(`${entry.server} ${entry.stream}: ${clip(entry.text, 80)}`, entry.text);
      case "response": {
        const content = entry.discarded ? [] : entry.message?.content ?? [];
        const said = requestFailed(entry)
          ? markup`<p class="bad" data-failure>${remark}</p>`
          : remark && markup`<p class="remark">${remark}</p>`;
        return markup`${said}${partsOf(content).map((part) => replyPart(part, cycle))}
${sourcesOf(content).map((source) => markup`<p class="soft">Source: ${source}</p>`)}`;
      }
      case "end": {
        const { kind, message = `The run ended: ${kind}.` } = entry.outcome;
        if (kind === "success" || kind === "waiting") return undefined;
        return markup`<p class="bad" ${endedBadly(entry) && "data-failure"}>${message}</p>`;
      }
      default:
        return remark ? markup`<p class="remark">${remark}</p>` : undefined;
    }
  }
}

function section(cycle: Cycle, telling: Telling, requestIndex: Map<Entry, number>): Markup {
  const { number, usage, costUsd, attempts, entries } = cycle;
  const firstTokenMs = attempts.at(-1)?.response?.http.firstTokenMs;
  const facts = [
    `${grouped(inputTokens(usage))} in, ${cached(usage)} cached`,
    `${grouped(usage.output_tokens)} out`,
    dollars(costUsd),
    firstTokenMs !== undefined && `first token ${duration(firstTokenMs)}`,
  ];
  const wire = attempts.map(({ request, response }) => {
    const which = attempts.length > 1 ? ` ${request.attempt}` : "";
    const { http, message, failure } = response ?? {};
    return markup`<details data-request="${requestIndex.get(request)}">
<summary class="soft">Request${which}</summary><button type="button">Copy it whole</button><pre></pre></details>
${response && folded(`Response${which}`, pretty({ http, message, failure }))}`;
  });
  return markup`<section class="cycle" id="cycle-${number}" tabindex="-1" aria-label="Cycle ${number}">
<div class="head"><h2>Cycle ${number}</h2><span class="soft">${facts.filter(Boolean).join(" · ")}</span></div>
${entries.map((entry) => telling.event(entry, cycle))}<div class="more">${wire}</div></section>`;
}

/** The outcome, with its reason and the next step. An unknown write shows here even when a later run went well. */
function verdictOn(state: State): { word: string; tone: string; notes: Markup[] } {
  const { outcome, id } = state;
  const unknown = uncheckedWrites(state);
  const notes = unknown.map((write) =>
    markup`<p class="bad"><a href="#call-${write.id}">${write.name}</a> may or may not have taken effect. Check before anyone repeats it.</p>`
  );
  for (const call of waitingCalls(state)) {
    notes.push(
      markup`<p class="remark"><a href="#call-${call.id}">${call.name}</a> waits, because it ${
        (call.hold ?? UNALLOWED).reason
      }. Approve or reject it.</p>`,
    );
  }
  if (!outcome) {
    notes.push(markup`<p class="remark">It is still running, or it was killed. If so, resume ${id} to go on.</p>`);
  } else if (outcome.message && !wasAnswered(outcome.kind) && outcome.kind !== "waiting") {
    notes.push(markup`<p class="bad">${outcome.message}</p>`);
  }
  const word = (outcome?.kind ?? "unfinished").replaceAll("_", " ");
  if (unknown.length) {
    return { word: outcome?.kind === "success" ? "answered, with an unknown write" : word, tone: "bad", notes };
  }
  return { word, tone: wasAnswered(outcome?.kind) ? "good" : outcome?.kind === "waiting" ? "remark" : "bad", notes };
}

/** `above` goes at the top, as the inbox's links do. */
export function viewerPage(entries: Entry[], above?: Markup): string {
  const state = fold(entries);
  const cycles = cyclesOf(entries);
  const { id, agent, key, startedAt, usage, costUsd, prompts } = state;
  const title = clip(prompts[0] || id, 160);
  const requests = entries.filter((entry) => entry.type === "request");
  const requestIndex = new Map<Entry, number>(requests.map((request, at) => [request, at]));
  const differences = JSON.stringify(requests.map(({ body: { keep, add } }) => ({ keep, add })));
  const calls = cycles.flatMap((cycle) => cycle.calls);
  const bars = barsOf(cycles);
  const failures = calls.filter(hasFailed).length +
    entries.filter((entry) =>
      entry.type === "response" && requestFailed(entry) || entry.type === "end" && endedBadly(entry)
    ).length;
  const totals = {
    "Cycles": grouped(state.cycles),
    "Tool calls": grouped(calls.length),
    "Failures": failures ? markup`<a class="bad" href="#failures" id="failures">${grouped(failures)}</a>` : "0",
    "Time": duration(endOf(bars.flat())),
    "Tokens in": grouped(inputTokens(usage)),
    "From cache": cached(usage),
    "Tokens out": grouped(usage.output_tokens),
    "Cost": dollars(costUsd),
  };
  const figure = (name: string, value: string | Markup, tone = "") =>
    markup`<div><dt>${name}</dt><dd class="${tone}">${value}</dd></div>`;
  const { word, tone, notes } = verdictOn(state);
  const about = [agent ?? "toolloop", key && `key ${key}`, id, modelOf(state), `${minuteOf(startedAt)} UTC`];
  const telling = new Telling();
  const body = markup`${above}<header><div class="soft about">${about.filter(Boolean).join(" · ")}</div>
<h1>${title}</h1><div class="summary"><dl class="totals">${figure("Outcome", word, tone)}
${Object.entries(totals).map(([name, value]) => figure(name, value))}</dl>${notes}</div></header>
<div class="columns"><nav aria-label="Cycles">
<input type="search" aria-label="Search" placeholder="Search with /, move with j and k">
<output class="soft" aria-live="polite"></output>${waterfall(bars)}</nav>
<main>${cycles.map((cycle) => section(cycle, telling, requestIndex))}</main></div>
<script type="application/json" id="differences">${new Markup(differences.replaceAll("<", "\\u003c"))}</script>`;
  return documentOf({ title: `toolloop: ${title}`, style: STYLE, script: SCRIPT, body });
}
