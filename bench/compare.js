// toolloop beside its peers, in one run. `npm run bench -- loop` runs only the workloads whose names match.
import { join } from "node:path";
import process from "node:process";
import { binary, ROOT } from "../tests/support/binary.js";
import { asPeer, asToolloop, compile, recordOrder } from "./hosts.js";
import { inSandbox, median, printTable, range, rounded } from "./measure.js";
import { WORKLOADS } from "./workloads.js";

const hosts = [{ name: "toolloop", run: asToolloop(binary()) }];
for (const name of ["anthropic_sdk", "ai_sdk", "langchain"]) {
  console.error(`Compiling ${name}, as toolloop is compiled`);
  const entry = `bench/peers/${name}.js`;
  const program = join(ROOT, "build/peers", name);
  const order = join(ROOT, "build", `${name}.order`);
  await recordOrder(entry, asPeer, order);
  compile(entry, program, `--aot-order=${order}`);
  hosts.push({ name, run: asPeer(program) });
}

const samples = new Map();
for (const { name, rounds, measure, only = /./ } of WORKLOADS) {
  if (!name.match(process.argv[2] ?? "")) continue;
  console.error(`Measuring ${name}`);
  // The hosts take turns, so that a busy moment on the machine falls on all of them.
  for (const host of range(rounds).flatMap(() => hosts.filter(({ name }) => only.test(name)))) {
    const figures = await inSandbox((box) => measure(box, (job) => host.run(box, job)));
    for (const [figure, value] of Object.entries(figures)) {
      samples.set(figure, [...samples.get(figure) ?? [], { host, value }]);
    }
  }
}

const rows = [...samples].map(([figure, taken]) => {
  const medians = hosts.map((host) => median(taken.filter((one) => one.host === host).map(({ value }) => value)));
  const best = Math.min(...medians.slice(1).filter((value) => value !== undefined));
  return [figure, ...medians.map(rounded), `${(best / medians[0]).toFixed(2)}x`];
});
printTable([["", ...hosts.map(({ name }) => name), "best peer / toolloop"], ...rows]);
