// The jobs that toolloop and its peers are compared on. Each gives its figures by name; less is better in all.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { ANSWER, say, use } from "../tests/support/api.js";
import { referenceServer } from "../tests/support/binary.js";
import { billedTokens } from "./billing.js";
import { distantLink } from "./link.js";
import { manyTools, median, range } from "./measure.js";

const DONE = [say(ANSWER)];
const report = { read: true, run: () => "One line of a long report.\n".repeat(55) };
const shop = (box, tools) => ({ shop: box.server({ tools, brief: true }) });

async function start(_, run) {
  return { "Start to exit, ms": (await run({ mcpServers: {} })).ms };
}

async function job(box, run) {
  const MODEL_MS = 1000, TOOL_MS = 250;
  const lookup = { read: true, run: (_, { sleep }) => sleep(250, "Found") };
  const mcpServers = {
    ...shop(box, { lookup, refund: {} }),
    files: referenceServer("filesystem", box.dir),
    everything: referenceServer("everything"),
  };
  const replies = [range(3).map((id) => use("lookup", { id })), [use("refund", { id: 0 })], DONE];
  box.replies(...replies.map((content) => ({ content, delayMs: MODEL_MS })));
  const added = async () => (await run({ mcpServers })).ms - replies.length * MODEL_MS - TOOL_MS;
  const figures = { "Job, first run: ms added": await added(), "Job, repeat run: ms added": await added() };
  assert.equal(box.ledger().length, 8);
  return figures;
}

/** A distant API, 150 tools, and one server that takes 2.5 s to start and that the job does not use. */
async function distant(box, run) {
  const [FIRST_TOKEN_MS, BLOCK_MS, ROUND_TRIP_MS] = [600, 100, 60];
  const order = (n) => ({
    id: crypto.randomUUID(),
    dollars: Math.round(n * 731.3) % 900,
    status: n % 3 ? "shipped" : "pending",
  });
  const search = { read: true, run: ({ page }, { sleep, spec }) => sleep(200, spec.pages[page]) };
  const pages = range(6).map(() => JSON.stringify(range(150).map(order)));
  const mcpServers = {
    shop: box.server({
      tools: { search, stock: { read: true }, price: { read: true }, refund: {} },
      pages,
      brief: true,
    }),
    tracker: box.server({ tools: manyTools(150), before: ({ sleep }) => sleep(2500) }, "tracker"),
  };
  const replies = [
    ...range(6).map((page) => [use("search", { page }), use("stock"), use("price")]),
    [use("refund")],
    DONE,
  ];
  // Each block is sent once it has been written.
  const paced = (content) => ({
    content,
    delayMs: FIRST_TOKEN_MS + BLOCK_MS,
    afterBlock: (at) => at + 1 < content.length && sleep(BLOCK_MS),
  });
  box.replies(...replies.map(paced));
  const unavoidable = replies.length * (FIRST_TOKEN_MS + ROUND_TRIP_MS) + replies.flat().length * BLOCK_MS;
  const link = await distantLink(box.api.url, { roundTripMs: ROUND_TRIP_MS, uplinkMbit: 20 });
  const added = async () => (await run({ mcpServers, env: { ANTHROPIC_BASE_URL: link.url } })).ms - unavoidable;
  const figures = { "Distant, first run: ms added": await added(), "Distant, repeat run: ms added": await added() };
  link.close();
  assert.equal(box.ledger().length, 2 * 19);
  return { ...figures, "Distant: kB uploaded": link.uploaded / 2000 };
}

async function loop(box, run) {
  const CYCLES = 200, gaps = [];
  box.api.script = ({ step, receivedAt }) => {
    if (step) gaps.push(receivedAt - box.api.answeredAt);
    return step < CYCLES ? [use("report", { page: step })] : { content: DONE, delayMs: 50 }; // time to read the memory
  };
  const { mb } = await run({ mcpServers: shop(box, { report }), maxSteps: CYCLES + 1 });
  assert.equal(box.ledger().length, CYCLES);
  return { "Loop: ms a cycle": median(gaps), "Loop: peak MB": mb };
}

/** The blocks of a tool search that finds the tool and four more, as Claude must make before it calls a deferred one. */
function searchFor(wanted, { tools }, step) {
  const deferred = tools.filter(({ defer_loading }) => defer_loading).map(({ name }) => name), id = `srvtoolu_${step}`;
  if (!deferred.length) return [];
  const found = [deferred.find((name) => name.endsWith(wanted)), ...deferred.slice(10 * step, 10 * step + 4)];
  const tool_references = found.map((tool_name) => ({ type: "tool_reference", tool_name }));
  return [
    { type: "server_tool_use", id, name: "tool_search_tool_bm25", input: { query: wanted } },
    { type: "tool_search_tool_result", tool_use_id: id, content: { tool_references } },
  ];
}

async function tokens(box, run) {
  const CYCLES = 12, used = ["sales", "stock", "staff"], bodies = [];
  box.api.script = ({ step, body }) => {
    const wanted = used[step % used.length];
    bodies.push(body);
    return step < CYCLES ? [...step < used.length ? searchFor(wanted, body, step) : [], use(wanted)] : DONE;
  };
  const tools = { ...manyTools(147), ...Object.fromEntries(used.map((name) => [name, report])) };
  await run({ mcpServers: shop(box, tools), fullHistory: true });
  assert.equal(box.ledger().length, CYCLES);
  return { "Billed input tokens": billedTokens(bodies) };
}

const batch = (rows) => async (box, run) => {
  box.replies([use("lookup", { id: "O1" })], [use("refund", { id: "O1" })]);
  const mcpServers = shop(box, { lookup: { read: true }, refund: {} });
  const { ms, mb } = await run({ mcpServers, prompts: range(rows).map((n) => `Triage ticket ${n}`), parallel: 32 });
  assert.deepEqual([box.api.count, box.ledger().length], [3 * rows, 2 * rows]);
  return { [`Batch of ${rows}: ms a row`]: ms / rows, [`Batch of ${rows}: peak MB`]: mb };
};

export const WORKLOADS = [
  { name: "start", rounds: 21, measure: start },
  { name: "job", rounds: 5, measure: job },
  { name: "distant", rounds: 3, measure: distant },
  { name: "loop", rounds: 5, measure: loop },
  { name: "tokens", rounds: 1, measure: tokens },
  { name: "batch", rounds: 3, measure: batch(500), only: /toolloop|anthropic/ },
  { name: "batch", rounds: 3, measure: batch(5000), only: /toolloop|anthropic/ },
];
