// The same loop, as a Restate workflow.
import {
  handlers,
  TerminalError,
  workflow,
  type WorkflowContext,
  type WorkflowSharedContext,
} from "@restatedev/restate-sdk";
import { z } from "zod";
import { outcomeOf, usageError } from "../base/outcome.ts";
import { Conversation } from "../loop/conversation.ts";
import type { Entry } from "../loop/events.ts";
import { type Result, resultOf } from "../loop/result.ts";
import { newState } from "../loop/state.ts";
import { describeIssues } from "../tools/functions.ts";
import { type Job, keyOf, type Page, readPages, type Settlement, type Status, WORKFLOW } from "./protocol.ts";
import { journalKey, type Live, Steps } from "./steps.ts";

const PAGE_CHARS = 2_000_000;

/** What only a worker may decide. */
export interface Policy {
  allow: string[];
  deny: string[];
  defaultModel?: string;
}

const count = z.int().positive().optional();
const JobShape = z.strictObject({
  prompt: z.string().optional(),
  settings: z.strictObject({
    model: z.string().optional(),
    system: z.string().optional(),
    maxTokens: count,
    effort: z.enum(["low", "medium", "high", "xhigh", "max"]).optional(),
    maxResultChars: count,
    deny: z.array(z.string()).optional(),
  }).optional(),
  schema: z.record(z.string(), z.unknown()).optional(),
  maxSteps: z.int().nonnegative().optional(),
  maxBudgetUsd: z.number().nonnegative().optional(),
  timeoutMs: z.number().positive().max(2 ** 31 - 2).optional(),
}) satisfies z.ZodType<Job>;
const SettlementShape = z.strictObject({
  round: z.int(),
  verdict: z.union([z.boolean(), z.strictObject({ reject: z.string() })]),
  calls: z.array(z.string()).optional(),
}) satisfies z.ZodType<Settlement>;

function checked<T>(shape: z.ZodType<T>, given: unknown): T {
  const { data, error } = shape.safeParse(given);
  if (error) throw usageError(`The worker refuses this job: ${describeIssues(error.issues)}`);
  return data;
}

const shared = {
  status: (ctx: WorkflowSharedContext): Promise<Status | null> => ctx.get<Status>("status"),

  /** Waits for a round to end. */
  result: (ctx: WorkflowSharedContext, round: number): Promise<Result> => ctx.promise<Result>(`result.${round}`).get(),

  /** A promise that nobody awaits yet can still be resolved, which would approve a call before it is made. */
  async decide(ctx: WorkflowSharedContext, given: Settlement): Promise<void> {
    const status = await ctx.get<Status>("status"), { data } = SettlementShape.safeParse(given);
    const waits = data && status?.phase === "waiting" && status.round === data.round &&
      (data.calls ?? []).every((id) => status.waiting!.includes(id));
    if (!waits) throw new TerminalError("That call is not waiting for a decision.", { errorCode: 409 });
    await ctx.promise<Settlement>(`decision.${data.round}`).resolve(data);
  },

  /** The journal's text from part `from` on, a page at a time. */
  async journal(ctx: WorkflowSharedContext, from: number): Promise<Page> {
    let text = "";
    for (let part = from;; part++) {
      if (text.length > PAGE_CHARS) return { text, next: part };
      const more = await ctx.get<string>(journalKey(part));
      if (more === null) return { text };
      text += more;
    }
  },
};

/** A conversation's earlier runs come from Restate, never from the client, which could forge a decision. */
function pastOf(ctx: WorkflowContext, id: string, runs: number): Promise<Entry[]> {
  type Handlers = typeof shared & { run(ctx: WorkflowContext): Promise<void> };
  return readPages(runs, async (run, from) => {
    const earlier = ctx.workflowClient<Handlers>({ name: WORKFLOW }, keyOf(id, run));
    if (from || (await earlier.status())?.phase === "ended") return await earlier.journal(from);
    throw usageError(`An earlier run of ${id} has not ended, or has expired.`);
  });
}

export function toolloopWorkflow(live: Live, policy: Policy): ReturnType<typeof workflow> {
  async function run(ctx: WorkflowContext, given: Job): Promise<void> {
    let round = 0;
    const publish = (result: Result) => {
      const waiting = result.exit_code === 5 ? result.waiting_calls.map(({ id }) => id) : undefined;
      ctx.set<Status>("status", { phase: waiting ? "waiting" : "ended", round, waiting });
      return ctx.promise<Result>(`result.${round}`).resolve(result);
    };
    ctx.set<Status>("status", { phase: "running", round });
    let conversation: Conversation, job: Job;
    const steps = new Steps(ctx, live);
    try {
      const [, id, number] = /^([\w-]+)\.(\d{1,4})$/.exec(ctx.key) ?? [];
      if (!id) throw usageError("A workflow's key must be a conversation's id, a dot, and the number of the run.");
      job = checked(JobShape, given);
      // Stored, so that a worker with other settings can take over this run and still retrace it.
      const { allow, deny, defaultModel } = await ctx.run("policy", () => policy);
      const setup = {
        id,
        home: "cluster" as const,
        ports: steps.ports,
        past: await pastOf(ctx, id, Number(number)),
        defaultModel,
      };
      conversation = new Conversation(setup, { ...job.settings, allow, deny: [...deny, ...job.settings?.deny ?? []] });
    } catch (error) {
      return await publish(resultOf(newState(), outcomeOf(error), 0));
    }

    const { prompt, schema, maxSteps, maxBudgetUsd, timeoutMs } = job;
    let decision: Settlement | undefined;
    for (;; round++) {
      const signal = await steps.begin(timeoutMs);
      const result = await conversation.run(decision ? undefined : prompt, {
        schema,
        maxSteps,
        maxBudgetUsd,
        decision,
        signal,
      });
      steps.save();
      await publish(result);
      if (result.exit_code !== 5) return;
      decision = await ctx.promise<Settlement>(`decision.${round}`).get();
      ctx.set<Status>("status", { phase: "running", round: round + 1 });
    }
  }

  // Without this, the whole journal travels with every call. Only the handler that reads it wants that.
  const { status, decide, result, journal } = shared, lazy = { enableLazyState: true };
  return workflow({
    name: WORKFLOW,
    handlers: {
      run: handlers.workflow.workflow(lazy, run),
      status: handlers.workflow.shared(lazy, status),
      decide: handlers.workflow.shared(lazy, decide),
      result: handlers.workflow.shared(lazy, result),
      journal,
    },
    // A step that outlasts the abort timeout is run again, so that must be above the longest request or call.
    options: { workflowRetention: { days: 30 }, journalRetention: { days: 1 }, abortTimeout: { hours: 2 } },
  }) as ReturnType<typeof workflow>;
}
