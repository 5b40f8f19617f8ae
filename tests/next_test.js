// `next` on its own: from the events so far to the one step that is due.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Budget } from "../core/loop/budget.ts";
import { fold } from "../core/loop/fold.ts";
import { next } from "../core/loop/next.ts";
import { gateOf } from "../core/rules/gate.ts";

const offered = (name, readOnly) => ({
  definition: { name, input_schema: { type: "object", properties: { n: { type: "number" } } } },
  readOnly,
});
const on = (origin) => ({
  tools: [offered("look", true), { ...offered("pay", false), server: "bank" }],
  origins: { bank: origin },
});
const START = [
  { type: "session", id: "s", version: 2 },
  { type: "settings", settings: { model: "m", maxResultChars: 1000, deny: [] } },
  { type: "prompt", text: "Go" },
  { type: "tools", toolset: on("staging"), search: false },
];

const call = (id, name, input = {}) => ({ type: "tool_use", id, name, input });
const REQUEST = { type: "request", cycle: 1, attempt: 1 };
const replied = (content, stop_reason = "tool_use", input_tokens = 10) => [
  REQUEST,
  { type: "response", costUsd: 0, message: { role: "assistant", content, stop_reason, usage: { input_tokens } } },
];
const answered = (stop_reason = "end_turn") => replied([{ type: "text", text: "Done" }], stop_reason);
const failed = (failure) => [REQUEST, { type: "response", costUsd: 0, failure: { message: "No", ...failure } }];
const sent = (id, name) => ({ type: "tool_call", id, name, write: name === "pay" });
const result = (id, name, status = "ok") => ({ type: "tool_result", id, name, status, content: [] });
const approved = (id) => ({ type: "decision", id, name: "pay", verdict: "once", how: "flag", by: "desk" });
const held = (id, why) => ({ type: "hold", id, name: "pay", ticket: id, why, reason: "is held" });
const paused = (id) => ({ type: "end", outcome: { kind: "waiting" }, waiting: [id] });

/** The step in a few words. */
async function stepAfter(events, { rules = [], ...terms } = {}) {
  const state = fold([...START, ...events.flat()].map((event) => ({ at: 0, ...event })));
  const traits = () => ({ window: 1000, maxOutput: 64_000 });
  const step = next(state, {
    traits,
    gate: await gateOf({ rules }),
    maxSteps: 20,
    firstRound: 0,
    budget: new Budget(),
    ...terms,
  });
  if (step.do === "run") return `${step.write ? "write" : "read"} ${step.calls.map(({ id }) => id)}`;
  if (step.do === "decide") return `ask ${step.call.id}: ${step.call.hold.why}`;
  if (step.do === "record") return `record ${step.event.status ?? step.event.type}`;
  if (step.do === "end") return `end ${step.outcome.kind}`;
  return step.summarises ? "summarise" : `request${step.afterMs ? ` after ${step.afterMs}` : ""}`;
}

const ALLOWED = { rules: [{ allow: "pay" }] };
const MIXED = replied([call("a", "look"), call("b", "look"), call("c", "pay"), call("d", "look")]);
const READ = [result("a", "look"), result("b", "look")];
const PAY = replied([call("a", "pay")]);
const TWINS = replied([call("a", "pay"), call("b", "pay")]);
const round = (id, tokens) => [...replied([call(id, "look")], "tool_use", tokens), result(id, "look")];
const checked = (
  done,
) => [
  PAY,
  sent("a", "pay"),
  result("a", "pay", "unknown"),
  { type: "checked", id: "a", done },
  replied([call("b", "pay")]),
];
const ALWAYS = [PAY, { ...approved("a"), verdict: "always", origin: "staging" }, result("a", "pay")];

const CASES = {
  "a prompt is sent": [[], "request"],
  "an answer ends the run": [[answered()], "end success"],
  "neighbouring reads go together, up to a write": [[MIXED], "read a,b", ALLOWED],
  "a write goes alone": [[MIXED, READ], "write c", ALLOWED],
  "a write that no rule allows waits": [[MIXED, READ], "ask c: write"],
  "an approved write runs": [[PAY, approved("a")], "write a"],
  "a rejected write does not": [[PAY, { ...approved("a"), verdict: "no" }], "record rejected", ALLOWED],
  "a rule's yes does not outlast its run": [[PAY, { ...approved("a"), how: "rule" }], "ask a: write"],
  "a deny outlasts an approval": [[PAY, approved("a")], "record denied", { rules: [{ deny: "pay", when: "true" }] }],
  "a read that was cut short is made again": [[MIXED, sent("a", "look")], "read a,b"],
  "a write that was cut short is unknown": [[PAY, sent("a", "pay")], "record unknown", ALLOWED],
  "its twin waits, though it is allowed": [
    [TWINS, sent("a", "pay"), result("a", "pay", "unknown")],
    "ask b: repeat",
    ALLOWED,
  ],
  "and though it was approved before": [
    [TWINS, approved("a"), approved("b"), sent("a", "pay"), result("a", "pay", "unknown")],
    "ask b: repeat",
  ],
  "an unknown write is told at the end": [
    [PAY, sent("a", "pay"), result("a", "pay", "unknown"), answered()],
    "end unknown_outcome",
  ],
  "unless someone has checked it": [
    [PAY, sent("a", "pay"), result("a", "pay", "unknown"), { type: "checked", id: "a", done: true }, answered()],
    "end success",
  ],
  "a write that was found done still waits if it is asked for again": [checked(true), "ask b: repeat", ALLOWED],
  "one that was found not done runs": [checked(false), "write b", ALLOWED],
  "a read under a limit goes alone, so that each is counted": [[MIXED], "read a", {
    rules: [{ limit: "look", max: 1, per: "conversation" }],
  }],
  "always covers the next call": [[...ALWAYS, replied([call("b", "pay")])], "write b"],
  "but not on another server": [
    [...ALWAYS, { type: "tools", toolset: on("production") }, replied([call("b", "pay")])],
    "ask b: write",
  ],
  "a call that a limit held waits for an answer, even once there is room": [
    [PAY, held("a", "limit"), paused("a")],
    "ask a: limit",
    ALLOWED,
  ],
  "what a person was shown is not mended afterwards": [[
    replied([call("a", "pay", { n: "5" })]),
    held("a", "write"),
    paused("a"),
    approved("a"),
  ], "write a"],
  "each run has its own steps": [[round("x", 10), MIXED], "read a,b", { maxSteps: 1, firstRound: 1 }],
  "input is mended before the gate sees it": [[replied([call("a", "pay", { n: "5" })])], "record mend"],
  "a call in a cut-off reply never runs": [[replied([call("a", "pay")], "max_tokens")], "record not_run", ALLOWED],
  "a whole call under end_turn does": [[replied([call("a", "look")], "end_turn")], "read a"],
  "the step limit comes before the calls": [[MIXED], "end max_steps", { maxSteps: 0 }],
  "a spent budget stops a call": [[MIXED], "end max_budget", { budget: new Budget(1, 1) }],
  "but not an answer": [[answered()], "end success", { budget: new Budget(1, 1) }],
  "a passing failure is waited out": [[failed({ kind: "transient", retryInMs: 70 })], "request after 70"],
  "a lasting one ends the run": [[failed({ kind: "fatal" })], "end api_error"],
  "a paused turn goes on": [[answered("pause_turn")], "request"],
  "a wrong answer is sent back": [[answered()], "record nudge", { problemWith: () => "no" }],
  "a history with room is sent": [[round("a", 200), round("b", 500), round("c", 700)], "request"],
  "one that is nearly full is summarised first": [[round("a", 200), round("b", 500), round("c", 900)], "summarise"],
};

for (const [name, [events, expected, terms]] of Object.entries(CASES)) {
  test(name, async () => assert.equal(await stepAfter(events, terms), expected));
}
