// Every command and the library, on each runtime, at a usual size and at ten times that.
// `npm run bench:scale -- logs` runs only the cases whose names match.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";
import { startPostgres } from "../tests/ci/postgres.js";
import { ANSWER, say, use } from "../tests/support/api.js";
import { binary, ROOT } from "../tests/support/binary.js";
import { DESK, RUN } from "../tests/support/sandbox.js";
import { inSandbox, manyTools, median, printTable, range, timed } from "./measure.js";

const LIBRARY = join(ROOT, "bench/library.js");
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

const RULES = [
  { deny: "*sql", when: 'input.id.matches("(?i)drop")' },
  { limit: "*refund", sum: "input.dollars", max: 1e9, per: "day" },
  { allow: "*refund", when: "input.dollars < 100" },
];
let postgres;

/** Each job is three cycles, with one read and one write. */
function tickets(box, settings) {
  box.desk(
    Object.entries({ prompt: "Ticket {{id}}", ...settings }).map(([key, value]) => `${key}: ${JSON.stringify(value)}`)
      .join("\n"),
  );
  box.replies([use("look", { id: "O1" })], [use("refund", { dollars: 5 })]);
}

const batchOf = (settings = {}, flags = () => []) => (box, count) => {
  tickets(box, { allow: settings.rules ? [] : ["*"], ...settings });
  box.write("note.txt", "A line of a letter.\n".repeat(10_000));
  box.write("in.csv", ["id", ...range(count)].join("\n"));
  return () => ["batch", ...DESK, "--input", "in.csv", "--output", crypto.randomUUID(), "--parallel", 32, ...flags()];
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
  "batch: rows": [500, batchOf()],
  "batch with rules and limits: rows": [500, batchOf({ rules: RULES })],
  "batch with keys: rows": [500, batchOf({}, () => ["--key", `${crypto.randomUUID()}-{{id}}`])],
  "batch with a 200 kB attachment: rows": [100, batchOf({}, () => ["--attach", "note.txt"])],
  "batch --economy: rows": [5000, batchOf({}, () => ["--economy"])],
  "batch on PostgreSQL with limits: rows": [500, async (box, count) => {
    postgres ??= await startPostgres();
    return batchOf({ rules: RULES, store: await postgres.newDatabase() })(box, count);
  }],
  "eval: trials": [100, (box, count) => {
    tickets(box, { rules: RULES });
    box.write(
      "cases.yaml",
      JSON.stringify([{ name: "refunds", prompt: "Go", expect: [{ called: "*refund", when: "input.dollars < 9" }] }]),
    );
    return ["eval", "cases.yaml", ...DESK, "--repeat", count];
  }],
  "library: chats at once": [20, (box, count) => {
    tickets(box, { allow: ["*"] });
    return [LIBRARY, "chats", count];
  }],
  "library: rows with rules and keys": [500, (box, count) => {
    tickets(box, { rules: RULES });
    return [LIBRARY, "rows", count];
  }],
};

async function measure(box, args, { program, script }) {
  const runs = [];
  while (runs.length < (runs[0]?.ms > 3000 ? 1 : 3)) {
    const words = typeof args === "function" ? args() : args;
    runs.push(await timed(box, [...words[0] === LIBRARY ? script : program, ...words], { env }));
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
postgres?.close();
printTable(rows);
