// Markdown's inline styles, where they are clearly meant. Anything doubtful stays as it was written: an answer about
// `*.log` or `__init__.py` must keep its stars and underscores.
import { Lexer, type Token } from "marked";

export type InlineStyle = "strong" | "em" | "code";

export interface Span {
  text: string;
  styles: InlineStyle[];
}

/** It wraps words, and stands apart from those around it. */
function isEmphasis({ raw }: Token, before: string, after: string): boolean {
  const wrapsWords = /^\*+[\p{L}\p{N}\p{Sc}\p{Extended_Pictographic}"'`(\[“‘](.*[^\s/\\])?\*$/su.test(raw);
  return wrapsWords && !/[\w/\\.*]$/.test(before) && !/^([\w/\\*]|\.\w)/.test(after);
}

function spansIn(tokens: Token[], styles: InlineStyle[]): Span[] {
  return tokens.flatMap((token, at): Span[] => {
    const isStyled = (token.type === "strong" || token.type === "em") &&
      isEmphasis(token, tokens[at - 1]?.raw ?? "", tokens[at + 1]?.raw ?? "");
    if (isStyled) return spansIn(token.tokens!, [...styles, token.type as InlineStyle]);
    if (token.type === "codespan") return [{ text: token.text, styles: [...styles, "code"] }];
    return [{ text: token.raw, styles }];
  });
}

/** Past this length the lexer can take time out of all proportion. */
const LONGEST_STYLED = 20_000;

export const inlineSpans = (text: string): Span[] =>
  text.length > LONGEST_STYLED ? [{ text, styles: [] }] : spansIn(Lexer.lexInline(text), []);
