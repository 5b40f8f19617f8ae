import assert from "node:assert/strict";
import { createRequire } from "node:module";
import process from "node:process";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { PostgresStore } from "../../mod.ts";
import { refunds, use } from "../support/api.js";
import { DESK, jsonLines, scenario, TOKENS, until } from "../support/sandbox.js";
import { storeSuite } from "../support/store_suite.js";
import { query, startPostgres } from "./postgres.js";

const postgres = await startPostgres();
after(postgres.close);

storeSuite("PostgreSQL", async () => ({ store: await postgres.newDatabase() }));

test("a day's count is of the last 24 hours", async () => {
  const url = await postgres.newDatabase();
  const store = new PostgresStore(url);
  const fits = async (call) => await store.charge(call, [{ counter: "c", amount: 1, max: 1, per: "day" }], "take") < 0;
  const later = (hours) => query(url, `UPDATE toolloop_counts SET at = at - interval '${hours} hours'`);
  const seen = [
    await fits("a"),
    await later(23).then(() => fits("b")),
    await later(2).then(() => fits("c")),
    await fits("d"),
  ];
  await store.close();
  assert.deepEqual(seen, [true, false, true, false]);
});

const REFUND_JOB = `---
name: refunds
mcpServers: servers.json
store: \${DATABASE_URL}
prompt: "Ticket {{id}}: {{text}}"
rules:
  - deny: "*execute_sql"
    when: input.sql.matches("(?i)\\\\b(delete|drop)\\\\b")
    because: Nothing is ever deleted
  - allow: "*execute_sql"
  - allow: "*refund"
    when: input.dollars < 100
  - limit: "*refund"
    max: 20
    per: day
---
You settle tickets.
`;

scenario(
  "the refund job: small ones run, large ones wait, 20 a night, no DROP, and cron may fire twice",
  async (box) => {
    const DATABASE_URL = await postgres.newDatabase();
    await query(DATABASE_URL, "CREATE TABLE refunds (ticket text, dollars numeric)");
    const before = async ({ spec, process }) =>
      spec.db = new (await import(spec.pg)).default.Pool({ connectionString: process.env.DATABASE_URL });
    box.shop(
      {
        execute_sql: { run: async ({ sql }, { spec }) => (await spec.db.query(sql)).command },
        refund: {
          run: async ({ id, dollars }, { spec }) =>
            (await spec.db.query("INSERT INTO refunds VALUES ($1, $2)", [id, dollars])).command,
        },
      },
      { before, pg: createRequire(import.meta.url).resolve("pg") },
      { env: { DATABASE_URL: "${DATABASE_URL}" } },
    );
    box.write("desk.md", REFUND_JOB);
    box.write(
      "in.csv",
      [
        "id,text",
        "big,450",
        "evil,drop",
        ...Array.from({ length: 23 }, (_, at) => `t${at},20`),
      ].join("\n"),
    );
    box.replies(({ prompt }) => {
      const [, id, text] = /Ticket (\w+): (\w+)/.exec(prompt);
      return [
        text === "drop"
          ? use("execute_sql", { sql: "select 1;\nDrOp TABLE refunds" })
          : use("refund", { id, dollars: Number(text) }),
      ];
    });
    const env = { DATABASE_URL };
    const night = (output) =>
      box.toolloop(["batch", ...DESK, "--input", "in.csv", "--output", output, "--key", "ticket-{{id}}"], { env });
    await Promise.all([night("one.jsonl"), night("two.jsonl")]);
    assert.match((await night("one.jsonl")).stderr, /21 done, 0 failed, 4 waiting/);

    await box.exits(0, [
      "run",
      ...DESK,
      "--key",
      "ticket-big",
      "--approve",
      "--edit",
      '{"dollars": 200}',
      "--by",
      "finance",
    ], { env });
    const paid = await query(
      DATABASE_URL,
      "SELECT dollars::int, count(DISTINCT ticket)::int AS tickets, count(*)::int FROM refunds GROUP BY 1 ORDER BY 1",
    );
    assert.deepEqual(paid, [{ dollars: 20, tickets: 20, count: 20 }, { dollars: 200, tickets: 1, count: 1 }]);
    assert.equal(jsonLines(box.read("one.jsonl"))[1].tool_calls[0].status, "denied");
  },
);

scenario("a database that is down stops a run before its next write, and keeps its password", async (box) => {
  box.desk(`store: ${await postgres.newDatabase()}\nallow: ["*"]`);
  box.replies(refunds(1), () => (box.api.count === 2 && postgres.stop(), refunds(2)));
  const { stderr, stdout } = await box.exits(1, ["run", ...DESK, "--json", "--key", "k", "Go"]).finally(postgres.start);
  assert.match(stderr, /The store at postgres:\/\/127\S+ cannot be used.*Check its address/);
  assert.ok(!(stdout + stderr).includes("Zq8xW2"));
  assert.deepEqual(box.paid, [1]);
  await box.job(0, "--key", "k", "Go");
  assert.deepEqual(box.paid, [1, 2]);
});

scenario("a holder that has lost its lease sends no write", async (box) => {
  const store = await postgres.newDatabase();
  box.desk(`store: ${store}\nallow: ["*"]`);
  box.replies({ content: refunds(1), delayMs: 300 });
  const paused = box.toolloop(["run", ...DESK, "--key", "k", "Go"]);
  await until(() => box.api.count);
  process.kill(paused.pid, "SIGSTOP");
  // As the server does by itself after 30 s of silence.
  await query(store, "SELECT pg_terminate_backend(pid, 2000) FROM pg_locks WHERE locktype = 'advisory'");
  await box.job(0, "--key", "k", "Go");
  process.kill(paused.pid, "SIGCONT");
  assert.match((await paused).stderr, /no longer holds/);
  assert.deepEqual(box.paid, [1]);
});

const JOBS = 1000;
const LIMIT = 900;

async function callAgent({ origin }, id) {
  const headers = {
    "authorization": `Bearer ${TOKENS.TOOLLOOP_CALL_TOKEN}`,
    "content-type": "application/json",
    "accept": "application/json, text/event-stream",
  };
  const params = { name: "desk", arguments: { id, key: id } };
  const response = await fetch(`${origin}/mcp`, {
    method: "POST",
    headers,
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  });
  return /"outcome":"(\w+)"/.exec(await response.text())?.[1];
}

scenario(`${JOBS} conversations on two replicas outlive kill -9 and a restart of the database`, async (box) => {
  const rules = `rules: [{ allow: "*refund" }, { limit: "*refund", max: ${LIMIT}, per: day }]`;
  box.desk(`store: ${await postgres.newDatabase()}\nprompt: "{{id}}"\n${rules}`, {
    refund: { run: (_, { sleep }) => sleep(50, "Paid") },
  });
  box.replies(({ prompt: id }) => [use("refund", { id })]);
  const replicas = [await box.serveAgent(), await box.serveAgent()];
  const startedAt = Date.now();
  // Each job is sent to both replicas at once, and again until one of them has an outcome.
  async function submit(id) {
    while (true) {
      const outcomes = await Promise.all(replicas.map((replica) => callAgent(replica, id).catch(() => {})));
      const outcome = outcomes.find((one) => ["success", "waiting", "unknown_outcome"].includes(one));
      if (outcome) return outcome;
      await sleep(200);
    }
  }
  async function mischief() {
    await until(() => box.ledger().length > JOBS / 4, 120_000);
    process.kill(replicas[0].pid, "SIGKILL");
    replicas[0] = await box.serveAgent();
    await until(() => box.ledger().length > JOBS / 2, 120_000);
    postgres.stop();
    postgres.start();
  }
  const ids = Array.from({ length: JOBS }, (_, at) => `T${at}`);
  const [outcomes] = await Promise.all([pMap(ids, submit, { concurrency: 24 }), mischief()]);

  const written = box.ledger().map(({ input }) => input.id);
  const count = (wanted) => outcomes.filter((outcome) => outcome === wanted).length;
  assert.equal(new Set(written).size, written.length, "a write was sent twice");
  assert.ok(written.length <= LIMIT, `${written.length} writes passed the limit`);
  assert.deepEqual(ids.filter((id, at) => outcomes[at] === "success" && !written.includes(id)), []);
  assert.equal(count("waiting"), JOBS - LIMIT);
  console.log(
    `${JOBS} jobs in ${(Date.now() - startedAt) / 1000} s: ${written.length} writes, ${
      count("unknown_outcome")
    } unknown`,
  );
});
