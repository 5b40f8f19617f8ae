// What enters the history, and the few rewrites that it may need. A rewrite gives a new array and changes no message.
import type { ContentBlockParam, Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { type Block, blocksOf, textBlock, textOf } from "../base/content.ts";
import type { CallResult } from "./events.ts";
import { cap } from "./pager.ts";

const isThinking = (block: { type: string }): boolean => block.type.endsWith("thinking");

/** The API refuses blank text, and a turn that holds only thinking is an empty one. */
export function replyTurn(reply: Message): MessageParam[] {
  const content = reply.content.filter((block) => block.type !== "text" || block.text.trim());
  return content.every(isThinking) ? [] : [{ role: "assistant", content }];
}

export function resultsTurn(results: CallResult[]): MessageParam {
  return {
    role: "user",
    content: results.map(({ id, status, content }) => ({
      type: "tool_result",
      tool_use_id: id,
      ...(content.length > 0 && { content }),
      ...(status !== "ok" && { is_error: true }),
    })),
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

/** Search results refer to tools by name, and the API refuses a name that is no longer declared. */
export function withoutSearches(history: MessageParam[]): MessageParam[] {
  const isSearch = ({ type }: ContentBlockParam) => type === "server_tool_use" || type === "tool_search_tool_result";
  return without(history, (block) => isThinking(block) || isSearch(block));
}

/** The API refuses a user's text after a search that has no result yet. */
export function withoutOpenSearch(history: MessageParam[]): MessageParam[] {
  const last = history.findLast(({ role }) => role === "assistant"), blocks = last ? blocksOf(last) : [];
  const open = blocks.filter((use) =>
    use.type === "server_tool_use" && !blocks.some((block) => "tool_use_id" in block && block.tool_use_id === use.id)
  );
  return open.length ? withoutSearches(history) : history;
}

type ResultEdit = (content: Block[], id: string) => Block[];

function editResults(history: MessageParam[], edit: ResultEdit): MessageParam[] {
  return withoutThinking(history).map((message) =>
    message.role !== "user" || typeof message.content === "string" ? message : {
      ...message,
      content: message.content.map((block) =>
        block.type === "tool_result" && block.content
          ? { ...block, content: edit(block.content as Block[], block.tool_use_id) }
          : block
      ),
    }
  );
}

export const resultsIn = (history: MessageParam[]): Block[][] =>
  history.flatMap(blocksOf).flatMap((block) => block.type === "tool_result" ? [block.content as Block[] ?? []] : []);

export const countMedia = (blocks: Block[]): number => blocks.filter(({ type }) => type !== "text").length;

export function withNewestMedia(history: MessageParam[], keep: number): MessageParam[] {
  let excess = countMedia(resultsIn(history).flat()) - keep;
  const note = (type: string) => textBlock(`[This ${type} was removed, to stay within what the API accepts.]`);
  return editResults(
    history,
    (content) => content.map((block) => block.type !== "text" && excess-- > 0 ? note(block.type) : block),
  );
}

/** Cuts long results shorter, and saves their text in `wholes` for the pager. */
export function withShorterResults(
  history: MessageParam[],
  chars: number,
  wholes: Map<string, string>,
): MessageParam[] {
  return editResults(history, (content, id) => {
    if (textOf(content).length <= chars) return content;
    if (!wholes.has(id)) wholes.set(id, textOf(content));
    return cap(id, [...content.filter(({ type }) => type !== "text"), textBlock(wholes.get(id)!)], chars).content;
  });
}
