import { ENDINGS } from "../../core/base/outcome.ts";
import { runEval } from "../../core/eval/evaluate.ts";
import { writeText } from "../../core/system/files.ts";
import { percent } from "../../core/views/format.ts";
import { junit } from "../../core/views/junit.ts";
import { describeEval, testCasesOf } from "../../core/views/terminal/eval.ts";
import { checkRoad, onlyWarnings, optionsFrom, withAgent } from "../agent.ts";
import type { Flags } from "../flags.ts";
import { keepCollectingGarbage } from "../memory.ts";
import { stopper } from "../signals.ts";
import { commandLine, recordFlags } from "../ui/hints.ts";
import { complain, print, screen, showProgress } from "../ui/report.ts";

type EvalFlags = Flags<"eval">;

export async function evaluate(flags: EvalFlags, paths: string[]): Promise<number> {
  // The flags' limits are on the whole eval. An agent file's are on each trial.
  const { model: models, maxBudgetUsd, timeoutMs, ...trialFlags } = flags;
  const { repeat, judgeModel, baseline, parallel, economy, minPass = 1 } = flags;
  const { signal } = stopper(timeoutMs);
  const options = await optionsFrom({ ...trialFlags, model: models?.[0] });
  return await withAgent({ ...options, ...onlyWarnings }, async (agent) => {
    await checkRoad(agent);
    await keepCollectingGarbage();
    const report = await runEval(agent, paths, {
      ...{ models, repeat, judgeModel, baseline, parallel, economy, maxBudgetUsd, signal },
      onStart: (pool) => showProgress(pool, "trial"),
    });
    screen.status();
    const howToSee = (id: string) =>
      flags.noLog ? undefined : commandLine(agent, "logs", "show", id, ...recordFlags(flags));
    if (flags.junit) writeText(flags.junit, junit("toolloop eval", testCasesOf(report, minPass, howToSee)));
    print(flags.format === "json" ? JSON.stringify(report) : describeEval(report, howToSee));

    const below = report.models.filter(({ passed, trials }) => passed / trials < minPass).map(({ model }) => model);
    if (below.length) {
      complain(
        `${below.join(" and ")} passed less than ${percent(minPass)} of the trials. --min-pass sets that share.`,
      );
    }
    return ENDINGS[below.length ? "differs" : "success"].exit;
  });
}
