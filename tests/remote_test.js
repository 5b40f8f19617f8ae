// Servers over HTTP, and signing in to them.
import { createMcpHandler } from "@modelcontextprotocol/server";
import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { Readable } from "node:stream";
import { json, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { use } from "./support/api.js";
import { remoteShop } from "./support/remote.js";
import { posix, scenario, SERVERS, until } from "./support/sandbox.js";
import { echoServer } from "./support/sdk_server.js";
import {
  CallToolRequestSchema,
  ListToolsRequestSchema,
  Server,
  SSEServerTransport,
  StreamableHTTPServerTransport,
} from "./support/v1_sdk.js";

const ECHO = ["call", "echo", '{"text": "hi"}'];

function olderServer(calls) {
  const server = new Server({ name: "older", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(
    ListToolsRequestSchema,
    () => ({ tools: [{ name: "echo", inputSchema: { type: "object" } }] }),
  );
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => (
    calls.push(params.arguments), { content: [{ type: "text", text: params.arguments.text }] }
  ));
  return server;
}

function withSessions(calls = [], sessions = new Map()) {
  return async (request, response, body) => {
    const id = request.headers["mcp-session-id"];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    const transport = sessions.get(id) ?? new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    if (!id) await olderServer(calls).connect(transport);
    await transport.handleRequest(request, response, body);
  };
}

scenario("2026-07-28 over HTTP, with the config's headers", async (box) => {
  const handler = createMcpHandler(echoServer), seen = [];
  const url = await box.serve(async (request, response) => {
    seen.push(`${request.headers["x-team"]} ${request.headers["mcp-protocol-version"]}`);
    const { method, headers } = request, body = await text(request) || undefined;
    const answer = await handler.fetch(new Request(url, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    Readable.from(answer.body ?? []).pipe(response);
  });
  box.write("servers.json", { mcpServers: { remote: { url, headers: { "X-Team": "blue" } } } });
  assert.equal((await box.exits(0, [...ECHO, ...SERVERS])).stdout, "hi\n");
  assert.deepEqual([...new Set(seen)], ["blue 2026-07-28"]);
});

scenario("a session that has expired is opened again, and the call is made once", async (box) => {
  const calls = [], sessions = new Map(), url = await box.serve(withSessions(calls, sessions));
  box.replies(() => (sessions.clear(), [use("echo", { text: "hi" })]));
  await box.exits(0, ["run", "--url", url, "--allow", "*", "Go"]);
  assert.deepEqual([box.api.requests[1].texts, calls.length], [["hi"], 1]);
});

scenario("a write whose answer is cut off has an unknown outcome", async (box) => {
  const handle = withSessions();
  let sent = 0;
  const url = await box.serve(async (request, response) => {
    const body = request.method === "POST" ? await json(request) : undefined;
    if (body?.method !== "tools/call") return handle(request, response, body);
    sent++;
    response.writeHead(200, { "content-type": "text/event-stream" }).end(": nothing\n\n");
  });
  await box.exits(7, [...ECHO, "--url", url]);
  assert.equal(sent, 1);
});

scenario("the older SSE transport is found with no type in the config", async (box) => {
  let transport;
  const url = await box.serve(async (request, response) => {
    if (request.method === "GET") await olderServer([]).connect(transport = new SSEServerTransport("/post", response));
    else if (request.url.startsWith("/post")) await transport.handlePostMessage(request, response);
    else response.writeHead(405).end();
  });
  assert.equal((await box.exits(0, [...ECHO, "--url", url])).stdout, "hi\n");
});

/** A server behind OAuth, whose refresh tokens each work once. `expire()` ends the access token. */
async function signedIn(box, oauth) {
  const handle = withSessions();
  const auth = { issued: 0, scopes: [], expire: () => valid = "expired" };
  let valid;
  const url = await box.serve(async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, url);
    const reply = (body, status = 200) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (pathname.includes("oauth-protected-resource")) {
      return reply({ resource: url, authorization_servers: [url], scopes_supported: ["read", "admin"] });
    }
    if (pathname.includes("oauth-authorization-server")) {
      const endpoints = ["authorization", "token", "registration"].map((
        name,
      ) => [`${name}_endpoint`, `${url}/${name}`]);
      const supported = { response_types_supported: ["code"], code_challenge_methods_supported: ["S256"] };
      return reply({ issuer: url, ...Object.fromEntries(endpoints), ...supported });
    }
    if (pathname === "/registration") return reply({ ...await json(request), client_id: "toolloop" });
    if (pathname === "/authorization") {
      auth.scopes.push(query.get("scope"));
      return response.writeHead(302, { location: `${query.get("redirect_uri")}?code=c&state=${query.get("state")}` })
        .end();
    }
    if (pathname === "/token") {
      const given = new URLSearchParams(await text(request)).get("refresh_token");
      if (given && given !== `refresh-token-${auth.issued}`) return reply({ error: "invalid_grant" }, 400);
      valid = `access-token-${++auth.issued}`;
      return sleep(100).then(() =>
        reply({ access_token: valid, refresh_token: `refresh-token-${auth.issued}`, token_type: "Bearer" })
      );
    }
    if (request.headers.authorization === `Bearer ${valid}`) return handle(request, response);
    response.writeHead(401, { "www-authenticate": 'Bearer scope="read admin"' }).end();
  });
  box.write("servers.json", { mcpServers: { remote: { url, oauth } } });
  assert.match((await box.exits(4, [...ECHO, ...SERVERS])).stderr, /toolloop login remote/);

  const login = box.toolloop(["login", "remote", ...SERVERS], { env: { BROWSER: "no-browser-here" } });
  await until(() => /http.*\n/.test(login.output.stderr));
  await (await fetch(/http\S+/.exec(login.output.stderr)[0])).text();
  assert.match((await login).stdout, /Signed in to remote, which has 1 tool/);
  return auth;
}

scenario("login stores tokens for their owner alone, and later runs use and refresh them", async (box) => {
  const auth = await signedIn(box);
  const [stored] = readdirSync(box.path("home"), { recursive: true }).filter((name) => /oauth.+json$/.test(name));
  if (posix) assert.equal(statSync(box.path(`home/${stored}`)).mode & 0o777, 0o600);
  auth.expire();
  assert.equal((await box.exits(0, ["call", "echo", '{"text": "access-token-2"}', ...SERVERS])).stdout, "[secret]\n");
});

scenario("oauth.scopes restricts what is asked for, and processes that race refresh once", async (box) => {
  const auth = await signedIn(box, { scopes: "read" });
  auth.expire();
  await Promise.all([1, 2, 3].map(() => box.exits(0, [...ECHO, ...SERVERS])));
  assert.deepEqual([auth.scopes, auth.issued], [["read"], 2]);
});

scenario("headersHelper is run again when its token has expired", async (box) => {
  let valid = "first";
  const { url, calls } = await remoteShop(
    box,
    (_, { headers }, response) => headers["x-pass"] !== valid && response.writeHead(401).end(),
  );
  box.write("servers.json", { mcpServers: { shop: { url, headersHelper: "cat headers.json" } } });
  box.write("headers.json", { "x-pass": valid });
  box.replies(() => (box.write("headers.json", { "x-pass": valid = "second" }), [use("look")]));
  await box.run(0, "Go");
  assert.deepEqual([box.api.requests[1].texts, calls.length], [["Done"], 2]);
}, { when: posix });

for (const status of [400, 403, 500]) {
  scenario(`a probe for the newer protocol that gets ${status} falls back to the older handshake`, async (box) => {
    await remoteShop(
      box,
      ({ method }, _, response) => method === "server/discover" && response.writeHead(status).end("No"),
    );
    await box.exits(0, ["call", "look", ...SERVERS]);
  });
}

scenario("a gateway's error page is told in one line, wherever it comes from", async (box) => {
  const page = "<html>\n<head><title>403 Blocked by policy</title></head>\n<body>\n<h1>Blocked</h1>\n</body>\n</html>";
  const url = await box.serve((_, response) => response.writeHead(403, { "content-type": "text/html" }).end(page));
  const errorOf = async (code, args, env) =>
    (await box.exits(code, ["run", "--json", "Go", ...args], { env })).json().error;
  assert.match(await errorOf(1, [], { ANTHROPIC_BASE_URL: url }), /^The API answered 403: 403 Blocked by policy\. .*$/);
  assert.match(await errorOf(2, ["--cluster", url]), /^.*403 Blocked by policy$/);
  assert.match(await errorOf(4, ["--url", `${url}/mcp`]), new RegExp(`^.*HTTP 403[^<\n]*running at ${url}\\.$`));
});
