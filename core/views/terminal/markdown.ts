// Markdown for a terminal, a word at a time, so that a reply reads well while it is still arriving.
import stringWidth from "fast-string-width";
import { Lexer, type Tokens } from "marked";
import { printable, table } from "../format.ts";
import { inlineSpans, type InlineStyle } from "../inline.ts";
import type { Paint, Style } from "./screen.ts";

/** Enough of a line to tell what kind it is: its first word and what follows that. */
const LINE_START = /^ *\S+\s/;
/** Scripts with no spaces still have to stream. */
const LONGEST_WORD = 60;

const STYLES: Record<InlineStyle, Style> = { strong: "bold", em: "italic", code: "cyan" };

const plainText = (text: string): string => inlineSpans(text).map((span) => span.text).join("");

export class Markdown {
  readonly #write: (text: string) => void;
  readonly #paint: Paint;
  readonly #width: number;
  #pending = "";
  /** The run of backticks that opened the block of code that this is in. */
  #fence?: string;
  #tableLines: string[] = [];
  /** The line of prose being written. */
  #line?: { hang: string; column: number; isHeading: boolean; space: string };

  constructor(write: (text: string) => void, paint: Paint, width: number) {
    this.#write = write;
    this.#paint = paint;
    this.#width = width;
  }

  add(delta: string): void {
    const lines = (this.#pending + printable(delta)).split("\n");
    const partial = lines.pop()!;
    for (const line of lines) this.#finishLine(line);
    const waitsForLineEnd = !this.#line &&
      (this.#fence || /^ *(\||```)/.test(partial) || !LINE_START.test(partial) && partial.length < LONGEST_WORD);
    if (waitsForLineEnd) return void (this.#pending = partial);
    const rest = this.#line ? partial : this.#startLine(partial);
    const ready = rest.slice(0, readyLength(rest));
    this.#words(ready);
    this.#pending = rest.slice(ready.length);
  }

  end(): void {
    if (this.#pending || this.#line) this.#finishLine(this.#pending);
    this.#flushTable();
    this.#pending = "";
    this.#fence = undefined;
  }

  #finishLine(text: string): void {
    if (!this.#line) {
      if (!this.#fence && /^ *\|/.test(text)) return void this.#tableLines.push(text);
      this.#flushTable();
      if (this.#fence && text.trim() === this.#fence) return void (this.#fence = undefined);
      if (this.#fence) return this.#write(`  ${this.#paint("cyan", text)}\n`);
      if ((this.#fence = /^ *(`{3,})[^`]*$/.exec(text)?.[1])) return;
      if (/^ *([-*_])\1{2,} *$/.test(text)) {
        return this.#write(`${this.#paint("dim", "─".repeat(Math.min(40, this.#width)))}\n`);
      }
      text = this.#startLine(text);
    }
    this.#words(text);
    this.#write("\n");
    this.#line = undefined;
  }

  /** Writes the line's marker, and gives the text after it. */
  #startLine(text: string): string {
    this.#flushTable();
    const [whole, lead, marker = ""] = /^( *)(#{1,6} |[-*] (?![*\d]\s)|\d+[.)] |> )?/.exec(text)!;
    const isHeading = marker.startsWith("#");
    const isQuote = marker === "> ";
    const shown = lead + (isHeading ? "" : isQuote ? "│ " : /^\d/.test(marker) ? marker : marker && "• ");
    this.#line = { hang: isQuote ? shown : " ".repeat(shown.length), column: shown.length, isHeading, space: "" };
    this.#write(shown);
    return text.slice(whole.length);
  }

  #words(text: string): void {
    const line = this.#line!;
    for (const span of inlineSpans(text)) {
      const styles = [...span.styles.map((style) => STYLES[style]), ...line.isHeading ? ["underline" as const] : []];
      for (const word of span.text.split(/(\s+)/).filter(Boolean)) {
        if (!word.trim()) {
          line.space += word;
          continue;
        }
        const width = stringWidth(word);
        const wraps = line.space && line.column + line.space.length + width >= this.#width;
        this.#write(
          (wraps ? `\n${line.hang}` : line.space) +
            styles.reduce((painted, style) => this.#paint(style, painted), word),
        );
        line.column = (wraps ? line.hang.length : line.column + line.space.length) + width;
        line.space = "";
      }
    }
  }

  #flushTable(): void {
    const lines = this.#tableLines.splice(0);
    if (!lines.length) return;
    const [token] = Lexer.lex(lines.join("\n"));
    const { header = [], rows = [] } = token as Partial<Tokens.Table>;
    // The lexer drops the cells of a row that has more than its header.
    const isWhole = token.type === "table" &&
      lines.every((line) => line.trim().replace(/\\\||\|$/g, "").split("|").length - 1 <= header.length);
    if (!isWhole) return this.#write(`${lines.join("\n")}\n`);
    const [names, ...records] = [header, ...rows].map((row) => row.map((cell) => plainText(cell.text)));
    const [heading, ...body] = table([names, ...records], "   ");
    if ([heading, ...body].every((row) => stringWidth(row) <= this.#width)) {
      return this.#write(`${[this.#paint("bold", heading), ...body].join("\n")}\n`);
    }
    // Too wide for columns, which would wrap in the middle of a value.
    const asLines = (record: string[]) =>
      record.map((cell, at) => `${this.#paint("bold", `${names[at]}:`)} ${cell}\n`).join("");
    this.#write(records.map(asLines).join("\n"));
  }
}

/** How much of an unfinished line can be shown: its whole words, up to any marker that may still be closed. */
function readyLength(text: string): number {
  const lastWord = text.search(/\S*$/);
  const whole = text.slice(0, text.length - lastWord > LONGEST_WORD ? text.length : lastWord);
  const isOpen = (part: string) => inlineSpans(part).some((span) => !span.styles.length && /[*`]/.test(span.text));
  return isOpen(whole) ? whole.search(/\S*[*`]/) : whole.length;
}
