// An eval's report, in words.
import type { CaseScore, Change, EvalReport } from "../../eval/report.ts";
import type { Score } from "../../eval/statistics.ts";
import { dollars, indent, percent, table } from "../format.ts";
import type { TestCase } from "../junit.ts";

/** Gives the command that shows a trial, if there is one. */
type HowToSee = (sessionId: string) => string | undefined;

const outOf = ({ passed, trials }: Score): string => `${passed}/${trials}`;

/** Trials that failed alike are told once. */
function failuresOf({ failures }: CaseScore, howToSee: HowToSee): string {
  const alike = new Map<string, string[]>();
  for (const { reasons, session_id } of failures) {
    alike.set(reasons.join("\n"), [...alike.get(reasons.join("\n")) ?? [], session_id]);
  }
  return [...alike].flatMap((
    [reasons, ids],
  ) => [reasons, ...ids.flatMap((id) => howToSee(id) ?? []).map((line) => indent(line))]).join("\n");
}

function describeChange({ name, model, before, after, within_noise }: Change): string[] {
  const direction = after.passed / after.trials > before.passed / before.trials ? "better" : "worse";
  return [
    name ?? "All cases",
    model,
    `${outOf(before)} → ${outOf(after)}`,
    within_noise ? "within the noise" : direction,
  ];
}

export function describeEval({ models, cases, changes }: EvalReport, howToSee: HowToSee): string {
  const failed = cases.filter(({ failures }) => failures.length)
    .map((score) =>
      `✗ ${score.name}, on ${score.model}: ${outOf(score)} passed\n${indent(failuresOf(score, howToSee))}`
    );
  const rows = models.map((score) => [
    score.model,
    `${outOf(score)} ${percent(score.passed / score.trials)}`,
    score.interval.map(percent).join(" to "),
    dollars(score.total_cost_usd),
    score.mean_turns.toFixed(1),
  ]);
  const comparison = changes &&
    `Against the baseline:\n${indent(table(changes.map(describeChange)).join("\n") || "No pass rate has changed.")}`;
  const scores = table([["MODEL", "PASSED", "95% INTERVAL", "COST", "MEAN TURNS"], ...rows]).join("\n");
  return [...failed, comparison, scores].filter(Boolean).join("\n\n");
}

export function testCasesOf({ cases }: EvalReport, minPass: number, howToSee: HowToSee): TestCase[] {
  return cases.map((score) => ({
    name: `${score.name} (${score.model})`,
    failure: score.passed / score.trials < minPass
      ? `${outOf(score)} passed\n${failuresOf(score, howToSee)}`
      : undefined,
  }));
}
