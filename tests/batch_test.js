import assert from "node:assert/strict";
import process from "node:process";
import { readRows } from "../core/batch/rows.ts";
import { failure, say, use } from "./support/api.js";
import { jsonLines, scenario, SERVERS, until } from "./support/sandbox.js";

const FILES = ["--input", "in.csv", "--output", "out.jsonl"];
const batch = (...flags) => ["batch", ...SERVERS, ...FILES, "--id-field", "id", ...flags, "Ticket {{id}}"];
const output = (box) => jsonLines(box.read("out.jsonl"));
const refunded = (box) => box.ledger().map(({ input }) => input.id).sort();

function tickets(box, count, refund = {}) {
  const ids = Array.from({ length: count }, (_, n) => String(n).padStart(3, "0"));
  box.write("in.csv", ["id,text", ...ids.map((id) => `${id},Broken`)].join("\n"));
  box.shop({ refund });
  box.replies(({ prompt }) => [use("refund", { id: prompt.slice(-3) })]);
  return ids;
}

scenario("files as spreadsheets save them give the same rows", (box) => {
  const fields = ["Ticket ID", "text"].map((name) => ({ name }));
  const rows = (name, text) =>
    readRows(box.write(name, text), { fields }).rows.map(({ id, vars }) => [id, `${vars["Ticket ID"]}: ${vars.text}`])
      .sort();
  const clean = rows("a.csv", 'ticket_id,text\n007,"Late, again"\n8,"Two\nlines"\n');
  assert.deepEqual(clean.map(([, prompt]) => prompt).sort(), ["007: Late, again", "8: Two\nlines"]);
  const saved = [
    '\ufeffTicket ID;TEXT\r\n007;Late, again\r\n;\r\n8;"Two\r\nlines"\r\n\r\n',
    'Tickets for May\n\ntext\tticket-id\t\n"Two\nlines"\t8\t\nLate, again\t007\t\n',
    '```csv\n"ticket_id", "text"\n007, "Late, again"\n8, "Two\nlines"\n```\n',
    'sep=;\nticket_id;text\n007;Late, again\n8;"Two\nlines"',
    '{"ticket_id": "007", "text": "Late, again"}\r\n\r\n{"text": "Two\\nlines", "Ticket_ID": 8}',
  ];
  for (const text of saved) assert.deepEqual(rows("b.txt", text), clean);
});

scenario("a bad file is refused with its line, before anything is spent", async (box) => {
  tickets(box, 0);
  const files = {
    "id,text\n1,a\n\n1,b": /in\.csv:4: the id "1" is a duplicate of the one on line 2/,
    "key,text\n1,a": /in\.csv:1: there is no column "id"/,
    "id,text\n1,a,b": /in\.csv:2: this row has 3 values/,
    'id,text\n1,"a\n2,b': /in\.csv:2: a quote/,
    '{"id": 1}\n{"key": 2}': /in\.csv:2: this row has no "id"/,
    "id,text,amount\n1,a,5\nTotal,,5": /in\.csv:3: this row looks like a total/,
    "id,text\n": /has no rows/,
  };
  for (const [text, message] of Object.entries(files)) {
    box.write("in.csv", text);
    assert.match((await box.exits(2, batch())).stderr, message);
  }
  assert.equal(box.api.count, 0);
});

scenario("rows share one server, stay within --parallel, and are not run again", async (box) => {
  const run = async (_, { spec, sleep }) => {
    const running = spec.running = (spec.running ?? 0) + 1;
    await sleep(100);
    spec.running--;
    return String(running);
  };
  const ids = tickets(box, 12, { run });
  await box.exits(0, batch("--allow", "*", "--parallel", "3", "--limit", "9"));
  assert.deepEqual([output(box).length, box.ledger("start").length], [9, 1]);
  assert.equal(Math.max(...box.api.requests.map(({ texts }) => texts[0] ?? 0)), 3);
  await box.exits(0, batch("--allow", "*"));
  assert.deepEqual([output(box).map(({ id }) => id), refunded(box), box.api.count], [ids, ids, 24]);
});

scenario("after kill -9 the same command finishes, with no write twice", async (box) => {
  const ids = tickets(box, 30, { run: (_, { sleep }) => sleep(100, "ok") });
  const running = box.toolloop(batch("--allow", "*"));
  await until(() => box.ledger().length > 10);
  process.kill(running.pid, "SIGKILL");
  await running;
  const { code } = await box.toolloop(batch("--allow", "*"));
  const unknown = output(box).filter(({ exit_code }) => exit_code === 7);
  assert.equal(code, unknown.length ? 7 : 0);
  assert.equal(new Set(refunded(box)).size, refunded(box).length);
  assert.deepEqual([...new Set([...refunded(box), ...unknown.map(({ id }) => id)])].sort(), ids);
});

scenario("waiting rows hold up no other, and are settled singly or all at once", async (box) => {
  tickets(box, 4);
  box.replies(({ prompt }) => prompt.endsWith("000") ? [] : [use("refund", { id: prompt.slice(-3) })]);
  assert.match(
    (await box.exits(5, batch("--parallel", "1"))).stderr,
    /Row 001[^]*Row 003[^]*1 done, 0 failed, 3 waiting/,
  );
  await box.exits(5, batch("--reject", "No", "--row", "001"));
  await box.exits(2, batch("--approve", "--row", "001"));
  await box.exits(0, batch("--approve"));
  assert.deepEqual(refunded(box), ["002", "003"]);
});

scenario("what would change the answers is refused, and sorting or an unused column changes nothing", async (box) => {
  tickets(box, 2);
  const withText = (...flags) => [...batch("--allow", "*", ...flags).slice(0, -1), "{{text}} {{id}}"];
  await box.exits(0, withText());
  box.write("in.csv", "text,note,id\nBroken,new,001\nBroken,,000");
  await box.exits(0, withText());
  assert.match((await box.exits(2, batch())).stderr, /template has changed/);
  for (const flags of [["--model", "haiku"], ["--effort", "low"], ["-s", "Be brief."]]) {
    assert.match((await box.exits(2, withText(...flags))).stderr, /(--model|--effort|system prompt) has changed/);
  }
  box.write("in.csv", "id,text\n000,Fixed");
  assert.match((await box.exits(2, withText())).stderr, /in\.csv:2: the row "000" has changed/);
  assert.deepEqual([box.api.count, output(box).length], [4, 2]);
});

scenario("a rate limit slows the batch and fails no row", async (box) => {
  tickets(box, 10);
  box.api.script = () => box.api.count % 8 ? failure(429, "rate_limit_error", "Slow", { "retry-after-ms": "2" }) : [];
  await box.exits(0, batch("--max-retries", "1"));
  assert.equal(box.api.count, 80);
});

scenario("one budget and --max-errors stop the batch, and every row keeps a line", async (box) => {
  tickets(box, 20);
  box.api.script = () => ({ content: [say("{}")], usage: { input_tokens: 500_000 } });
  await box.exits(3, batch("--max-budget-usd", "3", "--parallel", "1"));
  await box.exits(3, batch("--max-budget-usd", "3"));
  assert.deepEqual([box.api.count, output(box).length], [3, 20]);
  box.api.script = () => failure(400, "invalid_request_error", "No");
  assert.match(
    (await box.exits(1, batch("--max-errors", "2", "--parallel", "1"))).stderr,
    /3 done, 2 failed.*15 unfinished/,
  );
  box.api.script = () => [];
  await box.exits(0, batch());
});

scenario("--json-schema gives each row a checked answer", async (box) => {
  tickets(box, 2);
  box.api.script = ({ prompt }) => [say(prompt.endsWith("0") ? '{"urgent": true}' : "{}")];
  await box.exits(1, batch("--json-schema", '{"type": "object", "required": ["urgent"]}'));
  assert.deepEqual(output(box).map((row) => row.structured_output), [{ urgent: true }, null]);
});

scenario("while a batch runs, no other process can go on with one of its rows", async (box) => {
  tickets(box, 2, { run: ({ id }) => id === "000" ? "Done" : new Promise(() => {}) });
  const running = box.toolloop(batch("--allow", "*", "--parallel", "1"));
  await until(() => box.ledger().length === 2);
  const [{ session_id }] = (await box.exits(0, ["logs", "--json", "--outcome", "success"])).json();
  assert.match((await box.run(75, "--resume", session_id, "More")).stderr, /in use by process/);
  process.kill(running.pid, "SIGKILL");
  await running;
  await box.run(0, "--resume", session_id, "More");
});

scenario("the text logs hold every row's call once", async (box) => {
  const ids = tickets(box, 45);
  await box.exits(0, batch("--allow", "*", "--parallel", "20"));
  const logged = box.read("logs/tools/tool_executions.log").matchAll(/input: \{"id":"(\d+)"\}/g);
  assert.deepEqual([...logged].map(([, id]) => id).sort(), ids);
});
