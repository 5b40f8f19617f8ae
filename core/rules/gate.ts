// The one gate. Every call, in every command and in the library, is judged here.
import { sha256 } from "../base/hash.ts";
import type { JsonObject } from "../base/json.ts";
import { messageOf } from "../base/outcome.ts";
import { MASK } from "../base/secrets.ts";
import type { Hold } from "../loop/events.ts";
import { type Call, type Charge, type Gate, passes, type Ruling } from "../loop/ports.ts";
import { approvalOf, type OpenCall, repeatsUnknown, serverOrigin, type State, UNALLOWED } from "../loop/state.ts";
import type { OfferedTool } from "../loop/toolset.ts";
import type { Expression } from "./expressions.ts";
import type { ToolTest } from "./globs.ts";
import { describeRule, type Effect, identityOf, isAbout, type Rule } from "./rule.ts";

const NAMES = ["input", "tool", "vars"];

interface Compiled {
  rule: Rule;
  text: string;
  isAbout: ToolTest;
  when?: Expression;
  sum?: Expression;
}

/** A rule that applies to a call. `failure` says why its expression could not be worked out. */
interface Match extends Compiled {
  failure?: string;
}

export async function compileRules(rules: Rule[]): Promise<Compiled[]> {
  const cel = rules.some(({ when, sum }) => (when ?? sum) !== undefined) ? await import("./expressions.ts") : undefined;
  return rules.map((rule) => {
    const [when, sum] = [rule.when, rule.sum].map((source) =>
      source === undefined ? undefined : cel!.compile(source, NAMES, rule.source)
    );
    return { rule, text: describeRule(rule), isAbout: isAbout(rule), when, sum };
  });
}

/** A batch opens thousands of conversations under the same rules. */
let latest: { key: string; compiled: Promise<Compiled[]> } | undefined;

export interface GateOptions {
  rules: Rule[];
  /** Whose daily counts these are, for a conversation that names no agent itself. */
  agent?: string;
  /** A write that no rule allows runs all the same, unless it has already waited. */
  trusting?: boolean;
}

export async function gateOf({ rules, ...options }: GateOptions): Promise<Gate> {
  const key = JSON.stringify(rules);
  if (latest?.key !== key) latest = { key, compiled: compileRules(rules) };
  const compiled = await latest.compiled;
  return (state, call) => judge(compiled, options, state, call);
}

function matching(rules: Compiled[], effect: Effect, tool: OfferedTool, values: JsonObject): Match[] {
  return rules.filter(({ rule, isAbout }) => rule[effect] !== undefined && isAbout(tool)).flatMap(
    (compiled): Match[] => {
      try {
        const holds = compiled.when?.(values) ?? !compiled.when;
        if (typeof holds !== "boolean") throw new Error("it gives neither true nor false");
        return holds ? [compiled] : [];
      } catch (error) {
        return [{ ...compiled, failure: messageOf(error) }];
      }
    },
  );
}

function explain(start: string, { text, rule, failure }: Match): string {
  const unsure = failure ? `, which could not be worked out (${failure})` : "";
  return `${start} the rule "${text}"${unsure}${rule.because ? `: ${rule.because}` : ""}`;
}

const holdBy = (why: Hold["why"], start: string, match: Match): Hold => ({
  why,
  rule: match.text,
  reason: explain(start, match),
});

function chargeOf(match: Match, values: JsonObject, state: State, agent = ""): Charge {
  const { rule, sum } = match;
  let amount = 1;
  let { failure } = match;
  try {
    amount = sum ? sum(values) as number : 1;
    if (!Number.isFinite(amount) || amount < 0) throw new Error("its sum is not a number of 0 or more");
  } catch (error) {
    [amount, failure] = [0, failure ?? messageOf(error)];
  }
  // A conversation that is in no batch is a batch of its own, and a trial touches no shared count.
  const sharers = { conversation: undefined, batch: state.batch?.id, day: `day of ${state.agent ?? agent}` }[rule.per!];
  const isShared = sharers !== undefined && state.home !== "trial" && state.home !== "replay";
  return {
    counter: sha256(`${isShared ? sharers : ""} ${identityOf(rule)}`).slice(0, 24),
    amount,
    max: failure ? -1 : rule.max!,
    per: isShared ? rule.per! : "conversation",
    hold: holdBy("limit", failure ? "is held by" : "would pass", { ...match, failure }),
  };
}

function judge(
  rules: Compiled[],
  { agent, trusting }: Omit<GateOptions, "rules">,
  state: State,
  call: OpenCall,
): Ruling {
  const tool = state.tools.get(call.name)!;
  const values = { input: call.input, tool: call.name, vars: state.vars };
  const those = (effect: Effect) => matching(rules, effect, tool, values);

  const [denial] = those("deny");
  if (denial) return { denied: explain("is denied by", denial) };
  if (!tool.readOnly && JSON.stringify(call.input).includes(MASK)) {
    return { denied: `has ${MASK} in its input, which stands for a hidden value and would overwrite the real one` };
  }

  const charges = those("limit").map((match) => chargeOf(match, values, state, agent));
  const origin = serverOrigin(state, call);
  const approval = approvalOf(call);
  const askedAbout = (approval ?? call.hold)?.origin;
  const wait = (hold: Hold): Ruling => ({ hold, charges });
  if (askedAbout !== undefined && askedAbout !== origin) {
    return wait({
      why: "moved",
      reason: `is for the server "${tool.server}", whose config has changed since the call was shown`,
    });
  }
  if (approval) return { charges };
  if (!tool.readOnly && repeatsUnknown(state, call)) {
    return wait({ why: "repeat", reason: "repeats a write whose outcome is unknown" });
  }
  // Someone has been asked, so only an answer lets it go.
  if (call.hold && call.hold.why !== "write") return wait(call.hold);

  const [asking] = those("ask");
  if (asking) return wait(holdBy("ask", "is held by", asking));
  const passed = charges.find(({ counter, amount, max, per }) =>
    passes(per === "conversation" ? state.counts.get(counter) ?? 0 : 0, amount, max)
  );
  if (passed) return wait(passed.hold);
  if (tool.readOnly) return { charges };

  const allowing = those("allow");
  const allowedBy = allowing.find(({ failure }) => !failure)?.text ?? alwaysAllowing(state, call, origin) ??
    (trusting && !call.hold && !call.shown ? "allow *" : undefined);
  if (allowedBy) return { charges, allowedBy };
  return wait(unallowed(allowing[0] ?? rules.find(({ rule, isAbout }) => rule.allow !== undefined && isAbout(tool))));
}

function alwaysAllowing({ alwaysAllowed }: State, { name }: Call, origin: string | undefined): string | undefined {
  const decision = alwaysAllowed.get(name);
  return decision && (decision.origin ?? origin) === origin ? `always, said ${decision.by}` : undefined;
}

/** `nearest` is the rule that allows other calls to the same tool. */
function unallowed(nearest: Match | undefined): Hold {
  if (!nearest) return UNALLOWED;
  return holdBy("write", "is not allowed by", { ...nearest, rule: { ...nearest.rule, because: undefined } });
}
