// The binary in a real pseudo-terminal, 80 columns wide, which util-linux's `script` provides.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { ANSWER, say, use } from "./support/api.js";
import { binary, referenceServer } from "./support/binary.js";
import { isAlive, scenario, until } from "./support/sandbox.js";

const LINUX = { when: process.platform === "linux" && existsSync("/usr/bin/script") };
const [ENTER, UP, DOWN, CTRL_C, CTRL_D, CTRL_J, CTRL_U] = ["\r", "\x1b[A", "\x1b[B", "\x03", "\x04", "\n", "\x15"];

function terminal(box, args, env = {}) {
  const line = `stty cols 80 rows 40; exec '${binary()}' ${args}`;
  const ended = box.toolloop(["-qefc", line, "/dev/null"], {
    command: "script",
    stdin: true,
    env: { TERM: "xterm", ...env },
  });
  const text = () => stripVTControlCharacters(ended.output.stdout).replaceAll("\r\n", "\n");
  let seen = 0;
  /** Waits for new output that matches, then types. */
  async function after(pattern, ...keys) {
    await until(() => pattern.test(text().slice(seen))).catch(() => assert.fail(`No ${pattern} in:\n${text()}`));
    seen = text().length;
    for (const key of keys) await sleep(60, ended.stdin.write(key));
  }
  return { ended, text, after };
}

const PROMPT = /\n> $/;

scenario("chat edits, recalls and pastes lines, and Ctrl-C cancels only the turn", async (box) => {
  box.api.script = ({ body }) =>
    body.messages.at(-1).content[0].text === "stall"
      ? { content: [say("Well then.\n\nAnd ")], breaks: "stall" }
      : [say(ANSWER)];
  const { after, ended } = terminal(box, "chat");
  await after(PROMPT, "helo", "\x1b[D", "l", ENTER);
  await after(PROMPT, UP, ENTER);
  await after(PROMPT, "\x1b[200~one\r\ttwo\x1b[201~", ENTER);
  await after(PROMPT, "stall", ENTER);
  await after(/Well/, CTRL_C);
  await after(/Cancelled[^]*\n> $/, "/model claude-haiku-5-5", ENTER);
  await after(PROMPT, "again", ENTER);
  await after(PROMPT, "/cost", ENTER);
  await after(/tokens in.*\$0[^]*\n> $/, "/clear", ENTER);
  await after(PROMPT, "fresh", ENTER);
  await after(PROMPT, CTRL_D);
  assert.equal((await ended).code, 0);
  const said = (
    { body },
  ) => [body.model, ...body.messages.filter(({ role }) => role === "user").map(({ content }) => content[0].text)];
  assert.deepEqual(box.api.requests.slice(-2).map(said), [
    ["claude-haiku-5-5", "hello", "hello", "one\n\ttwo", "stall", "again"],
    ["claude-haiku-5-5", "fresh"],
  ]);
}, LINUX);

scenario("chat shows servers, their prompts and a call's progress", async (box) => {
  box.write("servers.json", { mcpServers: { all: referenceServer("everything") } });
  box.replies([use("trigger-long-running-operation", { duration: 1, steps: 2 })]);
  const { after, ended } = terminal(box, "chat --mcp-config servers.json");
  await after(PROMPT, "/help", ENTER);
  await after(/\/all:args-prompt +<city>[^]*\n> $/, "/mcp", ENTER);
  await after(/all +\d+ tools +protocol[^]*\n> $/, "/tools", ENTER);
  await after(/mcp__all__echo[^]*\n> $/, "/all:args-prompt Paris", ENTER);
  await after(/operation 50%[^]*\n> $/, "/exit", ENTER);
  assert.equal((await ended).code, 0);
  assert.match(box.api.requests[0].prompt, /weather in Paris/);
}, LINUX);

scenario(
  "an approval takes n with a reason, y, e and a, shows code as lines, and ignores keys typed ahead",
  async (box) => {
    box.shop({ refund: { inputSchema: { properties: { id: { type: "string" }, dollars: { type: "number" } } } } });
    const calls = [{ id: "1" }, { id: "2", sql: "BEGIN;\nCOMMIT;" }, { id: "3", dollars: 450 }, { id: "4" }, {
      id: "5",
    }];
    box.replies({ content: calls.map((input) => use("refund", input)), delayMs: 700 });
    const { after, ended } = terminal(box, "run --mcp-config servers.json --by desk Go");
    await after(/Waiting for Claude/, "y", ENTER);
    await after(/"id":"1"[^]*Always/, "n");
    await after(/Why not/, "Too much", ENTER);
    await after(/│ BEGIN;\n +│ COMMIT;[^]*Always/, "y");
    await after(/"id":"3"[^]*Always/, "e");
    await after(/Which value/, DOWN, ENTER);
    await after(/450/, CTRL_U, "lots", ENTER);
    await after(/That change is refused[^]*Always/, "e");
    await after(/Which value/, DOWN, ENTER);
    await after(/450/, CTRL_U, "200", ENTER);
    await after(/"dollars":200[^]*Edit it/, "y");
    await after(/"id":"4"[^]*Always/, "a");
    assert.equal((await ended).code, 0);
    assert.deepEqual(box.ledger().map(({ input }) => input), [calls[1], { id: "3", dollars: 200 }, calls[3], calls[4]]);
    assert.match(box.api.requests.at(-1).texts[0], /Too much/);
    assert.match((await box.exits(0, ["logs", "show", "last"])).stdout, /desk.* terminal/);
  },
  LINUX,
);

scenario("chat takes a first prompt, files, new lines and typing ahead, and remembers across runs", async (box) => {
  box.write("note.txt", "The desk is scratched.");
  box.replies({ content: [say("First part.\n\nSecond "), say("part.")], afterBlock: () => sleep(400) });
  const first = terminal(box, "chat Hello");
  await first.after(/First part/, "typed ahead");
  await first.after(/\n> typed ahead$/, CTRL_J, "more", ENTER);
  await first.after(PROMPT, "/attach note.txt", ENTER);
  await first.after(/1 file will go[^]*\n> $/, "See this", ENTER);
  await first.after(PROMPT, CTRL_D);
  await first.ended;
  assert.match(first.text(), /Second part\./);
  const said = () => box.api.requests.at(-1).body.messages.at(-1).content.map(({ text }) => text).join("|");
  assert.match(said(), /The desk is scratched[^]*\|See this$/);

  const second = terminal(box, "chat -c");
  await second.after(/See this\n+All done\.[^]*\n> $/, UP, UP, UP, ENTER);
  await second.after(PROMPT, CTRL_D);
  await second.ended;
  assert.equal(said(), "typed ahead\nmore");
  assert.ok(first.text().split("\n").filter((line) => /tokens in/.test(line)).every(({ length }) => length <= 80));
}, LINUX);

scenario("chat ends when its terminal is closed", async (box) => {
  box.shop({});
  const { after, ended } = terminal(box, "chat --mcp-config servers.json");
  await after(PROMPT, "Go", ENTER);
  await after(PROMPT);
  process.kill(ended.pid, "SIGKILL");
  await until(() => !readdirSync(box.path("logs/locks")).length && !isAlive(box.ledger("start")[0].pid), 5000);
}, LINUX);

scenario("/mcp restart starts an edited server afresh", async (box) => {
  box.shop({ old: {} });
  const { after, ended } = terminal(box, "chat --mcp-config servers.json");
  await after(PROMPT);
  box.shop({ new: {}, newer: {} });
  await after(/(?:)/, "/mcp restart", ENTER);
  await after(/shop +2 tools[^]*\n> $/, "Go", ENTER);
  await after(PROMPT, CTRL_D);
  await ended;
  assert.match(box.api.requests[0].raw, /mcp__shop__newer/);
}, LINUX);

scenario("at a terminal, trust is asked for and a server's question is answered", async (box) => {
  const run = async (_, { ask }) => {
    const requestedSchema = { type: "object", properties: { seats: { type: "integer" } }, required: ["seats"] };
    return JSON.stringify(await ask("elicitation/create", { message: "How many?", requestedSchema }));
  };
  box.write(".mcp.json", { mcpServers: { shop: box.server({ tools: { book: { run } } }) } });
  const { after, ended, text } = terminal(box, "call book");
  await after(/shop\.mjs[^]*Trust it/, "y");
  await after(/"shop" asks:\s+How many[^]*Answer/, ENTER);
  await after(/seats/, "4", ENTER);
  await ended;
  assert.match(text(), /\{"action":"accept","content":\{"seats":4\}\}/);
}, LINUX);

scenario("Markdown is styled and wrapped, and NO_COLOR takes the colour away", async (box) => {
  box.replies([say(`- **Bold** ${"word ".repeat(40)}\n\n| a | b |\n|---|---|\n| 100 | 2 |`)]);
  const coloured = terminal(box, "run Go"), plain = terminal(box, "run Go", { NO_COLOR: "1" });
  assert.ok((await coloured.ended).stdout.includes("\x1b[1mBold"));
  assert.doesNotMatch((await plain.ended).stdout, /\[\d+m/);
  assert.match(plain.text(), /• Bold( word){14}\n {2}word[^]*\na {5}b\n100 {3}2\n/);
}, LINUX);
