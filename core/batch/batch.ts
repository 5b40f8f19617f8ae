// One job for each row, on one agent.
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";

import type { Agent } from "../agent.ts";
import { unlessAborted } from "../base/abort.ts";
import { fieldsOf, isString } from "../base/json.ts";
import { endingOf, usageError } from "../base/outcome.ts";
import { fill } from "../base/template.ts";
import type { Result } from "../loop/result.ts";
import type { Vars } from "../loop/toolset.ts";
import { withAttachments } from "../options.ts";
import { checkedTools } from "../tools/direct.ts";
import type { Wiring } from "../wiring.ts";
import { type BatchDecision, checkDecision, decisionFor } from "./decisions.ts";
import { Ledger, type Task } from "./ledger.ts";
import { checkOutput, textOfOutput, writeOutput } from "./output.ts";
import { Pool, type PoolOptions } from "./pool.ts";
import { readRows, type Row, type Rows, rowsFrom } from "./rows.ts";
import { lostRecord, openRow, type RemoteRow, rowBudget, type RowJob, type RowRequest } from "./runner.ts";
import { checkTerms, termsOfBatch } from "./terms.ts";
import { oldTerms, upgrade } from "./upgrade.ts";

export interface BatchOptions extends PoolOptions {
  /** The template, in place of the agent's own. */
  prompt?: string;
  /** Variables that every row has. */
  vars?: Vars;
  /** A template for each row's key, which keeps it from running twice whatever the output. */
  key?: string;
  /** Templates for the files to attach to each row's prompt. */
  attach?: string[];
  idField?: string;
  /** The file to write. The batch's state is kept beside it, so that the same batch again goes on. */
  output?: string;
  /** Only this many of the first rows. */
  limit?: number;
  decision?: BatchDecision;
  /** The address of a Restate cluster to run the rows on. */
  cluster?: string;
}

export interface RowResult extends Result {
  id: string;
  /** With `economy`: what the row would have cost live, with every later request reading the cache. */
  live_estimate_usd?: number;
}

/** A row that has begun and has since left the input has no variables. */
type BatchRow = Task & Partial<Row>;

export class Batch {
  readonly ledger: Ledger;
  /** In the input's order, and then those that have left it. */
  readonly rows: BatchRow[];
  readonly pool: Pool<BatchRow>;
  readonly #agent: Agent;
  readonly #options: BatchOptions & { prompt: string };
  readonly #input: Rows & { folder?: string };
  #release?: () => void;

  static async open(agent: Agent, input: string | Iterable<Vars>, given: BatchOptions): Promise<Batch> {
    const { wiring } = agent;
    const options = { ...given, prompt: given.prompt ?? wiring.options.prompt ?? "" };
    const { prompt, key, attach, idField, vars = {}, output, cluster } = options;
    checkOptions(wiring, options);
    const fields = wiring.variablesOf(prompt, key, attach).filter(({ name }) => !Object.hasOwn(vars, name));
    if (!fields.length) {
      throw usageError('The template names no field. Write one as {{field}}, as in "Triage this: {{text}}".');
    }
    if (output !== undefined) checkOutput(output, isString(input) ? input : undefined);
    const rows = isString(input)
      ? { ...readRows(input, { fields, idField }), folder: dirname(input) }
      : rowsFrom(input, { fields, idField });

    const terms = await termsOfBatch(wiring, options, fields.map(({ name }) => name));
    const ledger = Ledger.open(output && `${output}.state`, `The output ${output}`);
    try {
      const upgrading = { ledger, terms, store: wiring.store };
      if (ledger.id) checkTerms(ledger.isOld ? await oldTerms(upgrading) : ledger.terms!, terms, output!);
      if (ledger.isOld) {
        await upgrade({
          ...upgrading,
          rows: rows.rows,
          promptOf: (row) => wiring.tools.scrub(fill(prompt, row.vars)),
        });
      }
      const remote = cluster ? (await import("../restate/jobs.ts")).clusterRows(agent, cluster) : undefined;
      const batch = new Batch(agent, ledger, rows, options, remote);
      if (!remote) await batch.#startServers();
      if (!ledger.id) await ledger.begin(terms);
      if (!remote && !key) batch.#release = wiring.store?.holdAll?.(ledger.sessionEnding);
      return batch;
    } catch (error) {
      ledger.close();
      throw error;
    }
  }

  private constructor(
    agent: Agent,
    ledger: Ledger,
    input: Rows,
    options: BatchOptions & { prompt: string },
    remote?: RemoteRow,
  ) {
    const { limit = Infinity, decision } = options;
    this.#agent = agent;
    this.#options = options;
    this.#input = input;
    this.ledger = ledger;
    const oldIds = new Map([...ledger.rows.values()].flatMap(({ id, alias }) => alias ? [[alias, id]] : []));
    for (const row of input.rows) row.id = oldIds.get(row.id) ?? row.id;
    const present = new Set(input.rows.map(({ id }) => id));
    const departed = [...ledger.rows.values()].flatMap(({ id, hash }) => present.has(id) ? [] : [{ id, hash }]);
    const rows = input.rows.filter(({ id }, at) => at < limit || ledger.rows.has(id));
    this.rows = [...rows, ...departed];
    this.#checkRows(rows);

    // A row that has left the input is not gone on with, but what it has waiting can still be settled.
    const tasks = [...rows, ...departed.filter((row) => decisionFor(ledger, row, decision))];
    this.pool = new Pool<BatchRow>(tasks, {
      ledger,
      claude: remote ? undefined : agent.wiring.claude,
      run: async (row, job) =>
        remote ? await remote(await this.#requestOf(row, job), job) : await this.#runHere(row, job),
      sessionOf: (row) => this.#keyOf(row) === undefined ? undefined : agent.wiring.idOfKey(this.#keyOf(row)!),
      decisionFor: (row) => decisionFor(ledger, row, decision),
    }, options);
    if (decision) checkDecision(ledger, this.pool.pending, decision);
  }

  #varsOf({ vars }: BatchRow): Vars | undefined {
    return vars && { ...vars, ...this.#options.vars };
  }

  #keyOf(row: BatchRow): string | undefined {
    return row.vars && fill(this.#options.key, this.#varsOf(row)!);
  }

  /** A file's name is tried from the working folder, and then from the input's. An empty cell attaches nothing. */
  #filesOf(row: BatchRow): string[] {
    const names = fill(this.#options.attach ?? [], this.#varsOf(row)!).map((name) => name.trim()).filter(Boolean);
    return names.map((name) => existsSync(name) ? name : resolve(this.#input.folder ?? ".", name));
  }

  #checkRows(rows: Row[]): void {
    const keys = new Set<string>();
    for (const row of rows) {
      const refuse = (problem: string) => usageError(`${row.place}: ${problem}`);
      const known = this.ledger.rows.get(row.id);
      if (known && known.hash !== row.hash) {
        throw refuse(`the row "${row.id}" has changed since it was run. Change it back, or give it a new id.`);
      }
      const key = this.#keyOf(row);
      if (key !== undefined && keys.size === keys.add(key).size) {
        throw refuse(`an earlier row has the key "${key}". Give each row its own, as in ticket-{{id}}.`);
      }
      if (known) continue;
      const files = this.#filesOf(row);
      const missing = files.find((file) => !existsSync(file));
      if (missing) throw refuse(`there is no file ${missing} to attach. Check the name.`);
      if (!files.length && !fill(this.#options.prompt, this.#varsOf(row)!).trim()) {
        throw refuse("this row makes an empty prompt. Fill it in, or remove it.");
      }
    }
  }

  async #startServers(): Promise<void> {
    const { wiring } = this.#agent;
    wiring.warm();
    await unlessAborted(checkedTools(wiring), this.#options.signal ?? new AbortController().signal);
  }

  async #requestOf(row: BatchRow, { begun }: RowJob): Promise<RowRequest> {
    const vars = this.#varsOf(row);
    if (begun || !vars) return { key: this.#keyOf(row) };
    return {
      key: this.#keyOf(row),
      vars,
      prompt: await withAttachments(fill(this.#options.prompt, vars), this.#filesOf(row)),
    };
  }

  async #runHere(row: BatchRow, job: RowJob): Promise<Result> {
    const agent = this.#agent;
    const { prompt, ...request } = await this.#requestOf(row, job);
    const chat = await openRow(agent, job, request);
    try {
      if (job.begun && !chat.state.prompts.length) throw lostRecord(`in ${agent.wiring.store?.place}`);
      // Its calls may have been settled some other way since they were listed.
      const calls = job.decision?.calls?.filter((id) => chat.waiting.some((call) => call.id === id));
      if (calls?.length) await chat.decide({ ...job.decision!, calls });
      const result = await chat.run(prompt, {
        once: !job.begun,
        maxBudgetUsd: rowBudget(agent, chat, job),
        signal: job.signal,
      });
      const { economy } = this.pool;
      if (!economy || endingOf(result) === "queued") return result;
      return { ...result, live_estimate_usd: economy.liveEstimate(await agent.wiring.store!.read(chat.id)) } as Result;
    } finally {
      await chat.close();
    }
  }

  /** Runs the rows that are not done, and yields each as it finishes. */
  async *run(): AsyncGenerator<RowResult, void> {
    for await (const [{ id }, result] of this.pool.run()) yield { id, ...result };
  }

  /** Runs the batch, writes its output and closes it. It yields every row, in order, with those that were done before. */
  async *inOrder(): AsyncGenerator<RowResult, void> {
    const toCome = new Set(this.pool.pending.map(({ id }) => id));
    const early = new Map<string, RowResult>();
    let at = 0;
    const ready = function* (this: Batch): Generator<RowResult> {
      for (; at < this.rows.length && !toCome.has(this.rows[at].id); at++) {
        const { id } = this.rows[at];
        yield early.get(id) ?? { id, ...this.pool.resultOf(id) };
        early.delete(id);
      }
    }.bind(this);
    try {
      for await (const result of this.run()) {
        toCome.delete(result.id);
        early.set(result.id, result);
        yield* ready();
      }
      toCome.clear();
      yield* ready();
      this.ledger.markListed();
    } finally {
      try {
        this.writeOutput();
      } finally {
        this.close();
      }
    }
  }

  writeOutput(): void {
    const { output, idField } = this.#options;
    if (output === undefined) return;
    const fields = Object.keys(fieldsOf(this.#agent.wiring.outputSchema?.properties));
    const columns = [...new Set(this.#input.rows.flatMap(({ pairs }) => pairs.map(([name]) => name)))];
    const { rows, pool } = this;
    const lines = function* () {
      for (const { id, pairs } of rows) yield { id, pairs, result: pool.resultOf(id) };
    };
    writeOutput(
      output,
      textOfOutput(output, lines(), { columns, fields, idField, delimiter: this.#input.delimiter ?? "," }),
    );
  }

  close(): void {
    this.#release?.();
    this.ledger.close();
  }
}

function checkOptions({ store }: Wiring, { prompt, output, economy, cluster }: BatchOptions): void {
  if (!prompt) {
    throw usageError('There is no template. Give one, as in "Triage this: {{text}}", or an agent that has a prompt.');
  }
  if (output !== undefined && !store) {
    throw usageError("A batch goes on from the record, and this one keeps none. Turn logging on.");
  }
  if (economy && cluster) throw usageError("The economy option cannot go with the cluster option.");
  if (economy && output === undefined) {
    throw usageError("The economy option needs an output, beside which it notes what it has paid for.");
  }
  if (!economy && output !== undefined && existsSync(`${output}.state.batches`)) {
    throw usageError(
      `${output} has requests in Message Batches, which would be paid for twice. Go on with the economy option.`,
    );
  }
}
