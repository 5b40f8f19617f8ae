import { resolve } from "node:path";
import process from "node:process";
import { unlessAborted } from "../core/agent/abort.ts";
import { ENDINGS, usageError } from "../core/agent/outcome.ts";
import { checkDeny } from "../core/agent/permissions.ts";
import { grouped, plural } from "../core/agent/text.ts";
import { Toolbox } from "../core/agent/toolbox.ts";
import { Batch, kindOf, type RowRunner } from "../core/batch/batch.ts";
import { Ledger, standingOf } from "../core/batch/ledger.ts";
import { localRunner } from "../core/batch/local.ts";
import { readRows, type Row } from "../core/batch/rows.ts";
import { Claude, RATE_LIMIT_PATIENCE_MS } from "../core/claude/claude.ts";
import { dollars, duration, indent, oneLine, printable } from "../core/views/format.ts";
import type { DecisionFlags, JobFlags } from "./flags.ts";
import { commandLine, flagWords, KEPT_FLAGS } from "./hints.ts";
import { claudeOptions, conversationOptions, decisionOption, openServers, runOptions } from "./options.ts";
import { complain, describeCall, screen, warn } from "./report.ts";
import { stopper } from "./signals.ts";

const FAILURES_SHOWN = 10;

interface BatchFlags extends JobFlags, DecisionFlags {
  input: string;
  output: string;
  idField?: string;
  parallel: number;
  limit?: number;
  maxErrors?: number;
  row?: string[];
}

export async function batch(template: string, flags: BatchFlags): Promise<number> {
  const { input, output, idField, limit = Infinity } = flags,
    { signal } = stopper(flags.timeout),
    decision = decisionOption(flags);
  if (flags.log === false) throw usageError("--no-log cannot go with batch, which resumes from the record.");
  if (flags.row && !decision) throw usageError("--row goes with --approve or --reject.");
  if (resolve(input) === resolve(output)) {
    throw usageError("--input and --output are the same file. Choose another --output.");
  }
  const all = readRows(input, template, idField), run = runOptions(flags);
  if (run.schema) await (await import("../core/agent/output.ts")).checkOf(run.schema);

  const [runRow, closeRunner] = await openRunner(flags, run, signal);
  let ledger: Ledger | undefined;
  try {
    ledger = await Ledger.open(output, { template, idField, schema: run.schema, onCluster: !!flags.cluster });
    const changed = all.find((row) => ledger!.hasChanged(row));
    if (changed) {
      throw usageError(
        `${input}:${changed.line}: the row "${changed.id}" has changed since it was run. Change it back, or give it a new id.`,
      );
    }
    const rows = all.filter((row, at) => at < limit || ledger!.hasBegun(row));
    const work: Batch = new Batch(rows, ledger, {
      ...flags,
      signal,
      decision: decision && { ...decision, rows: flags.row },
      onResult(row, result) {
        if (kindOf(standingOf(result)) === "failed" && work.failures <= FAILURES_SHOWN) {
          warn(oneLine(`Row ${row.id}: ${result.error}`, 300));
        }
      },
    });
    const startedAt = Date.now();
    screen.status(() => progressLine(work, Date.now() - startedAt));
    await work.run(runRow);
    screen.status();
    work.writeOutput(rows);
    return summarise(work, rows, template, flags, Date.now() - startedAt);
  } finally {
    ledger?.close();
    await closeRunner();
  }
}

async function openRunner(
  flags: BatchFlags,
  run: ReturnType<typeof runOptions>,
  signal: AbortSignal,
): Promise<[RowRunner, () => unknown]> {
  if (flags.cluster) return [(await import("./cluster.ts")).clusterRunner(flags, run), () => {}];
  const endpoint = await claudeOptions(flags),
    model = new Claude({ ...endpoint, rateLimitPatienceMs: RATE_LIMIT_PATIENCE_MS });
  const servers = await openServers(flags, { onElicit: undefined }),
    tools = new Toolbox([servers], [endpoint.apiKey]),
    warned = new Set<string>();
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
    warn: (text) => warned.has(text) || warned.add(text) && warn(text),
  });
  return [runner, () => servers.close()];
}

function progressLine({ pending, finished, failures, spentUsd }: Batch, ms: number): string {
  const filled = Math.floor(20 * finished / pending.length),
    left = finished ? duration(ms / finished * (pending.length - finished)) : "?";
  const rows = `${grouped(finished)}/${grouped(pending.length)} rows`;
  return `${"█".repeat(filled).padEnd(20, "░")} ${rows} · ${failures} failed · ${dollars(spentUsd)} · ${left} left`;
}

function summarise(work: Batch, rows: Row[], template: string, flags: BatchFlags, ms: number): number {
  const count = { done: 0, failed: 0, waiting: 0, unfinished: 0 }, unknown: string[] = [], waiting: string[] = [];
  let priced = true;
  for (const row of rows) {
    const standing = work.standingOf(row);
    count[kindOf(standing)]++;
    priced &&= standing?.total_cost_usd !== null;
    if (standing?.unknown) unknown.push(row.id);
    for (const call of standing?.waiting_calls ?? []) {
      waiting.push(`${printable(`Row ${row.id}, call ${call.id}:`)} ${describeCall(call)}`);
    }
  }
  if (waiting.length) {
    const own = [
      "input",
      "output",
      "idField",
      "parallel",
      "limit",
      "maxErrors",
      "jsonSchema",
      "model",
      "systemPrompt",
      "maxTokens",
      "effort",
      "maxResultChars",
    ] as const;
    const command = commandLine(
      "batch",
      ...flagWords(flags, [...KEPT_FLAGS, "deny", ...own]),
      "--approve",
      "--",
      template,
    );
    screen.note(
      `These calls wait for a decision:\n${indent(waiting.join("\n"))}\n\nTo approve them all:\n  ${command}`,
    );
    screen.note('To settle some, add --row ID or --call ID. To reject, put --reject "why" in place of --approve.\n');
  }
  if (unknown.length) {
    warn(`Check what took effect in these rows, which have a write with an unknown outcome: ${unknown.join(", ")}`);
  }
  const counts =
    `${count.done} done, ${count.failed} failed, ${count.waiting} waiting, ${unknown.length} with an unknown write, ${count.unfinished} unfinished`;
  screen.note(
    `${plural(rows.length, "row")}: ${counts}\n${duration(ms)} · ${dollars(priced ? work.spentUsd : null)} · ${
      printable(flags.output)
    }`,
  );
  if (work.stopped) complain(work.stopped.message!);
  if (count.failed || count.unfinished) {
    screen.note("The same command again goes on with the rows that are not done.", "dim");
  }

  const stop = work.stopped ? ENDINGS[work.stopped.kind].exit : 0;
  if (stop && stop !== 3) return stop;
  return count.failed ? 1 : stop || (count.waiting ? 5 : unknown.length ? 7 : 0);
}
