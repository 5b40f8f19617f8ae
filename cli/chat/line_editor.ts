// Reads one message at a time, with line editing, history, and pasted text that spans lines.
import process from "node:process";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { isatty } from "node:tty";
import { keyboard, listenToKeys } from "../ui/keyboard.ts";
import type { InputHistory } from "./history.ts";

/** A line break inside a message, while it is being edited on one line. */
export const BREAK = "↵";
const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";
/** Ctrl-J, Alt-Enter, and Shift-Enter where the terminal tells it from Enter. */
const NEW_LINE_KEYS = ["\n", "\x1b\r", "\x1b[13;2u"];

/** Gives the next message, or undefined at the end of input. */
export type ReadMessage = (signal: AbortSignal) => Promise<string | undefined>;

interface Editing {
  prompt: string;
  history: InputHistory;
  completions(): string[];
}

export function messageReader(editing: Editing): ReadMessage {
  if (isatty(0)) return (signal) => edit(editing, signal);
  const input = createInterface({ input: process.stdin });
  const lines = input[Symbol.asyncIterator]();
  return async (signal) => {
    signal.onabort = () => input.close();
    return (await lines.next()).value;
  };
}

/** Readline ends a line at every line break, so those inside a paste are changed before it sees them. */
function pasteFilter(): (chunk: string) => string {
  let pasting = false;
  return (chunk) =>
    // deno-lint-ignore no-control-regex
    chunk.split(/(\x1b\[20[01]~)/).map((part) => {
      if (part === PASTE_START || part === PASTE_END) {
        pasting = part === PASTE_START;
        return "";
      }
      // Where the terminal does not mark a paste, more text in the same chunk as a line break gives it away.
      return pasting ? part.replace(/\r\n?|\n/g, BREAK) : part.replace(/(\r\n|\r(?!\n)|\n)(?=[^])/g, BREAK);
    }).join("");
}

function edit({ prompt, history, completions }: Editing, signal: AbortSignal): Promise<string | undefined> {
  const { stderr } = process;
  const input = new PassThrough();
  const filter = pasteFilter();
  const matching = (line: string) => line.startsWith("/") ? completions().filter((name) => name.startsWith(line)) : [];
  const completer = (line: string) => [matching(line), line];
  const editor = createInterface({
    input,
    output: stderr,
    terminal: true,
    prompt,
    history: [...history.lines],
    completer,
  });
  function forward(chunk: string): void {
    const text = NEW_LINE_KEYS.includes(chunk) ? BREAK : filter(chunk);
    // A tab in a paste is text, not a request to complete.
    input.write(text.length > 1 ? text.replaceAll("\t", "⇥") : text);
  }
  const stopListening = listenToKeys(forward);
  stderr.write("\x1b[?2004h");
  editor.prompt();

  let message: string | undefined;
  let earlier = "";
  let isLeaving = false;
  signal.onabort = () => editor.close();
  editor.on("line", (line) => {
    if (!line.endsWith("\\")) {
      message = earlier + line;
      return editor.close();
    }
    earlier += line.slice(0, -1) + BREAK;
    editor.setPrompt("… ");
    editor.prompt();
  }).on("SIGINT", () => {
    const isEmpty = !editor.line && !earlier;
    if (isEmpty && isLeaving) return editor.close();
    isLeaving = isEmpty;
    earlier = "";
    editor.write(null, { ctrl: true, name: "e" });
    editor.write(null, { ctrl: true, name: "u" });
    if (isEmpty) stderr.write("\r\x1b[2KPress Ctrl-C again, or Ctrl-D, to leave.\r\n");
    editor.setPrompt(prompt);
    editor.prompt();
  });
  return new Promise((resolve) => {
    editor.once("close", () => {
      stderr.write(message === undefined ? "\x1b[?2004l\r\n" : "\x1b[?2004l");
      stopListening();
      history.add(message ?? "");
      resolve(message?.replaceAll(BREAK, "\n").replaceAll("⇥", "\t"));
    });
    forward(keyboard.takeTypedAhead());
  });
}
