import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:http2";
import { ANSWER, failure, refunds, say, use } from "../support/api.js";
import { DESK, jsonLines, scenario, until } from "../support/sandbox.js";
import { post, startCluster } from "./cluster.js";

const JOBS = 500;
const NO_KEY = { env: { ANTHROPIC_API_KEY: undefined } };
const FILES = ["--input", "in.csv", "--output", "out.jsonl"];
const batchOn = (url) => ["batch", "{{id}}", ...FILES, "--id-field", "id", "--cluster", url];

scenario(`${JOBS} jobs on two workers survive kill -9 of one, with no write twice`, async (box) => {
  box.shop({ look: { read: true }, refund: { run: (_, { sleep }) => sleep(300, "Refunded") } });
  box.replies(({ prompt: id }) => [use("look", { id }), use("look")], ({ prompt: id }) => [use("refund", { id })]);
  const { url, killWorkers } = await startCluster(box, "--allow", "*");
  const sent = () => box.ledger().filter(({ name }) => name === "refund");
  const ids = Array.from({ length: JOBS }, (_, n) => `T${n}`), startedAt = Date.now();
  box.write("in.csv", ["id", ...ids].join("\n"));
  const running = box.toolloop([...batchOn(url), "--parallel", "50"], NO_KEY);
  const midWrite = () => box.ledger().length - box.ledger("done").length;
  await until(() => sent().length > JOBS / 3 && midWrite() >= 10, 120_000);
  await killWorkers[0]();
  const { code, stderr } = await running, rows = jsonLines(box.read("out.jsonl"));

  const written = sent().map(({ input }) => input.id);
  const unknown = rows.filter((row) => row.exit_code === 7).map(({ id }) => id);
  assert.equal(code, unknown.length ? 7 : 0, stderr);
  assert.deepEqual(rows.map(({ result }) => result), ids.map(() => ANSWER));
  assert.equal(new Set(written).size, written.length, "a write was sent twice");
  assert.equal(new Set([...written, ...unknown]).size, JOBS, "a write was lost in silence");
  assert.equal(new Set(sent().map(({ pid }) => pid)).size, 2, "one worker took every job");
  for (const id of [rows[0].id, ...unknown.slice(0, 2)]) {
    await box.exits(0, ["replay", rows[ids.indexOf(id)].session_id]);
  }
  const seconds = (Date.now() - startedAt) / 1000;
  console.log(
    `${JOBS} jobs in ${seconds} s: ${unknown.length} unknown writes, ${box.api.count - 3 * JOBS} requests sent again`,
  );
});

scenario("an approval outlives Restate and both workers, and a job can widen nothing", async (box) => {
  box.shop({ refund: {} });
  const busy = failure(529, "overloaded_error", "Busy", { "retry-after-ms": "5" });
  box.replies(() => box.api.count === 1 ? busy : [use("refund", { id: "1" })], [use("refund", { id: "2" })]);
  const cluster = await startCluster(box), { url } = cluster;
  const run = async (code, ...args) =>
    (await box.exits(code, ["run", "--cluster", url, "--json", ...args], NO_KEY)).json();
  const { session_id: id, waiting_calls: [call] } = await run(5, "Refund it");

  for (const kill of [cluster.killRestate, ...cluster.killWorkers]) await kill();
  await Promise.all([cluster.startRestate(), cluster.startWorker(9081)]);

  await run(2, "--resume", id, "--approve", "--call", "toolu_other");
  assert.equal((await post(`${url}/toolloop/future.0/decide`, { round: 0, verdict: true })).status, 409);
  assert.deepEqual(box.ledger(), []);
  await run(5, "--resume", id, "--approve", "--call", call.id);
  await run(2, "--resume", id, "--approve", "--call", call.id);
  assert.equal((await run(0, "--continue", "--reject", "One is enough")).result, ANSWER);
  await run(2, "--resume", id, "--approve");
  assert.deepEqual(box.ledger().map(({ input }) => input.id), ["1"]);

  box.api.script = () => [say('{"n": 1}')];
  assert.deepEqual((await run(0, "--resume", id, "--json-schema", '{"type": "object"}', "Count")).structured_output, {
    n: 1,
  });
  assert.match(box.api.requests.at(-1).raw, /One is enough/);
  await box.exits(0, ["logs", "fetch", id, "--cluster", url, "--log-dir", "copy"]);
  assert.equal(box.read(`copy/sessions/${id}.jsonl`), box.read(`logs/sessions/${id}.jsonl`));
  await box.exits(0, ["replay", id]);
  assert.match((await box.run(2, "--resume", id, "More")).stderr, /runs on a cluster/);

  await run(2, "--allow", "*", "Go");
  await post(`${url}/toolloop/forged.0/run`, { prompt: "Go", settings: { allow: ["*"] } });
  assert.match((await post(`${url}/toolloop/forged.0/result`, 0)).text, /refuses this job/);
  box.api.script = () => ({ content: [], breaks: "stall" });
  await run(124, "--timeout", "1", "Go");
});

scenario("a batch's rows wait, and are settled singly or together", async (box) => {
  box.shop({ refund: {} });
  box.replies(({ prompt: id }) => [use("refund", { id })]);
  box.write("in.csv", "id\nA\nB\nC");
  const batch = batchOn((await startCluster(box)).url);
  await box.exits(5, batch, NO_KEY);
  await box.exits(5, [...batch, "--reject", "Too late", "--row", "B"], NO_KEY);
  await box.exits(0, [...batch, "--approve"], NO_KEY);
  await box.exits(2, [...batch, "--approve"], NO_KEY);
  assert.deepEqual(box.ledger().map(({ input }) => input.id).sort(), ["A", "C"]);
  assert.deepEqual(jsonLines(box.read("out.jsonl")).map((row) => row.tool_calls[0].status), ["ok", "rejected", "ok"]);
});

scenario("a worker that is told to stop finishes its write first", async (box) => {
  box.shop({ refund: { run: (_, { sleep }) => sleep(1000, "Refunded") } });
  box.replies([use("refund")]);
  const { url, killWorkers, startWorker } = await startCluster(box, "--allow", "*");
  const running = box.exits(0, ["run", "--cluster", url, "Refund it"], NO_KEY);
  await until(() => box.ledger().length);
  await Promise.all(killWorkers.map((kill) => kill("SIGTERM")));
  await Promise.all([startWorker(9081), running]);
  assert.equal(box.ledger().length, 1);
});

scenario(
  "an agent's rules, edits and keys hold on a cluster, and a limit that cannot be kept is refused",
  async (box) => {
    box.desk('rules: [{ allow: "*refund" }, { limit: "*refund", max: 1, per: day }]');
    assert.match((await box.exits(2, ["worker", ...DESK, "--port", "0"])).stderr, /a store that all the workers share/);
    box.desk(
      'prompt: "Ticket {{id}}"\nrules: [{ allow: "*refund", when: input.dollars < 100 }, { deny: "*refund", when: input.dollars > 500 }]',
    );
    box.replies(refunds("20", 600, 450));
    const { url } = await startCluster(box, ...DESK);
    const job = (code, ...flags) => box.job(code, "--cluster", url, "--key", "ticket-1", "--var", "id=1", ...flags);
    await job(5);
    await job(2, "--approve", "--edit", '{"dollars": 700}');
    await job(0, "--approve", "--edit", '{"dollars": 200}', "--by", "finance");
    assert.deepEqual([(await job(0)).result, box.paid, box.api.count], [ANSWER, [20, 200], 2]);
    await job(2, "--var", "id=2");
    assert.match((await box.exits(0, ["logs", "show", "last"])).stdout, /finance/);
  },
);

/** Starts a run, and has an operator `act` on it in its second request. */
async function operate(box, action) {
  box.desk("stallMs: 2000");
  box.replies(refunds(1), () => ({ content: [use("look")], delayMs: box.api.count === 2 ? 1500 : 0 }));
  const { url, adminUrl } = await startCluster(box, "--allow", "*");
  const running = box.toolloop(["run", ...DESK, "--cluster", url, "--json", "Go"], NO_KEY);
  await until(() => box.api.count === 2);
  const found = await post(`${adminUrl}/query`, {
    query: "select id from sys_invocation where target_handler_name = 'run'",
  });
  const [{ id }] = JSON.parse(found.text).rows;
  const act = async (what) => assert.ok((await fetch(`${adminUrl}/invocations/${id}/${what}`, { method: "PATCH" })).ok);
  await act(action);
  return { url, running, id, act };
}

scenario("a run that an operator killed says so, and goes on from its record", async (box) => {
  const { url, running } = await operate(box, "kill");
  const { error, session_id } = (await running).json();
  assert.match(error, /An operator has killed this run/);
  await box.exits(0, ["run", "--cluster", url, "--resume", session_id], NO_KEY);
  assert.deepEqual(box.paid, [1]);
});

scenario("a run that Restate has paused is explained, and goes on once it is resumed", async (box) => {
  const { running, id, act } = await operate(box, "pause");
  await until(() => running.output.stderr.includes(`restate invocations resume ${id}`));
  await act("resume");
  assert.deepEqual([(await running).code, box.paid], [0, [1]]);
});

scenario("a worker refuses unsigned requests, and listens beyond loopback only with identity keys", async (box) => {
  box.shop({ refund: {} });
  const session = connect((await startCluster(box)).workersUrl);
  const [headers] = await once(session.request({ ":path": "/discover" }).end(), "response");
  session.destroy();
  assert.equal(headers[":status"], 401);
  assert.match((await box.exits(2, ["worker", "--host", "0.0.0.0"])).stderr, /--identity-key/);
  assert.match((await box.exits(2, ["worker", "--identity-key", "id.pem"])).stderr, /publickeyv1_/);
});
