// toolloop and its peers as programs that take the same job, and how all of them are built.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ANSWER, say, use } from "../tests/support/api.js";
import { ROOT } from "../tests/support/binary.js";
import { SERVERS } from "../tests/support/sandbox.js";
import { inSandbox, range, timed } from "./measure.js";

const DEFAULT_JOB = { model: "claude-sonnet-5-6", prompts: ["Go"], parallel: 1, maxSteps: 20 };

export const asToolloop = (program) => (box, job) => {
  const { mcpServers, prompts, parallel, maxSteps, env } = { ...DEFAULT_JOB, ...job };
  box.write("servers.json", { mcpServers });
  box.write("in.csv", ["text", ...prompts].join("\n"));
  const command = prompts.length > 1
    ? ["batch", "--input", "in.csv", "--output", "out.jsonl", "--parallel", parallel, "{{text}}"]
    : ["run", ...prompts];
  return timed(box, [program, ...command, ...SERVERS, "--allow", "*", "--max-steps", maxSteps], { env });
};

export const asPeer = (program) => (box, job) => {
  box.write("job.json", { ...DEFAULT_JOB, ...job });
  return timed(box, [program], { env: job.env });
};

export function compile(entry, program, ...flags) {
  const args = ["build", entry, "--compile", "--aot", "--minify", "--compile-exec-argv=--expose-gc", ...flags];
  execFileSync("bun", [...args, "--outfile", program], { cwd: ROOT, stdio: "pipe" });
}

/** Notes which code a short job runs, so that a build can put that together, and map less of the rest into memory. */
export async function recordOrder(entry, as, file) {
  const program = join(ROOT, "build/recording");
  compile(entry, program, "--aot-record-order");
  await inSandbox((box) => {
    const tools = { lookup: { read: true, run: () => "A line of a report.\n".repeat(100) }, refund: {} };
    box.replies(...range(30).map(() => [say("Looking."), use("lookup", { id: "O1" })]), [use("refund")], [say(ANSWER)]);
    const job = { mcpServers: { shop: box.server({ tools }) }, maxSteps: 40, env: { BUN_AOT_ORDER_OUT: file } };
    return as(program)(box, job);
  });
}
