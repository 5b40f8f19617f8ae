// The inbox's pages. Their links are relative, so that they work under any path of a proxy.
import { wasAnswered } from "../../base/outcome.ts";
import type { DailyCost, Overview } from "../../store/store.ts";
import { dollars, minuteOf } from "../format.ts";
import { documentOf, Markup, markup } from "../html/markup.ts";
import { STYLE } from "../html/style.ts";
import type { Card } from "./cards.ts";
import { INBOX_SCRIPT } from "./script.ts";

export const CHART_DAYS = 30;

const SERIES_COLOURS = ["#5560d4", "#17a08a", "#e08a1e", "#c2508a", "#3f9bd8", "#8a8f3a", "#8b8e98"];

const INBOX_STYLE = `
.page { max-width: 780px; margin: 0 auto; padding: 18px 24px 90px; }
body:has(.page) .tabs { max-width: 780px; }
.page > h1 { margin: 22px 0 12px; font-size: 17px; }
.top { display: flex; flex-wrap: wrap; gap: 8px 12px; align-items: center; justify-content: space-between; margin-bottom: 14px; }
.top h1 { margin: 0; }
.top input { width: 190px; }
.card { margin-bottom: 14px; padding: 14px 18px; }
.card h2 { margin-top: 12px; }
.card.gone { opacity: .55; }
.pick { display: flex; gap: 10px; align-items: center; font-size: 16px; overflow-wrap: anywhere; }
input[type=checkbox] { flex: none; width: 18px; height: 18px; margin: 0; }
.card .prompt { max-height: 240px; margin: 4px 0; overflow: auto; font-weight: 400; }
.card img { max-height: 240px; }
.found summary { overflow: hidden; padding: 2px 0; text-overflow: ellipsis; white-space: nowrap; }
.found b { font-size: 13px; font-weight: 600; }
.change { margin-top: 12px; }
.change > summary { color: var(--model); }
.change label { display: grid; gap: 3px; margin: 10px 0; }
textarea { font: var(--mono); }
.actions { display: flex; flex-wrap: wrap; gap: 8px; align-items: center; min-height: 40px; margin-top: 14px; }
.actions button { min-height: 40px; }
.actions .reason { flex: 1 1 150px; width: auto; min-height: 40px; }
.yes { color: #fff; font-weight: 600; background: #17806d; border-color: transparent; }
button:disabled { opacity: .5; cursor: default; }
#many { position: fixed; inset: auto 0 0; padding: 0 24px 10px; background: var(--card); border-top: 1px solid var(--rule); }
#many .actions { max-width: 732px; margin: 10px auto 0; }
#many .pick { font-size: 14px; }
#calm { padding: 40px 0; color: var(--soft); text-align: center; }
.listed { display: block; padding: 10px 0; text-decoration: none; border-bottom: 1px solid var(--rule); }
.listed > div { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.chart { display: flex; gap: 2px; align-items: end; height: 200px; border-bottom: 1px solid var(--rule); }
.chart > div { display: flex; flex: 1; flex-direction: column-reverse; height: 100%; }
.chart i { display: block; }
.axis { display: flex; justify-content: space-between; margin-bottom: 16px; }
.key { display: inline-block; width: 9px; height: 9px; margin-right: 7px; border-radius: 2px; }
.page table { width: 100%; }
.page td { overflow-wrap: anywhere; }
.page :is(td, th):last-child { padding-right: 0; text-align: right; white-space: nowrap; }
@media (max-width: 520px) {
  .page { padding: 14px 12px 130px; } .card { padding-inline: 12px; } #many { padding-inline: 12px; }
  input, select, textarea { font-size: 16px; }
  .card .actions .yes { flex-basis: 100%; }
  #many .reason { order: 1; flex-basis: 100%; }
}
`;

/** `root` leads from the page back to the inbox. */
export function tabs(current: string, root = "./"): Markup {
  const links = Object.entries({ Inbox: "", Conversations: "conversations", Cost: "cost" });
  return markup`<nav class="tabs">${
    links.map(([name, path]) => markup`<a href="${root}${path}" ${name === current && "aria-current"}>${name}</a>`)
  }</nav>`;
}

const pageOf = (title: string, content: Markup, above: Markup | false = tabs(title)): string =>
  documentOf({
    title,
    style: STYLE + INBOX_STYLE,
    script: INBOX_SCRIPT,
    body: markup`${above}<main class="page">${content}</main>`,
  });

export interface Cards {
  waiting: Card[];
  unknown: Card[];
  /** Conversations that wait, and have no card yet. */
  more: number;
}

/** `user` is who a proxy says this is. Without one, the page asks. */
export function inboxPage({ waiting, unknown }: Cards, user?: string): string {
  const cards = (list: Card[]) => list.map(({ html }) => new Markup(html));
  const who = user
    ? markup`<span class="soft">${user}</span>`
    : markup`<input id="name" placeholder="Your name" aria-label="Your name" autocomplete="name">`;
  return pageOf(
    "Inbox",
    markup`<div class="top"><h1>Waiting for you</h1>${who}</div>
<p id="calm" ${waiting.length > 0 && "hidden"}>Nothing waits. New calls appear here by themselves.</p>
<div id="waiting">${cards(waiting)}</div><p id="notice" class="remark" aria-live="polite"></p>
<h1 id="unknown-title" ${!unknown.length && "hidden"}>Writes to check</h1><div id="unknown">${cards(unknown)}</div>
<div id="many" hidden><div class="actions"><label class="pick"><input type="checkbox" id="all" aria-label="Choose all"><output></output></label>
<button type="button" class="yes" data-do="approve">Approve</button>
<input class="reason" placeholder="Why not?" aria-label="The reason for rejecting them"><button type="button" data-do="reject">Reject</button></div></div>`,
  );
}

export function conversationsPage(
  found: Overview[],
  { search, skipped, hasMore }: { search: string; skipped: number; hasMore: boolean },
): string {
  const rows = found.map(({ id, prompt, agent, key, changedAt, outcome, unknown, costUsd }) => {
    const tone = unknown ? "bad" : wasAnswered(outcome) ? "good" : outcome === "waiting" ? "remark" : "bad";
    const word = unknown ? "a write to check" : outcome.replaceAll("_", " ");
    return markup`<a class="listed" href="conversations/${id}"><div>${prompt || id}</div>
<div class="soft"><span class="${tone}">${word}</span> · ${
      [`${minuteOf(changedAt)} UTC`, dollars(costUsd), agent, key].filter(Boolean).join(" · ")
    }</div></a>`;
  });
  const older = new URLSearchParams({ q: search, skip: String(skipped + found.length) });
  return pageOf(
    "Conversations",
    markup`<form><input type="search" name="q" value="${search}" placeholder="Search prompts, calls and results" aria-label="Search"></form>
${rows.length ? rows : markup`<p id="calm">No conversation was found.</p>`}${
      hasMore && markup`<p><a href="conversations?${String(older)}">Older</a></p>`
    }`,
  );
}

/** `days` are the chart's, oldest first. */
export function costPage(costs: DailyCost[], days: string[]): string {
  const total = (some: DailyCost[]) => some.reduce((sum, { usd }) => sum + usd, 0);
  const nameOf = ({ agent, model }: DailyCost) => `${agent} on ${model}`;
  const series = [...new Set(costs.map(nameOf))].map((name) => ({
    name,
    own: costs.filter((cost) => nameOf(cost) === name),
  }))
    .sort((a, b) => total(b.own) - total(a.own))
    .map((one, at) => ({ ...one, colour: SERIES_COLOURS[Math.min(at, SERIES_COLOURS.length - 1)] }));
  const on = (day: string, some: DailyCost[]) => total(some.filter((cost) => cost.day === day));
  const highest = Math.max(...days.map((day) => on(day, costs)));
  const bar = (day: string) =>
    markup`<div title="${day}: ${dollars(on(day, costs))}">${
      series.filter(({ own }) => on(day, own)).map(({ name, own, colour }) =>
        markup`<i style="height:${100 * on(day, own) / highest}%;background:${colour}" title="${day}, ${name}: ${
          dollars(on(day, own))
        }"></i>`
      )
    }</div>`;
  const rows = series.map(({ own, colour }) =>
    markup`<tr><td><i class="key" style="background:${colour}"></i>${own[0].agent}</td><td>${own[0].model}</td><td>${
      dollars(total(own))
    }</td></tr>`
  );
  return pageOf(
    "Cost",
    markup`<div class="top"><h1>${
      dollars(total(costs))
    } in the last ${days.length} days</h1><span class="soft">The highest day: ${dollars(highest)}</span></div>
<div class="card"><div class="chart" role="img" aria-label="Cost by day">${days.map(bar)}</div>
<div class="axis soft"><span>${days[0]}</span><span>${days.at(-1)} UTC</span></div>
<table><tr><th>Agent</th><th>Model</th><th>Cost</th></tr>${rows}</table></div>`,
  );
}

export const signInPage = (root: string): string =>
  pageOf(
    "Sign in",
    markup`<h1>Sign in</h1><p>Open the link that the server printed, or give the approver's token.</p>
<form method="post" action="${root}sign-in" class="actions"><input class="reason" type="password" name="token" aria-label="Token"><button class="yes">Sign in</button></form>`,
    false,
  );
