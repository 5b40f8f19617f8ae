// The same loop, as a Restate workflow.
import {
  handlers,
  InvocationIdParser,
  TerminalError,
  workflow,
  type WorkflowContext,
  type WorkflowSharedContext,
} from "@restatedev/restate-sdk";
import process from "node:process";
import type { Agent } from "../agent.ts";
import { isObject, isString } from "../base/json.ts";
import { describeProblem, kind, listOf, oneOf, recordOf, TEXT, wholeNumber } from "../base/kinds.ts";
import { endingOf, outcomeOf, usageError } from "../base/outcome.ts";
import type { Chat } from "../chat.ts";
import { combine, type Definition, SETTING_NAMES, SETTINGS, within } from "../definition.ts";
import type { Entry } from "../loop/events.ts";
import { failedResult, type Result } from "../loop/result.ts";
import type { Vars } from "../loop/toolset.ts";
import type { Settlement } from "../options.ts";
import {
  type ClusterJob,
  keyOf,
  type Page,
  readPages,
  type RoundSettlement,
  type Status,
  WORKFLOW,
} from "./protocol.ts";
import { journalKey, type Live, Steps } from "./steps.ts";

const PAGE_CHARS = 2_000_000;

const ANYTHING = kind<unknown>("object", {}, "anything", () => true);
const TEXT_VALUES = kind<Vars>(
  "object",
  {},
  "an object of text values",
  (value) => isObject(value) && !Object.values(value).some((item) => typeof item === "object"),
);
const JOB_SETTINGS = Object.fromEntries(Object.entries(SETTINGS).filter(([, { scope }]) => scope !== "agent"));
const JOB = recordOf({
  prompt: ANYTHING,
  key: TEXT,
  vars: TEXT_VALUES,
  batch: recordOf({ id: TEXT, state: TEXT }),
  settings: recordOf(JOB_SETTINGS),
});
const SETTLEMENT = recordOf({
  round: wholeNumber(0),
  verdict: ANYTHING,
  calls: listOf(TEXT),
  by: TEXT,
  how: oneOf("flag", "hook"),
});

function checkJob(given: unknown): ClusterJob {
  const refuse = (why: string) => usageError(`The worker refuses this job: ${why}`);
  const problem = JOB.problemWith(given);
  if (problem) throw refuse(describeProblem(problem));
  const { settings = {} } = given as ClusterJob;
  if (settings.rules?.some((rule) => rule.allow !== undefined)) {
    throw refuse("only a worker's own rules can allow a write.");
  }
  const named = SETTING_NAMES.find((name) =>
    SETTINGS[name].form === "object" && isString((settings as Definition)[name])
  );
  if (named) throw refuse(`"${named}" must be an object. A job cannot name a file of the worker's.`);
  return given as ClusterJob;
}

const shared = {
  status: (ctx: WorkflowSharedContext): Promise<Status | null> => ctx.get<Status>("status"),

  /** A number that grows with each step. */
  steps: async (ctx: WorkflowSharedContext): Promise<number> => (await ctx.stateKeys()).length,

  /** Waits for a round to end. */
  result: (ctx: WorkflowSharedContext, round: number): Promise<Result> => ctx.promise<Result>(`result.${round}`).get(),

  /** A promise that nobody awaits yet can still be resolved, which would approve a call before it is made. */
  async decide(ctx: WorkflowSharedContext, given: RoundSettlement): Promise<void> {
    const status = await ctx.get<Status>("status");
    const waits = !SETTLEMENT.problemWith(given) && status?.phase === "waiting" && status.round === given.round &&
      (given.calls ?? []).every((id) => status.waiting!.includes(id));
    if (!waits) throw new TerminalError("That call is not waiting for a decision.", { errorCode: 409 });
    await ctx.promise<Settlement>(`decision.${given.round}`).resolve({ by: "someone", ...given });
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
    const status = from ? undefined : await earlier.status();
    if (status === null) throw usageError(`An earlier run of ${id} has expired.`);
    // A run that an operator killed never says that it has ended. This waits until Restate knows that it has.
    if (status && status.phase !== "ended") {
      await ctx.attach(InvocationIdParser.fromString(status.invocation)).then(() => {}, () => {});
    }
    return await earlier.journal(from);
  });
}

async function openOnCluster(ctx: WorkflowContext, agent: Agent, steps: Steps, job: ClusterJob): Promise<Chat> {
  const { wiring } = agent;
  const [, id, number] = /^([\w-]+)\.(\d{1,4})$/.exec(ctx.key) ?? [];
  if (!id) throw usageError("A workflow's key must be a conversation's id, a dot, and the number of the run.");
  // Stored, so that a worker with other settings can take over this run and still retrace it.
  const { defaultModel, name, ...own } = await ctx.run("policy", () => {
    const { allow, prompt, name } = wiring.options;
    return {
      ...within(wiring.options, "conversation", "run"),
      allow,
      prompt,
      name,
      defaultModel: process.env.ANTHROPIC_MODEL,
    };
  });
  const { timeoutMs: _, ...definition } = combine<Definition>(own, job.settings ?? {});
  return await agent.chat({ onEvent() {} }, {
    header: {
      id,
      agent: name,
      home: "cluster",
      ...wiring.tools.scrub({ key: job.key, vars: job.vars, batch: job.batch }),
    },
    ports: steps.ports,
    past: await pastOf(ctx, id, Number(number)),
    definition,
    defaultModel,
    onWait: (notice) => ctx.run("onWait", () => wiring.tellOfWait(notice).catch(() => {})),
  });
}

export function toolloopWorkflow(agent: Agent, live: Live): ReturnType<typeof workflow> {
  async function run(ctx: WorkflowContext, given: ClusterJob): Promise<void> {
    const invocation = ctx.request().id;
    const steps = new Steps(ctx, live);
    let round = 0;
    /** Gives whether the run waits for a decision. One that is refused, as a bad edit is, leaves it waiting. */
    async function publish(result: Result): Promise<boolean> {
      const waits = result.waiting_calls.length > 0 && ["waiting", "usage"].includes(endingOf(result));
      const waiting = waits ? result.waiting_calls.map(({ id }) => id) : undefined;
      ctx.set<Status>("status", { phase: waits ? "waiting" : "ended", round, invocation, waiting });
      await ctx.promise<Result>(`result.${round}`).resolve(result);
      return waits;
    }

    ctx.set<Status>("status", { phase: "running", round, invocation });
    let chat: Chat;
    try {
      chat = await openOnCluster(ctx, agent, steps, checkJob(given));
    } catch (error) {
      return void await publish(failedResult(outcomeOf(error)));
    }
    let decision: Settlement | undefined;
    for (;; round++) {
      const signal = await steps.begin(
        given.settings?.timeoutMs ?? await ctx.run("limit", () => agent.wiring.options.timeoutMs),
      );
      const result = await chat.run(decision ? undefined : given.prompt, { decision, signal });
      steps.save();
      if (!await publish(result)) return;
      decision = await ctx.promise<Settlement>(`decision.${round}`).get();
      ctx.set<Status>("status", { phase: "running", round: round + 1, invocation });
    }
  }

  // Without this, the whole journal travels with every call. Only the handler that reads it wants that.
  const { status, steps, decide, result, journal } = shared;
  const lazy = { enableLazyState: true };
  return workflow({
    name: WORKFLOW,
    handlers: {
      run: handlers.workflow.workflow(lazy, run),
      status: handlers.workflow.shared(lazy, status),
      steps: handlers.workflow.shared(lazy, steps),
      decide: handlers.workflow.shared(lazy, decide),
      result: handlers.workflow.shared(lazy, result),
      journal,
    },
    // A step that outlasts the abort timeout is run again, so that must be above the longest request or call.
    options: { workflowRetention: { days: 30 }, journalRetention: { days: 1 }, abortTimeout: { hours: 2 } },
  }) as ReturnType<typeof workflow>;
}
