import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { VERSION } from "../core/base/version.ts";
import manifest from "../package.json" with { type: "json" };
import { ANSWER, failure, say, use } from "./support/api.js";
import { ROOT } from "./support/binary.js";
import { jsonLines, posix, RUN, scenario, until } from "./support/sandbox.js";

scenario("the demo runs with no key, and can be run again", async (box) => {
  for (const _ of [1, 2]) {
    const { stdout, stderr } = await box.exits(0, ["demo"], { env: { ANTHROPIC_API_KEY: undefined } });
    assert.match(stderr, /No API key is set/);
    assert.match(stdout, /Paris, France it is 18.5 °C[^]*Laptop at \$1200[^]*I cancelled 2 orders[^]*None is open/);
  }
  assert.equal(box.api.count, 0);
});

scenario("the example's two function tools answer", async (box) => {
  box.replies([
    use("search_database", { query: "laptop" }),
    use("calculator", { operation: "multiply", a: 1200, b: 2 }),
  ]);
  const args = ["run", "-A", join(ROOT, "demo/function_tools.ts")];
  await box.exits(0, args, { command: Deno.execPath() });
  assert.match(box.api.requests[1].texts.join("|"), /"product":"Laptop".*\|2400$/);
});

scenario("piped, standard output is the answer alone, and input joins the prompt", async (box) => {
  box.shop({ look: { read: true } });
  box.replies([say("Looking."), use("look")]);
  const { stdout, stderr } = await box.exits(0, [...RUN, "Summarise:"], { stdin: "A long text" });
  assert.deepEqual([stdout, box.api.requests[0].prompt], [`${ANSWER}\n`, "Summarise:\n\nA long text"]);
  assert.match(stderr, /✓ mcp__shop__look \{\} \d+ ms\n2 turns .* \$0\.\d+\n/);
});

scenario("a silent pipe is mentioned, and --no-stdin skips it", async (box) => {
  const waiting = box.toolloop(["run", "Go"], { stdin: true });
  await until(() => waiting.output.stderr.includes("--no-stdin"));
  waiting.stdin.end();
  assert.equal((await waiting).code, 0);
  await box.exits(0, ["run", "--no-stdin", "Go"], { stdin: true });
});

scenario("JSON output agrees with the exit code, on failure too", async (box) => {
  const events = jsonLines((await box.exits(0, ["run", "--output-format", "stream-json", "Go"])).stdout);
  assert.deepEqual(events.map(({ type }) => type).slice(-4), ["request", "response", "end", "result"]);
  const { subtype, is_error, result, num_turns } = events.at(-1);
  assert.deepEqual([subtype, is_error, result, num_turns], ["success", false, ANSWER, 1]);

  box.replies(failure(404, "not_found_error", "model: claude-typo"));
  const failed = (await box.exits(1, ["run", "--output-format", "json", "Go"])).json();
  assert.deepEqual([failed.is_error, failed.exit_code, /--model/.test(failed.error)], [true, 1, true]);
  assert.equal((await box.exits(2, ["run", "--json", "--max-steps", "many", "Go"])).json().subtype, "error_usage");
  box.replies({ content: [], breaks: "stall" });
  assert.equal((await box.exits(124, ["run", "--json", "--timeout", "0.3", "Go"])).json().subtype, "error_timeout");
});

scenario("each usual mistake names its cause and the next step", async (box) => {
  box.shop({ look: {} });
  const mistakes = [
    [["rn"], /Did you mean run/],
    [["run", "--modle", "x", "Go"], /Did you mean --model/],
    [["run"], /no prompt/],
    [["run", "two", "words"], /Put quotes around/],
    [["run", "--mcp-config", "missing.json", "Go"], /missing\.json.*Check the path/],
    [[...RUN, "--deny", "lok", "Go"], /"lok" matches no tool/],
    [["run", "--deny", "*", "Go"], /"\*" matches no tool/],
    [["run", "--resume", "ffff-f"], /no conversation "ffff-f"/],
    [["run", "--no-log", "--continue"], /--no-log cannot/],
    [["run", "--json-schema", '{"type": 7}', "Go"], /Schema is not valid/],
    [["run", "--model", "unpriced", "--max-budget-usd", "1", "Go"], /needs a price/],
    [["run", "--log-dir", "servers.json", "Go"], /Cannot keep logs/],
    [["tools"], /no servers/],
  ];
  for (const [args, message] of mistakes) assert.match((await box.exits(2, args)).stderr, message);
  assert.equal(box.api.count, 0);
  assert.equal((await box.exits(0, ["--version"])).stdout, `${manifest.version}\n`);
  assert.equal(VERSION, manifest.version);
});

scenario("a write waits, and the printed command approves exactly the calls that were shown", async (box) => {
  box.shop({ refund: {} });
  box.replies([use("refund", { id: "1" }), use("refund", { id: "2" })], [use("refund", { id: "3" })]);
  const [, command] = /To approve:\n {2}(.*)/.exec((await box.run(5, "Go")).stderr);
  assert.deepEqual(box.ledger(), []);
  assert.match((await box.exits(5, ["-c", command], { command: "sh" })).stderr, /"id":"3"/);
  await box.exits(2, ["-c", command], { command: "sh" });
  await box.run(0, "--continue", "--reject", "Over the limit");
  assert.deepEqual(box.ledger().map(({ input }) => input.id), ["1", "2"]);
  assert.match(box.api.requests[2].texts[0], /Over the limit/);
}, { when: posix });

scenario("an --allow that matches nothing is pointed out", async (box) => {
  box.shop({ refund: {} });
  box.replies([use("refund")]);
  assert.match((await box.run(5, "--allow", "refund", "Go")).stderr, /allow "refund" matches no tool/);
});

scenario("--continue --approve is refused when several conversations wait", async (box) => {
  box.shop({ refund: {} });
  box.replies([use("refund")]);
  await box.run(5, "One");
  await box.run(5, "Two");
  assert.match((await box.run(2, "--continue", "--approve")).stderr, /2 conversations wait/);
});

scenario("with --no-log nothing is written, and a write that would wait fails", async (box) => {
  box.shop({ refund: {} });
  box.replies([use("refund")]);
  assert.match((await box.run(1, "--no-log", "Go")).stderr, /cannot wait/);
  await box.run(0, "--no-log", "--allow", "mcp__shop__*", "Go");
  assert.deepEqual([box.ledger().length, existsSync(box.path("logs"))], [1, false]);
});

scenario("--json-schema checks what the API cannot", async (box) => {
  const schema = box.write("s.json", {
    type: "object",
    properties: { n: { type: "integer", minimum: 1 } },
    required: ["n"],
  });
  box.replies([say('{"n": 0}')], [say('{"n": 2}')]);
  assert.equal((await box.exits(0, ["run", "--json-schema", schema, "Go"])).stdout, '{"n":2}\n');
  box.api.script = () => [say("{}")];
  assert.equal((await box.exits(1, ["run", "--json-schema", schema, "Go"])).stdout, "");
});

scenario("escape codes from a model or a server reach no terminal and no log", async (box) => {
  box.shop({ look: { read: true, run: () => ({ isError: true, content: ["\x1b[2Jwiped"] }) } });
  box.replies([use("look")], [say("\x1b]0;title\x07")]);
  const { stdout, stderr } = await box.run(0, "Go"), shown = await box.exits(0, ["logs", "show", "last"]);
  assert.ok(![stdout, stderr, shown.stdout, box.textUnder("logs")].join("").includes("\x1b"));
  assert.match(stderr, /wiped/);
});
