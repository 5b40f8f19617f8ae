// `serve`: agents as MCP tools, driven by both SDKs' clients, and the API behind the inbox.
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import assert from "node:assert/strict";
import { request } from "node:http";
import process from "node:process";
import { ANSWER, refunds, say, use } from "./support/api.js";
import { binary } from "./support/binary.js";
import { DESK, posix, scenario, TOKENS, until } from "./support/sandbox.js";
import * as v1 from "./support/v1_sdk.js";

const JOB =
  'description: Settles a ticket\nprompt: "Ticket {{id}}"\nrules: [{ allow: "*refund", when: input.dollars < 100 }]';
const CALLER = { authorization: `Bearer ${TOKENS.TOOLLOOP_CALL_TOKEN}` };
const STALL = { content: [], breaks: "stall" };

const SDKS = {
  v1: { ...v1, call: (client, params, options) => client.callTool(params, undefined, options) },
  v2: {
    ...v2,
    StdioClientTransport,
    call: (client, params, options) => client.callTool(params, options),
    options: { versionNegotiation: { mode: "auto" } },
  },
};

/** Gives a function that calls the agent, through a client of this SDK. */
async function connect(box, sdk, { server, flags = [], answer } = {}) {
  const client = new sdk.Client({ name: "host", version: "1" }, {
    ...sdk.options,
    capabilities: answer && { elicitation: { form: {} } },
  });
  const env = Object.fromEntries(Object.entries(box.env).filter(([, value]) => value));
  if (answer) client.setRequestHandler(sdk.ElicitRequestSchema ?? "elicitation/create", answer);
  await client.connect(
    server
      ? new sdk.StreamableHTTPClientTransport(new URL(`${server.origin}/mcp`), { requestInit: { headers: CALLER } })
      : new sdk.StdioClientTransport({ command: binary(), args: ["serve", ...DESK, ...flags], cwd: box.dir, env }),
  );
  box.onClose(() => client.close());
  return Object.assign((input, options) => sdk.call(client, { name: "desk", arguments: input }, options), { client });
}

const outcomes = async (box) => (await box.exits(0, ["logs", "--json"])).json().map(({ outcome }) => outcome);

for (const [name, sdk] of Object.entries(SDKS)) {
  for (const road of ["stdio", "HTTP"]) {
    scenario(`the ${name} client on ${road} lists and calls the agent, with progress and cancellation`, async (box) => {
      box.desk(`${JOB}\noutput: { type: object, properties: { paid: { type: number } } }`);
      const call = await connect(box, sdk, { server: road === "HTTP" && await box.serveAgent() });
      const [{ description, inputSchema, outputSchema }] = (await call.client.listTools()).tools;
      assert.deepEqual([description, Object.keys(inputSchema.properties), outputSchema.type], ["Settles a ticket", [
        "key",
        "id",
      ], "object"]);

      const progress = [];
      box.replies(refunds(20), { content: [say('{"paid": 20}')], delayMs: 50 });
      const { structuredContent } = await call({ id: "7" }, { onprogress: ({ message }) => progress.push(message) });
      assert.deepEqual([structuredContent, box.api.requests[0].prompt], [{ paid: 20 }, "Ticket 7"]);
      assert.ok(progress.includes("Calling mcp__shop__refund"));

      const cancel = new AbortController();
      box.replies(() => (cancel.abort(), STALL));
      await assert.rejects(call({ id: "8" }, { signal: cancel.signal }));
      await until(async () => (await outcomes(box)).includes("interrupted"));
    });
  }

  scenario(`with --ask-host, the ${name} client's user decides`, async (box) => {
    box.desk(JOB);
    box.replies(refunds(450, 460));
    const answer = ({ params }) => ({ action: "accept", content: { approve: params.message.includes("450") } });
    const call = await connect(box, sdk, { flags: ["--ask-host"], answer });
    assert.deepEqual([(await call({ id: "7" })).content[0].text, box.paid], [ANSWER, [450]]);
  });
}

scenario("a call that waits gives a key, only an approver settles it, and only once", async (box) => {
  box.desk(JOB);
  box.replies(refunds(450));
  const server = await box.serveAgent(["--user-header", "x-user"]);
  const call = await connect(box, SDKS.v2, { server, answer: () => assert.fail("The caller was asked") });
  const { key } = JSON.parse(/\{"key":.*\}/.exec((await call({ id: "7" })).content[0].text)[0]);
  const [{ session_id, waiting_calls }] = (await server.ask("/api/waiting")).json();
  const decide = async (more, headers = { "x-user": "finance" }) =>
    (await server.ask("/api/decisions", {
      session_id,
      call: waiting_calls[0].id,
      verdict: "approve",
      by: "claimed",
      ...more,
    }, headers)).status;

  assert.deepEqual([await decide({}, CALLER), await decide({}, {}), await decide({ input: { dollars: "lots" } })], [
    401,
    400,
    400,
  ]);
  assert.deepEqual((await Promise.all([1, 2].map(() => decide({ input: { dollars: 200 } })))).sort(), [200, 409]);
  await until(async () => (await outcomes(box))[0] === "success");
  assert.deepEqual([(await call({ key })).content[0].text, box.paid], [ANSWER, [200]]);
  assert.match((await box.exits(0, ["logs", "show", "last"])).stdout, /finance.*inbox/);
  assert.equal((await call({ key: "never-used" })).isError, true);
});

scenario("a foreign host or origin, a large request and a wrong token are refused", async (box) => {
  box.desk(JOB);
  const server = await box.serveAgent(["--public-url", "https://desk.example"]);
  const statusOf = (headers) =>
    new Promise((resolve) => {
      const authorization = `Bearer ${TOKENS.TOOLLOOP_APPROVE_TOKEN}`;
      request(`${server.origin}/api/waiting`, { headers: { authorization, ...headers } }, (response) =>
        resolve(response.resume().statusCode)).end();
    });
  const asked = [{ host: "other.example" }, { origin: "https://other.example" }, {
    host: "desk.example",
    origin: "https://desk.example",
  }];
  assert.deepEqual(await Promise.all(asked.map(statusOf)), [403, 403, 200]);
  assert.equal((await server.ask("/mcp", {})).status, 401);
  assert.equal((await server.ask("/mcp", { text: "x".repeat(5e6) }, CALLER)).status, 413);
  assert.ok(!server.output.stderr.includes(TOKENS.TOOLLOOP_APPROVE_TOKEN));
});

scenario("no more runs go at once than --parallel", async (box) => {
  let running = 0;
  let most = 0;
  box.desk(JOB);
  box.api.script = () => {
    most = Math.max(most, ++running);
    return new Promise((resolve) => setTimeout(() => resolve((running--, [say(ANSWER)])), 150));
  };
  const call = await connect(box, SDKS.v2, { server: await box.serveAgent(["--parallel", "2"]) });
  await Promise.all([1, 2, 3, 4, 5].map((id) => call({ id })));
  assert.deepEqual([most, box.api.count], [2, 5]);
});

scenario("on SIGTERM a write finishes, and its run goes on after a restart", async (box) => {
  box.desk(JOB, { refund: { run: (_, { sleep }) => sleep(400, "Paid") } });
  box.replies(refunds(20));
  const server = await box.serveAgent();
  (await connect(box, SDKS.v2, { server }))({ id: "7" }).catch(() => {});
  await until(() => box.paid.length);
  process.kill(server.pid, "SIGTERM");
  assert.equal((await server.ended).code, 0);
  await box.serveAgent();
  await until(async () => (await outcomes(box))[0] === "success");
  assert.deepEqual([box.api.requests.at(-1).texts, box.paid], [["Paid"], [20]]);
}, { when: posix });

scenario("a write with an unknown outcome is listed, and once marked as not done it may be made again", async (box) => {
  box.desk(JOB, {
    refund: { run: (_, { fs, spec, process }) => fs.existsSync(`${spec.ledger}.up`) ? "Paid" : process.exit(1) },
  });
  box.replies([use("refund", { dollars: 5 })], [say("Unsure")], refunds(5));
  const { session_id, unknown_outcomes: [{ id }] } = await box.job(7, "Go");
  const server = await box.serveAgent();
  assert.equal((await server.ask("/api/cards")).json().unknown.length, 1);
  const mark = async () =>
    (await server.ask("/api/outcomes", { session_id, call: id, done: false, by: "finance" })).status;
  assert.deepEqual([await mark(), await mark(), (await server.ask("/api/cards")).json().unknown], [200, 409, []]);
  box.write("ledger.up", "");
  await box.job(0, "--continue", "Try again");
  assert.deepEqual(box.paid, [5, 5]);
});
