// All that one conversation runs on, and the checks that it is the one that the caller meant.
import type { MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { type Block, blocksOf } from "./base/content.ts";
import { defined, isString, sameJson } from "./base/json.ts";
import { usageError } from "./base/outcome.ts";
import { type Scrub, scrubBlocks } from "./base/secrets.ts";
import { checkSettings, DEFAULTS, type Definition, type NamesWith, withFilesRead, within } from "./definition.ts";
import type { Entry, Header, Home, Settings } from "./loop/events.ts";
import type { Ports } from "./loop/ports.ts";
import type { View } from "./loop/recorder.ts";
import { checkRequest } from "./loop/request.ts";
import type { Hooks, Run } from "./loop/run.ts";
import type { State } from "./loop/state.ts";
import type { ConversationSettings, Prompt, WaitNotice } from "./options.ts";
import { keptRules } from "./rules/rule.ts";

export interface Opening {
  header: Header;
  ports: Ports;
  past: Iterable<Entry>;
  views: View[];
  /** The agent's settings, with this conversation's own over them. */
  definition: Pick<Definition, NamesWith<{ scope: "conversation" | "run" }> | "prompt" | "allow">;
  hooks: Hooks;
  decider: Run["decider"];
  /** The model for a new conversation that names none. */
  defaultModel?: string;
  /** Templates that the variables must be able to fill. */
  fixedArguments?: unknown;
  messages?: MessageParam[];
  /** Every write that no rule holds back may run. */
  trusting?: boolean;
  cachesHistory?: Run["cachesHistory"];
  /** Throws for settings that this road to Claude does not have. */
  checkSettings?(settings: Settings): void;
  /** The servers are about to be started, which leaves time for other things. */
  onColdStart?(): void;
  /** Rejects when someone could not be told that calls wait. */
  onWait?(notice: WaitNotice): Promise<unknown>;
  /** Frees what the ports hold. */
  release?(): Promise<unknown>;
}

const HOMES: Record<Home, string> = {
  cluster: "runs on a cluster, and can go on only there",
  replay: "is a replay, and cannot go on",
  trial: "is a trial of an eval, and cannot go on",
};

export function checkIsSame(state: State, { home, vars = {} }: Header): void {
  if (state.home && state.home !== home) throw usageError(`${state.id} ${HOMES[state.home]}.`);
  const changed = state.id && Object.keys(vars).find((name) => String(vars[name]) !== String(state.vars[name]));
  if (!changed) return;
  const which = state.key === undefined ? `The conversation ${state.id}` : `The key "${state.key}"`;
  throw usageError(`${which} was begun with another value for "${changed}", and keeps its variables. Use a new one.`);
}

export function checkIsSamePrompt({ opener, key, id }: State, prompt: Prompt): void {
  if (!sameJson(prompt, opener)) {
    throw usageError(`The key "${key ?? id}" was used for another prompt. Give each job a key of its own.`);
  }
}

/** What is given wins over what the conversation has kept, except that what holds calls back only ever adds up. */
export function settingsOf(
  given: ConversationSettings,
  kept: Settings,
  { ports, defaultModel, checkSettings: checkRoad }: Opening,
): Settings {
  checkSettings(within(given, "conversation"));
  const own = withFilesRead(within(given, "conversation")) as Partial<Settings>;
  const merged = { ...kept, ...own, ...defined({ system: ports.tools.scrub(own.system) }) };
  const rules = keptRules(kept.rules ?? [], own.rules ?? []);
  const settings = {
    ...merged,
    model: ports.model.resolve(own.model || kept.model || defaultModel || DEFAULTS.model),
    fallbackModel: merged.fallbackModel && ports.model.resolve(merged.fallbackModel),
    maxResultChars: merged.maxResultChars || DEFAULTS.maxResultChars,
    deny: [...new Set([...kept.deny, ...own.deny ?? []])],
    rules: rules.length ? rules : undefined,
  };
  checkRequest(settings.request);
  checkRoad?.(settings);
  return settings;
}

/** The caller's messages as the API will take them. */
export function seedOf(messages: MessageParam[], scrub: Scrub): MessageParam[] {
  return messages.flatMap((message, at) => {
    if (
      !["user", "assistant"].includes(message?.role) || !(isString(message.content) || Array.isArray(message.content))
    ) {
      throw usageError(`messages[${at}] must have a role, user or assistant, and content.`);
    }
    const blocks = blocksOf(message).filter((block) => block.type !== "text" || block.text.trim());
    const content = isString(message.content) ? scrub(message.content) : scrubBlocks(blocks as Block[], scrub);
    return blocks.length ? [{ role: message.role, content } as MessageParam] : [];
  });
}
