// Asks live models about each case, with today's tools and rules, as a batch of trials.
import { rmSync } from "node:fs";
import { join } from "node:path";

import type { Agent } from "../agent.ts";
import { unlessAborted } from "../base/abort.ts";
import { sha256 } from "../base/hash.ts";
import { isString } from "../base/json.ts";
import { wholeNumber } from "../base/kinds.ts";
import { ToolloopError, usageError } from "../base/outcome.ts";
import { variablesIn } from "../base/template.ts";
import { plural } from "../base/text.ts";
import { Ledger, type Task } from "../batch/ledger.ts";
import { Pool, type PoolOptions } from "../batch/pool.ts";
import { DEFAULTS, within } from "../definition.ts";
import type { Result } from "../loop/result.ts";
import { makeLogFolder } from "../store/files/folder.ts";
import { readObject } from "../system/files.ts";
import { userFile } from "../system/home.ts";
import { checkedTools } from "../tools/direct.ts";
import type { Wiring } from "../wiring.ts";
import { type Case, checkCases, readCases } from "./cases.ts";
import { baselineOf, changesFrom, type EvalReport, scoresOf } from "./report.ts";
import { type Graded, runTrial } from "./trial.ts";

export interface EvalOptions extends Omit<PoolOptions, "maxErrors"> {
  /** By default, the agent's own. */
  models?: string[];
  /** Trials of each case on each model. */
  repeat?: number;
  judgeModel?: string;
  /** An earlier report, or its JSON file. */
  baseline?: EvalReport | string;
  /** Is given the pool before it starts, to watch its progress. */
  onStart?(pool: Pool<Task>): void;
}

interface Trial extends Task {
  testCase: Case;
  model: string;
}

/** Where the trials so far are noted. The same eval again finds them, and any change makes another eval. */
function stateFile({ store, options }: Wiring, terms: unknown): string | undefined {
  if (!store) return undefined;
  const settings = within(options, "conversation", "run");
  const name = `${sha256(JSON.stringify([terms, settings, options.prompt, options.allow])).slice(0, 32)}.state`;
  return join(makeLogFolder(options.logDir ?? userFile("cache"), "evals"), name);
}

export async function runEval(agent: Agent, paths: string | string[], options: EvalOptions = {}): Promise<EvalReport> {
  const { wiring } = agent;
  const { repeat = 1, baseline: earlier, signal = new AbortController().signal } = options;
  const cases = readCases([paths].flat());
  const baseline = isString(earlier) ? baselineOf(readObject(earlier, "The baseline"), earlier) : earlier?.cases;
  const { claude } = wiring;
  const given = options.models?.length ? options.models : [wiring.model];
  const models = [...new Set(given.map(claude.resolve))];
  const names = cases.map(({ name }) => name);
  if (wholeNumber(1).problemWith(repeat)) throw usageError("The repeat option must be a whole number, 1 or more.");
  if (options.economy && !wiring.store) throw usageError("The economy option needs the record. Turn logging on.");
  if (baseline) changesFrom(baseline, scoresOf(models, names, [])); // refuses a wrong one before anything is spent
  for (const testCase of cases) checkIsWhole(testCase, wiring);
  const { toolset } = await unlessAborted(checkedTools(wiring), signal);
  checkCases(cases, toolset);

  const judge = claude.resolve(options.judgeModel ?? DEFAULTS.model);
  const trials = models.flatMap((model) =>
    cases.flatMap((testCase) =>
      Array.from(
        { length: repeat },
        (_, at): Trial => ({ id: `${model} ${testCase.name} ${at + 1}`, hash: "", testCase, model }),
      )
    )
  );
  const file = stateFile(wiring, [
    cases.map(({ source }) => source),
    models,
    repeat,
    judge,
    toolset,
    !!options.economy,
  ]);
  const ledger = Ledger.open(file, "This eval");
  try {
    if (!ledger.id) await ledger.begin({});
    const pool = new Pool<Trial>(trials, {
      ledger,
      claude,
      run: ({ testCase, model }, job) => runTrial(agent, testCase, { model, judge }, job),
    }, options);
    const results = new Map<string, Result>();
    options.onStart?.(pool as Pool<Task>);
    for await (const [{ id }, result] of pool.run()) results.set(id, result);

    const all = trials.map(({ id, model, testCase }) => ({
      model,
      name: testCase.name,
      result: (results.get(id) ?? pool.resultOf(id)) as Graded,
    }));
    const unfinished = all.filter(({ result }) => !result.failures);
    if (unfinished.length) {
      const failure = { kind: "failed", message: `A trial could not be run: ${unfinished[0].result.error}` } as const;
      const { kind, message } = pool.stopped ?? failure;
      const done = `${all.length - unfinished.length} of ${plural(all.length, "trial")} are done`;
      throw new ToolloopError(kind, `${message} ${done}, and the same eval again goes on from there.`);
    }
    if (file) rmSync(file); // the next eval asks afresh
    const scores = scoresOf(models, names, all);
    return { ...scores, changes: baseline && changesFrom(baseline, scores) };
  } finally {
    ledger.close();
  }
}

/** A case with no prompt takes the agent's own, and must have each variable that the job needs. */
function checkIsWhole({ prompt, vars = {}, place }: Case, wiring: Wiring): void {
  const template = wiring.options.prompt;
  if (prompt === undefined && template === undefined) {
    throw usageError(`${place}: this case has no prompt, and the agent has none for its vars.`);
  }
  const missing = variablesIn([prompt === undefined && template, wiring.fixedArguments]).find((name) =>
    !Object.hasOwn(vars, name)
  );
  if (missing) throw usageError(`${place}: the agent needs the variable "${missing}". Add it to this case's vars.`);
}
