// No secret reaches a record, and masking changes no ordinary data.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { credentialsIn } from "../core/base/credentials.ts";
import { scrubber } from "../core/base/secrets.ts";
import { failure, say, use } from "./support/api.js";
import { referenceServer } from "./support/binary.js";
import { jsonLines, posix, RUN, scenario, SERVERS } from "./support/sandbox.js";

const SECRET = "Zq8xW2mK9pL4vN7r";
const ODD = 'p@ss/w0rd"é+Zq8xW2';
const maskedBy = (config, text) => scrubber(credentialsIn(config))(text);

const PLACES = {
  "a variable": { env: { API_TOKEN: SECRET } },
  "JSON in a variable": { env: { HEADERS: JSON.stringify({ Authorization: `Bearer ${SECRET}` }) } },
  "JSON in an argument": { args: ["--config", JSON.stringify({ db: { password: SECRET } })] },
  "a flag's value": { args: ["--api-key", SECRET] },
  "a flag with an equals sign": { args: [`--token=${SECRET}`] },
  "a header in an argument": { args: ["--header", `Authorization: Bearer ${SECRET}`] },
  "a URL's user": { url: `https://${SECRET}@shop.example/mcp` },
  "a URL's password": { env: { DATABASE_URL: `postgres://app:${SECRET}@db.example/shop` } },
  "a URL's query": { url: `https://shop.example/mcp?api_key=${SECRET}` },
  "a connection string": { env: { DB: `Server=db;User Id=app;Password=${SECRET};` } },
  "a cookie": { headers: { Cookie: `theme=dark; sid=${SECRET}` } },
  "basic authentication": { headers: { Authorization: `Basic ${Buffer.from(`app:${SECRET}`).toString("base64")}` } },
  "a key of many lines": {
    env: { SSH: `-----BEGIN PRIVATE KEY-----\nAAAA${SECRET}\n${SECRET}\n-----END PRIVATE KEY-----` },
  },
};

test("a credential is found wherever a config keeps it", () => {
  for (const [place, config] of Object.entries(PLACES)) {
    assert.equal(maskedBy(config, `It is ${SECRET}.`), "It is [secret].", place);
  }
});

test("it is masked however another program has spelled it", () => {
  const spellings = [
    ODD,
    encodeURIComponent(ODD),
    JSON.stringify(JSON.stringify(ODD)).slice(3, -3),
    'p@ss\\/w0rd\\"\\u00e9+Zq8xW2',
    'p@ss/w0rd"\\xc3\\xa9+Zq8xW2',
    "p@ss/w0rd&quot;&#233;+Zq8xW2",
  ];
  const config = { env: { DATABASE_URL: `postgres://app:${encodeURIComponent(ODD)}@db.example/shop` } };
  for (const spelling of spellings) assert.equal(maskedBy(config, `<${spelling}>`), "<[secret]>", spelling);
});

test("a password that is also a word is masked only where it stands as one", () => {
  const config = { env: { DATABASE_URL: "postgres://postgres:postgres@db/shop", PARTITION_KEY: "customer_id" } };
  const ordinary = "image: postgres:16\nSELECT customer_id FROM postgres.orders";
  assert.equal(maskedBy(config, ordinary), ordinary);
  assert.equal(
    maskedBy(config, "postgres://app:postgres@db password=postgres"),
    "postgres://app:[secret]@db password=[secret]",
  );
});

scenario("tool definitions are left alone, and a write that holds the mask is never sent", async (box) => {
  const inputSchema = { type: "object", properties: { [SECRET]: { type: "string" } } };
  box.shop(
    { read: { read: true, inputSchema, run: (_, { process }) => `token: ${process.env.API_TOKEN}` }, save: {} },
    {},
    { env: { API_TOKEN: SECRET } },
  );
  box.replies([use("read")], ({ texts }) => [use("save", { text: texts[0] })]);
  await box.run(0, "--allow", "*", "Go");
  assert.ok(SECRET in box.api.requests[0].body.tools[0].input_schema.properties);
  assert.deepEqual(box.ledger().map(({ name }) => name), ["read"]);
  assert.match(box.api.requests[2].texts[0], /would overwrite the real one/);
});

scenario("a gateway's headers and password reach no log and no message", async (box) => {
  box.api.script = () => failure(401, "authentication_error", `Bad ${SECRET} or ${SECRET}2`);
  const env = {
    ANTHROPIC_CUSTOM_HEADERS: `X-Gateway: ${SECRET}`,
    ANTHROPIC_BASE_URL: box.api.url.replace("//", `//app:${SECRET}2@`),
  };
  const { stderr } = await box.exits(1, ["run", "Go"], { env });
  assert.equal(box.api.requests[0].headers["x-gateway"], SECRET);
  assert.ok(!(stderr + box.textUnder("logs")).includes(SECRET));
});

scenario("a failing headersHelper, a trace and a batch's template give nothing away", async (box) => {
  box.write("helper.json", { mcpServers: { shop: { url: box.api.url, headersHelper: `exit 3 # ${SECRET}` } } });
  const failed = await box.exits(4, ["run", "--mcp-config", "helper.json", "Go"]);
  box.shop({ look: { read: true } }, {}, { env: { API_TOKEN: SECRET } });
  const traced = await box.exits(0, ["call", ...SERVERS, "--trace", "look", `id=${SECRET}`]);
  assert.match(traced.stderr, /→ shop .*tools\/call.*\[secret\]/);
  box.write("in.csv", "id\n1");
  await box.exits(0, ["batch", ...SERVERS, "--input", "in.csv", "--output", "o.jsonl", `Use ${SECRET} for {{id}}`]);
  assert.ok(![failed.stderr, traced.stderr, box.textUnder("logs"), box.read("o.jsonl.state")].join().includes(SECRET));
});

scenario("the printed command names a secret's variable, and still works", async (box) => {
  const { args } = box.server({ tools: { refund: {} } });
  const env = { SHOP_TOKEN: SECRET };
  box.replies([use("refund")]);
  const { stderr } = await box.exits(5, ["run", "--stdio", `node ${args.join(" ")} --token ${SECRET}`, "Go"], { env });
  assert.ok(!stderr.includes(SECRET));
  await box.shell(0, /To approve:\n {2}(.*"\$SHOP_TOKEN".*)/.exec(stderr)[1], [], { env });
  assert.equal(box.ledger().length, 1);
}, { when: posix });

scenario("what a shared server prints goes into no row's journal", async (box) => {
  box.shop({
    look: { read: true, run: ({ id }, { sleep }) => (console.error(`looking up ${id}`), sleep(50, "Found")) },
  });
  box.write("in.csv", "id\nalpine\nharbour\nmaple");
  box.replies(({ prompt }) => [use("look", { id: prompt })]);
  await box.exits(0, ["batch", ...SERVERS, "--input", "in.csv", "--output", "out.jsonl", "{{id}}"]);
  assert.doesNotMatch(JSON.stringify(box.journal(jsonLines(box.read("out.jsonl"))[1].session_id)), /alpine|maple/);
  assert.match(box.read("logs/servers/servers.log"), /looking up maple/);
});

scenario("a server keeps the folder that its config gave it, and gets no root unasked", async (box) => {
  box.write("public/readme.txt", "Hello");
  box.write("private.txt", "Not for Claude");
  box.write("servers.json", { mcpServers: { files: referenceServer("filesystem", box.path("public")) } });
  box.replies({ content: [say("Hm"), use("read_text_file", { path: box.path("private.txt") })], delayMs: 300 });
  await box.exits(0, [...RUN, "Go"]);
  assert.match(box.api.requests[1].texts[0], /Access denied/);
});

scenario("a server gets the variables that locate its tools, less any that hold a secret", async (box) => {
  box.shop({});
  const env = {
    DOCKER_HOST: "unix:///run/docker.sock",
    UV_CACHE_DIR: "/cache",
    UV_INDEX_URL: `https://app:${SECRET}@index.example`,
    OTHER: "1",
  };
  await box.exits(0, ["tools", ...SERVERS], { env });
  assert.deepEqual(Object.keys(env).filter((name) => name in box.ledger("start")[0].env), [
    "DOCKER_HOST",
    "UV_CACHE_DIR",
  ]);
});
