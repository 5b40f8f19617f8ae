// The approver's routes: the pages, and the API behind them.
import { type Context, Hono } from "hono";
import pMap from "p-map";
import { isObject, type JsonObject, losesDigits, parseJson } from "../base/json.ts";
import { describeProblem, type Kind, kind, oneOf, recordOf, TEXT, type ValuesOf } from "../base/kinds.ts";
import { usageError } from "../base/outcome.ts";
import { DAY_MS, dayOf } from "../base/text.ts";
import type { Entry } from "../loop/events.ts";
import { fold } from "../loop/fold.ts";
import { describeWaiting } from "../loop/result.ts";
import type { WaitNotice } from "../options.ts";
import type { Overview, Query, Store } from "../store/store.ts";
import { viewerPage } from "../views/html/page.ts";
import { type Card, unknownCards, waitingCards } from "../views/inbox/cards.ts";
import { type Cards, CHART_DAYS, conversationsPage, costPage, inboxPage, tabs } from "../views/inbox/pages.ts";
import type { Service } from "./service.ts";

const MAX_CARDS = 100;
const PAGE_ROWS = 50;

const ABOUT = { session_id: TEXT, call: TEXT, by: TEXT };
const DECISION = recordOf({
  ...ABOUT,
  verdict: oneOf("approve", "reject"),
  reason: TEXT,
  input: kind<JsonObject>("object", {}, "an object of the values to change", isObject),
}, ({ verdict }) => verdict ? undefined : 'needs a "verdict"');
const OUTCOME = recordOf({
  ...ABOUT,
  done: kind<boolean>("text", {}, "true or false", (value) => typeof value === "boolean"),
}, ({ done }) => done === undefined ? 'needs "done"' : undefined);

/** What a conversation has for a person to do. */
interface Due extends Pick<Cards, "waiting" | "unknown"> {
  changedAt: number;
  notice: WaitNotice;
}

class Inbox {
  readonly #service: Service;
  /** A journal is read again only when it has changed. */
  readonly #known = { waiting: new Map<string, Due>(), unknown: new Map<string, Due>() };

  constructor(service: Service) {
    this.#service = service;
  }

  /** The first `limit` of each store's, most recently used first. */
  async overviews(query: Query, limit = Infinity): Promise<(Overview & { store: Store })[]> {
    const found = [];
    for (const { store, agents } of this.#service.stores) {
      let count = 0;
      for await (const overview of store.list({ ...query, agents })) {
        found.push({ ...overview, store });
        if (++count >= limit) break;
      }
    }
    return found.sort((a, b) => b.changedAt - a.changedAt);
  }

  /** Oldest first. */
  async due(only: "waiting" | "unknown", limit = Infinity): Promise<{ due: Due[]; more: number }> {
    const all = (await this.overviews({ only })).filter(({ home }) => !home).reverse();
    const known = this.#known[only];
    const present = new Set(all.map(({ id }) => id));
    for (const id of known.keys()) if (!present.has(id)) known.delete(id);
    const due = await pMap(all.slice(0, limit), async ({ id, changedAt, outcome, store }) => {
      // A write with no result yet is not unknown while its process lives.
      if (only === "unknown" && outcome === "unfinished" && await store.isBusy(id)) return [];
      if (known.get(id)?.changedAt !== changedAt) known.set(id, dueIn([...await store.read(id)], changedAt));
      return [known.get(id)!];
    }, { concurrency: 8 });
    return { due: due.flat(), more: Math.max(0, all.length - limit) };
  }

  async cards(): Promise<Cards> {
    const [waiting, unknown] = await Promise.all([this.due("waiting", MAX_CARDS), this.due("unknown", MAX_CARDS)]);
    const oldestFirst = (cards: Card[]) => cards.sort((a, b) => a.since - b.since);
    return {
      waiting: oldestFirst(waiting.due.flatMap((one) => one.waiting)),
      unknown: oldestFirst(unknown.due.flatMap((one) => one.unknown)),
      more: waiting.more,
    };
  }
}

function dueIn(entries: Entry[], changedAt: number): Due {
  const state = fold(entries);
  const notice = { session_id: state.id, agent: state.agent ?? null, waiting_calls: describeWaiting(state) };
  return { changedAt, notice, waiting: waitingCards(entries, state), unknown: unknownCards(entries, state) };
}

/** `userHeader` is where a proxy puts the name of who has signed in to it. */
export function inboxRoutes(service: Service, userHeader?: string): Hono {
  const inbox = new Inbox(service);
  const userOf = (context: Context) => userHeader === undefined ? undefined : context.req.header(userHeader)?.trim();

  async function bodyOf<T extends ValuesOf<typeof ABOUT>>(
    context: Context,
    shape: Kind<T>,
  ): Promise<T & Required<ValuesOf<typeof ABOUT>>> {
    const text = await context.req.text();
    const body = parseJson(text) as T;
    const problem = shape.problemWith(body);
    if (problem) throw usageError(describeProblem(problem));
    if (losesDigits(text)) throw usageError("An integer in it is too large to pass on exactly. Send it as text.");
    const whole = { ...body, by: userHeader === undefined ? body.by?.trim() : userOf(context) };
    const missing = (["session_id", "call", "by"] as const).find((name) => !whole[name]);
    if (missing) {
      throw usageError(
        missing === "by" && userHeader
          ? `The proxy did not say who this is, in ${userHeader}.`
          : `This needs "${missing}".`,
      );
    }
    return whole as never;
  }

  return new Hono()
    .get("/", async (context) => context.html(inboxPage(await inbox.cards(), userOf(context))))
    .get("/api/cards", async (context) => context.json(await inbox.cards()))
    .get("/api/waiting", async (context) => {
      const notices = (await inbox.due("waiting")).due.map(({ notice }) => notice);
      return context.json(notices.filter(({ waiting_calls }) => waiting_calls.length) as object[]);
    })
    .post("/api/decisions", async (context) => {
      const { session_id, call, by, verdict, input, reason = "" } = await bodyOf(context, DECISION);
      await service.decide(session_id, call, {
        by,
        verdict: verdict === "reject" ? { reject: reason } : input ? { input } : true,
      });
      return context.json({ session_id, call, verdict });
    })
    .post("/api/outcomes", async (context) => {
      const { session_id, call, by, done } = await bodyOf(context, OUTCOME);
      await service.markOutcome(session_id, call, done!, by);
      return context.json({ session_id, call, done });
    })
    .get("/conversations", async (context) => {
      const search = context.req.query("q")?.trim() ?? "";
      const skipped = Math.max(0, Math.floor(Number(context.req.query("skip")) || 0));
      const found = (await inbox.overviews({ mentions: search || undefined }, skipped + PAGE_ROWS + 1)).slice(skipped);
      return context.html(
        conversationsPage(found.slice(0, PAGE_ROWS), { search, skipped, hasMore: found.length > PAGE_ROWS }),
      );
    })
    .get("/conversations/:id", async (context) => {
      const found = await service.find(context.req.param("id"));
      return found ? context.html(viewerPage(found.entries, tabs("Conversations", "../"))) : context.notFound();
    })
    .get("/cost", async (context) => {
      const days = Array.from({ length: CHART_DAYS }, (_, at) => dayOf(Date.now() - (CHART_DAYS - 1 - at) * DAY_MS));
      const costs = await Promise.all(service.stores.map(({ store, agents }) => store.dailyCosts(days[0], agents)));
      return context.html(costPage(costs.flat(), days));
    });
}
