// An eval's figures, and how they differ from an earlier one's.
import { fieldsOf, isString, type JsonObject } from "../base/json.ts";
import { usageError } from "../base/outcome.ts";
import { chanceOf, intervalOf, type Score } from "./statistics.ts";
import type { Graded } from "./trial.ts";

export interface ModelScore extends Score {
  model: string;
  interval: [low: number, high: number];
  total_cost_usd: number | null;
  mean_turns: number;
}

export interface CaseScore extends Score {
  name: string;
  model: string;
  failures: { session_id: string; reasons: string[] }[];
}

export interface Change {
  /** Null for all of a model's cases together. */
  name: string | null;
  model: string;
  before: Score;
  after: Score;
  /** A difference this large would come by chance one time in twenty, or more often. */
  within_noise: boolean;
}

export interface EvalReport {
  models: ModelScore[];
  cases: CaseScore[];
  /** With a baseline: each pass rate that differs from it. */
  changes?: Change[];
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

const totalOf = (scores: Score[]): Score => ({
  passed: sum(scores.map(({ passed }) => passed)),
  trials: sum(scores.map(({ trials }) => trials)),
});

export function scoresOf(
  models: string[],
  names: string[],
  graded: { model: string; name: string; result: Graded }[],
): Pick<EvalReport, "models" | "cases"> {
  const cases = new Map(
    models.flatMap((model) =>
      names.map((name) => [`${model} ${name}`, { name, model, passed: 0, trials: 0, failures: [] } as CaseScore])
    ),
  );
  for (const { model, name, result: { failures, session_id } } of graded) {
    const score = cases.get(`${model} ${name}`)!;
    score.trials++;
    if (failures.length) score.failures.push({ session_id: session_id!, reasons: failures });
    else score.passed++;
  }
  return {
    models: models.map((model) => {
      const results = graded.filter((trial) => trial.model === model).map(({ result }) => result);
      const costs = results.map(({ total_cost_usd }) => total_cost_usd);
      const score = totalOf([...cases.values()].filter((one) => one.model === model));
      return {
        model,
        ...score,
        interval: intervalOf(score),
        total_cost_usd: costs.includes(null) ? null : Number(sum(costs as number[]).toFixed(8)),
        mean_turns: sum(results.map(({ num_turns }) => num_turns)) / (results.length || 1),
      };
    }),
    cases: [...cases.values()],
  };
}

export function baselineOf(given: JsonObject, source: string): CaseScore[] {
  const isScore = (score: unknown) => isString(fieldsOf(score).name) && Number.isInteger(fieldsOf(score).trials);
  if (Array.isArray(given.cases) && given.cases.every(isScore)) return given.cases;
  throw usageError(`${source} is not an eval's report. Save one from its JSON output.`);
}

/** A baseline of one model stands for any model, so that one can be tried against another. */
export function changesFrom(baseline: CaseScore[], { models, cases }: Pick<EvalReport, "models" | "cases">): Change[] {
  const hasOneModel = new Set(baseline.map(({ model }) => model)).size === 1;
  const change = (name: string | null, model: string, earlier: Score[], later: Score[]): Change[] => {
    const [before, after] = [totalOf(earlier), totalOf(later)];
    const isSame = before.passed * after.trials === after.passed * before.trials;
    return isSame ? [] : [{ name, model, before, after, within_noise: chanceOf(before, after) >= 0.05 }];
  };
  return models.flatMap(({ model }) => {
    const pairs = cases.filter((score) => score.model === model).flatMap((after) => {
      const before = baseline.find((score) => score.name === after.name && (hasOneModel || score.model === model));
      return before ? [{ before, after }] : [];
    });
    if (!pairs.length) {
      throw usageError(`The baseline has none of these cases on ${model}, so there is nothing to compare.`);
    }
    return [
      ...pairs.flatMap(({ before, after }) => change(after.name, model, [before], [after])),
      ...change(null, model, pairs.map(({ before }) => before), pairs.map(({ after }) => after)),
    ];
  });
}
