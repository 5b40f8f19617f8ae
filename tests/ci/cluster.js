// A Restate server, HAProxy and two workers on loopback, from the config files in docs/, with signed requests.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { listen } from "../support/api.js";
import { ROOT } from "../support/binary.js";
import { SERVERS, until } from "../support/sandbox.js";

const RESTATE = join(
  ROOT,
  "tests/ci/restate/node_modules/@restatedev",
  `restate-server-${process.platform}-${process.arch}`,
);
const SIGNING = '[worker.invoker]\nrequest-identity-private-key-pem-file = "id.pem"\n';

async function freePorts(documented) {
  const holders = await Promise.all(documented.map(() => listen()));
  for (const { close } of holders) close();
  return Object.fromEntries(documented.map((port, at) => [port, new URL(holders[at].url).port]));
}

const killerOf = (running) => (signal = "SIGKILL") => process.kill(running.pid, signal) && running;

export async function post(url, body) {
  const headers = { "content-type": "application/json", accept: "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => undefined);
  return { status: response?.status, text: await response?.text() };
}

export async function startCluster(box, ...workerFlags) {
  const ports = await freePorts([5122, 8080, 9070, 9000, 9081, 9082]);
  const url = (port) => `http://127.0.0.1:${ports[port]}`;
  const config = (name, more = "") => {
    const documented = readFileSync(join(ROOT, "docs", name), "utf8");
    return box.write(name, documented.replace(/\b\d{4}\b/g, (port) => ports[port] ?? port) + more);
  };
  box.write("id.pem", generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }));
  let identityKey;
  const startRestate = async () => {
    const args = ["-c", config("restate.toml", SIGNING), "--no-logo", "--base-dir", box.path("restate")];
    const server = box.toolloop(args, { command: join(RESTATE, "bin/restate-server"), env: { DO_NOT_TRACK: "1" } });
    // Its /health answers before its partitions do.
    await until(
      async () => (await post(`${url(9070)}/query`, { query: "select count(*) from sys_invocation" })).status === 200,
      60_000,
    );
    [identityKey] = /publickeyv1_\w+/.exec(server.output.stdout + server.output.stderr);
    return killerOf(server);
  };
  const startWorker = async (port) => {
    const worker = box.toolloop([
      "worker",
      ...workerFlags.includes("--agent") ? [] : SERVERS,
      "--port",
      ports[port],
      "--identity-key",
      identityKey,
      ...workerFlags,
    ]);
    await until(() => worker.output.stderr.includes("Serving"));
    return killerOf(worker);
  };
  const killRestate = await startRestate(), killWorkers = await Promise.all([startWorker(9081), startWorker(9082)]);
  box.toolloop(["-db", "-f", config("haproxy.cfg")], {
    command: "haproxy",
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  await until(async () => (await post(`${url(9070)}/deployments`, { uri: url(9000) })).status < 300);
  return {
    url: url(8080),
    adminUrl: url(9070),
    workersUrl: url(9000),
    killRestate,
    killWorkers,
    startRestate,
    startWorker,
  };
}
