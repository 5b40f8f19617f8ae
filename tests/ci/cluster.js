// A Restate server, HAProxy and two workers on loopback, from the config files in docs/.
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

async function freePorts(documented) {
  const holders = await Promise.all(documented.map(() => listen()));
  for (const { close } of holders) close();
  return Object.fromEntries(documented.map((port, at) => [port, new URL(holders[at].url).port]));
}

const killerOf = (running) => () => process.kill(running.pid, "SIGKILL") && running;

export async function post(url, body) {
  const headers = { "content-type": "application/json", accept: "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => undefined);
  return { status: response?.status, text: await response?.text() };
}

export async function startCluster(box, ...workerFlags) {
  const ports = await freePorts([5122, 8080, 9070, 9000, 9081, 9082]);
  const url = (port) => `http://127.0.0.1:${ports[port]}`;
  const config = (name) =>
    box.write(
      name,
      readFileSync(join(ROOT, "docs", name), "utf8").replace(/\b\d{4}\b/g, (port) => ports[port] ?? port),
    );
  const startRestate = async () => {
    const args = ["-c", config("restate.toml"), "--no-logo", "--base-dir", box.path("restate")];
    const server = box.toolloop(args, { command: join(RESTATE, "bin/restate-server"), env: { DO_NOT_TRACK: "1" } });
    // Its /health answers before its partitions do.
    await until(
      async () => (await post(`${url(9070)}/query`, { query: "select count(*) from sys_invocation" })).status === 200,
      60_000,
    );
    return killerOf(server);
  };
  const startWorker = async (port) => {
    const worker = box.toolloop(["worker", ...SERVERS, "--port", ports[port], ...workerFlags]);
    await until(() => worker.output.stderr.includes("Serving"));
    return killerOf(worker);
  };
  const [killRestate, ...killWorkers] = await Promise.all([startRestate(), startWorker(9081), startWorker(9082)]);
  box.toolloop(["-db", "-f", config("haproxy.cfg")], {
    command: "haproxy",
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  await until(async () => (await post(`${url(9070)}/deployments`, { uri: url(9000) })).status < 300);
  return { url: url(8080), killRestate, killWorkers, startRestate, startWorker };
}
