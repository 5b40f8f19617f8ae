// A rule, as an agent file writes it.
import { fieldsOf } from "../base/json.ts";
import { AMOUNT, type Kind, listOf, oneOf, recordOf, TEXT } from "../base/kinds.ts";
import { usageError } from "../base/outcome.ts";
import { suggest } from "../base/text.ts";
import type { OfferedTool, Toolset } from "../loop/toolset.ts";
import { matchesNoTool, type ToolTest, toolTest } from "./globs.ts";

/** Strongest first. */
export const EFFECTS = ["deny", "ask", "limit", "allow"] as const;

export type Effect = typeof EFFECTS[number];

/** It has one of `deny`, `ask`, `limit` and `allow`, each a glob for the tools that it is about. */
export interface Rule extends Partial<Record<Effect, string>> {
  /** Globs for tools that it is not about after all. */
  except?: string[];
  /** A CEL condition over `input`, `tool` and `vars`. */
  when?: string;
  because?: string;
  max?: number;
  /** A CEL amount to add up, in place of counting the calls. */
  sum?: string;
  per?: "conversation" | "batch" | "day";
  /** Where it is written, for messages. */
  source?: string;
}

const FIELDS = {
  deny: TEXT,
  ask: TEXT,
  limit: TEXT,
  allow: TEXT,
  except: listOf(TEXT),
  when: TEXT,
  because: TEXT,
  max: AMOUNT,
  sum: TEXT,
  per: oneOf("conversation", "batch", "day"),
  source: TEXT,
};

export const RULE: Kind<Rule> = recordOf(FIELDS, (rule) => {
  if (EFFECTS.filter((effect) => rule[effect] !== undefined).length !== 1) {
    return "must have just one of deny, ask, limit and allow. Start each rule with a dash";
  }
  if (rule.limit !== undefined) {
    return rule.max === undefined || !rule.per ? 'needs both max and per, such as "max: 20" and "per: day"' : undefined;
  }
  return (rule.max ?? rule.sum ?? rule.per) === undefined ? undefined : "has max, sum or per, which go only with limit";
});

export const effectOf = (rule: Rule): Effect => EFFECTS.find((effect) => rule[effect] !== undefined)!;

const globOf = (rule: Rule): string => rule[effectOf(rule)]!;

export function isAbout(rule: Rule): ToolTest {
  const isNamed = toolTest([globOf(rule)]);
  const isExcepted = toolTest(rule.except ?? []);
  return (tool) => isNamed(tool) && !isExcepted(tool);
}

/** On one line, as it is shown beside a call. */
export function describeRule(rule: Rule): string {
  const { except, when, max, sum, per } = rule;
  return [
    `${effectOf(rule)} ${globOf(rule)}`,
    except?.length && `except ${except.join(", ")}`,
    per && `to ${max} ${sum ? `of ${sum}` : max === 1 ? "call" : "calls"} a ${per}`,
    when && `when ${when.trim().replace(/\s*\n\s*/g, " ")}`,
  ].filter(Boolean).join(" ");
}

/** `allow` and `deny` are rules with no condition. */
export function rulesOf(
  { rules = [], allow = [], deny = [] }: { rules?: Rule[]; allow?: string[]; deny?: string[] },
): Rule[] {
  return [...rules, ...deny.map((glob) => ({ deny: glob })), ...allow.map((glob) => ({ allow: glob }))];
}

/** What a rule is, whatever its wording or its `max`, so that raising a limit does not start its count afresh. */
export const identityOf = (rule: Rule): string =>
  JSON.stringify([effectOf(rule), globOf(rule), rule.except, rule.when, rule.sum, rule.per]);

/** The rules that a conversation keeps: those that hold calls back. Only a new `max` or wording replaces one. */
export function keptRules(kept: Rule[], given: Rule[]): Rule[] {
  const holding = given.filter((rule) => rule.allow === undefined).map(({ source: _, ...rule }) => rule);
  const restated = new Set(holding.map(identityOf));
  return [...kept.filter((rule) => !restated.has(identityOf(rule))), ...holding];
}

export function withoutDenied(toolset: Toolset, rules: Rule[]): Toolset {
  const tests = rules.filter((rule) => rule.deny !== undefined && rule.when === undefined).map(isAbout);
  return tests.length
    ? { ...toolset, tools: toolset.tools.filter((tool) => !tests.some((test) => test(tool))) }
    : toolset;
}

/** Throws if a rule that holds calls back matches no tool, as a typo would take a guard away. Gives the warnings. */
export function checkRules({ tools }: Toolset, rules: Rule[]): string[] {
  const idle = rules.filter((rule) => !rule.except && rule.allow !== "*" && !tools.some(isAbout(rule)));
  const warnings = idle.map((rule) => {
    const text = `${placeOf(rule)}${effectOf(rule)} ${matchesNoTool(globOf(rule), tools)}`;
    if (rule.allow === undefined) throw usageError(text);
    return text;
  });
  return [...warnings, ...rules.flatMap((rule) => strayKeyWarning(rule, tools) ?? [])];
}

const placeOf = ({ source }: Rule): string => source ? `${source}: ` : "";

/** Such a rule takes the safe side on every call, which its author had better learn before the night's run. */
function strayKeyWarning(rule: Rule, tools: OfferedTool[]): string | undefined {
  const read = [...`${rule.when} ${rule.sum}`.matchAll(/\binput\.(\w+)(?![\w(])/g)].map(([, key]) => key);
  if (!read.length) return undefined;
  const known = tools.filter(isAbout(rule)).flatMap(({ definition, fixed }) =>
    Object.keys({ ...fieldsOf(definition.input_schema.properties), ...fixed })
  );
  const stray = known.length ? read.find((key) => !known.includes(key)) : undefined;
  return stray &&
    `${placeOf(rule)}the rule "${describeRule(rule)}" reads "${stray}", which its tools do not take. ${
      suggest(stray, known)
    }`;
}

/** The variables that rules read. Those that they first test for are `optional`. */
export function variablesOfRules(rules: Rule[]): { name: string; optional: boolean }[] {
  const source = rules.flatMap(({ when, sum }) => [when, sum]).join("\n");
  const namesBy = (pattern: RegExp) => [...source.matchAll(pattern)].map(([, plain, quoted]) => plain ?? quoted);
  const tested = namesBy(/has\(\s*vars\.(\w+)|["']([^"']+)["']\s+in\s+vars\b/g);
  const names = new Set([...namesBy(/\bvars(?:\.(\w+)|\[\s*["']([^"']+))/g), ...tested]);
  return [...names].map((name) => ({ name, optional: tested.includes(name) }));
}
