// Markdown for a terminal, a word at a time, so that a reply reads well while it is still arriving.
import { printable, table } from "../format.ts";
import type { Paint, Style } from "./screen.ts";

/** Enough of a line to tell what kind it is: its first word and what follows that. */
const LINE_START = /^ *\S+\s/;
/** Scripts with no spaces still have to stream. */
const LONGEST_WORD = 60;

const MARKERS = new Map<string, Style>([["`", "cyan"], ["**", "bold"], ["*", "italic"]]);

export class Markdown {
  readonly #write: (text: string) => void;
  readonly #paint: Paint;
  readonly #width: number;
  #pending = "";
  #fenced = false;
  #rows: string[][] = [];
  /** The line of prose being written. */
  #line?: { hang: string; column: number; styles: Set<Style>; space: string };

  constructor(write: (text: string) => void, paint: Paint, width: number) {
    this.#write = write;
    this.#paint = paint;
    this.#width = width;
  }

  add(delta: string): void {
    const lines = (this.#pending + printable(delta)).split("\n"), partial = lines.pop()!;
    for (const line of lines) this.#finishLine(line);
    const waitsForLineEnd = !this.#line &&
      (this.#fenced || /^ *(\||```)/.test(partial) || !LINE_START.test(partial) && partial.length < LONGEST_WORD);
    if (waitsForLineEnd) return void (this.#pending = partial);
    const rest = this.#line ? partial : this.#startLine(partial), wordStart = rest.search(/\S*$/);
    const ready = rest.length - wordStart > LONGEST_WORD ? rest.length : wordStart;
    this.#words(rest.slice(0, ready));
    this.#pending = rest.slice(ready);
  }

  end(): void {
    if (this.#pending || this.#line) this.#finishLine(this.#pending);
    this.#flushTable();
    this.#pending = "";
    this.#fenced = false;
  }

  #finishLine(text: string): void {
    if (!this.#line) {
      const isFence = /^ *```/.test(text);
      if (!this.#fenced && /^ *\|/.test(text)) {
        if (!/^[\s|:-]+$/.test(text)) {
          this.#rows.push(
            text.trim().replace(/^\||\|$/g, "").split("|").map((cell) => cell.trim().replace(/\*\*|`/g, "")),
          );
        }
        return;
      }
      this.#flushTable();
      if (isFence) return void (this.#fenced = !this.#fenced);
      if (this.#fenced) return this.#write(`  ${this.#paint("cyan", text)}\n`);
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
    const [whole, lead, marker = ""] = /^( *)(#{1,6} |[-*+] |\d+[.)] |> )?/.exec(text)!;
    const heading = marker.startsWith("#"), quote = marker === "> ";
    const shown = lead + (heading ? "" : quote ? "│ " : /^\d/.test(marker) ? marker : marker && "• ");
    this.#line = {
      hang: quote ? shown : " ".repeat(shown.length),
      column: shown.length,
      styles: new Set(heading ? ["underline"] : []),
      space: "",
    };
    this.#write(shown);
    return text.slice(whole.length);
  }

  #words(text: string): void {
    const line = this.#line!;
    for (const word of text.split(/(\s+)/).filter(Boolean)) {
      if (!word.trim()) {
        line.space += word;
        continue;
      }
      const { painted, length } = this.#styled(word, line.styles);
      const wraps = line.space && line.column + line.space.length + length >= this.#width;
      this.#write((wraps ? `\n${line.hang}` : line.space) + painted);
      line.column = (wraps ? line.hang.length : line.column + line.space.length) + length;
      line.space = "";
    }
  }

  #styled(word: string, styles: Set<Style>): { painted: string; length: number } {
    const parts = word.split(/(`|\*\*|\*)/);
    let painted = "", length = 0;
    for (const [at, part] of parts.entries()) {
      const style = styles.has("cyan") && part !== "`" ? undefined : MARKERS.get(part); // code has no emphasis in it
      // A star between two figures, or standing alone, is arithmetic.
      const opens = style === "cyan" ||
        !/\w/.test(parts.slice(0, at).join("")) && /[^*]/.test(parts.slice(at + 1).join(""));
      if (style && (styles.delete(style) || opens && styles.add(style))) continue;
      if (part) painted += [...styles].reduce((text, active) => this.#paint(active, text), part);
      length += part.length;
    }
    return { painted, length };
  }

  #flushTable(): void {
    if (!this.#rows.length) return;
    const [header, ...rows] = table(this.#rows, "   ");
    this.#rows = [];
    this.#write(`${[this.#paint("bold", header), ...rows].join("\n")}\n`);
  }
}
