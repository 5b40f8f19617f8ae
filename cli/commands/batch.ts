import { resolve } from "node:path";
import process from "node:process";
import { unlessAborted } from "../../core/base/abort.ts";
import { usageError } from "../../core/base/outcome.ts";
import { Batch, kindOf, type RowRunner } from "../../core/batch/batch.ts";
import { Ledger, standingOf } from "../../core/batch/ledger.ts";
import { localRunner } from "../../core/batch/local.ts";
import { readRows } from "../../core/batch/rows.ts";
import { Claude, RATE_LIMIT_PATIENCE_MS } from "../../core/claude/claude.ts";
import type { RunOptions } from "../../core/loop/conversation.ts";
import { checkDeny } from "../../core/rules/globs.ts";
import { lockSessions } from "../../core/store/files/journal.ts";
import { Toolbox } from "../../core/tools/toolbox.ts";
import { oneLine } from "../../core/views/format.ts";
import type { BatchFlags } from "../flags.ts";
import { claudeOptions, conversationOptions, decisionOption, openServers, runOptions } from "../options.ts";
import { stopper } from "../signals.ts";
import { progressLine, summarise } from "../ui/batch_report.ts";
import { screen, warn, warnOnce } from "../ui/report.ts";

const FAILURES_SHOWN = 10;

export async function batch(template: string, flags: BatchFlags): Promise<number> {
  const { input, output, idField, limit = Infinity } = flags;
  const { signal } = stopper(flags.timeout), decision = decisionOption(flags);
  if (flags.log === false) throw usageError("--no-log cannot go with batch, which resumes from the record.");
  if (flags.row && !decision) throw usageError("--row goes with --approve or --reject.");
  if (resolve(input) === resolve(output)) {
    throw usageError("--input and --output are the same file. Choose another --output.");
  }
  const all = readRows(input, template, idField), run = runOptions(flags);
  if (run.schema) await (await import("../../core/loop/output.ts")).checkOf(run.schema);

  const [runRow, closeRunner] = await openRunner(flags, run, signal);
  let ledger: Ledger | undefined, unlock: (() => void) | undefined;
  try {
    ledger = await Ledger.open(output, { template, idField, schema: run.schema, onCluster: !!flags.cluster });
    if (!flags.cluster) unlock = lockSessions(flags.logDir, ledger.sessionEnding);
    const changed = all.find((row) => ledger!.hasChanged(row));
    if (changed) {
      const problem = `the row "${changed.id}" has changed since it was run`;
      throw usageError(`${input}:${changed.line}: ${problem}. Change it back, or give it a new id.`);
    }
    const rows = all.filter((row, at) => at < limit || ledger!.hasBegun(row));
    // Left alone, Bun lets finished rows pile up to 100 MB. Collecting costs more with more rows, so it gets rarer.
    const collectEvery = Math.max(100, Math.ceil(rows.length / 50));
    const work: Batch = new Batch(rows, ledger, {
      ...flags,
      signal,
      decision: decision && { ...decision, rows: flags.row },
      onResult(row, result) {
        const failed = kindOf(standingOf(result)) === "failed";
        if (failed && work.failures <= FAILURES_SHOWN) warn(oneLine(`Row ${row.id}: ${result.error}`, 300));
        if (work.finished % collectEvery === 0) (globalThis as { gc?(): void }).gc?.();
      },
    });
    const startedAt = Date.now();
    screen.status(() => progressLine(work, Date.now() - startedAt));
    await work.run(runRow);
    screen.status();
    work.writeOutput(rows);
    return summarise(work, rows, template, flags, Date.now() - startedAt);
  } finally {
    unlock?.();
    ledger?.close();
    await closeRunner();
  }
}

async function openRunner(
  flags: BatchFlags,
  run: RunOptions,
  signal: AbortSignal,
): Promise<[RowRunner, () => unknown]> {
  if (flags.cluster) return [(await import("./cluster.ts")).clusterRunner(flags, run), () => {}];
  const endpoint = await claudeOptions(flags);
  const model = new Claude({ ...endpoint, rateLimitPatienceMs: RATE_LIMIT_PATIENCE_MS });
  const servers = await openServers(flags, { onElicit: undefined }), tools = new Toolbox([servers], [endpoint.apiKey]);
  try {
    checkDeny(await unlessAborted(tools.list(), signal), flags.deny ?? []);
  } catch (error) {
    await servers.close();
    throw error;
  }
  const runner = localRunner({
    model,
    tools,
    run,
    logDir: flags.logDir,
    defaultModel: process.env.ANTHROPIC_MODEL,
    conversation: conversationOptions(flags),
    warn: warnOnce,
  });
  return [runner, () => servers.close()];
}
