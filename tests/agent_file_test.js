import Ajv from "ajv/dist/2020.js";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { FRONT_MATTER, readAgentFile } from "../core/agent_file/read.ts";
import { Agent } from "../mod.ts";
import { use } from "./support/api.js";
import { ROOT } from "./support/binary.js";
import { DESK, scenario, SERVERS } from "./support/sandbox.js";

const offered = (box) =>
  box.api.requests.at(-1).body.tools.map(({ name }) => name).filter((name) => name.startsWith("mcp__"));

scenario("the file is the job, a flag overrides its key, and a variable is filled in once", async (box) => {
  box.desk('model: haiku\nmaxTokens: ${TOKENS:-900}\nprompt: "Ticket {{id}}: {{text}}"\noutput: answer.json');
  box.write("answer.json", { type: "object" });
  box.write(".mcp.json", { mcpServers: { other: { command: "never-started" } } });
  box.api.script = () => [{ type: "text", text: "{}" }];
  await box.job(0, "--var", "id=007", "--var", "text=a={{id}}");
  await box.job(0, "-m", "opus", "In place of the template");
  const sent = box.api.requests.map((
    { prompt, body },
  ) => [prompt, body.model.split("-")[1], body.max_tokens, body.system[0].text]);
  assert.deepEqual(sent, [["Ticket 007: a={{id}}", "haiku", 900, "Be fair."], [
    "In place of the template",
    "opus",
    900,
    "Be fair.",
  ]]);
});

scenario("paths and the record are beside the file, wherever the command is run", async (box) => {
  box.shop({ look: {} });
  box.write("agents/desk.md", "---\nmcpServers: ../servers.json\n---\n");
  await box.exits(0, ["run", "--agent", "agents/desk.md", "Go"]);
  const [{ session_id, agent }] = (await box.exits(0, ["logs", "--agent", "agents/desk.md", "--json"])).json();
  assert.ok(box.read(`agents/logs/sessions/${session_id}.jsonl`));
  assert.deepEqual([agent, offered(box)], ["desk", ["mcp__shop__look"]]);
});

scenario("a bad file gets its line and the fix", async (box) => {
  const mistakes = {
    "maxStep: 3": /desk\.md:4: "maxStep" is not a known key.*maxSteps/,
    "maxSteps: many": /desk\.md:4: "maxSteps" must be a whole number/,
    "maxBudgetUsd: $0.50": /desk\.md:4: .*with no unit/,
    "rules:\n  - allow: *refund": /desk\.md:5: .*quotes/,
    "prompt: {{text}}": /desk\.md:4: .*quotes/,
    'rules:\n  - allow: "*refund"\n    wen: input.dollars < 5': /desk\.md:6: "wen".*"when"/,
    'rules:\n  - limit: "*refund"\n    max: 5': /desk\.md:5: .*needs both max and per/,
    'rules:\n  - allow: "*refund"\n    when: dollars < 5': /desk\.md:5: .*dollars/,
    'rules:\n  - allow: "*refund"\n    when: input.dollars <': /desk\.md:5: /,
    'rules:\n  - ask: "*refnd"': /desk\.md:5: ask "\*refnd" matches no tool/,
    'rules:\n  - deny: "*sql"\nrules: []': /desk\.md:6: /,
    'rules:\n  - deny:\u00a0"*sql"\n    because: No': /desk\.md:5: .*no-break space/,
    "output: missing.json": /desk\.md:4: Cannot read .*missing\.json/,
    "model: ${NOT_SET}": /desk\.md:4: this needs NOT_SET/,
    "permissionMode: bypassPermissions": /desk\.md:4: .*cannot be honoured/,
  };
  for (const [frontMatter, message] of Object.entries(mistakes)) {
    box.desk(frontMatter);
    assert.match((await box.job(2, "Go")).error, message);
  }
  assert.equal(box.api.count, 0);
  assert.throws(() => new Agent({ rule: [] }), /no option "rule".*"rules"/);
});

scenario("what loads, but cannot be what was meant, gets a warning or is not sent", async (box) => {
  box.desk(
    'rules: [{ allow: "*refund", when: input.dollar < 5 && input.size() > 0 }, { deny: "*sql", when: has(input.q) }]',
  );
  box.write("desk.md", `${box.read("desk.md")}Greet {{customer}}.`);
  const { stderr } = await box.exits(0, ["run", ...DESK, "Go"]);
  assert.match(stderr, /\{\{customer\}\} in the body stays as it is/);
  assert.deepEqual(stderr.match(/reads "\w+".*/g), [
    'reads "dollar", which its tools do not take. Did you mean "dollars"?',
  ]);
  assert.match((await box.exits(2, ["run", "desk.md"])).stderr, /--agent/);
  assert.match((await box.exits(2, ["eval", "desk.md"])).stderr, /not a file of cases/);
  assert.equal(box.api.count, 1);
});

scenario("a file reads the same with a BOM, CRLF or blank lines above it", async (box) => {
  const text = readFileSync(join(ROOT, "demo/refunds.md"), "utf8");
  const read = async (saved) =>
    JSON.stringify(await readAgentFile(box.write("refunds.md", saved))).replace(/md:\d+/g, "");
  const clean = await read(text);
  for (const saved of [`\ufeff${text}`, text.replaceAll("\n", "\r\n"), `\n\n${text}`]) {
    assert.equal(await read(saved), clean);
  }
});

scenario("a Claude Code file loads, and gets no more than its tools allow", async (box) => {
  box.shop({ look: { read: true }, refund: {}, sql: {} });
  const keys =
    "description: Use when: refunds\ntools: Read, mcp__shop__look, mcp__shop__refund\ncolor: blue\nmodel: inherit\nmaxTurns: 3";
  box.write("desk.md", `---\nname: desk\n${keys}\n---\nBe fair.`);
  box.replies([use("mcp__shop__sql"), use("refund")]);
  const { stderr } = await box.exits(5, ["run", ...DESK, ...SERVERS, "Go"]);
  assert.match(stderr, /"color" is for Claude Code/);
  assert.deepEqual([offered(box), box.ledger()], [["mcp__shop__look", "mcp__shop__refund"], []]);
});

scenario("claude -p's names for flags are accepted", async (box) => {
  box.shop({ look: { read: true }, refund: {}, sql: {} });
  box.write("system.txt", "From a file");
  box.api.script = () => [use("refund")];
  const flags = [
    "--max-turns",
    "1",
    "--allowedTools",
    "Bash(git log:*),mcp__shop",
    "--disallowedTools",
    "Edit mcp__shop__sql",
  ];
  await box.run(3, ...flags, "--system-prompt-file", "system.txt", "Go");
  assert.deepEqual([box.ledger().length, offered(box).length, box.api.requests[0].body.system[0].text], [
    1,
    2,
    "From a file",
  ]);
});

scenario("the demo's agent shows each kind of rule with no key, and its suite passes", async (box) => {
  const agent = ["--agent", join(ROOT, "demo/refunds.md"), "--log-dir", "logs"];
  const env = { ANTHROPIC_API_KEY: undefined };
  const ticket = (code, text, ...flags) =>
    box.exits(code, ["run", ...agent, "--var", "customer=C2", "--var", `text=${text}`, ...flags], { env });
  assert.match((await ticket(0, "The desk is scratched: $40")).stdout, /refunded \$40 for order O4/);
  assert.match((await ticket(0, "$5000 for the desk")).stdout, /bank transfer/);
  await ticket(5, "Cancel the keyboard");
  await ticket(5, "The desk is broken: $300", "--key", "t4");
  assert.match(
    (await ticket(0, "The desk is broken: $300", "--key", "t4", "--approve", "--edit", '{"dollars": 200}')).stdout,
    /refunded \$200/,
  );
  assert.match(
    (await box.exits(0, ["tools", ...agent.slice(0, 2)])).stdout,
    /rule: limit \*refund to 20 calls a day[^]*Denied.*get_order/,
  );
  assert.match((await box.exits(0, ["eval", join(ROOT, "demo/refunds.eval.yaml"), ...agent], { env })).stdout, /3\/3/);
  assert.equal(box.api.count, 0);
});

test("the shipped JSON Schema is the definition's, and takes the demo's agent", () => {
  const { $schema: _, title: __, ...shipped } = JSON.parse(readFileSync(join(ROOT, "agent.schema.json"), "utf8"));
  assert.deepEqual(shipped, FRONT_MATTER.schema, "Run: npm run build:schema");
  const isValid = new Ajv.default({ allowUnionTypes: true }).compile(shipped);
  assert.ok(isValid(parse(readFileSync(join(ROOT, "demo/refunds.md"), "utf8").split(/^---$/m)[1])));
  assert.ok(!isValid({ maxStep: 3 }));
});
