// What the author of a server uses: `call`, `tools`, and replay as a suite.
import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { Chat } from "../mod.ts";
import { use } from "./support/api.js";
import { referenceServer } from "./support/binary.js";
import { remoteShop } from "./support/remote.js";
import { scenario, SERVERS } from "./support/sandbox.js";

const LIVE = ["--live-tools", ...SERVERS];

scenario("call types its arguments by the schema, and shows all that the server says", async (box) => {
  const properties = {
    id: { type: "string" },
    count: { type: "integer" },
    rush: { type: "boolean" },
    tags: { type: "array" },
  };
  const run = async (_, { send, progress, ask, sleep }) => {
    console.error("on standard error");
    console.log("a stray print");
    progress(1, { total: 2, message: "Half way" });
    send({ method: "notifications/message", params: { level: "warning", data: "Stock is low" } });
    await ask("sampling/createMessage", { messages: [], maxTokens: 1 });
    return sleep(50, "Done");
  };
  box.shop({ order: { inputSchema: { type: "object", properties }, run } });
  const { stdout, stderr } = await box.exits(0, [
    "call",
    ...SERVERS,
    "order",
    "id=007",
    "count=3",
    "rush=true",
    'tags=["a=b"]',
  ]);
  assert.equal(stdout, "Done\n");
  for (
    const said of [/on standard error/, /standard output[^]*a stray print/, /1\/2 Half way/, /Stock is low/, /sampling/]
  ) assert.match(stderr, said);
  await box.exits(0, ["call", ...SERVERS, "order"], { stdin: '{"id": "8"}' });
  assert.deepEqual(box.ledger().map(({ input }) => input), [{ id: "007", count: 3, rush: true, tags: ["a=b"] }, {
    id: "8",
  }]);

  box.replies([use("order")]);
  await box.run(0, "--allow", "*", "Go");
  assert.match((await box.exits(0, ["logs", "show", "last"])).stdout, /\[shop log\] warning: Stock is low/);
});

scenario("--env goes to a --stdio server, and --header to a --url one", async (box) => {
  const { args } = box.server({ tools: { where: { run: (_, { process }) => process.env.REGION } } });
  assert.equal(
    (await box.exits(0, ["call", "--stdio", `node ${args.join(" ")}`, "--env", "REGION=eu=west", "where"])).stdout,
    "eu=west\n",
  );
  const teams = new Set();
  const { url } = await remoteShop(box, (_, { headers }) => void teams.add(headers["x-team"]));
  await box.exits(0, ["tools", "--url", url, "--header", "X-Team: blue"]);
  assert.deepEqual([...teams], ["blue"]);
  assert.match((await box.exits(2, ["tools", ...SERVERS, "--env", "A=1"])).stderr, /goes with --stdio/);
});

scenario("a script can show one tool, and list and fetch prompts and resources", async (box) => {
  box.write("servers.json", { mcpServers: { all: referenceServer("everything") } });
  const ask = (...words) => box.exits(0, [...words, ...SERVERS]);
  assert.match((await ask("tools", "get-structured-content")).stdout, /Input:[^]*location[^]*Output:[^]*temperature/);
  const [{ protocol, instructions, prompts, resources }] = (await ask("tools", "--servers", "--json")).json();
  assert.ok(/^20/.test(protocol) && instructions && prompts.some(({ name }) => name === "args-prompt"));
  assert.match((await ask("call", "--prompt", "args-prompt", "city=Paris")).stdout, /weather in Paris/);
  assert.match((await ask("call", "--resource", resources[0].uri)).stdout, /Everything Server/);
});

async function saveSuite(box, tools) {
  box.shop(tools);
  for (const name of Object.keys(tools)) {
    box.replies([use(name)]);
    await box.run(0, "--save", `suite/${name}.jsonl`, "Go");
  }
  box.remove("ledger");
}

scenario("a suite tells of a changed tool list once, and --update accepts changes with no model", async (box) => {
  const tools = { price: { read: true, run: () => "450" }, stock: { read: true }, staff: { read: true } };
  await saveSuite(box, tools);
  box.shop({
    ...tools,
    price: { read: true, run: () => "500" },
    staff: { read: true, outputSchema: { type: "object" } },
  });
  const { stdout, stderr } = await box.exits(6, ["replay", "suite", ...LIVE, "--junit", "report.xml"]);
  assert.deepEqual([stdout.match(/staff has changed/g).length, box.ledger("start").length], [1, 3]);
  assert.match(stderr, /1 of 3 replays failed\. The tool list has changed/);
  assert.deepEqual([/<testcase/g, /<failure/g].map((tag) => box.read("report.xml").match(tag).length), [4, 2]);
  await box.exits(0, ["replay", "suite", ...LIVE, "--update"]);
  for (const flags of [LIVE, []]) await box.exits(0, ["replay", "suite", ...flags]);
  assert.equal(box.api.count, 6);
  assert.match((await box.exits(2, ["replay", "suite", ...SERVERS])).stderr, /Add --live-tools/);
  assert.match((await box.exits(2, ["replay", "last", ...LIVE, "--update"])).stderr, /never rewritten/);
});

scenario(
  "a replay does not depend on the server's file name, and answers a question as it was answered",
  async (box) => {
    const run = async (_, { ask }) => {
      const requestedSchema = { type: "object", properties: { seats: { type: "integer" } } };
      return JSON.stringify(await ask("elicitation/create", { message: "How many?", requestedSchema }));
    };
    const { args: [server, spec] } = box.server({ tools: { book: { read: true, run } } });
    const onElicit = () => ({ action: "accept", content: { seats: 4 } });
    box.replies([use("book")]);
    const chat = new Chat({
      ...box.endpoint,
      mcpServers: { theatre: { command: "node", args: [server, spec] } },
      onElicit,
      logDir: box.path("logs"),
    });
    await chat.run("Go");
    await chat.close();
    renameSync(spec, box.path("renamed.mjs"));
    await box.exits(0, ["logs", "export", "last", "--output", "test.jsonl"]);
    await box.exits(0, ["replay", "test.jsonl", "--live-tools", "--stdio", `node ${server} renamed.mjs`]);
  },
);

scenario("--live-model sends today's descriptions when it is given a server", async (box) => {
  await saveSuite(box, { price: { read: true, description: "As it was" } });
  box.shop({ price: { read: true, description: "Newly worded" } });
  await box.exits(0, ["replay", "suite/price.jsonl", "--live-model", ...SERVERS]);
  assert.deepEqual([box.api.requests.at(-1).body.tools[0].description, box.ledger()], ["Newly worded", []]);
});
