// A scratch folder with its own home, stand-in API and servers, in which the binary and the library are run.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { API_KEY, inOrder, listen, startApi } from "./api.js";
import { program, ROOT } from "./binary.js";

export const posix = process.platform !== "win32";
export const jsonLines = (text) => text.split("\n").filter(Boolean).map((line) => JSON.parse(line));

/** A value as JavaScript source, arrow functions included. */
function sourceOf(value) {
  if (typeof value === "function") return String(value);
  if (typeof value !== "object" || value === null || Array.isArray(value)) return JSON.stringify(value);
  return `{${Object.entries(value).map(([key, item]) => `[${JSON.stringify(key)}]: ${sourceOf(item)}`).join(",\n")}}`;
}

export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export async function until(condition, ms = 20_000) {
  for (const deadline = Date.now() + ms; !await condition(); await sleep(10)) {
    assert.ok(Date.now() < deadline, `This never came true: ${condition}`);
  }
}

export class Sandbox {
  dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "toolloop-test-")));
  #running = new Set();
  #closers = [];

  static async open(apiOptions) {
    return Object.assign(new Sandbox(), { api: await startApi(inOrder(), apiOptions) });
  }

  path(name) {
    return join(this.dir, name);
  }

  write(name, content) {
    fs.mkdirSync(dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), content.constructor === Object ? JSON.stringify(content, null, 2) : content);
    return this.path(name);
  }

  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  remove(name) {
    fs.rmSync(this.path(name), { recursive: true });
  }

  /** The text of every file in a folder. */
  textUnder(folder) {
    const files = fs.readdirSync(this.path(folder), { recursive: true }).map((name) => join(folder, name));
    return files.filter((name) => fs.statSync(this.path(name)).isFile()).map((name) => this.read(name)).join("\n");
  }

  /** Serves HTTP on loopback until the sandbox closes, and gives the address. */
  async serve(handler) {
    const { url, close } = await listen(handler);
    this.#closers.push(close);
    return url;
  }

  onClose(close) {
    this.#closers.push(close);
  }

  /** An HTTP proxy that sends everything to the stand-in API, and notes what it was `asked` for. */
  async proxy(asked) {
    const server = createServer((client) =>
      client.on("error", () => {}).once("data", (head) => {
        const api = connect(Number(new URL(this.api.url).port), "127.0.0.1").on("error", () => {});
        asked.push(String(head).split("\r\n")[0]);
        if (asked.at(-1).startsWith("CONNECT")) client.write("HTTP/1.1 200 OK\r\n\r\n");
        else api.write(head);
        client.pipe(api).pipe(client);
      })
    ).listen(0, "127.0.0.1");
    await once(server, "listening");
    this.#closers.push(() => server.close());
    return `http://127.0.0.1:${server.address().port}`;
  }

  /** Claude's replies, in order. */
  replies(...replies) {
    this.api.script = inOrder(...replies);
  }

  /** The config entry for a fixture server: see server.js. */
  server(spec, name = "shop") {
    const file = this.write(`${name}.mjs`, `export default ${sourceOf({ ...spec, ledger: this.path("ledger") })}`);
    return { command: "node", args: [join(ROOT, "tests/support/server.js"), file] };
  }

  /** Writes servers.json, with one fixture server that has these tools. */
  shop(tools, spec = {}, overrides = {}) {
    this.write("servers.json", { mcpServers: { shop: { ...this.server({ tools, ...spec }), ...overrides } } });
  }

  /** Writes desk.md, an agent over a shop that has `look`, `refund` and `sql`. The front matter starts on line 4. */
  desk(frontMatter = "", tools = {}) {
    const inputSchema = { type: "object", properties: { id: { type: "string" }, dollars: { type: "number" } } };
    this.shop({ look: { read: true, inputSchema }, refund: { inputSchema }, sql: {}, ...tools });
    return this.write("desk.md", `---\nname: desk\nmcpServers: servers.json\n${frontMatter}\n---\nBe fair.\n`);
  }

  /** The dollars of each refund that reached a server. */
  get paid() {
    return this.ledger().filter(({ name }) => name === "refund").map(({ input }) => input.dollars);
  }

  /** Starts `serve` on a free port. Gives its `origin`, its sign-in `link`, and `ask` for its API. */
  async serveAgent(flags = [], env = {}) {
    const server = this.toolloop(["serve", ...DESK, "--port", "0", ...flags], { env: { ...TOKENS, ...env } });
    await until(() => server.output.stderr.includes("token=")).catch(() => assert.fail(server.output.stderr));
    const [origin] = /http:\/\/127[\d.:]+/.exec(server.output.stderr);
    async function ask(path, body, headers) {
      const authorization = `Bearer ${TOKENS.TOOLLOOP_APPROVE_TOKEN}`;
      const sent = {
        headers: { authorization, ...headers },
        ...body && { method: "POST", body: JSON.stringify(body) },
      };
      const response = await fetch(origin + path, sent);
      const text = await response.text();
      return { status: response.status, text, json: () => JSON.parse(text) };
    }
    const [link] = /http\S+token=\S+/.exec(server.output.stderr);
    return { ended: server, pid: server.pid, output: server.output, origin, link, ask };
  }

  /** What the fixture servers have noted. */
  ledger(event = "call") {
    return fs.existsSync(this.path("ledger")) ? jsonLines(this.read("ledger")).filter((n) => n.event === event) : [];
  }

  journal(id) {
    return jsonLines(this.read(`logs/sessions/${id}.jsonl`));
  }

  /** Options that point a Chat at this sandbox. */
  get endpoint() {
    return { apiKey: API_KEY, baseURL: this.api.url };
  }

  get env() {
    const { PATH, SYSTEMROOT, TEMP, PATHEXT, COMSPEC } = process.env, home = this.path("home");
    const homes = { HOME: home, USERPROFILE: home, APPDATA: home, LOCALAPPDATA: home };
    const claude = { ANTHROPIC_API_KEY: API_KEY, ANTHROPIC_BASE_URL: this.api.url };
    // Without these, the clouds' SDKs would look for credentials at a metadata address.
    const noMetadata = { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" };
    return { PATH, SYSTEMROOT, TEMP, PATHEXT, COMSPEC, ...homes, ...claude, ...noMetadata, DENO_NO_UPDATE_CHECK: "1" };
  }

  /** Starts the binary, or `command`. The promise has the `pid`, and the `output` so far. */
  toolloop(args, { env, stdin, command } = {}) {
    const variables = Object.entries({ ...this.env, ...env }).filter(([, value]) => value !== undefined);
    const stdio = [stdin === undefined ? "ignore" : "pipe", "pipe", "pipe"];
    const output = { stdout: "", stderr: "" };
    const [file, ...words] = [...command ? [command] : program(), ...args];
    const child = spawn(file, words, { cwd: this.dir, env: Object.fromEntries(variables), stdio });
    this.#running.add(child.pid);
    child.stdin?.on("error", () => {});
    if (stdin !== true) child.stdin?.end(stdin);
    for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => output[name] += text);
    const ended = new Promise((resolve, reject) =>
      child.on("error", reject).on("close", (code) => {
        this.#running.delete(child.pid);
        resolve({ code, ...output, json: () => JSON.parse(output.stdout) });
      })
    );
    return Object.assign(ended, { pid: child.pid, stdin: child.stdin, output });
  }

  /** Runs the binary, and requires this exit code. */
  async exits(code, args, options) {
    const ended = await this.toolloop(args, options);
    assert.equal(ended.code, code, `Exit ${ended.code}, not ${code}:\n${ended.stderr}${ended.stdout.slice(0, 2000)}`);
    assert.doesNotMatch(ended.stderr, /^\s+at .*:\d+/m, "A stack trace was shown");
    return ended;
  }

  /** Runs a shell line, in which "$@" is the binary with these arguments. */
  shell(code, line, args = [], options = {}) {
    return this.exits(code, ["-c", line, "-", ...args.length ? [...program(), ...args] : []], {
      ...options,
      command: "sh",
    });
  }

  /** `toolloop run` on servers.json. */
  run(code, ...args) {
    return this.exits(code, [...RUN, ...args]);
  }

  /** `toolloop run` on desk.md. Gives its JSON result. */
  async job(code, ...args) {
    return (await this.exits(code, ["run", ...DESK, "--json", ...args])).json();
  }

  async close() {
    for (const pid of this.#running) if (isAlive(pid)) process.kill(pid, "SIGKILL");
    await Promise.all([this.api.close, ...this.#closers].map((close) => close()));
    fs.rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}

export const SERVERS = ["--mcp-config", "servers.json"];
export const DESK = ["--agent", "desk.md"];
export const TOKENS = {
  TOOLLOOP_CALL_TOKEN: "made-up-token-for-callers",
  TOOLLOOP_APPROVE_TOKEN: "made-up-token-for-approvers",
};
export const RUN = ["run", ...SERVERS];

/** A test in a sandbox of its own. It also fails if the API had to refuse any request. */
export function scenario(name, body, { when = true } = {}) {
  test(name, { skip: !when }, async () => {
    const box = await Sandbox.open();
    try {
      await body(box);
      assert.deepEqual(box.api.refused, []);
    } finally {
      await box.close();
    }
  });
}
