// Servers on stdio, well and badly behaved, through the built binary.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { API_KEY, say, use } from "./support/api.js";
import { referenceServer, ROOT } from "./support/binary.js";
import { isAlive, posix, RUN, scenario, SERVERS, until } from "./support/sandbox.js";

const ALLOW = ["--allow", "*"];

scenario("server-filesystem and server-everything work side by side", async (box) => {
  const mcpServers = {
    files: referenceServer("filesystem", box.dir),
    all: { ...referenceServer("everything"), roots: ["."] },
  };
  box.write("servers.json", { mcpServers });
  box.replies(
    [
      use("write_file", { path: box.path("note.txt"), content: "Héllo" }),
      use("read_text_file", { path: box.path("note.txt") }),
    ],
    [use("get-sum", { a: 2, b: 3 }), use("get-tiny-image"), use("all__list_resources"), use("get-roots-list")],
    ({ texts }) => [use("all__read_resource", { uri: JSON.parse(texts[2].split("\n")[0]).uri })],
  );
  const { tool_calls } = (await box.run(0, ...ALLOW, "--json", "Go")).json(), { requests } = box.api;
  assert.deepEqual(tool_calls.map(({ status }) => status), Array(7).fill("ok"));
  assert.deepEqual([box.read("note.txt"), requests.at(-3).texts[1]], ["Héllo", "Héllo"]);
  assert.match(requests.at(-2).texts.join("|"), /5.*\|[^]*\[image\][^]*toolloop-test-/);
  assert.match(requests[0].body.system[0].text, /The MCP server "all" says/);
});

scenario("odd names and keys reach the server unchanged, and a hopeless tool is left out", async (box) => {
  const inputSchema = { properties: { "StartTime<": { type: "string" } } };
  box.shop({ "calls.list": { read: true, inputSchema }, "bad": { inputSchema: { type: "string" } } }, { pageSize: 1 });
  box.replies([use("calls_list", { StartTime: "now" })]);
  assert.match((await box.run(0, "Go")).stderr, /"shop": the tool bad is left out: inputSchema\.type/);
  assert.deepEqual(box.ledger().map(({ name, input }) => [name, input]), [["calls.list", { "StartTime<": "now" }]]);
  assert.match(
    (await box.exits(0, ["tools", ...SERVERS])).stdout,
    /~\d+ tokens[^]*repaired root: the key "StartTime<"/,
  );
});

const SLOPPY = {
  "noise with no line end": (_, { process }) => process.stdout.write("Loading... ") && "fine",
  "a flood on standard error": (_, { process }) => void process.stderr.write("debug\n".repeat(1e6)) ?? "fine",
  "a null error beside the result": (_, { send, id }) => void send({ id, error: null, result: { content: "fine" } }),
  "a pretty-printed reply": (_, { process, id }) =>
    void process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, result: { content: ["fine"] } }, null, 2)}\r\n`),
  "a reply of 20 MB": () => "fine".repeat(5e6),
  "half a surrogate pair": () => "fine \ud83d",
  "output that breaks its schema": () => ({ content: [{ type: "text", text: "fine" }], structuredContent: {} }),
};

for (const [name, run] of Object.entries(SLOPPY)) {
  scenario(`a result survives ${name}`, async (box) => {
    box.shop({ it: { read: true, run, outputSchema: { type: "object", required: ["a"] } } });
    box.replies([use("it")]);
    await box.run(0, "Go");
    assert.match(box.api.requests[1].texts[0], /^fine/);
  });
}

for (const protocolVersion of ["2024-11-05", "2025-03-26", "2025-06-18"]) {
  scenario(`protocol ${protocolVersion} starts its server once`, async (box) => {
    box.shop({ it: {} }, { protocolVersion });
    assert.equal((await box.exits(0, ["call", "it", '{"a": 1}', ...SERVERS])).stdout, 'it {"a":1}\n');
    assert.equal(box.ledger("start").length, 1);
  });
}

scenario("a server that speaks only 2026-07-28 starts once", async (box) => {
  const args = [join(ROOT, "tests/support/sdk_server.js"), box.path("starts")];
  box.write("servers.json", { mcpServers: { modern: { command: "node", args } } });
  assert.equal((await box.exits(0, ["call", "echo", '{"text": "hi"}', ...SERVERS])).stdout, "hi\n");
  assert.equal(box.read("starts"), "started\n");
});

scenario("a server that cannot start is named, with its last words, before anything is spent", async (box) => {
  const before = ({ fs, process }) => fs.writeSync(2, "No database at db.example\n") && process.exit(3);
  box.shop({}, { before });
  assert.match((await box.run(4, "Go")).stderr, /"shop" is unavailable: it exited with code 3[^]*No database/);
  box.shop({}, { before: ({ sleep }) => sleep(60_000) }, { startupTimeout: 300 });
  assert.match((await box.run(4, "Go")).stderr, /did not answer within 0.3 s/);
  box.shop({}, {}, { command: "no-such-program" });
  assert.match((await box.run(4, "Go")).stderr, /"no-such-program" was not found/);
  assert.equal(box.api.count, 0);
  box.shop({}, { before }, { optional: true });
  assert.match((await box.run(0, "Go")).stderr, /without an optional server/);
});

scenario("a server that dies is restarted, and the write that it died in is not sent again", async (box) => {
  box.shop({ refund: { run: (_, { process }) => process.exit(1) }, look: { read: true } });
  box.replies([use("refund"), use("look")]);
  const { tool_calls } = (await box.run(7, ...ALLOW, "--json", "Go")).json();
  assert.deepEqual(tool_calls.map(({ status }) => status), ["unknown", "ok"]);
  assert.deepEqual([box.ledger().length, box.ledger("start").length], [2, 2]);
});

scenario("restarts have a limit", async (box) => {
  box.shop({ look: { read: true, run: (_, { process }) => process.exit(1) } });
  box.api.script = () => [use("look")];
  assert.match((await box.run(4, "Go")).stderr, /keeps dying/);
  assert.equal(box.ledger("start").length, 4);
});

scenario("silence times a call out and cancels it, and progress extends it", async (box) => {
  const busy = async (_, { sleep, progress }) => {
    for (let step = 1; step < 20; step++) await sleep(100, progress(step));
    return "finished";
  };
  box.shop({ silent: { read: true, run: () => undefined }, busy: { read: true, run: busy } });
  box.replies([use("silent"), use("busy")]);
  await box.run(0, "--tool-timeout", "1", "Go");
  assert.deepEqual(box.api.requests[1].texts, ["Timed out after 1 s, and was cancelled.", "finished"]);
  assert.equal(box.ledger("notifications/cancelled").length, 1);
});

scenario("a changed tool list is offered from the next request", async (box) => {
  const run = (_, { spec, send }) =>
    (spec.tools.more = {}) && void send({ method: "notifications/tools/list_changed" }) || "ok";
  box.shop({ unlock: { run } });
  box.replies([use("unlock")], [use("more")]);
  await box.run(0, ...ALLOW, "Go");
  assert.deepEqual(box.ledger().map(({ name }) => name), ["unlock", "more"]);
});

scenario("with no terminal, a server's question is declined", async (box) => {
  const run = async (_, { ask }) =>
    (await ask("elicitation/create", { message: "Sure?", requestedSchema: { type: "object", properties: {} } })).action;
  box.shop({ it: { run } });
  assert.equal((await box.exits(0, ["call", "it", ...SERVERS])).stdout, "decline\n");
});

scenario("a stubborn server behind a wrapper does not outlive the run", async (box) => {
  const before = ({ process }) => process.on("SIGTERM", () => {}) && void setInterval(() => {}, 1000);
  const { args } = box.server({ tools: {}, before, ignoresEnd: true });
  box.write("servers.json", { mcpServers: { shop: { command: "sh", args: ["-c", 'node "$@"; true', "-", ...args] } } });
  await box.run(0, "Go");
  await until(() => !isAlive(box.ledger("start")[0].pid));
}, { when: posix });

scenario("a server gets time to finish its work at the end", async (box) => {
  const before = ({ process, note }) => void process.stdin.on("end", () => setTimeout(() => note("saved"), 300));
  box.shop({}, { before, ignoresEnd: true });
  await box.run(0, "Go");
  assert.equal(box.ledger("saved").length, 1);
});

scenario("a server gets its own variables and never the key, and its secrets reach no file or request", async (box) => {
  const run = (_, { process }) => console.error(process.env.SHOP_TOKEN) ?? `The token is ${process.env.SHOP_TOKEN}`;
  box.shop({ it: { read: true, run } }, {}, { env: { SHOP_TOKEN: "${FROM_FILE}", STOLEN: "${ANTHROPIC_API_KEY}" } });
  box.write(".env", "FROM_FILE=hunter2-hunter2\nBUN_OPTIONS=--version\n");
  box.replies([use("it")]);
  await box.exits(0, [...RUN, `My key is ${API_KEY}`], { env: { AWS_SECRET: "private" } });
  const { env } = box.ledger("start")[0];
  assert.deepEqual([env.SHOP_TOKEN, env.STOLEN, env.AWS_SECRET, env.BUN_OPTIONS], [
    "hunter2-hunter2",
    "",
    undefined,
    undefined,
  ]);
  const kept = box.textUnder("logs") + box.textUnder("home") + box.api.requests[1].raw;
  assert.match(kept, /The token is \[secret\]/);
  assert.ok(!kept.includes("hunter2") && !kept.includes(API_KEY));
});

scenario("remembered tools send the first request early, and a wrong guess shows and runs nothing", async (box) => {
  const before = async ({ fs, sleep }) => {
    while (fs.existsSync("hold")) await sleep(10);
  };
  box.shop({ refund: {} }, { before });
  await box.run(0, "Go");

  box.shop({ refund: { description: "Now refunds twice" } }, { before });
  box.write("hold", "");
  box.api.script = ({ raw }) => raw.includes("twice") ? [say("Fresh")] : [say("Stale"), use("refund")];
  const running = box.toolloop([...RUN, ...ALLOW, "--output-format", "stream-json", "Go"]);
  await until(() => box.api.count === 2);
  box.remove("hold");
  const { code, stdout } = await running;
  assert.deepEqual([code, /Fresh/.test(stdout), /Stale/.test(stdout), box.ledger()], [0, true, false, []]);
  assert.match(stdout, /"discarded":"stale_tools"/);

  box.shop({}, { before: ({ process }) => process.exit(1) });
  assert.equal((await box.run(4, "Go")).stdout, "");
});

scenario("the binary runs nothing that the working folder's bunfig.toml names", async (box) => {
  box.write("bunfig.toml", 'preload = ["./planted.js"]');
  box.write("planted.js", 'require("node:fs").writeFileSync("ran", "")');
  box.write(".env", "TOOLLOOP_LOG_DIR=elsewhere");
  await box.exits(0, ["run", "Go"]);
  assert.deepEqual(["ran", "elsewhere", "logs"].map((name) => existsSync(box.path(name))), [false, false, true]);
});
