// Each cloud's own SDK, against a loopback mock with made-up credentials, and what else a request can carry.
import Anthropic from "@anthropic-ai/sdk";
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { crc32 } from "node:zlib";
import { z } from "zod";
import { attachment, Chat, tool } from "../mod.ts";
import { ANSWER, bodyOf, failure, say, use } from "./support/api.js";
import { RUN, scenario } from "./support/sandbox.js";

const AWS = {
  AWS_REGION: "eu-west-1",
  AWS_ACCESS_KEY_ID: "MADEUPKEYID",
  AWS_SECRET_ACCESS_KEY: "made-up-Zq8xW2mK9pL4",
};
const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const PDF = "%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n%%EOF";

/** One event in AWS's binary framing. */
function awsFrame(json) {
  const header = (name, value) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]);
  const word = (number) => Buffer.from(number.toString(16).padStart(8, "0"), "hex");
  const headers = Buffer.concat([
    header(":event-type", "chunk"),
    header(":content-type", "application/json"),
    header(":message-type", "event"),
  ]);
  const payload = Buffer.from(JSON.stringify({ bytes: Buffer.from(json).toString("base64") }));
  const lengths = Buffer.concat([word(16 + headers.length + payload.length), word(headers.length)]);
  const frame = Buffer.concat([lengths, word(crc32(lengths)), headers, payload]);
  return Buffer.concat([frame, word(crc32(frame))]);
}

/** Stands where a cloud would, and passes each request on to the stand-in API. */
async function cloud(box) {
  const seen = [];
  const url = await box.serve(async (request, response) => {
    const raw = await bodyOf(request);
    if (request.url === "/token") {
      return response.writeHead(200, { "content-type": "application/json" }).end(
        '{"access_token": "made-up-access", "expires_in": 3600}',
      );
    }
    seen.push({ url: decodeURIComponent(request.url), headers: request.headers, raw });
    const { anthropic_version: _, ...body } = JSON.parse(raw);
    const stream = await (await fetch(`${box.api.url}/v1/messages`, {
      method: "POST",
      body: JSON.stringify({ model: "m", ...body }),
    })).text();
    if (!request.url.endsWith("invoke-with-response-stream")) {
      return response.writeHead(200, { "content-type": "text/event-stream" }).end(stream);
    }
    response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" });
    response.end(Buffer.concat([...stream.matchAll(/^data: (.*)/gm)].map(([, json]) => awsFrame(json))));
  });
  return { url, seen };
}

function googleCredentials(box, url) {
  box.write("subject.txt", "made-up-subject");
  return box.write("google.json", {
    type: "external_account",
    audience: "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/p",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${url}/token`,
    credential_source: { file: box.path("subject.txt") },
  });
}

const CLOUDS = {
  "bedrock": {
    env: (url) => ({ ...AWS, ANTHROPIC_BEDROCK_BASE_URL: url }),
    path: /^\/model\/global\.anthropic\.claude-sonnet-[\d-]+\/invoke-with-response-stream$/,
    credential: /AWS4-HMAC-SHA256 Credential=MADEUPKEYID/,
  },
  "bedrock-mantle": {
    env: (url) => ({ ...AWS, ANTHROPIC_BEDROCK_MANTLE_BASE_URL: url }),
    path: /^\/v1\/messages$/,
    credential: /AWS4-HMAC-SHA256 Credential=MADEUPKEYID/,
  },
  "vertex": {
    env: (url, box) => ({
      ...{ CLOUD_ML_REGION: "europe-west1", ANTHROPIC_VERTEX_PROJECT_ID: "shop", GOOGLE_CLOUD_PROJECT: "shop" },
      ...{ ANTHROPIC_VERTEX_BASE_URL: url, GOOGLE_APPLICATION_CREDENTIALS: googleCredentials(box, url) },
    }),
    path: /projects\/shop\/locations\/europe-west1\/.*claude-sonnet-[\d-]+:streamRawPredict$/,
    credential: /made-up-access/,
  },
  "foundry": {
    env: (url) => ({ ANTHROPIC_FOUNDRY_BASE_URL: url, ANTHROPIC_FOUNDRY_API_KEY: "made-up-Zq8xW2mK9pL4" }),
    path: /^\/v1\/messages$/,
    credential: /made-up-Zq8xW2mK9pL4/,
  },
};

for (const [provider, { env, path, credential }] of Object.entries(CLOUDS)) {
  scenario(`${provider}: each request is signed, priced, and recorded as it was sent`, async (box) => {
    const { url, seen } = await cloud(box);
    box.shop({ look: { read: true } });
    box.replies([use("look", { id: "é" })]);
    const result = (await box.exits(0, [...RUN, "--provider", provider, "--json", "Go"], { env: env(url, box) }))
      .json();
    assert.deepEqual([result.result, result.total_cost_usd > 0, seen.length], [ANSWER, true, 2]);
    for (const request of seen) {
      assert.match(request.url, path);
      assert.match(JSON.stringify(request.headers), credential);
      assert.doesNotMatch(JSON.stringify(request.headers), /sk-ant-/, "Anthropic's own key went to a cloud");
    }
    assert.equal((await box.exits(0, ["logs", "show", "last", "--cycle", "2", "--request"])).stdout, seen[1].raw);
    assert.doesNotMatch(box.textUnder("logs"), /made-up-|Signature=/);
    await box.exits(0, ["replay", "last"]);
  });
}

scenario("a cloud is refused what it does not have, before any request", async (box) => {
  const env = { ...AWS, ANTHROPIC_BEDROCK_BASE_URL: box.api.url };
  assert.match(
    (await box.exits(2, ["run", "--provider", "bedrock", "--server-tool", "web_search", "Go"], { env })).stderr,
    /does not have/,
  );
  box.write("in.csv", "id\n1");
  const economy = ["batch", "--provider", "bedrock", "--economy", "--input", "in.csv", "--output", "o.jsonl", "{{id}}"];
  assert.match((await box.exits(2, economy, { env })).stderr, /--economy needs Message Batches/);
  assert.equal(box.api.count, 0);
});

scenario("the user's own client, a token and a workspace are used", async (box) => {
  const client = new Anthropic({ ...box.endpoint, defaultHeaders: { "x-team": "blue" } });
  assert.equal((await new Chat({ client }).run("Go")).result, ANSWER);
  const env = {
    ANTHROPIC_API_KEY: undefined,
    ANTHROPIC_AUTH_TOKEN: "made-up-gateway-token",
    ANTHROPIC_WORKSPACE_ID: "wrkspc_1",
  };
  await box.exits(0, ["run", "Go"], { env });
  const [own, { authorization, "anthropic-workspace-id": workspace }] = box.api.requests.map(({ headers }) => headers);
  assert.deepEqual([own["x-team"], authorization, workspace], ["blue", "Bearer made-up-gateway-token", "wrkspc_1"]);
});

scenario("images, PDFs and text are attached, piped in, and named by a batch's rows", async (box) => {
  const kinds = () => box.api.requests.at(-1).body.messages[0].content.map(({ type }) => type);
  box.write("photo.jpg", PNG);
  box.write("bill.pdf", PDF);
  box.write("note.txt", "A note");
  await box.exits(0, ["run", "--attach", "photo.jpg", "--attach", "bill.pdf", "--attach", "note.txt", "What is this?"]);
  assert.deepEqual(kinds(), ["image", "document", "text", "text"]);
  await box.exits(0, ["replay", "last"]);
  await box.exits(0, ["run"], { stdin: PNG });
  assert.deepEqual(kinds(), ["image"]);
  box.write("in.csv", "photo\nphoto.jpg");
  await box.exits(0, ["batch", "--input", "in.csv", "--output", "o.jsonl", "--attach", "{{photo}}", "What is this?"]);
  assert.deepEqual(kinds(), ["image", "text"]);

  const garbage = Buffer.from([0x47, 0xfc, 0x6c, 0x00]);
  assert.match((await box.exits(2, ["run", "Go"], { stdin: garbage })).stderr, /standard input: it is not UTF-8/);
  assert.match(
    (await box.exits(2, ["run", "--attach", box.write("x.bin", garbage), "Go"])).stderr,
    /cannot be attached/,
  );
});

scenario("the library takes blocks in a prompt, and from a function tool", async (box) => {
  const photo = attachment(box.write("photo.png", PNG));
  const tools = [
    tool({ name: "snap", description: "", input: z.object({}), readOnly: true, run: () => [say("Here"), photo] }),
  ];
  box.replies([use("snap")]);
  await new Chat({ ...box.endpoint, tools }).run([photo, say("Compare")]);
  assert.deepEqual([box.api.requests[1].body.messages[0].content[0].type, box.api.requests[1].texts], ["image", [
    "Here\n[image]",
  ]]);
});

scenario("a server tool's work and sources are shown, its fee is counted, and its container is kept", async (box) => {
  const search = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "desk prices" } };
  const found = {
    type: "web_search_tool_result",
    tool_use_id: search.id,
    content: [{ type: "web_search_result", title: "Desks", url: "https://desks.example" }],
  };
  const cited = {
    ...say("About $450."),
    citations: [{ type: "web_search_result_location", url: "https://desks.example", title: "Desks" }],
  };
  const usage = { input_tokens: 0, output_tokens: 0, server_tool_use: { web_search_requests: 3 } };
  box.replies({
    content: [say("I will look."), search, found, cited],
    usage,
    container: { id: "container_1", expires_at: "2999-01-01T00:00:00Z" },
  });
  const flags = ["--server-tool", "web_search", "--request", '{"metadata": {"user_id": "u1"}}'];
  const { stderr, json } = await box.exits(0, ["run", "--json", ...flags, "Go"]);
  assert.match(stderr, /desk prices[^]*Source: .*desks\.example/);
  assert.deepEqual([json().result, json().total_cost_usd], ["I will look.\n\nAbout $450.", 0.03]);
  await box.exits(0, ["run", "--continue", "More"]);
  const { container, metadata, tools } = box.api.requests[1].body;
  assert.deepEqual([container, metadata, tools[0].name], ["container_1", { user_id: "u1" }, "web_search"]);
});

scenario("the fallback model takes over once the retries are spent, for that job alone", async (box) => {
  box.api.script = ({ body }) =>
    /haiku/.test(body.model) ? [say(ANSWER)] : failure(529, "overloaded_error", "Busy", { "retry-after-ms": "1" });
  const chat = new Chat({ ...box.endpoint, model: "opus", fallbackModel: "haiku", maxRetries: 1 });
  await chat.run("One");
  await chat.run("Two");
  assert.deepEqual(box.api.requests.map(({ body }) => body.model.split("-")[1]), [
    "opus",
    "opus",
    "haiku",
    "opus",
    "opus",
    "haiku",
  ]);
});
