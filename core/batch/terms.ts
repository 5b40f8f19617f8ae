// What may not change between the runs of one batch, as its stored answers would then be passed off as new ones.
import { sha256 } from "../base/hash.ts";
import type { JsonObject } from "../base/json.ts";
import { usageError } from "../base/outcome.ts";
import { foldName } from "../base/text.ts";
import { resolveModel } from "../claude/models.ts";
import type { Definition } from "../definition.ts";
import type { Settings } from "../loop/events.ts";
import type { Wiring } from "../wiring.ts";
import type { BatchTerms } from "./ledger.ts";

type TermOptions = Partial<Record<"prompt" | "idField" | "key" | "attach" | "vars" | "cluster", unknown>>;

const NAMES: Record<string, string> = {
  prompt: "The template",
  idField: "The idField option",
  key: "The key option",
  attach: "The attach option",
  cluster: "The cluster option",
  vars: "The vars setting",
  fields: "The set of fields that the job reads",
  system: "The system prompt",
};

/** As hashes, because a template may hold a secret. */
export const termsOf = (given: JsonObject): BatchTerms =>
  Object.fromEntries(
    Object.entries(given).map(([name, value]) => [name, value ? sha256(JSON.stringify(value)).slice(0, 16) : null]),
  );

/** The settings that an answer depends on. A limit may be raised, to let unfinished rows go on. */
export const answerSettings = (
  { model, system, effort, request, serverTools }: Partial<Settings> | Definition,
): JsonObject => (
  { model, system, effort, request, serverTools }
);

/** `fields` are those of a row that the job reads. Throws for an output schema that cannot be used. */
export async function termsOfBatch(
  wiring: Wiring,
  { prompt, idField, key, attach, vars, cluster }: TermOptions,
  fields: string[],
): Promise<BatchTerms> {
  const output = wiring.outputSchema;
  if (output) await (await import("../loop/output.ts")).checkOf(output);
  const model = cluster ? resolveModel(wiring.model) : wiring.claude.resolve(wiring.model);
  const settings = wiring.tools.scrub(answerSettings({ ...wiring.options as Definition, model }));
  const names = fields.map(foldName).sort();
  return termsOf({ prompt, idField, key, attach, vars, cluster: !!cluster, fields: names, output, ...settings });
}

export function checkTerms(begun: BatchTerms, given: BatchTerms, output: string): void {
  const changed = Object.keys(given).find((name) => (begun[name] ?? null) !== given[name]);
  if (!changed) return;
  const name = NAMES[changed] ?? `The ${changed} setting`;
  throw usageError(`${name} has changed since ${output} was begun. Change it back, or write to another file.`);
}
