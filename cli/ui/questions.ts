// Questions at a terminal. They are drawn on standard error, and asked one at a time.
import { confirm, isCancel, multiselect, select, text } from "@clack/prompts";
import type { ElicitRequest, ElicitResult, PrimitiveSchemaDefinition } from "@modelcontextprotocol/client";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import type { PendingCall, Verdict } from "../../core/loop/loop.ts";
import { type Risk, trust } from "../../core/system/trust.ts";
import { indent, oneLine, printable } from "../../core/views/format.ts";
import { openInBrowser } from "./browser.ts";
import { describeCall, screen } from "./report.ts";

const output = process.stderr;
let turn: Promise<unknown> = Promise.resolve();

/** An Enter that was pressed while Claude was still working must not answer a question that nobody has read. */
async function dropTypedAhead(): Promise<void> {
  const drop = () => {};
  process.stdin.setRawMode(true).on("data", drop).resume();
  await sleep(50);
  process.stdin.off("data", drop).setRawMode(false).pause();
}

function inTurn<T>(ask: () => Promise<T>): Promise<T> {
  const asked = turn.then(dropTypedAhead).then(() => screen.without(ask));
  turn = asked.catch(() => {});
  return asked;
}

export async function askTrust(risk: Risk): Promise<boolean> {
  screen.note(`This folder's ${risk.file} says:\n\n${indent(printable(risk.content.trim()))}\n`);
  const yes = await confirm({ message: "Trust it?", initialValue: false, output }) === true;
  if (yes) trust(risk);
  return yes;
}

/** The terminal is in raw mode while it asks, so Ctrl-C arrives here and not as a signal: `stop` passes it on. */
export function askApproval(call: PendingCall, signal: AbortSignal, stop: () => void): Promise<Verdict> {
  return inTurn(async () => {
    const described = describeCall({ ...call, repeats_unknown: call.repeatsUnknown });
    screen.note(`\n${screen.paint("bold", "Claude wants to run")} ${described}`);
    const options = [
      { value: "once", label: "Yes, once" },
      { value: "always", label: "Yes, and always for this tool in this conversation" },
      { value: "no", label: "No" },
    ];
    const choice = await select({ message: "Run it?", options, signal, output });
    const reason = choice === "no" ? await text({ message: "Why not? Claude will be told.", signal, output }) : "";
    if (!isCancel(choice) && !isCancel(reason)) {
      return choice === "no" ? { reject: reason ?? "" } : choice === "once" || "always";
    }
    stop();
    return "later";
  });
}

export function askForServer(server: string, request: ElicitRequest["params"]): Promise<ElicitResult> {
  return inTurn(async () => {
    screen.note(
      `\n${screen.paint("bold", printable(`The server "${server}" asks:`))}\n${indent(printable(request.message))}`,
    );
    if (request.mode === "url") screen.note(indent(printable(request.url)));
    const agreed = await confirm({ message: request.mode === "url" ? "Open this page?" : "Answer?", output });
    if (agreed !== true) return { action: agreed === false ? "decline" : "cancel" };
    if (request.mode === "url") {
      openInBrowser(request.url);
      return { action: "accept" };
    }
    const { properties, required = [] } = request.requestedSchema, content: NonNullable<ElicitResult["content"]> = {};
    for (const [name, field] of Object.entries(properties)) {
      const value = await askField(name, field, required.includes(name));
      if (typeof value === "symbol") return { action: "cancel" };
      if (value !== undefined) content[name] = value;
    }
    return { action: "accept", content };
  });
}

async function askField(
  name: string,
  field: PrimitiveSchemaDefinition,
  required: boolean,
): Promise<string | number | boolean | string[] | symbol | undefined> {
  const { title, description, type, default: initial, items } = Object(field), choices = items ?? field;
  const common = { message: oneLine([title ?? name, description].filter(Boolean).join(": "), 200), output };
  const options = (choices.enum?.map((value: string) => ({ const: value })) ?? choices.oneOf ?? choices.anyOf)
    ?.map((choice: { const: string; title?: string }) => ({
      value: choice.const,
      label: oneLine(choice.title ?? choice.const, 70),
    }));
  if (type === "boolean") return await confirm({ ...common, initialValue: initial });
  if (type === "array") return await multiselect<string>({ ...common, options, initialValues: initial, required });
  if (options) return await select<string>({ ...common, options, initialValue: initial });
  const validate = (typed = "") => {
    if (!typed) return required ? "This is required." : undefined;
    const fits = type === "integer"
      ? Number.isInteger(Number(typed))
      : type !== "number" || Number.isFinite(Number(typed));
    return fits ? undefined : `Type ${type === "integer" ? "a whole" : "a"} number.`;
  };
  const typed = await text({
    ...common,
    initialValue: initial === undefined ? undefined : printable(String(initial)),
    validate,
  });
  return isCancel(typed) ? typed : !typed ? undefined : type === "string" ? typed : Number(typed);
}
