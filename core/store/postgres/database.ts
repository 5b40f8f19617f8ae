// Connections to PostgreSQL, the tables, and this process's sign of life.
import type { Client, Pool, PoolClient, QueryResultRow } from "pg";
import { randomInt } from "node:crypto";
import { sleep } from "../../base/abort.ts";
import { messageOf, ToolloopError, usageError } from "../../base/outcome.ts";
import { codeOf } from "../../system/files.ts";

const CONNECT_MS = 5000;
/** A restart of the database is waited out for this long. */
const OUTAGE_MS = 5000;
const HEARTBEAT_MS = 5000;
const MIGRATION_LOCK = 0x746c6f70;

/** Each takes the tables from one version to the next. Add to the end, and never edit one. */
const MIGRATIONS = [`
  CREATE TABLE toolloop_conversations (
    id text COLLATE "C" PRIMARY KEY,
    holder bigint,
    lease uuid,
    length integer NOT NULL DEFAULT 0,
    changed_at double precision NOT NULL DEFAULT 0,
    agent text NOT NULL DEFAULT '',
    waiting boolean NOT NULL DEFAULT false,
    unknown boolean NOT NULL DEFAULT false,
    served boolean NOT NULL DEFAULT false,
    pruned boolean NOT NULL DEFAULT false,
    overview text
  );
  CREATE INDEX ON toolloop_conversations (changed_at, id);
  CREATE INDEX ON toolloop_conversations (changed_at, id) WHERE waiting;
  CREATE INDEX ON toolloop_conversations (changed_at, id) WHERE unknown;
  CREATE INDEX ON toolloop_conversations (changed_at, id) WHERE served;
  CREATE TABLE toolloop_events (
    id text COLLATE "C" REFERENCES toolloop_conversations ON DELETE CASCADE,
    number integer,
    line text NOT NULL,
    PRIMARY KEY (id, number)
  );
  CREATE TABLE toolloop_costs (
    id text COLLATE "C" REFERENCES toolloop_conversations ON DELETE CASCADE,
    day text, model text, agent text NOT NULL, usd double precision NOT NULL,
    PRIMARY KEY (id, day, model)
  );
  CREATE TABLE toolloop_counts (
    counter text, call text, at timestamptz NOT NULL, total numeric NOT NULL,
    PRIMARY KEY (counter, call)
  );
  CREATE INDEX ON toolloop_counts (counter, at, total);
`];

/** The database refused what was asked, as against being away: SQLSTATE classes 08, 53 and 57 are the latter. */
const isRefusal = (error: unknown): boolean =>
  error instanceof ToolloopError || /^(?!08|53|57)\d[\dA-Z]{4}$/.test(codeOf(error) ?? "");

export class Database {
  /** Its address, without a name or password. */
  readonly place: string;
  readonly #url: string;
  #pool?: Promise<Pool>;
  #presence?: Promise<{ id: number; client: Client }>;

  constructor(url: string) {
    if (!/^postgres(ql)?:\/\//.test(url)) {
      throw usageError("The store setting takes a postgres:// address. For a folder, use the logDir setting.");
    }
    this.#url = url;
    this.place = url.replace(/\/\/.*@/, "//").replace(/\?.*/, "");
  }

  get #options(): { connectionString: string; connectionTimeoutMillis: number; query_timeout: number } {
    return { connectionString: this.#url, connectionTimeoutMillis: CONNECT_MS, query_timeout: 60_000 };
  }

  /** `action` must be safe to repeat, because a lost connection does not say whether it took effect. */
  async #patiently<T>(action: () => Promise<T>): Promise<T> {
    const deadline = Date.now() + OUTAGE_MS;
    while (true) {
      try {
        return await action();
      } catch (error) {
        if (error instanceof ToolloopError) throw error;
        if (!isRefusal(error) && Date.now() < deadline) await sleep(200);
        else {
          const why = messageOf(error) || codeOf(error);
          const next = "Check its address, and that it is running. A run that it stopped can then be resumed.";
          throw new ToolloopError("failed", `The store at ${this.place} cannot be used (${why}). ${next}`, {
            cause: error,
          });
        }
      }
    }
  }

  #connected(): Promise<Pool> {
    return this.#pool ??= (async () => {
      const pool = new (await import("pg")).default.Pool({ ...this.#options, allowExitOnIdle: true });
      pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {})); // the next query tells
      try {
        await inTransaction(pool, (client) => this.#migrate(client));
        return pool;
      } catch (error) {
        this.#pool = undefined;
        await pool.end();
        throw error;
      }
    })();
  }

  async #migrate(client: PoolClient): Promise<void> {
    await client.query("SELECT pg_advisory_xact_lock($1, 0)", [MIGRATION_LOCK]);
    // Asking first spares a role that may use the tables, and may not make any.
    const { rows: [{ exists }] } = await client.query("SELECT to_regclass('toolloop_version') IS NOT NULL AS exists");
    if (!exists) await client.query("CREATE TABLE toolloop_version AS SELECT 0 AS version");
    const { rows: [{ version }] } = await client.query("SELECT version FROM toolloop_version");
    if (version > MIGRATIONS.length) {
      throw usageError(`The store at ${this.place} is from a newer toolloop. Upgrade to use it.`);
    }
    for (const migration of MIGRATIONS.slice(version)) {
      await client.query(`${migration}; UPDATE toolloop_version SET version = version + 1`);
    }
  }

  query<Row extends QueryResultRow>(text: string, values: unknown[] = []): Promise<Row[]> {
    return this.#patiently(async () => (await (await this.#connected()).query<Row>(text, values)).rows);
  }

  transaction<T>(action: (client: PoolClient) => Promise<T>): Promise<T> {
    return this.#patiently(async () => inTransaction(await this.#connected(), action));
  }

  /**
   * The number of an advisory lock that this process holds while it lives. The server frees it when the connection
   * ends or is silent for 30 s, and so every lease under that number is free at once.
   */
  async holder(): Promise<number> {
    return (await this.#patiently(() => this.#presence ??= this.#appear())).id;
  }

  async #appear(): Promise<{ id: number; client: Client }> {
    const client = new (await import("pg")).default.Client(this.#options);
    const id = randomInt(2 ** 32, 2 ** 48);
    const heartbeat = setInterval(() => client.query("SELECT 1").catch(vanish), HEARTBEAT_MS).unref();
    const vanish = () => {
      if (!isPresent) return;
      isPresent = false;
      this.#presence = undefined;
      clearInterval(heartbeat);
      client.end().catch(() => {});
    };
    let isPresent = true;
    client.on("error", vanish).on("end", vanish);
    try {
      await client.connect();
      await client.query(`SET idle_session_timeout = '30s'; SELECT pg_advisory_lock(${id})`);
      return { id, client };
    } catch (error) {
      vanish();
      throw error;
    }
  }

  async close(): Promise<void> {
    const [presence, pool] = await Promise.all([this.#presence?.catch(() => {}), this.#pool?.catch(() => {})]);
    this.#pool = undefined;
    await Promise.all([presence?.client.end(), pool?.end()]);
  }
}

async function inTransaction<T>(pool: Pool, action: (client: PoolClient) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  try {
    await client.query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'");
    const result = await action(client);
    await client.query("COMMIT");
    client.release();
    return result;
  } catch (error) {
    client.release(true); // ending the connection rolls it back
    throw error;
  }
}
