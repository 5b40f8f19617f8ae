// The cases of an eval: from YAML, or from a journal.
import { basename } from "node:path";
import { parseYaml } from "../agent_file/yaml.ts";
import { sha256 } from "../base/hash.ts";
import { isObject, isString, type JsonObject } from "../base/json.ts";
import { kind, listOf, recordOf, TEXT } from "../base/kinds.ts";
import { usageError } from "../base/outcome.ts";
import { clip } from "../base/text.ts";
import { type CycleCall, cyclesOf } from "../loop/cycles.ts";
import { fold } from "../loop/fold.ts";
import type { Call } from "../loop/ports.ts";
import { sameCall } from "../loop/state.ts";
import type { OfferedTool, Toolset, Vars } from "../loop/toolset.ts";
import type { Prompt } from "../options.ts";
import { compile, type Expression } from "../rules/expressions.ts";
import { globTest, matchesNoTool, toolTest } from "../rules/globs.ts";
import { journalText, readJournal } from "../store/format.ts";
import { filesUnder, readText } from "../system/files.ts";

export interface Expectation {
  /** In words, for the report. */
  text: string;
  /** The tools that it is about. */
  glob?: string;
  place: string;
  /** Absent when a model must judge. */
  isMet?(trial: Observed): boolean;
  judge?: string;
}

/** What a trial did. Its calls are all that Claude asked for, whether or not they ran. */
export interface Observed {
  answer: string;
  output: unknown;
  calls: (Call & { tool?: OfferedTool })[];
  turns: number;
  cost: number | null;
  vars: Vars;
}

export interface Case {
  name: string;
  place: string;
  prompt?: Prompt;
  vars?: Vars;
  schema?: JsonObject;
  /** By glob, answers in place of the server's. */
  results: JsonObject;
  /** A journal's own calls, each of which answers the same call. */
  recorded: CycleCall[];
  expect: Expectation[];
  /** All that was written, so that a changed case is not taken for one that has run. */
  source: unknown;
}

const ANY_OBJECT = kind<JsonObject>("object", { type: "object" }, 'keys and values, such as "id: O1"', isObject);

const EXPECTATION = recordOf(
  { called: TEXT, notCalled: TEXT, when: TEXT, that: TEXT, judge: TEXT },
  ({ called, notCalled, when, that, judge }) => {
    if (
      [called, notCalled, that, judge].filter(isString).length !== 1
    ) return "must have just one of called, notCalled, that and judge. Start each with a dash";
    return when !== undefined && (called ?? notCalled) === undefined
      ? "has when, which goes only with called or notCalled"
      : undefined;
  },
);

const CASES = listOf(recordOf(
  { name: TEXT, prompt: TEXT, vars: ANY_OBJECT, results: ANY_OBJECT, expect: listOf(EXPECTATION) },
  ({ prompt, vars, expect }) => {
    if (prompt === undefined && !vars) return "needs a prompt, or vars for the agent's own";
    return expect?.length ? undefined : "expects nothing, and so could never fail. Give it an expect list";
  },
));

/** `otherwise` is for an expression that cannot be worked out, which must never make a case pass. */
function holds(expression: Expression | undefined, values: JsonObject, otherwise: boolean): boolean {
  try {
    return !expression || expression(values) === true;
  } catch {
    return otherwise;
  }
}

function expectationOf(
  { called, notCalled, when, that, judge }: NonNullable<typeof EXPECTATION.type>,
  place: string,
): Expectation {
  if (judge !== undefined) return { text: `judge: ${judge}`, place, judge };
  if (that !== undefined) {
    const expression = compile(that, ["answer", "output", "calls", "turns", "cost", "vars"], place);
    const isMet = (trial: Observed) =>
      holds(expression, { ...trial, calls: trial.calls.map(({ name, input }) => ({ name, input })) }, false);
    return { text: `that ${that}`, place, isMet };
  }
  const glob = called ?? notCalled!;
  const condition = when === undefined ? undefined : compile(when, ["input", "tool", "vars"], place);
  const isWanted = called !== undefined;
  const isNamed = toolTest([glob]);
  const wasCalled = ({ calls, vars }: Observed) =>
    calls.some(({ name, input, tool }) =>
      (tool ? isNamed(tool) : globTest([glob])(name)) && holds(condition, { input, tool: name, vars }, !isWanted)
    );
  const text = `${isWanted ? "called" : "notCalled"} ${glob}${when ? ` when ${when}` : ""}`;
  return { text, glob, place, isMet: (trial) => wasCalled(trial) === isWanted };
}

function yamlCases(file: string): Case[] {
  if (/\.md$/i.test(file)) {
    throw usageError(
      `${file} is not a file of cases, which is YAML or a journal. An agent is named apart from its cases.`,
    );
  }
  const located = parseYaml(readText(file).replace(/\r\n?/g, "\n"), file);
  // A file with one case need not make a list of it.
  const isSingle = isObject(located.value);
  const placeOf = (at: number, ...path: (string | number)[]) => located.placeOf(...isSingle ? path : [at, ...path]);
  const given = isSingle ? [located.value] : located.value ?? [];
  const problem = CASES.problemWith(given);
  if (problem) throw located.refuse(isSingle ? { ...problem, path: problem.path.slice(1) } : problem);
  return (given as NonNullable<typeof CASES.type>).map((source, at) => ({
    name: source.name ?? clip(source.prompt ?? JSON.stringify(source.vars), 60),
    place: placeOf(at),
    prompt: source.prompt,
    vars: source.vars && Object.fromEntries(Object.entries(source.vars).map(([name, value]) => [name, String(value)])),
    results: source.results ?? {},
    recorded: [],
    expect: source.expect!.map((expectation, index) => expectationOf(expectation, placeOf(at, "expect", index))),
    source,
  }));
}

/** Its first job: that prompt, those results, and those writes, up to the first that waited. */
function journalCase(file: string): Case {
  const entries = [...readJournal(file)];
  const [first, second] = entries.filter((entry) => entry.type === "prompt");
  if (!first) throw usageError(`${file} has no prompt, so it is not a case.`);
  const cycles = cyclesOf(second ? entries.slice(0, entries.indexOf(second)) : entries);
  const lastCycle = cycles.findIndex(({ calls }) => calls.some(({ hold }) => hold));
  const asked = cycles.slice(0, lastCycle < 0 ? undefined : lastCycle + 1).flatMap(({ calls }) => calls);
  const writes = asked.filter(({ write }) => write).map(({ name, input, mend }) => ({
    name,
    input: mend?.input ?? input,
  }));
  const expect = writes.map((write): Expectation => ({
    text: `called ${write.name} ${JSON.stringify(write.input)}`,
    glob: write.name,
    place: file,
    isMet: ({ calls }) => calls.some((call) => sameCall(call, write)),
  }));
  const makesNoOther = ({ calls }: Observed) =>
    calls.filter(({ tool }) => tool && !tool.readOnly).length <= writes.length;
  return {
    name: basename(file, ".jsonl"),
    place: file,
    prompt: first.content ?? first.text,
    vars: fold(entries.slice(0, 1)).vars,
    schema: first.output?.schema,
    results: {},
    recorded: cycles.flatMap(({ calls }) => calls).filter(({ start, result }) => start && result),
    expect: [...expect, { text: "no other write", place: file, isMet: makesNoOther }],
    source: sha256(journalText(entries)),
  };
}

export function readCases(paths: string[]): Case[] {
  const cases = filesUnder(paths, /\.(ya?ml|jsonl)$/i).flatMap((file) =>
    /\.jsonl$/i.test(file) ? [journalCase(file)] : yamlCases(file)
  );
  if (!cases.length) throw usageError(`There are no cases in ${paths.join(", ")}.`);
  const seen = new Map<string, string>();
  for (const { name, place } of cases) {
    if (seen.has(name)) {
      throw usageError(`${place}: the case at ${seen.get(name)} is called "${name}" too. Give each its own name.`);
    }
    seen.set(name, place);
  }
  return cases;
}

/** A name that matches no tool would let a case pass by a typo. */
export function checkCases(cases: Case[], { tools }: Toolset): void {
  for (const { place, results, expect } of cases) {
    for (const { glob, place: where } of [...expect, ...Object.keys(results).map((name) => ({ glob: name, place }))]) {
      if (glob !== undefined && !tools.some(toolTest([glob]))) {
        throw usageError(`${where}: ${matchesNoTool(glob, tools)}`);
      }
    }
  }
}
