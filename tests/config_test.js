import assert from "node:assert/strict";
import { homedir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { splitCommand } from "../core/mcp/config/entry.ts";
import { findServers, parseConfig } from "../core/mcp/config/sources.ts";
import { API_KEY, use } from "./support/api.js";
import { scenario } from "./support/sandbox.js";

const read = (text) => Object.fromEntries(parseConfig(text, "servers.json"));

test("the configs of Claude Code, Cursor and VS Code are read as they are", () => {
  process.env.TEST_API_TOKEN = "a-long-token";
  const claude = read(`{"mcpServers": {
    "a": {"command": "\${TEST_UNSET:-npx}", "env": {"X": "\${TEST_API_TOKEN}"}},
    "b": {"command": "x", "disabled": true}}}`);
  assert.deepEqual([claude.a.command, claude.a.env, claude.b], ["npx", { X: "a-long-token" }, undefined]);
  assert.equal(claude.a.secrets[0].value, "a-long-token");

  const { cursor } = read(
    '{"mcpServers": {"cursor": {"command": "x", "args": ["${userHome}", "${env:TEST_API_TOKEN}", 7]}}}',
  );
  assert.deepEqual(cursor.args, [homedir(), "a-long-token", "7"]);

  const { code } = read(`// From VS Code
    {"inputs": [{"id": "test-api-token", "password": true}],
     "servers": {"code": {"type": "http", "url": "https://a.example", "headers": {"A": "\${input:test-api-token}"},},},}`);
  assert.deepEqual(code.headers, { A: "a-long-token" });
});

test("an error names the file and the line, or the variable", () => {
  const entry = (body) => `{\n"mcpServers": {\n"a": {\n${body}\n}}}`;
  assert.throws(() => read(entry('"command": "x" "args": []')), /servers\.json:4: this is not valid JSON/);
  assert.throws(() => read(entry('"command": "x",\n"args": "-y"')), /servers\.json:5: server "a" needs "args"/);
  assert.throws(() => read(entry('"command": "${TEST_UNSET}"')), /servers\.json:4: .*needs TEST_UNSET/);
  assert.throws(() => read(entry('"comand": "x"')), /servers\.json:3: .*"command" or a "url"[^]*"comand"/);
  assert.throws(() => read("{}"), /no "mcpServers"/);
  assert.match(read(entry('"command": "x", "timeuot": 1')).a.warnings[0], /unknown setting, "timeuot"/);
});

test("--stdio is split at spaces outside quotes, with no shell", () => {
  assert.deepEqual(splitCommand(`node "my server.js" --x='a b' $HOME;`), ["node", "my server.js", "--x=a b", "$HOME;"]);
});

test("a whole command line is split, a path with spaces is not, and --stdio names its server", () => {
  const wordsOf = (command) =>
    Object.values(read(JSON.stringify({ mcpServers: { a: { command, args: ["."] } } })))
      .flatMap(({ command, args }) => [command, ...args]);
  assert.deepEqual(wordsOf("npx -y files"), ["npx", "-y", "files", "."]);
  assert.deepEqual(wordsOf("/opt/My Tools/files"), ["/opt/My Tools/files", "."]);
  const stdio = ["npx -y @scope/server-files@1 .", "npx @acme/mcp@latest", "node files.js"];
  const servers = findServers({ mcpConfig: ['{"mcpServers": {}}'], stdio });
  assert.deepEqual(servers.map(({ name }) => name), ["files", "acme", "files2"]);
});

scenario("a folder's .mcp.json starts nothing until that exact content is trusted", async (box) => {
  const mcpServers = { shop: box.server({ tools: {} }) };
  box.write(".mcp.json", { mcpServers });
  assert.match((await box.exits(2, ["run", "Go"])).stderr, /toolloop trust/);
  assert.deepEqual(box.ledger("start"), []);
  assert.match((await box.exits(0, ["trust"])).stdout, /shop\.mjs/);
  await box.exits(0, ["run", "Go"]);
  box.write(".mcp.json", { mcpServers, changed: true });
  await box.exits(2, ["run", "Go"]);
  await box.exits(0, ["run", "--mcp-config", ".mcp.json", "Go"]);
  assert.equal(box.ledger("start").length, 2);
});

scenario(".env gives the key, however it was saved, and its base URL needs trust", async (box) => {
  const env = { ANTHROPIC_API_KEY: undefined, ANTHROPIC_BASE_URL: undefined };
  assert.match((await box.exits(2, ["run", "Go"], { env: { ANTHROPIC_API_KEY: undefined } })).stderr, /No API key/);
  box.write(
    ".env",
    `\ufeffexport ANTHROPIC_API_KEY = "${API_KEY}"\r\n\r\n# A gateway\r\nANTHROPIC_BASE_URL=${box.api.url} \r\n`,
  );
  assert.match((await box.exits(2, ["run", "Go"], { env })).stderr, /sends the API key to another address/);
  await box.exits(0, ["trust"]);
  await box.exits(0, ["run", "Go"], { env });
  await box.exits(0, ["run", "Go"], { env: { ANTHROPIC_API_KEY: "the-real-environment" } });
  const keys = box.api.requests.map(({ headers }) => headers.authorization);
  assert.deepEqual(keys, [`Bearer ${API_KEY}`, "Bearer the-real-environment"]);
});

scenario("the user's config is read unless a file is named, and can say which tools are reads", async (box) => {
  const shop = { ...box.server({ tools: { get_it: {} } }), readOnly: ["get_*"] };
  box.write("home/.config/toolloop/mcp.json", { mcpServers: { shop } });
  box.replies([use("get_it")]);
  await box.exits(0, ["run", "Go"]);
  box.write("servers.json", { mcpServers: {} });
  await box.run(0, "Go");
  assert.deepEqual([box.ledger().length, box.ledger("start").length], [1, 1]);
}, { when: process.platform === "linux" });

test("configs are read as people have them", () => {
  const { bare } = read('{"bare": {"command": "~/bin/shop", "args": ["${DIR}/data"], "env": {"DIR": "/srv"}}}');
  assert.deepEqual([bare.command, bare.args], [join(homedir(), "bin/shop"), ["/srv/data"]]);

  const project = { mcpServers: { local: { command: "a" } }, disabledMcpServers: ["global"] };
  const servers = { global: { command: "b" }, off: { command: "c", enabled: false } };
  const claude = read(
    JSON.stringify({
      mcpServers: servers,
      projects: { [process.cwd()]: project, "/elsewhere": { mcpServers: { far: { command: "d" } } } },
    }),
  );
  assert.deepEqual(Object.keys(claude).filter((name) => claude[name]), ["local"]);

  process.env.TEST_REGION = "eu";
  assert.equal(
    read('{"d": {"command": "docker", "args": ["run", "-e", "TEST_REGION", "image"]}}').d.env.TEST_REGION,
    "eu",
  );
});

scenario("excludeTools and disabledTools take tools away", async (box) => {
  box.shop({ look: {}, refund: {}, sql: {} }, {}, { excludeTools: ["sql"], disabledTools: ["refund"] });
  const listed = (await box.exits(0, ["tools", "--mcp-config", "servers.json", "--json"])).json();
  assert.deepEqual(listed.map(({ name }) => name), ["mcp__shop__look"]);
});
