// The store for processes that share nothing else. A lease is a token on the conversation's row, and every append
// checks it in the same statement, so a holder that has lost it can neither append nor go on to send a write.
import { ToolloopError } from "../../base/outcome.ts";
import type { Entry } from "../../loop/events.ts";
import { type Charge, passes } from "../../loop/ports.ts";
import type { State } from "../../loop/state.ts";
import { entriesOf } from "../format.ts";
import {
  asRecorded,
  type DailyCost,
  isStillServed,
  type Lease,
  lostLease,
  type Overview,
  overviewOf,
  type Query,
  type Store,
  theOneMeant,
} from "../store.ts";
import { Database } from "./database.ts";

const PAGE_ROWS = 200;

/** Its holder's advisory lock can be had only once that process has gone. */
const IS_FREE = "(c.holder IS NULL OR pg_try_advisory_xact_lock_shared(c.holder))";

const APPEND = `
  WITH held AS (
    UPDATE toolloop_conversations SET length = $3 + cardinality($4::text[]), changed_at = $5, agent = $6, waiting = $7,
      unknown = $8, served = $9, overview = $10
    WHERE id = $1 AND lease = $2 RETURNING id
  ), events AS (
    INSERT INTO toolloop_events SELECT id, $3 + number, line FROM held, unnest($4::text[]) WITH ORDINALITY AS lines (line, number)
    ON CONFLICT DO NOTHING
  ), costs AS (
    INSERT INTO toolloop_costs SELECT id, left(key, 10), substr(key, 12), $6, value::float8 FROM held, json_each_text($11)
    ON CONFLICT (id, day, model) DO UPDATE SET usd = excluded.usd
  ) SELECT id FROM held`;

/** Each row has the running total, so a day's sum is the difference of two rows however many lie between. */
const TOTALS = `
  SELECT EXISTS (SELECT FROM toolloop_counts WHERE counter = $1 AND call = $2) AS counted,
    coalesce((SELECT total FROM toolloop_counts WHERE counter = $1 ORDER BY at DESC, total DESC LIMIT 1), 0) AS total,
    coalesce((SELECT total FROM toolloop_counts WHERE counter = $1 AND $3 AND at <= statement_timestamp() - interval '24 hours'
      ORDER BY at DESC, total DESC LIMIT 1), 0) AS expired`;

class PostgresLease implements Lease {
  readonly past: Entry[];
  readonly #database: Database;
  readonly #id: string;
  readonly #token: string;
  readonly #onClose: () => void;
  #length: number;
  #unsaved: string[] = [];
  #state?: State;
  #saving: Promise<void> = Promise.resolve();
  #failure?: unknown;

  constructor(database: Database, id: string, token: string, past: Entry[], onClose: () => void) {
    this.#database = database;
    this.#id = id;
    this.#token = token;
    this.past = past;
    this.#length = past.length;
    this.#onClose = onClose;
  }

  append(entry: Entry, state: State): void {
    if (this.#failure) throw this.#failure;
    this.#unsaved.push(JSON.stringify(entry));
    this.#state = state;
  }

  /** After one failure all later ones fail too, so that the journal never has a gap. */
  flush(): Promise<void> {
    return this.#saving = this.#saving.then(() => this.#save()).catch((error) => Promise.reject(this.#failure = error));
  }

  sync(): Promise<void> {
    return this.flush();
  }

  async #save(): Promise<void> {
    const lines = this.#unsaved.splice(0);
    if (!lines.length) return;
    const overview = overviewOf(this.#state!, Date.now());
    const { changedAt, agent = "", waiting, unknown, spent } = overview;
    const about = [
      changedAt,
      agent,
      waiting,
      unknown > 0,
      isStillServed(overview),
      JSON.stringify(overview),
      JSON.stringify(spent),
    ];
    const held = await this.#database.query(APPEND, [this.#id, this.#token, this.#length, lines, ...about]);
    if (!held.length) throw lostLease(this.#id, this.#database.place);
    this.#length += lines.length;
  }

  async close(): Promise<void> {
    await this.flush().catch(() => {}); // the run has told of it
    const release = this.#length
      ? "UPDATE toolloop_conversations SET holder = NULL, lease = NULL WHERE id = $1 AND lease = $2"
      : `WITH unused AS (DELETE FROM toolloop_conversations WHERE id = $1 AND lease = $2 AND length = 0 AND NOT pruned)
         UPDATE toolloop_conversations SET holder = NULL, lease = NULL WHERE id = $1 AND lease = $2 AND (length > 0 OR pruned)`;
    // If the database is away, the lease went with this process's sign of life.
    await this.#database.query(release, [this.#id, this.#token]).catch(() => {});
    this.#onClose();
  }
}

export class PostgresStore implements Store {
  readonly place: string;
  readonly #database: Database;
  readonly #open = new Set<string>();

  /** It connects on first use, and makes or migrates its tables then. */
  constructor(url: string) {
    this.#database = new Database(url);
    this.place = this.#database.place;
  }

  async open(id: string): Promise<Lease> {
    const busy = () =>
      new ToolloopError("busy", `The conversation ${id} is in use. Wait for that run to end, then try again.`);
    if (this.#open.has(id)) throw busy();
    this.#open.add(id);
    try {
      const token = crypto.randomUUID();
      const [taken] = await this.#database.query(
        `INSERT INTO toolloop_conversations AS c (id, holder, lease) VALUES ($1, $2, $3)
         ON CONFLICT (id) DO UPDATE SET holder = $2, lease = $3 WHERE c.holder = $2 OR ${IS_FREE} RETURNING length`,
        [id, await this.#database.holder(), token],
      );
      if (!taken) throw busy();
      return new PostgresLease(
        this.#database,
        id,
        token,
        taken.length ? await this.read(id) : [],
        () => this.#open.delete(id),
      );
    } catch (error) {
      this.#open.delete(id);
      throw error;
    }
  }

  async read(id: string): Promise<Entry[]> {
    const rows = await this.#database.query("SELECT line FROM toolloop_events WHERE id = $1 ORDER BY number", [id]);
    return [...entriesOf(rows.map(({ line }) => line), id)];
  }

  async find(given: string): Promise<string> {
    const rows = given === "last"
      ? await this.#database.query(
        "SELECT id FROM toolloop_conversations WHERE length > 0 ORDER BY changed_at DESC LIMIT 1",
      )
      : await this.#database.query(
        "SELECT id FROM toolloop_conversations WHERE id >= $1 AND id < $1 || '~' AND $1 <> '' AND length > 0 LIMIT 2",
        [given],
      );
    return theOneMeant(given, rows.map(({ id }) => id), this.place);
  }

  async *list({ agents, only, mentions, changedSince = 0 }: Query = {}): AsyncGenerator<Overview> {
    const flag = only && { waiting: "waiting", unknown: "unknown", served: "served" }[only];
    const pattern = mentions === undefined ? null : `%${asRecorded(mentions).replace(/[\\%_]/g, "\\$&")}%`;
    for (let after: Pick<Overview, "changedAt" | "id"> = { changedAt: Infinity, id: "" };;) {
      const rows = await this.#database.query(
        `SELECT overview FROM toolloop_conversations c
         WHERE length > 0 AND ${flag ?? "true"} AND (changed_at, id) < ($1, $2) AND changed_at >= $3
           AND ($4::text[] IS NULL OR agent = ANY ($4))
           AND ($5::text IS NULL OR EXISTS (SELECT FROM toolloop_events e WHERE e.id = c.id AND line ILIKE $5))
         ORDER BY changed_at DESC, id DESC LIMIT ${PAGE_ROWS}`,
        [after.changedAt, after.id, changedSince, agents ?? null, pattern],
      );
      for (const { overview } of rows) yield after = JSON.parse(overview) as Overview;
      if (rows.length < PAGE_ROWS) return;
    }
  }

  async isBusy(id: string): Promise<boolean> {
    return (await this.#database.query(`SELECT FROM toolloop_conversations c WHERE id = $1 AND NOT ${IS_FREE}`, [id]))
      .length > 0;
  }

  remove({ id, key, changedAt }: Overview): Promise<boolean> {
    return this.#database.transaction(async (client) => {
      const sql = `DELETE FROM toolloop_conversations c WHERE id = $1 AND changed_at = $2 AND ${IS_FREE}`;
      const { rowCount } = await client.query(sql, [id, changedAt]);
      if (rowCount && key !== undefined) {
        await client.query("INSERT INTO toolloop_conversations (id, pruned) VALUES ($1, true)", [id]);
      }
      return !!rowCount;
    });
  }

  async wasPruned(id: string): Promise<boolean> {
    return (await this.#database.query("SELECT FROM toolloop_conversations WHERE id = $1 AND pruned", [id])).length > 0;
  }

  dailyCosts(fromDay: string, agents?: string[]): Promise<DailyCost[]> {
    return this.#database.query<DailyCost>(
      `SELECT day, agent, model, sum(usd) AS usd FROM toolloop_costs
       WHERE day >= $1 AND ($2::text[] IS NULL OR agent = ANY ($2)) GROUP BY day, agent, model`,
      [fromDay, agents ?? null],
    );
  }

  charge(call: string, charges: Charge[], mode: "peek" | "take" | "force"): Promise<number> {
    return this.#database.transaction(async (client) => {
      // In one order, so that two calls cannot each wait for the other.
      for (const counter of new Set(charges.map(({ counter }) => counter).sort())) {
        await client.query("SELECT pg_advisory_xact_lock(1, hashtext($1))", [counter]);
      }
      const due: { charge: Charge; total: string; isPassed: boolean }[] = [];
      for (const charge of charges) {
        const { counter, amount, max, per } = charge;
        const { rows: [{ counted, total, expired }] } = await client.query(TOTALS, [
          counter,
          `${call} ${amount}`,
          per === "day",
        ]);
        if (!counted) due.push({ charge, total, isPassed: passes(total - expired, amount, max) });
      }
      const passed = due.find(({ isPassed }) => isPassed);
      for (const { charge: { counter, amount }, total } of mode === "force" || mode === "take" && !passed ? due : []) {
        await client.query(
          `INSERT INTO toolloop_counts
           SELECT $1, $2, greatest(clock_timestamp(), max(at)), $3::numeric + $4::numeric FROM toolloop_counts WHERE counter = $1
           ON CONFLICT DO NOTHING`,
          [counter, `${call} ${amount}`, total, amount],
        );
      }
      return passed ? charges.indexOf(passed.charge) : -1;
    });
  }

  close(): Promise<void> {
    return this.#database.close();
  }
}
