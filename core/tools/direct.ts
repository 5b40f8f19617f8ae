// The tools and the gate, with no model and no conversation.
import { unlessAborted } from "../base/abort.ts";
import type { JsonObject } from "../base/json.ts";
import { usageError } from "../base/outcome.ts";
import { suggest } from "../base/text.ts";
import type { CallResult, Hold } from "../loop/events.ts";
import { type Call, type Charge, type Ruling, runOne } from "../loop/ports.ts";
import { deniedResult } from "../loop/schedule.ts";
import { newState } from "../loop/state.ts";
import { type OfferedTool, type Progress, toolsByName, type Toolset, type Vars } from "../loop/toolset.ts";
import { gateOf } from "../rules/gate.ts";
import { prepare } from "../rules/mend.ts";
import { checkRules, describeRule, effectOf, EFFECTS, isAbout, rulesOf, withoutDenied } from "../rules/rule.ts";
import type { Wiring } from "../wiring.ts";

export interface DirectOptions {
  vars?: Vars;
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}

export interface ToolReport extends OfferedTool {
  outputSchema?: unknown;
  /** False for a tool that a rule denies outright. */
  offered: boolean;
  /** The rules that are about it, strongest first. */
  rules: string[];
}

export interface Judgement {
  name: string;
  /** As the server would get it. */
  input: JsonObject;
  write: boolean;
  verdict: "run" | "wait" | "deny";
  /** Words that follow the tool's name. */
  reason: string;
}

/** The live tools. Throws if a rule that holds calls back matches none of them. */
export async function checkedTools({ tools, options }: Wiring): Promise<{ toolset: Toolset; warnings: string[] }> {
  const toolset = await tools.list();
  return { toolset, warnings: checkRules(toolset, rulesOf(options)) };
}

export async function reportTools(wiring: Wiring): Promise<ToolReport[]> {
  const { toolset } = await checkedTools(wiring);
  const rules = rulesOf(wiring.options).sort((a, b) => EFFECTS.indexOf(effectOf(a)) - EFFECTS.indexOf(effectOf(b)));
  const offered = new Set(withoutDenied(toolset, rules).tools);
  return toolset.tools.map((tool) => ({
    ...tool,
    outputSchema: toolset.outputSchemas?.[tool.definition.name],
    offered: offered.has(tool),
    rules: rules.filter((rule) => isAbout(rule)(tool)).map(describeRule),
  }));
}

/** By its whole name, or by the server's own name for it when only one server has that. */
export function findTool<Tool extends OfferedTool>(tools: Tool[], given: string): Tool {
  const namesOf = ({ definition, originalName }: OfferedTool) => [definition.name, originalName ?? ""];
  const exact = tools.filter((tool) => namesOf(tool).includes(given));
  const matches = exact.length
    ? exact
    : tools.filter((tool) => namesOf(tool).some((name) => name.endsWith(`__${given}`)));
  if (matches.length === 1) return matches[0];
  const names = (matches.length ? matches : tools).map(({ definition }) => definition.name);
  if (matches.length) throw usageError(`Several tools are named ${given}. Choose one: ${names.join(", ")}.`);
  throw usageError(
    `There is no tool "${given}". ${
      suggest(
        given,
        names.map((name) => given.includes("__") ? name : name.split("__").at(-1)!),
      )
    }`,
  );
}

async function rulingOn(
  wiring: Wiring,
  given: string,
  typed: JsonObject,
  { vars = {} }: DirectOptions,
): Promise<{ call: Call; write: boolean; ruling: Ruling }> {
  const { toolset } = await checkedTools(wiring);
  const tool = findTool(toolset.tools, given);
  const call = { id: crypto.randomUUID(), name: tool.definition.name, input: prepare(typed, tool, vars).input };
  const gate = await gateOf({ rules: rulesOf(wiring.options), agent: wiring.options.name });
  return {
    call,
    write: !tool.readOnly,
    ruling: gate({ ...newState(), vars, toolset, tools: toolsByName(toolset) }, call),
  };
}

async function charge(
  { store }: Wiring,
  { id }: Call,
  charges: Charge[],
  mode: "peek" | "force",
): Promise<Hold | undefined> {
  const shared = charges.filter(({ per }) => per !== "conversation");
  return shared.length && store ? shared[await store.charge(id, shared, mode)]?.hold : undefined;
}

export async function judgeDirectly(
  wiring: Wiring,
  name: string,
  input: JsonObject,
  options: DirectOptions,
): Promise<Judgement> {
  const { call, write, ruling } = await rulingOn(wiring, name, input, options);
  const about = { name: call.name, input: call.input, write };
  if ("denied" in ruling) return { ...about, verdict: "deny", reason: ruling.denied };
  const hold = ruling.hold ?? await charge(wiring, call, ruling.charges, "peek");
  if (hold) return { ...about, verdict: "wait", reason: hold.reason };
  return {
    ...about,
    verdict: "run",
    reason: ruling.allowedBy ? `is allowed by the rule "${ruling.allowedBy}"` : "is a read",
  };
}

/** `counts: false` is for a replay, which touches no shared count. */
export async function callDirectly(
  wiring: Wiring,
  name: string,
  input: JsonObject,
  options: DirectOptions,
  counts = true,
): Promise<CallResult> {
  const { vars = {}, signal = new AbortController().signal, onProgress } = options;
  const { call, write, ruling } = await unlessAborted(rulingOn(wiring, name, input, options), signal);
  if ("denied" in ruling) return deniedResult(call, ruling.denied);
  if (counts) await charge(wiring, call, ruling.charges, "force");
  const group = {
    write,
    vars,
    maxResultChars: Infinity,
    signal,
    onProgress: (_: Call, progress: Progress) => onProgress?.(progress),
  };
  const result = await runOne(wiring.tools, call, group);
  if (result?.status !== "unknown") signal.throwIfAborted();
  return result!;
}
