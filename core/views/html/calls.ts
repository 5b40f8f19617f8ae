// A call, a result and a prompt, as the viewer and the inbox show them.
import { type Block, isMedia } from "../../base/content.ts";
import { isString, type JsonObject } from "../../base/json.ts";
import { clip, grouped, head, plural } from "../../base/text.ts";
import { type CycleCall, inputOf } from "../../loop/cycles.ts";
import type { EntryOf } from "../../loop/events.ts";
import { duration, printable } from "../format.ts";
import { callStatus, notesOn, remarkOnCall } from "../remarks.ts";
import { type Markup, markup } from "./markup.ts";

const MAX_SHOWN_CHARS = 2_000_000;

/** Base64 says nothing to a reader, and a search would find anything in it. */
const withoutBase64 = (_: string, value: unknown): unknown =>
  isString(value) && value.length > 200 && /^[\w+/=-]+$/.test(value)
    ? `(${grouped(value.length)} characters of base64)`
    : value;

export const pretty = (value: unknown): string => clip(JSON.stringify(value, withoutBase64, 2), MAX_SHOWN_CHARS);

export const folded = (title: string, text: string): Markup =>
  markup`<details><summary class="soft">${title}</summary><pre>${text}</pre></details>`;

function blockMarkup(block: Block): Markup {
  if (block.type === "text") return markup`<pre>${block.text}</pre>`;
  if (block.type !== "image" || block.source.type !== "base64") {
    return markup`<p class="soft">A ${block.type} was attached.</p>`;
  }
  return markup`<img alt="An attached image" src="data:${block.source.media_type};base64,${block.source.data}">`;
}

export const promptMarkup = ({ text, content = [] }: EntryOf<"prompt">): Markup =>
  markup`${content.filter(isMedia).map(blockMarkup)}<p class="prompt">${text}</p>`;

/** In full, with long text as real lines, and with no character that could disguise it. */
export function inputMarkup(input: JsonObject): Markup {
  const rows = Object.entries(input).map(([key, value]) =>
    markup`<dt>${printable(key)}</dt><dd>${printable(isString(value) ? value : JSON.stringify(value, null, 2))}</dd>`
  );
  return rows.length ? markup`<dl class="input">${rows}</dl>` : markup`<p class="soft">It has no input.</p>`;
}

/** It failed or was refused, or it is a write that nobody saw the end of. */
export const hasFailed = ({ start, result }: CycleCall): boolean =>
  result ? result.status !== "ok" && result.status !== "not_run" : !!start?.write;

function wholeMarkup(whole: string): Markup {
  const all = plural(whole.length, "character");
  const title = whole.length > MAX_SHOWN_CHARS ? `The first ${grouped(MAX_SHOWN_CHARS)} of ${all}` : `All ${all}`;
  return folded(`${title}, before the cut`, head(whole, MAX_SHOWN_CHARS));
}

export function callMarkup(call: CycleCall): Markup {
  const { id, name, write, start, result, checked, unreadable } = call;
  const input = inputOf(call);
  const failed = hasFailed(call);
  const notes = [...notesOn(call), ...checked ? [remarkOnCall(checked)] : []];
  const facts = [write && "write", callStatus(call), start && result && duration(result.ms)];
  const tone = failed ? "bad" : result?.status === "ok" && !result.whole ? "soft" : "remark";
  return markup`<div class="call" id="call-${id}" ${failed && "data-failure"}><details ${
    (failed || !result) && "open"
  }><summary>
<b class="${write ? "write" : "read"}">${name}</b><code>${clip(unreadable ?? JSON.stringify(input), 200)}</code>
<span class="${tone}">${facts.filter(Boolean).join(" · ")}</span>
${notes.map((note) => markup`<small>${note}</small>`)}</summary>
<h2>Input <span class="id">${id}</span></h2>${
    unreadable === undefined ? inputMarkup(input) : markup`<pre>${unreadable}</pre>`
  }
${result && markup`<h2>Given to Claude</h2>${result.content.map(blockMarkup)}`}
${!!result?.raw && folded("As the server returned it", pretty(result.raw))}
${result?.whole && wholeMarkup(result.whole)}
</details></div>`;
}
