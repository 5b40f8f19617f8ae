// What a TypeScript user writes. It is only checked, never run.
import { z } from "zod";
import * as toolloop from "../../mod.ts";
import { type ScriptedModel, scriptedModel } from "../../testing.ts";

const { Agent, Chat, evaluate, PostgresStore, replay, tool } = toolloop;

const double = tool({ name: "double", description: "", input: z.object({ n: z.number() }), run: ({ n }) => 2 * n });
// @ts-expect-error: the schema types the input
tool({ name: "wrong", description: "", input: z.object({ n: z.number() }), run: ({ n }) => n.length });

const client: ScriptedModel = scriptedModel([
  "Hello",
  { call: "double", input: { n: 1 } },
  ({ messages }) => `${messages.length}`,
]);
const store: toolloop.Store = new PostgresStore("postgres://db.example/shop");
const rules: toolloop.Rule[] = [{ limit: "double", max: 1, per: "day" }];
const approve: toolloop.Approve = ({ input }: toolloop.PendingCall): toolloop.Verdict => ({ input, by: "desk" });
const options: toolloop.AgentOptions = { tools: [double], client, store, rules, approve, effort: "low" };
// @ts-expect-error: a setting has only its own values
new Agent({ effort: "lots" });
// @ts-expect-error: a store cannot be opened in a constructor
new Chat({ store });

await using agent = await Agent.load("desk.md", options);
const { structured_output } = await agent.run("Go", { key: "k", schema: z.object({ urgent: z.boolean() }) });
export const urgent: boolean | undefined = structured_output?.urgent;
export const waiting: toolloop.WaitingCall[] = (await agent.chat({ vars: { id: 1 } })).waiting;
export const rows: toolloop.RowResult[] = await Array.fromAsync(agent.batch([{ id: 1 }], { parallel: 8 }));
export const scores: toolloop.EvalReport = await evaluate(agent, "cases.yaml", { repeat: 5 });
export const differences: toolloop.Difference[] = (await replay("a.jsonl", { tools: [double] })).differences;
export const judgement: toolloop.Judgement = await agent.judge("double", { n: 1 });
