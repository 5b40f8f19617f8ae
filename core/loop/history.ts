// What enters the history, and the few rewrites that it may need. A rewrite gives a new array and changes no message.
import type {
  ContentBlockParam,
  Message,
  MessageParam,
  ToolResultBlockParam,
} from "@anthropic-ai/sdk/resources/messages";
import { type Block, blocksOf, isMedia, textBlock, textOf } from "../base/content.ts";
import { isString, type JsonObject, sameJson } from "../base/json.ts";
import { cap } from "./pager.ts";
import type { OpenCall } from "./state.ts";

const isThinking = (block: { type: string }): boolean => block.type.endsWith("thinking");

/** The API refuses blank text, and a turn that holds only thinking is an empty one. */
export function replyTurn(reply: Message): MessageParam[] {
  const content = reply.content.filter((block) => block.type !== "text" || block.text.trim());
  return content.every(isThinking) ? [] : [{ role: "assistant", content }];
}

export function describeChanges(before: JsonObject, after: JsonObject): string {
  const show = (value: unknown) => JSON.stringify(value ?? null);
  const keys = Object.keys({ ...before, ...after }).filter((key) => !sameJson(before[key], after[key]));
  return keys.map((key) => `${key} from ${show(before[key])} to ${show(after[key])}`).join(", and ");
}

/** Claude's own call stays as it wrote it, so a person's change is told with the result. */
const changeNote = ({ input, proposed }: OpenCall): Block[] =>
  proposed ? [textBlock(`[The person who approved this call changed ${describeChanges(proposed, input)}.]`)] : [];

export function resultsTurn(calls: OpenCall[]): MessageParam {
  return {
    role: "user",
    content: calls.map((call) => {
      const content = [...changeNote(call), ...call.result!.content];
      return {
        type: "tool_result",
        tool_use_id: call.id,
        ...(content.length > 0 && { content }),
        ...(call.result!.status !== "ok" && { is_error: true }),
      };
    }),
  };
}

function without(history: MessageParam[], unwanted: (block: ContentBlockParam) => boolean): MessageParam[] {
  return history.flatMap((message) => {
    if (!blocksOf(message).some(unwanted)) return [message];
    const content = blocksOf(message).filter((block) => !unwanted(block));
    return content.every(isThinking) ? [] : [{ ...message, content } as MessageParam];
  });
}

/** Thinking is bound to all that precedes it, so any change to that must drop it. */
export const withoutThinking = (history: MessageParam[]): MessageParam[] => without(history, isThinking);

export const hasThinking = (history: MessageParam[]): boolean =>
  history.some((message) => blocksOf(message).some(isThinking));

const isToolSearch = (block: ContentBlockParam): boolean =>
  block.type === "tool_search_tool_result" || block.type === "server_tool_use" && block.name.startsWith("tool_search");

/** Search results refer to tools by name, and the API refuses a name that is no longer declared. */
export const withoutSearches = (history: MessageParam[]): MessageParam[] =>
  without(history, (block) => isThinking(block) || isToolSearch(block));

/** Follows which of the server tools' calls have no result yet. One may end a reply, and its result open the next. */
export function trackServerCalls(open: Set<string>, message: MessageParam): Set<string> {
  for (const block of message.role === "assistant" ? blocksOf(message) : []) {
    if (block.type === "server_tool_use") open.add(block.id);
    else if ("tool_use_id" in block) open.delete(block.tool_use_id);
  }
  return open;
}

/** The API refuses a user's text after a server tool's call that has no result yet. */
export function withoutOpenServerCalls(history: MessageParam[]): MessageParam[] {
  const open = history.reduce(trackServerCalls, new Set<string>());
  if (!open.size) return history;
  return without(withoutSearches(history), (block) => block.type === "server_tool_use" && open.has(block.id));
}

type ResultEdit = (content: Block[], id: string) => Block[];

function editResults(message: MessageParam, edit: ResultEdit): MessageParam {
  if (!blocksOf(message).some(({ type }) => type === "tool_result")) return message;
  const content = blocksOf(message).map((block) =>
    block.type === "tool_result" && block.content
      ? { ...block, content: edit(contentOf(block), block.tool_use_id) }
      : block
  );
  return { role: "user", content };
}

const contentOf = ({ content = [] }: ToolResultBlockParam): Block[] =>
  isString(content) ? [textBlock(content)] : content as Block[];

export const resultsIn = (history: MessageParam[]): Block[][] =>
  history.flatMap(blocksOf).flatMap((block) => block.type === "tool_result" ? [contentOf(block)] : []);

export const countMedia = (blocks: { type: string }[]): number => blocks.filter(isMedia).length;

/** How many images and PDFs the history has, less those of `prompt`. An answer without them would be a wrong one. */
export const droppableMedia = (history: MessageParam[], prompt?: MessageParam): number =>
  countMedia([...resultsIn(history).flat(), ...history.filter((message) => message !== prompt).flatMap(blocksOf)]);

export function withNewestMedia(history: MessageParam[], keep: number, prompt?: MessageParam): MessageParam[] {
  let excess = droppableMedia(history, prompt) - keep;
  const drop = <T extends { type: string }>(blocks: T[]) =>
    blocks.map((block) =>
      isMedia(block) && excess-- > 0
        ? textBlock(`[This ${block.type} was removed, to stay within what the API accepts.]`)
        : block
    );
  return withoutThinking(history).map((message) =>
    message !== prompt && countMedia(blocksOf(message))
      ? { role: "user", content: drop(blocksOf(message)) }
      : editResults(message, drop)
  );
}

/** Cuts long results shorter, and saves their text in `wholes` for the pager. */
export function withShorterResults(
  history: MessageParam[],
  chars: number,
  wholes: Map<string, string>,
): MessageParam[] {
  const shorten: ResultEdit = (content, id) => {
    if (textOf(content).length <= chars) return content;
    if (!wholes.has(id)) wholes.set(id, textOf(content));
    return cap(id, [...content.filter(({ type }) => type !== "text"), textBlock(wholes.get(id)!)], chars).content;
  };
  return withoutThinking(history).map((message) => editResults(message, shorten));
}
