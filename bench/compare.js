// toolloop beside its peers, in one run. `npm run bench -- loop` runs only the workloads whose names match.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";
import { binary, ROOT } from "../tests/support/binary.js";
import { SERVERS } from "../tests/support/sandbox.js";
import { inSandbox, median, printTable, range, rounded, timed } from "./measure.js";
import { WORKLOADS } from "./workloads.js";

const PEERS = ["anthropic_sdk", "ai_sdk", "langchain"];
/** Bytecode is Bun's settled way to a quick start. Compiling ahead of time is newer, and how toolloop is built. */
const BUILDS = { bytecode: ["--bytecode", "--format=esm", "--minify"], aot: ["--aot"] };
const DEFAULT_JOB = { model: "claude-sonnet-5-6", prompts: ["Go"], parallel: 1, maxSteps: 20 };

function runToolloop(box, { mcpServers, prompts, parallel, maxSteps }) {
  box.write("servers.json", { mcpServers });
  box.write("in.csv", ["text", ...prompts].join("\n"));
  const command = prompts.length > 1
    ? ["batch", "--input", "in.csv", "--output", "out.jsonl", "--parallel", parallel, "{{text}}"]
    : ["run", ...prompts];
  return timed(box, [binary(), ...command, ...SERVERS, "--allow", "*", "--max-steps", maxSteps]);
}

function peer(name, build) {
  const program = join(ROOT, "build", "peers", `${name}-${build}`), source = join(ROOT, "bench/peers", `${name}.js`);
  execFileSync("bun", ["build", source, "--compile", ...BUILDS[build], "--outfile", program], { stdio: "pipe" });
  const run = (box, job) => {
    box.write("job.json", job);
    return timed(box, [program]);
  };
  return { name, build, run };
}

console.error("Compiling the peers");
const toolloop = { name: "toolloop", run: runToolloop };
const peers = Object.keys(BUILDS).flatMap((build) => PEERS.map((name) => peer(name, build)));
const samples = new Map();

for (const { name, rounds, measure, peers: wanted = /./ } of WORKLOADS) {
  if (!name.match(process.argv[2] ?? "")) continue;
  console.error(`Measuring ${name}`);
  // The hosts take turns, so that a busy moment on the machine falls on all of them.
  for (const host of range(rounds).flatMap(() => [toolloop, ...peers.filter(({ name }) => wanted.test(name))])) {
    const figures = await inSandbox((box) => measure(box, (job) => host.run(box, { ...DEFAULT_JOB, ...job })));
    for (const [figure, value] of Object.entries(figures)) {
      samples.set(figure, [...samples.get(figure) ?? [], { host, value }]);
    }
  }
}

for (const build of Object.keys(BUILDS)) {
  const hosts = [toolloop, ...peers.filter((host) => host.build === build)];
  const rows = [...samples].map(([figure, taken]) => {
    const medians = hosts.map((host) => median(taken.filter((one) => one.host === host).map(({ value }) => value)));
    const best = Math.min(...medians.slice(1).filter((value) => value !== undefined));
    return [figure, ...medians.map(rounded), `${(best / medians[0]).toFixed(2)}x`];
  });
  printTable([[`Peers built with --${build}`, ...hosts.map(({ name }) => name), "best peer / toolloop"], ...rows]);
}
