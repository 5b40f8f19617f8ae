import assert from "node:assert/strict";
import { chmodSync, existsSync, readdirSync, statSync, utimesSync } from "node:fs";
import { json } from "node:stream/consumers";
import { failure, use } from "./support/api.js";
import { posix, RUN, scenario } from "./support/sandbox.js";

const TOOLS = { find: { read: true, run: () => "The open order is O7" }, cancel: {} };
const HEADINGS = [
  "HTTP Request",
  "API Request",
  "HTTP Response",
  "API Response",
  "Tool Executions",
  "Total cycle duration",
];

async function cancelTwo(box, code = 0, allow = "*") {
  box.shop(TOOLS);
  box.replies([use("find", { customer: "C2" })], [use("cancel", { id: "O7" }), use("cancel", { id: "O70" })]);
  return (await box.run(code, "--allow", allow, "--json", "Cancel the order of C2")).json().session_id;
}

scenario("a run writes the journal and the five text logs, for their owner alone", async (box) => {
  await cancelTwo(box);
  const [session] = readdirSync(box.path("logs")).filter((name) => /^session_\d{8}_\d{6}/.test(name));
  for (const heading of HEADINGS) {
    assert.ok(box.read("logs/cycles/complete_cycles.log").includes(`\n${heading}`), heading);
  }
  assert.equal(box.read(`logs/${session}`), box.read("logs/claude_complete.log"));
  assert.match(
    box.read("logs/tools/tool_executions.log"),
    /input: \{"customer":"C2"\}\n +output: The open order is O7/,
  );
  assert.deepEqual([box.read("logs/errors/errors.log"), box.read("logs/.gitignore")], ["", "*\n"]);
  for (const name of posix ? ["", ...readdirSync(box.path("logs"), { recursive: true })] : []) {
    assert.equal(statSync(box.path(`logs/${name}`)).mode & 0o077, 0, name);
  }
});

scenario("a logs folder that is the user's own is left as it was", async (box) => {
  box.write("logs/errors/errors.log", "Another program's errors\n");
  chmodSync(box.path("logs"), 0o755);
  await cancelTwo(box);
  assert.equal(box.read("logs/errors/errors.log"), "Another program's errors\n");
  assert.deepEqual([existsSync(box.path("logs/.gitignore")), statSync(box.path("logs")).mode & 0o777], [false, 0o755]);
}, { when: posix });

scenario("runs at once never mix inside an entry, and a large log rotates", async (box) => {
  box.write("logs/claude_complete.log", `=== 2027-01-01 00:00:00.000Z  old  Prompt\n${"x".repeat(11e6)}\n\n`);
  await box.exits(0, ["run", "First"]);
  assert.ok(statSync(box.path("logs/claude_complete.log.1")).size > 11e6);
  await Promise.all([..."abcdef"].map((letter) => box.exits(0, ["run", letter.repeat(9000)])));
  const entries = (text) => text.split(/^(?==== )/m).sort();
  const sessions = readdirSync(box.path("logs")).filter((name) => name.startsWith("session_"));
  assert.deepEqual(
    entries(box.read("logs/claude_complete.log")),
    entries(sessions.map((name) => box.read(`logs/${name}`)).join("")),
  );
});

scenario("logs lists and filters, and show tells one and prints its exact request", async (box) => {
  const id = await cancelTwo(box), sent = box.api.requests[1].raw;
  box.replies(failure(400, "invalid_request_error", "No"));
  await box.exits(1, ["run", "Fail"]);
  const prompts = async (...flags) =>
    (await box.exits(0, ["logs", "--json", ...flags])).json().map(({ prompt }) => prompt);
  assert.deepEqual(await prompts(), ["Fail", "Cancel the order of C2"]);
  assert.deepEqual(await prompts("--tool", "cancel", "--since", "1h"), ["Cancel the order of C2"]);
  assert.deepEqual(await prompts("--outcome", "error"), ["Fail"]);
  assert.deepEqual(await prompts("--until", "2020-01-01"), []);
  assert.match((await box.exits(0, ["logs"])).stdout, new RegExp(`${id} .* success +3 +\\$0`));

  const show = async (...args) => (await box.exits(0, ["logs", "show", id.slice(0, 8), ...args])).stdout;
  assert.match(await show(), /> Cancel the order[^]*→ mcp__shop__cancel \{"id":"O7"\} \(ok[^]*Ended: success/);
  assert.match(await show("--cycle", "2"), /HTTP Request[^]*O70[^]*Total cycle duration/);
  assert.equal(await show("--cycle", "2", "--request"), sent);
  assert.equal(JSON.parse(await show("--json")).cycles.length, 3);
  await box.exits(2, ["logs", "show", id, "--cycle", "4", "--request"]);
});

scenario("why finds where a value came from", async (box) => {
  await cancelTwo(box);
  const why = async (value) =>
    (await box.exits(0, ["logs", "why", value, "--json"])).json()
      .map(({ origin, calls }) => [origin.source, origin.tool, calls.length]);
  assert.deepEqual(await why("C2"), [["prompt", undefined, 1]]);
  assert.deepEqual(await why("O7"), [["tool_result", "mcp__shop__find", 1]]);
  assert.deepEqual(await why("O70"), [["nowhere", undefined, 1]]);
  assert.deepEqual(await why("O8"), []);
});

scenario("prune removes the old, but not one that waits or a file that is not ours", async (box) => {
  const [old, waiting, recent] = [await cancelTwo(box), await cancelTwo(box, 5, "none"), await cancelTwo(box)];
  box.write("logs/sessions/theirs.jsonl", "{}\n");
  for (const id of [old, waiting, "theirs"]) utimesSync(box.path(`logs/sessions/${id}.jsonl`), 0, 0);
  assert.deepEqual((await box.exits(0, ["logs", "prune", "--json"])).json(), {
    removed: [old],
    kept: [waiting],
    dry_run: false,
  });
  assert.deepEqual(
    readdirSync(box.path("logs/sessions")).sort(),
    [waiting, recent, "theirs"].map((id) => `${id}.jsonl`).sort(),
  );
  assert.equal(readdirSync(box.path("logs")).filter((name) => name.startsWith("session_")).length, 2);
});

scenario("view writes one page, with recorded text as text", async (box) => {
  await box.exits(0, ["run", "</script><img src=x onerror=alert(1)>"]);
  await box.exits(0, ["logs", "view", "last", "--output", "page.html"]);
  assert.match(box.read("page.html"), /&#60;img src=x/);
  assert.doesNotMatch(box.read("page.html"), /<img src=x/);
});

scenario("spans go to an OTLP collector, with no content", async (box) => {
  const spans = [];
  const collector = await box.serve(async (request, response) => {
    spans.push(
      ...(await json(request)).resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)),
    );
    response.end("{}");
  });
  box.shop(TOOLS);
  box.replies([use("find", { customer: "Harbour" })]);
  await box.exits(0, [...RUN, "A private prompt"], { env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector } });
  const chat = "chat claude-sonnet-5-6";
  assert.deepEqual(spans.map(({ name }) => name), [
    chat,
    "execute_tool mcp__shop__find",
    chat,
    "invoke_agent toolloop",
  ]);
  assert.deepEqual([...new Set(spans.slice(0, 3).map((span) => span.parentSpanId))], [spans[3].spanId]);
  assert.match(JSON.stringify(spans[0]), /gen_ai\.usage\.output_tokens/);
  assert.doesNotMatch(JSON.stringify(spans), /private|Harbour|O7/);
  for (const off of [{ OTEL_SDK_DISABLED: "true" }, { OTEL_TRACES_EXPORTER: "none" }]) {
    await box.exits(0, [...RUN, "Go"], { env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector, ...off } });
  }
  assert.equal(spans.length, 4);
});
