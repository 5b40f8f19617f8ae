// What both benchmarks share.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import process from "node:process";
import { table } from "../core/views/format.ts";
import { Sandbox } from "../tests/support/sandbox.js";

export const range = (length) => Array.from({ length }, (_, at) => at);
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const rounded = (value) => value === undefined ? "" : value.toFixed(value < 10 ? 2 : 0);
export const printTable = (rows) => console.log(`\n${table(rows).join("\n")}\n`);

const boxes = [];
process.on("exit", () => boxes.forEach(({ dir }) => rmSync(dir, { recursive: true, force: true })));

/** Its files stay until the end, because ext4 can be slow to create files just after thousands were removed. */
export async function inSandbox(use) {
  const box = await Sandbox.open({ strict: false });
  boxes.push(box);
  return await use(box).finally(box.api.close);
}

/** The most memory that a process has had so far, without its children. Only Linux says. */
export function peakMb(pid) {
  try {
    return /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
  } catch {
    return 0;
  }
}

/** Runs a program in the sandbox, and requires that it succeeds. */
export async function timed(box, [command, ...args], options) {
  const startedAt = performance.now(), running = box.toolloop(args.map(String), { command, ...options });
  let mb = 0;
  const watch = setInterval(() => mb = Math.max(mb, peakMb(running.pid)), 20);
  const { code, stdout, stderr } = await running.finally(() => clearInterval(watch));
  assert.equal(code, 0, `${command} ${args.join(" ")}\n${stderr.slice(-2000)}`);
  return { ms: performance.now() - startedAt, mb, stdout };
}

/** Tools whose definitions are about 250 tokens each. */
export function manyTools(count) {
  const field = (n, at) => [`field_${at}`, { type: "string", description: `Filters record kind ${n}. `.repeat(4) }];
  return Object.fromEntries(
    range(count).map((n) => [`record_${n}`, {
      read: true,
      description: `Finds the records of kind ${n} that match every field given. `.repeat(5),
      inputSchema: { type: "object", properties: Object.fromEntries(range(5).map((at) => field(n, at))) },
    }]),
  );
}
