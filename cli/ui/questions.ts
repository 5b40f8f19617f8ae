// Questions at a terminal. They are drawn on standard error, and asked one at a time.
import { confirm, isCancel, multiselect, select, selectKey, text } from "@clack/prompts";
import type { ElicitRequest, ElicitResult, PrimitiveSchemaDefinition } from "@modelcontextprotocol/client";
import process from "node:process";
import { isString, type JsonObject, parseJson } from "../../core/base/json.ts";
import { messageOf } from "../../core/base/outcome.ts";
import type { ApproveContext, PendingCall, Verdict } from "../../core/loop/run.ts";
import { type Risk, trust } from "../../core/system/trust.ts";
import { indent, oneLine, printable } from "../../core/views/format.ts";
import { BREAK } from "../chat/line_editor.ts";
import { openInBrowser } from "./browser.ts";
import { keyboard } from "./keyboard.ts";
import { complain, describeCall, screen } from "./report.ts";

const output = process.stderr;
let turn: Promise<unknown> = Promise.resolve();

function inTurn<T>(ask: () => Promise<T>): Promise<T> {
  const asked = turn.then(() => keyboard.lend(() => screen.without(ask)));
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
export function askApproval(call: PendingCall, context: ApproveContext, stop: () => void): Promise<Verdict> {
  const { signal } = context;
  const options = [
    { value: "y", label: "Yes, once" },
    { value: "n", label: "No" },
    { value: "e", label: "Edit it first" },
    { value: "a", label: "Always, for this tool in this conversation" },
  ];
  return inTurn(async () => {
    let changes: JsonObject | undefined;
    while (true) {
      const input = { ...call.input, ...changes };
      screen.note(`\n${screen.paint("bold", "Claude wants to run")} ${describeCall({ ...call, input })}`);
      const key = await selectKey({
        message: "Run it?",
        options: changes ? options.slice(0, 3) : options,
        signal,
        output,
      });
      if (key === "y") return changes ? { input: changes } : true;
      if (key === "a") return "always";
      if (key === "e") changes = await askChange(input, changes, context);
      const reason = key === "n" ? await text({ message: "Why not? Claude will be told.", signal, output }) : undefined;
      if (isCancel(key) || isCancel(reason)) {
        stop();
        return "later";
      }
      if (key === "n") return { reject: reason ?? "" };
    }
  });
}

/** Gives the changes so far with one more, or as they were if that is cancelled or refused. */
async function askChange(
  input: JsonObject,
  earlier: JsonObject | undefined,
  { signal, check }: ApproveContext,
): Promise<JsonObject | undefined> {
  const keys = Object.keys(input);
  const options = keys.map((value) => ({ value, label: oneLine(value, 70) }));
  const key = keys.length > 1 ? await select({ message: "Which value?", options, signal, output }) : keys[0];
  if (key === undefined || isCancel(key)) return earlier;
  const old = input[key];
  const initialValue = isString(old) ? printable(old).replaceAll("\n", BREAK) : JSON.stringify(old);
  const typed = await text({ message: oneLine(key, 70), initialValue, signal, output });
  if (isCancel(typed) || typed === initialValue) return earlier;
  const changes = { ...earlier, [key]: isString(old) ? typed.replaceAll(BREAK, "\n") : parseJson(typed) ?? typed };
  try {
    await check(changes);
    return changes;
  } catch (error) {
    complain(messageOf(error));
    return earlier;
  }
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
    const { properties, required = [] } = request.requestedSchema;
    const content: NonNullable<ElicitResult["content"]> = {};
    for (const [name, field] of Object.entries(properties)) {
      const value = await askField(name, field, required.includes(name));
      if (typeof value === "symbol") return { action: "cancel" };
      if (value !== undefined) content[name] = value;
    }
    return { action: "accept", content };
  });
}

type Choice = { const: string; title?: string };
type Choices = { enum?: string[]; oneOf?: Choice[]; anyOf?: Choice[] };
/** Any of the protocol's kinds of field. Each has only some of these. */
type Field = { type: string; title?: string; description?: string; default?: never; items?: Choices };

async function askField(
  name: string,
  field: PrimitiveSchemaDefinition,
  required: boolean,
): Promise<string | number | boolean | string[] | symbol | undefined> {
  const { title, description, type, default: initial, items } = field as Field;
  const choices = items ?? field as Choices;
  const common = { message: oneLine([title ?? name, description].filter(Boolean).join(": "), 200), output };
  const listed = choices.enum?.map((value) => ({ const: value, title: value })) ?? choices.oneOf ?? choices.anyOf;
  const options = listed?.map((choice) => ({ value: choice.const, label: oneLine(choice.title ?? choice.const, 70) }));
  if (type === "boolean") return await confirm({ ...common, initialValue: initial });
  if (type === "array") {
    return await multiselect<string>({ ...common, options: options ?? [], initialValues: initial, required });
  }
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
