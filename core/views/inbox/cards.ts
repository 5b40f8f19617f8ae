// What waits for a person, as cards.
import { replyText } from "../../base/content.ts";
import { fieldsOf, isString } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import { cyclesOf, inputOf } from "../../loop/cycles.ts";
import type { Entry } from "../../loop/events.ts";
import type { Call } from "../../loop/ports.ts";
import { type State, ticketOf, UNALLOWED, uncheckedWrites, waitingCalls } from "../../loop/state.ts";
import type { OfferedTool } from "../../loop/toolset.ts";
import { contentText, minuteOf, oneLine } from "../format.ts";
import { inputMarkup, promptMarkup } from "../html/calls.ts";
import { type Markup, markup } from "../html/markup.ts";
import { prose } from "../html/prose.ts";

const FINDINGS_SHOWN = 8;

export interface Card {
  /** The same for as long as the card is. */
  key: string;
  /** When it began to wait. */
  since: number;
  html: string;
}

function field(key: string, given: unknown, value: unknown, isRequired: boolean): Markup {
  const { type, enum: choices, description } = fieldsOf(given);
  const types = [type].flat().filter((name) => name !== "null");
  const isText = types.length === 1 ? types[0] === "string" : !types[0] && isString(value);
  const options = Array.isArray(choices) ? choices : types[0] === "boolean" ? [true, false] : undefined;
  const text = value === undefined
    ? ""
    : isText && !options && isString(value)
    ? value
    : JSON.stringify(value, null, 2);
  // Anything but text is sent as the JSON that is in the control.
  const attributes = markup`name="${key}" ${(!isText || !!options) && "data-json"} ${isRequired && "data-required"}`;
  let control = markup`<input ${attributes} value="${text}">`;
  if (options) {
    const all = [...new Set([text, ...isRequired ? [] : [""], ...options.map((option) => JSON.stringify(option))])];
    control = markup`<select ${attributes}>${
      all.map((json) => markup`<option value="${json}">${json && String(JSON.parse(json))}</option>`)
    }</select>`;
  } else if (types[0] === "number" || types[0] === "integer") {
    control = markup`<input ${attributes} type="number" step="${types[0] === "integer" ? 1 : "any"}" value="${text}">`;
  } else if (!isText || text.length > 60 || /[\r\n]/.test(text)) {
    // A browser drops the first line break in a textarea.
    control = markup`<textarea ${attributes} rows="${Math.min(12, text.split("\n").length + 1)}">\n${text}</textarea>`;
  }
  return markup`<label><span>${key}${
    isString(description) && markup` <span class="soft">${clip(description, 200)}</span>`
  }</span>${control}</label>`;
}

function editForm({ input }: Call, { definition: { input_schema }, fixed = {} }: OfferedTool): Markup[] {
  const properties = fieldsOf(input_schema.properties);
  const keys = Object.keys({ ...properties, ...input }).filter((key) => !Object.hasOwn(fixed, key));
  return keys.map((key) => field(key, properties[key], input[key], !!input_schema.required?.includes(key)));
}

/** The request, and what Claude had found and said by the time of this call. */
function context(entries: Entry[], id: string): Markup {
  const cycles = cyclesOf(entries);
  const upTo = cycles.slice(0, cycles.findLastIndex(({ calls }) => calls.some((call) => call.id === id)) + 1);
  const from = Math.max(0, upTo.findLastIndex((cycle) => cycle.entries.some(({ type }) => type === "prompt")));
  const prompt = upTo[from]?.entries.findLast((entry) => entry.type === "prompt");
  const done = upTo.slice(from).flatMap(({ calls }) => calls).filter((call) => call.result && call.id !== id);
  const findings = done.slice(-FINDINGS_SHOWN).map((call) =>
    markup`<details><summary><b>${shortName(call.name)}</b> <span class="soft">${
      oneLine(contentText(call.result!.content), 140)
    }</span></summary>
${inputMarkup(inputOf(call))}<pre>${clip(contentText(call.result!.content), 20_000)}</pre></details>`
  );
  const said = replyText(upTo.at(-1)?.attempts.at(-1)?.response?.message?.content ?? []);
  return markup`<h2>The request</h2>${prompt && promptMarkup({ ...prompt, text: clip(prompt.text, 20_000) })}
${
    (findings.length > 0 || said) &&
    markup`<h2>What Claude found</h2><div class="found">${findings}</div>${said && prose(said)}`
  }`;
}

const shortName = (name: string): string => name.replace(/^mcp__(.+?)__/, "$1: ");

function frame(state: State, call: Call, since: number, kind: string, body: Markup): Card {
  const key = `${kind} ${state.id} ${call.id}`;
  const about = [state.agent, state.key && `key ${state.key}`, `since ${minuteOf(since)} UTC`].filter(Boolean).join(
    " · ",
  );
  const html = markup`<form class="card ${kind}" data-key="${key}" data-session="${state.id}" data-call="${call.id}">
<div class="head"><label class="pick">${
    kind === "waiting" && markup`<input type="checkbox" class="chosen" aria-label="Choose this call">`
  }
<b>${shortName(call.name)}</b></label><a class="soft" href="conversations/${state.id}">${about}</a></div>
${body}<p class="bad" role="alert" hidden></p></form>`;
  return { key, since, html: html.source };
}

export function waitingCards(entries: Entry[], state: State): Card[] {
  return waitingCalls(state).map((call) => {
    const tool = state.tools.get(call.name);
    const fields = tool ? editForm(call, tool) : [];
    const body = markup`<p class="remark">This call ${(call.hold ?? UNALLOWED).reason}.</p>${inputMarkup(call.input)}
${context(entries, call.id)}
${fields.length > 0 && markup`<details class="change"><summary>Change a value</summary>${fields}</details>`}
<div class="actions"><button type="button" class="yes" data-do="approve">Approve</button>
<input class="reason" placeholder="Why not? Claude is told" aria-label="The reason for rejecting">
<button type="button" data-do="reject">Reject</button></div>`;
    return frame(state, { ...call, id: ticketOf(call) }, call.hold?.at ?? entries.at(-1)!.at, "waiting", body);
  });
}

export function unknownCards(entries: Entry[], state: State): Card[] {
  return uncheckedWrites(state).map((write) => {
    const sent = entries.findLast((entry) => entry.type === "tool_call" && entry.id === write.id)!;
    const body = markup`<p class="bad">This write was sent, and no answer came. Look in the system that it went to.</p>
${inputMarkup(write.input)}${context(entries, write.id)}
<div class="actions"><button type="button" data-do="done">It was done</button><button type="button" data-do="not-done">It was not done</button></div>`;
    return frame(state, write, sent.at, "unknown", body);
  });
}
