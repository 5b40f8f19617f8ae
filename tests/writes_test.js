// A write is sent at most once. These also run on Deno and Node, whose `fetch` differs: see `npm run test:runtimes`.
import assert from "node:assert/strict";
import process from "node:process";
import { ANSWER, use } from "./support/api.js";
import { remoteShop } from "./support/remote.js";
import { posix, RUN, scenario, until } from "./support/sandbox.js";

const ALLOW = ["--allow", "*", "--json"];
const REFUND = use("refund", { id: "O1" });
const status = (code, body = "") => (_, response) =>
  response.writeHead(code, { "content-type": "application/json" }).end(body);
const rpcError = (code, message, http = 200) => (id, response) =>
  status(http, JSON.stringify({ jsonrpc: "2.0", id, error: { code, message } }))(id, response);

/** Only the first call gets this answer. Claude then tries the same call again. */
async function afterAnswer(box, answer, exit) {
  const { calls } = await remoteShop(
    box,
    ({ id, method }, _, response) => method === "tools/call" && calls.length === 1 && answer(id, response),
  );
  box.replies([REFUND], [REFUND]);
  const { tool_calls } = (await box.run(exit, ...ALLOW, "Go")).json();
  return [calls.length, tool_calls[0].status];
}

const PROVES_NOTHING = {
  "a closed connection": (_, response) => response.socket.destroy(),
  "HTTP 400": status(400),
  "HTTP 408": status(408),
  "HTTP 499": status(499),
  "HTTP 502": status(502),
  "a bridge's closed connection": rpcError(-32000, "Connection closed"),
  "an internal error": rpcError(-32603, "Internal error"),
  "a failed output validation": rpcError(-32602, "Output validation error"),
};

for (const [name, answer] of Object.entries(PROVES_NOTHING)) {
  scenario(`after ${name}, a write is unknown, and Claude's retry waits`, async (box) => {
    assert.deepEqual(await afterAnswer(box, answer, 5), [1, "unknown"]);
  });
}

const PROVES_NOT_RUN = {
  "a rate limit": status(429),
  "a refused sign-in": status(403),
  "invalid parameters": rpcError(-32602, "Invalid params", 400),
};

for (const [name, answer] of Object.entries(PROVES_NOT_RUN)) {
  scenario(`after ${name}, a write has failed, and Claude's retry runs`, async (box) => {
    assert.deepEqual(await afterAnswer(box, answer, 0), [2, "error"]);
  });
}

scenario("calls with one id, an empty id or a reused id each run once", async (box) => {
  box.shop({ refund: {} });
  const call = (id, dollars) => ({ ...use("refund", { dollars }), id });
  box.replies([call("same", 1), call("same", 2), call("", 3)], [call("same", 4)]);
  assert.equal((await box.run(0, ...ALLOW, "Go")).json().result, ANSWER);
  assert.deepEqual(box.paid, [1, 2, 3, 4]);
  await box.exits(0, ["replay", "last"]);
});

for (const lost of ["logs", "logs/locks", "logs/sessions"]) {
  scenario(`no write goes on once ${lost} has been taken away`, async (box) => {
    box.shop({ refund: {} });
    box.replies([use("refund", { dollars: 1 })], () => (box.remove(lost), [use("refund", { dollars: 2 })]));
    assert.match((await box.run(1, ...ALLOW, "Go")).stderr, /no longer holds/);
    assert.deepEqual(box.paid, [1]);
  }, { when: posix });
}

scenario("after a crash in a write, a new prompt still tells of it", async (box) => {
  box.shop({ refund: { run: () => new Promise(() => {}) } });
  box.replies([REFUND]);
  const running = box.toolloop([...RUN, ...ALLOW, "Go"]);
  await until(() => box.ledger().length);
  process.kill(running.pid, "SIGKILL");
  await running;
  const { unknown_outcomes } = (await box.run(7, ...ALLOW, "--continue", "Something else")).json();
  assert.deepEqual([unknown_outcomes.map(({ input }) => input), box.ledger().length], [[REFUND.input], 1]);
});

scenario("a read rides out a short outage, and so does the start", async (box) => {
  const refused = { "initialize": 2, "tools/call": 2 };
  const { calls } = await remoteShop(
    box,
    ({ method }, _, response) => refused[method]-- > 0 && response.writeHead(502).end(),
  );
  box.replies([use("look")]);
  assert.equal((await box.run(0, ...ALLOW, "Go")).json().tool_calls[0].status, "ok");
  assert.equal(calls.length, 3);
});

scenario("a proxy carries requests to other hosts, and never those to loopback", async (box) => {
  const asked = [];
  const proxy = await box.proxy(asked);
  await box.exits(0, ["run", "Go"], { env: { HTTP_PROXY: proxy, HTTPS_PROXY: proxy } });
  assert.deepEqual(asked, []);
  await box.exits(0, ["run", "--max-retries", "0", "Go"], {
    env: { HTTP_PROXY: proxy, ANTHROPIC_BASE_URL: "http://claude.invalid" },
  });
  assert.match(asked[0], /claude\.invalid/);
});

scenario("a large answer passes whole through a slow pipe, and a full disk is an error", async (box) => {
  box.api.script = () => [{ type: "text", text: "A line of the answer.\n".repeat(20_000) }];
  const { stdout } = await box.shell(0, '"$@" | (sleep 0.5; cat)', ["run", "--json", "Go"]);
  assert.equal(JSON.parse(stdout).result.length, 440_000);
  assert.match(
    (await box.shell(1, '"$@" >/dev/full', ["run", "Go"])).stderr,
    /Cannot write standard output: the disk is full/,
  );
}, { when: process.platform === "linux" });

scenario("a long history goes compressed, and the record has its plain bytes", async (box) => {
  box.shop({ look: { read: true, run: ({ page }) => `Página ${page} of a long report. `.repeat(100 * page ** 2) } });
  box.replies(...[3, 1, 5, 1].map((page) => [use("look", { page })]));
  await box.run(0, "Go");
  assert.deepEqual(box.api.requests.map(({ headers }) => headers["content-encoding"]), [
    undefined,
    ...Array(4).fill("gzip"),
  ]);
  const { stdout } = await box.exits(0, ["logs", "show", "last", "--cycle", "5", "--request"]);
  assert.equal(stdout, box.api.requests[4].raw);
});
