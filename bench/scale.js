// Every command and the library, on each runtime, at a usual size and at ten times that.
// `npm run bench:scale -- logs` runs only the cases whose names match.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";
import { ANSWER, say, use } from "../tests/support/api.js";
import { binary, ROOT } from "../tests/support/binary.js";
import { RUN, SERVERS } from "../tests/support/sandbox.js";
import { inSandbox, manyTools, median, printTable, range, timed } from "./measure.js";

const CHATS = join(ROOT, "bench/chats.js");
/** The sandbox has a home of its own, which would give Deno an empty cache each time. */
const env = { DENO_DIR: join(ROOT, "build/deno-cache") };
/** The `deno` that npm puts on the path is a Node script, which would be measured in its place. */
const DENO = execFileSync("deno", ["eval", "console.log(Deno.execPath())"], { encoding: "utf8" }).trim();
const RUNTIMES = {
  "Binary (library: Bun)": { program: [binary()], script: ["bun"] },
  "Deno": { program: [DENO, "run", "-A", join(ROOT, "main.ts")], script: [DENO, "run", "-A"] },
  "Node": { program: ["node", join(ROOT, "dist/main.js")], script: ["node"] },
};

function cycles(box, count) {
  box.shop({ page: { read: true, run: () => "A short line.\n".repeat(20) } }, { brief: true });
  box.api.script = ({ step }) => step < count ? [use("page", { step })] : [say(ANSWER)];
  return [...RUN, "--max-steps", count, "Go"];
}

const afterCycles = (...args) => async (box, count) => {
  await timed(box, [binary(), ...cycles(box, count)]);
  return args;
};

const amongConversations = (...args) => async (box, count) => {
  await timed(box, [binary(), ...cycles(box, 3)]);
  const id = JSON.parse((await timed(box, [binary(), "logs", "--json"])).stdout)[0].session_id;
  const journal = box.read(`logs/sessions/${id}.jsonl`);
  for (const n of range(count - 1)) box.write(`logs/sessions/copy-${n}.jsonl`, journal.replace(id, `copy-${n}`));
  return args;
};

/** Each case has its usual size, and sets up a sandbox for a size and gives the arguments to time. */
const CASES = {
  "--help": [0, () => ["--help"]],
  "demo": [0, () => ["demo", "--offline"]],
  "mcp-server orders": [0, () => ["mcp-server", "orders", "--db", "shop.db"]],
  "run: tools": [100, (box, count) => {
    box.shop(manyTools(count));
    return [...RUN, "Go"];
  }],
  "run: cycles": [200, cycles],
  "run: MB in one result": [5, (box, mb) => {
    box.shop({ dump: { read: true, run: ({ mb }) => "A line of twenty...\n".repeat(mb * 50_000) } });
    box.replies([use("dump", { mb })]);
    return [...RUN, "Go"];
  }],
  "run: calls in one reply": [100, (box, count) => {
    box.shop({ look: { read: true } }, { brief: true });
    box.replies(range(count).map((id) => use("look", { id })));
    return [...RUN, "Go"];
  }],
  "run --continue: cycles": [200, afterCycles(...RUN, "--continue", "More")],
  "logs show: cycles": [200, afterCycles("logs", "show", "last")],
  "logs view: cycles": [200, afterCycles("logs", "view", "last")],
  "replay: cycles": [200, afterCycles("replay", "last")],
  "logs: conversations": [1000, amongConversations("logs")],
  "logs why: conversations": [1000, amongConversations("logs", "why", "O7")],
  "batch: rows": [200, (box, count) => {
    cycles(box, 2);
    box.write("in.csv", ["id", ...range(count)].join("\n"));
    return () => ["batch", ...SERVERS, "--input", "in.csv", "--output", crypto.randomUUID(), "Row {{id}}"];
  }],
  "library: chats at once": [20, (box, count) => {
    cycles(box, 3);
    return [CHATS, count];
  }],
};

async function measure(box, args, { program, script }) {
  const runs = [];
  while (runs.length < (runs[0]?.ms > 3000 ? 1 : 3)) {
    const words = typeof args === "function" ? args() : args;
    runs.push(await timed(box, [...words[0] === CHATS ? script : program, ...words], { env }));
  }
  const [ms, mb] = ["ms", "mb"].map((figure) => Math.round(median(runs.map((run) => run[figure]))));
  return ms > 100 ? `${ms} ms, ${mb} MB` : `${ms} ms`; // memory is read too seldom to catch a shorter run
}

const rows = [["", "Size", ...Object.keys(RUNTIMES)]];
for (const [name, [usual, setUp]] of Object.entries(CASES)) {
  if (!name.match(process.argv[2] ?? "")) continue;
  console.error(`Measuring ${name}`);
  for (const size of new Set([usual, 10 * usual])) {
    await inSandbox(async (box) => {
      const args = await setUp(box, size), row = [name, String(size || "")];
      for (const runtime of Object.values(RUNTIMES)) row.push(await measure(box, args, runtime));
      rows.push(row);
    });
  }
}
printTable(rows);
