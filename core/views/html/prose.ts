// Markdown as HTML that can hold nothing but text: no link, image or tag of the author's is ever made live.
import { Lexer, type Token, type Tokens } from "marked";
import { inlineSpans, type InlineStyle } from "../inline.ts";
import { type Markup, markup } from "./markup.ts";

const LONGEST_RENDERED = 200_000;

const TAGS: Record<InlineStyle, (inner: Markup) => Markup> = {
  strong: (inner) => markup`<strong>${inner}</strong>`,
  em: (inner) => markup`<em>${inner}</em>`,
  code: (inner) => markup`<code>${inner}</code>`,
};

const inline = (source: string): Markup[] =>
  inlineSpans(source).map(({ text, styles }) => styles.reduce((inner, style) => TAGS[style](inner), markup`${text}`));

function blockOf(token: Token): Markup | undefined {
  switch (token.type) {
    case "space":
      return undefined;
    case "heading":
      return markup`<h3>${inline(token.text)}</h3>`;
    case "code":
      return markup`<pre>${token.text}</pre>`;
    case "blockquote":
      return markup`<blockquote>${token.tokens!.map(blockOf)}</blockquote>`;
    case "hr":
      return markup`<hr>`;
    case "list": {
      const { items, ordered, start } = token as Tokens.List;
      const lines = items.map((item) => markup`<li>${item.tokens.map(blockOf)}</li>`);
      return ordered ? markup`<ol start="${start}">${lines}</ol>` : markup`<ul>${lines}</ul>`;
    }
    case "table": {
      const { header, rows } = token as Tokens.Table;
      const body = rows.map((row) => markup`<tr>${row.map((cell) => markup`<td>${inline(cell.text)}</td>`)}</tr>`);
      return markup`<div class="wide"><table><tr>${
        header.map((cell) => markup`<th>${inline(cell.text)}</th>`)
      }</tr>${body}</table></div>`;
    }
    default:
      return markup`<p>${inline(token.raw.trimEnd())}</p>`;
  }
}

export const prose = (text: string): Markup =>
  markup`<div class="prose">${
    text.length > LONGEST_RENDERED ? markup`<p>${text}</p>` : Lexer.lex(text).map(blockOf)
  }</div>`;
