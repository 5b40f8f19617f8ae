// What one run is to do. A run that cannot work is refused here, before anything is recorded.
import { type Awaitable, unlessAborted } from "./base/abort.ts";
import { textOf } from "./base/content.ts";
import { type JsonObject, sameJson } from "./base/json.ts";
import { messageOf, ToolloopError, usageError } from "./base/outcome.ts";
import { scrubBlocks } from "./base/secrets.ts";
import type { Schema } from "./base/standard_schema.ts";
import { fill } from "./base/template.ts";
import { checkSettings, DEFAULTS } from "./definition.ts";
import { Budget } from "./loop/budget.ts";
import type { EventOf, Header, Output, Settings } from "./loop/events.ts";
import { next } from "./loop/next.ts";
import type { Check } from "./loop/output.ts";
import type { Gate } from "./loop/ports.ts";
import type { Recorder } from "./loop/recorder.ts";
import { whyDiscard } from "./loop/recovery.ts";
import type { Hooks, Run } from "./loop/run.ts";
import type { State } from "./loop/state.ts";
import { checkIsSamePrompt, type Opening } from "./opening.ts";
import type { Prompt, RunOptions } from "./options.ts";
import { gateOf } from "./rules/gate.ts";
import { checkRules, describeRule, type Rule, rulesOf } from "./rules/rule.ts";

export interface Planning {
  opening: Opening;
  recorder: Recorder;
  settings: Settings;
  /** The rules that this process was given, as against those that the conversation has kept. */
  givenRules: Rule[];
}

export interface Plan {
  run: Run;
  /** Absent when the conversation's unfinished job goes on. */
  prompt?: EventOf<"prompt">;
  check?: Check;
}

/** A throw from the caller's own code. It is never taken for a fault of the network, and keeps its stack. */
export class HookError extends ToolloopError {
  constructor(hook: string, cause: unknown) {
    super("failed", `The ${hook} hook threw: ${messageOf(cause)}`, { cause });
  }
}

export function gateFor({ opening: { header, trusting }, settings, givenRules }: Planning): Promise<Gate> {
  const allowing = givenRules.filter((rule) => rule.allow !== undefined);
  return gateOf({ rules: [...rulesOf(settings), ...allowing], agent: header.agent, trusting });
}

async function promptOf(
  { opening, recorder: { state } }: Planning,
  given: Prompt | undefined,
  { once, decision }: RunOptions,
): Promise<Pick<EventOf<"prompt">, "text" | "content"> | undefined> {
  const { definition: { prompt: template }, ports: { tools: { scrub } }, header } = opening;
  const isBegun = state.prompts.length > 0;
  const usesTemplate = template !== undefined && (!isBegun || once && !decision);
  const prompt = given ?? (usesTemplate ? fill(template, state.id ? state.vars : header.vars ?? {}) : undefined);
  if (prompt === undefined && isBegun) return undefined;

  const content = Array.isArray(prompt)
    ? scrubBlocks((await import("./tools/media.ts")).checkedPrompt(prompt), scrub)
    : undefined;
  const text = content ? textOf(content, "\n\n") : scrub(prompt as string ?? "");
  if (content ? !content.length : !text.trim()) throw usageError("The prompt is empty.");
  if (!once || !isBegun) return { text, content };
  return void checkIsSamePrompt(state, content ?? text);
}

async function outputFor(
  { opening, recorder: { state } }: Planning,
  isNew: boolean,
  given?: Schema | JsonObject,
): Promise<{ output?: Output; check?: Check }> {
  const own = opening.definition.output as Schema | JsonObject | undefined;
  const kept = isNew ? undefined : state.job.output?.schema;
  if (!(given ?? (isNew ? own : kept))) return {};
  const { checkOf, outputOf } = await import("./loop/output.ts");
  // A job that goes on keeps its schema. The agent's own can stand in when it is the same, for zod's transforms.
  const schema = given ?? (own && (isNew || sameJson(outputOf(own).schema, kept)) ? own : kept!);
  return { output: outputOf(schema), check: await checkOf(schema) };
}

function checkLimits({ opening: { ports, header }, settings }: Planning, budget: Budget): void {
  const unpriced = [settings.model, settings.fallbackModel].find((model) =>
    model && !ports.model.traits(model).mostUsd
  );
  if (budget.isLimited && unpriced) {
    throw usageError(`A budget needs a price, and none is known for ${unpriced}. Give one with the prices setting.`);
  }
  if (!ports.counts && header.home !== "trial" && header.home !== "replay") checkNeedsNoCounts(settings.rules, header);
}

/** A limit that cannot be kept is refused, never ignored. */
export function checkNeedsNoCounts(rules: Rule[] = [], { home, batch }: Pick<Header, "home" | "batch">): void {
  const shared = rules.find(({ per }) => per === "day" || per === "batch" && batch);
  if (!shared) return;
  const remedy = home === "cluster"
    ? "a store that all the workers share. Give each of them the store setting"
    : "the record, and this run keeps none. Turn logging on";
  throw usageError(`The rule "${describeRule(shared)}" is counted in ${remedy}.`);
}

function guardedHooks(
  { approve, contFunc, onText, onDiscard, onProgress }: Hooks,
  { state }: Recorder,
  stop: AbortController,
): Hooks {
  const awaited = <Args extends unknown[], T>(name: string, hook?: (...args: Args) => Awaitable<T>) =>
    hook && (async (...args: Args) => {
      try {
        return await hook(...args);
      } catch (error) {
        throw new HookError(name, error);
      }
    });
  // These are called from inside a stream, so a throw must reach the loop through its signal.
  const streamed = <Args extends unknown[]>(name: string, hook?: (...args: Args) => void) => (...args: Args) => {
    try {
      if (!stop.signal.aborted) hook?.(...args);
    } catch (error) {
      stop.abort(new HookError(name, error));
    }
  };
  let spokeIn: unknown;
  const say = streamed("onText", onText);
  return {
    approve: awaited("approve", approve),
    contFunc: awaited("contFunc", contFunc),
    onText: onText && ((delta) => {
      spokeIn = state.request;
      say(delta);
    }),
    onDiscard: streamed("onDiscard", () => spokeIn === state.request && onDiscard?.()),
    onProgress,
  };
}

/** The rules are checked against the first list of each run, and a guess at the list must pass that check too. */
function toolsFor(
  { opening, recorder, givenRules }: Planning,
  signal: AbortSignal,
): Pick<Run, "liveTools" | "guessTools"> {
  const { tools } = opening.ports;
  let isChecked = false;
  return {
    async liveTools() {
      opening.onColdStart?.();
      const toolset = await unlessAborted(tools.list(), signal);
      if (!isChecked) {
        for (const text of checkRules(toolset, givenRules)) {
          recorder.record({ type: "warning", text });
        }
      }
      isChecked = true;
      return toolset;
    },
    guessTools() {
      const toolset = tools.remembered?.();
      try {
        if (toolset) checkRules(toolset, givenRules);
        return toolset;
      } catch {
        return undefined;
      }
    },
  };
}

/** Caching a first request costs a quarter more, which is lost when Claude has no tool that could lead to a second. */
const expectsAnother = ({ tools, prompts, job }: State): boolean =>
  tools.size > 0 || prompts.length > 1 || job.replies > 0;

export async function planRun(
  planning: Planning,
  given: Prompt | undefined,
  options: RunOptions & { readsAhead?: boolean },
  stop: AbortController,
  signal: AbortSignal,
): Promise<Plan> {
  const { opening, recorder } = planning;
  const { definition, ports, header } = opening;
  const { state } = recorder;
  const { maxSteps = definition.maxSteps ?? DEFAULTS.maxSteps, maxBudgetUsd = definition.maxBudgetUsd, contFunc } =
    options;
  const budget = maxBudgetUsd instanceof Budget ? maxBudgetUsd : new Budget(maxBudgetUsd);
  checkSettings({ maxSteps, maxBudgetUsd: budget.limitUsd, timeoutMs: options.timeoutMs });
  checkLimits(planning, budget);
  fill(opening.fixedArguments, state.id ? state.vars : header.vars ?? {});

  const prompt = await promptOf(planning, given, options);
  if (prompt && options.decision && state.prompts.length) {
    throw usageError("Settle the waiting calls first, then send the new prompt.");
  }
  const { output, check } = await outputFor(planning, prompt !== undefined, options.schema);
  const run: Run = {
    ...guardedHooks({ ...opening.hooks, contFunc }, recorder, stop),
    ...toolsFor(planning, signal),
    traits: (model) => ports.model.traits(model),
    gate: await gateFor(planning),
    maxSteps,
    firstRound: 0,
    budget,
    problemWith: check && ((answer) => check(answer).problem),
    signal,
    writeSignal: options.finishWrites ? new AbortController().signal : signal,
    decider: opening.decider,
    cachesHistory: opening.cachesHistory ?? expectsAnother,
    readsAhead: !!options.readsAhead && !contFunc,
    next,
    whyDiscard,
  };
  return { run, check, prompt: prompt && { type: "prompt", ...prompt, output } };
}
