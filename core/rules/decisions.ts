// What a person or a hook says about a call that waits, as the event that records it.
import { userInfo } from "node:os";
import process from "node:process";
import { fieldsOf, isObject, isString, type JsonObject, sameJson } from "../base/json.ts";
import { ToolloopError, usageError } from "../base/outcome.ts";
import { suggest } from "../base/text.ts";
import type { Decision, EventOf } from "../loop/events.ts";
import type { Gate } from "../loop/ports.ts";
import type { Verdict } from "../loop/run.ts";
import { type OpenCall, type State, ticketOf, waitingCalls } from "../loop/state.ts";
import type { Settlement } from "../options.ts";
import { mend } from "./mend.ts";

/** Who is deciding, when they do not say. */
export function systemUser(): string {
  try {
    return userInfo().username;
  } catch {
    return process.env.USER ?? "unknown"; // a container's user may have no name
  }
}

/** The call's input with these changes. Throws unless it fits the tool's schema and no rule denies it. */
export async function edited(state: State, gate: Gate, call: OpenCall, changes: JsonObject): Promise<JsonObject> {
  const tool = state.tools.get(call.name);
  const refuse = (why: string) => usageError(`That change is refused: ${why} The call still waits.`);
  if (!tool) throw refuse(`${call.name} is no longer offered.`);
  const { fixed = {}, definition: { input_schema: schema } } = tool;
  const known = Object.keys({ ...fieldsOf(schema.properties), ...call.input });
  for (const [key, value] of Object.entries(changes)) {
    if (Object.hasOwn(fixed, key) && !sameJson(value, call.input[key])) throw refuse(`${key} is a fixed argument.`);
    // With a mistyped key, the old value would be approved.
    if (!known.includes(key)) throw refuse(`${call.name} has no "${key}". ${suggest(key, known)}`);
  }

  const { input } = mend({ ...call.input, ...changes }, tool);
  const visible = Object.fromEntries(Object.entries(input).filter(([key]) => !Object.hasOwn(fixed, key)));
  const { problem } = (await (await import("../loop/output.ts")).validatorOf(schema))(visible);
  if (problem !== undefined) throw refuse(`${problem}.`);
  const ruling = gate(state, { ...call, input });
  if ("denied" in ruling) throw refuse(`the call then ${ruling.denied}.`);
  return input;
}

/** Anything but a clear yes is a no. */
export async function decisionOn(
  state: State,
  gate: Gate,
  call: OpenCall,
  verdict: Exclude<Verdict, "later">,
  decider: Pick<Decision, "how"> & { by?: string },
): Promise<EventOf<"decision">> {
  const { input: changes, reject, by } = fieldsOf(verdict) as { input?: JsonObject; reject?: string; by?: string };
  const about = {
    type: "decision",
    id: call.id,
    name: call.name,
    how: decider.how,
    by: by ?? decider.by ?? systemUser(),
  } as const;
  const isYes = verdict === true || verdict === "always" ||
    isObject(verdict) && !("reject" in verdict) && (isObject(changes) || changes === undefined && isString(by));
  if (!isYes) return { ...about, verdict: "no", reason: reject };
  const input = changes ? await edited(state, gate, call, changes) : call.input;
  return { ...about, verdict: verdict === "always" ? "always" : "once", input, origin: call.hold?.origin };
}

/** The decisions that a settlement comes to. Throws, and so settles none, unless each of them can be made. */
export async function decisionsFor(
  state: State,
  gate: Gate,
  { verdict, calls, by, how = "hook" }: Settlement,
): Promise<EventOf<"decision">[]> {
  const waiting = waitingCalls(state);
  const stray = calls?.find((ticket) => !waiting.some((call) => ticketOf(call) === ticket));
  if (stray !== undefined || !waiting.length) throw new NotWaiting(state, stray);
  const chosen = waiting.filter((call) => calls?.includes(ticketOf(call)) ?? true);
  if (fieldsOf(verdict).input && chosen.length > 1) {
    throw usageError(`A change is for one call, and ${chosen.length} wait. Name the call.`);
  }
  return await Promise.all(chosen.map((call) => decisionOn(state, gate, call, verdict, { how, by })));
}

/** The call has been settled already, or has been asked about again since it was shown. */
export class NotWaiting extends ToolloopError {
  constructor(state: State, ticket?: string) {
    const again = waitingCalls(state).find((call) => ticket?.replace(/\.\d+$/, "") === call.id || ticket === call.id);
    const start = `${ticket === undefined ? "No call is" : `The call ${ticket} is not`} waiting for a decision in ${
      state.id || "this conversation"
    }.`;
    super("usage", again ? `${start} It now waits as ${ticketOf(again)}, because it ${again.hold?.reason}.` : start);
  }
}
