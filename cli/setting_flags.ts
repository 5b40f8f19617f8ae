// Each setting's flag, made from the definition.
import { globsFrom, isBuiltIn } from "../core/agent_file/claude_code.ts";
import { fieldsOf } from "../core/base/json.ts";
import type { Kind } from "../core/base/kinds.ts";
import {
  type Definition,
  type NamesWith,
  type Setting,
  SETTING_NAMES,
  type SettingName,
  SETTINGS,
  type Topic,
} from "../core/definition.ts";
import { readObject, readText } from "../core/system/files.ts";
import { checked, count, type Flag, numberIn, refuseValue } from "./flag.ts";

/** Where the flag is not just the setting's name. They follow `claude -p` where it has the same thing. */
const USAGES: Partial<Record<SettingName, string>> = {
  model: "-m, --model <name>",
  system: "-s, --system-prompt <text>",
  fallbackModel: "--fallback-model <name>",
  serverTools: "--server-tool <name-or-json>",
  output: "--json-schema <file-or-json>",
  maxBudgetUsd: "--max-budget-usd <dollars>",
  timeoutMs: "--timeout <seconds>",
  toolTimeoutMs: "--tool-timeout <seconds>",
  allow: "--allow <glob>",
  deny: "--deny <glob>",
  store: "--store <url>",
};

const PLACEHOLDERS = {
  text: "name",
  path: "dir",
  number: "n",
  milliseconds: "seconds",
  list: "name",
  object: "file-or-json",
};

const HEADINGS: Record<Topic, string> = {
  model: "Model:",
  api: "Model:",
  limits: "Limits:",
  output: "Output:",
  permissions: "Permissions:",
  servers: "Servers:",
  record: "The record:",
};

const claudeCodeList = (usage: string, sameAs: string): Flag<string[]> => ({
  usage,
  about: `as ${sameAs}, with commas between the names`,
  read: (given, earlier = []) => [...earlier, ...globsFrom(given).filter((name) => !isBuiltIn(name))],
});

const OTHER_NAMES: { [Name in SettingName]?: Flag<Definition[Name]>[] } = {
  maxSteps: [count("--max-turns <n>", "the same as --max-steps", 0)],
  system: [{
    usage: "--system-prompt-file <file>",
    about: "the system prompt, from a file",
    read: (file) => readText(file),
  }],
  allow: [claudeCodeList("--allowedTools <names>", "--allow")],
  deny: [claudeCodeList("--disallowedTools <names>", "--deny")],
};

const dashed = (name: string): string => `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** The core speaks of "the maxSteps setting", as it knows no flags. */
export function inFlagTerms(message: string): string {
  return message.replace(/\b[Tt]he ([a-z][A-Za-z]+) (setting|option)\b/g, (words, name: string, noun) => {
    if (name === "vars") return "--var";
    const hasFlag = noun === "option" || SETTINGS[name as SettingName]?.topic;
    return hasFlag ? /--[\w-]+/.exec(USAGES[name as SettingName] ?? dashed(name))![0] : words;
  });
}

function valueOf({ form, schema }: Kind<unknown>, given: string, earlier: unknown): unknown {
  if (form === "list") {
    const isJson = given.startsWith("{") && String(fieldsOf(schema.items).type).includes("object");
    return [...earlier as unknown[] ?? [], isJson ? readObject(given, "the value") : given];
  }
  if (form !== "number" && form !== "milliseconds") return given;
  const amount = numberIn(given);
  if (schema.type !== "integer" && !(amount > 0)) throw refuseValue("must be a number above 0");
  return form === "milliseconds" ? amount * 1000 : amount;
}

function flagOf(name: SettingName): Flag<unknown> {
  const setting: Setting<unknown> = SETTINGS[name];
  const choices = setting.schema.enum as string[] | undefined;
  return {
    usage: USAGES[name] ?? `${dashed(name)} <${PLACEHOLDERS[setting.form]}>`,
    about: [choices && `${choices.join(", ")}:`, setting.about, setting.form === "list" && "(repeatable)"].filter(
      Boolean,
    ).join(" "),
    group: HEADINGS[setting.topic!],
    read: (given, earlier) => checked(setting, valueOf(setting, given, earlier)),
    also: OTHER_NAMES[name],
  };
}

export function settingFlags<About extends Topic>(
  ...topics: About[]
): { [Name in NamesWith<{ topic: About }>]: Flag<NonNullable<Definition[Name]>> } {
  const names = topics.flatMap((topic) => SETTING_NAMES.filter((name) => SETTINGS[name].topic === topic));
  return Object.fromEntries(names.map((name) => [name, flagOf(name)])) as never;
}
