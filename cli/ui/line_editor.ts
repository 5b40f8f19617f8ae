// Reads one message at a time, with line editing, history, and pasted text that spans lines.
import process from "node:process";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { isatty } from "node:tty";

/** A line break inside a message, while it is being edited on one line. */
const BREAK = "↵";
const [PASTE_START, PASTE_END] = ["\x1b[200~", "\x1b[201~"];

/** Gives the next message, or undefined at the end of input. */
export type ReadMessage = (signal: AbortSignal) => Promise<string | undefined>;

export function messageReader(prompt: string, completions: () => string[]): ReadMessage {
  if (isatty(0)) {
    const history: string[] = [];
    return (signal) => edit(prompt, history, completions, signal);
  }
  const input = createInterface({ input: process.stdin }), lines = input[Symbol.asyncIterator]();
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

function edit(
  prompt: string,
  history: string[],
  completions: () => string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const { stdin, stderr } = process, input = new PassThrough(), filter = pasteFilter();
  const completer = (
    line: string,
  ): [string[], string] => [line.startsWith("/") ? completions().filter((name) => name.startsWith(line)) : [], line];
  const editor = createInterface({ input, output: stderr, terminal: true, prompt, history: [...history], completer });
  // A tab in a paste is text, not a request to complete.
  const forward = (chunk: string) => {
    const text = filter(chunk);
    input.write(text.length > 1 ? text.replaceAll("\t", "⇥") : text);
  };
  stdin.setRawMode(true).setEncoding("utf8").on("data", forward).resume();
  stderr.write("\x1b[?2004h");
  editor.prompt();

  let message: string | undefined, earlier = "", leaving = false;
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
    const empty = !editor.line && !earlier;
    if (empty && leaving) return editor.close();
    [leaving, earlier] = [empty, ""];
    editor.write(null, { ctrl: true, name: "e" });
    editor.write(null, { ctrl: true, name: "u" });
    if (empty) stderr.write("\r\x1b[2KPress Ctrl-C again, or Ctrl-D, to leave.\r\n");
    editor.setPrompt(prompt);
    editor.prompt();
  });
  return new Promise((resolve) =>
    editor.once("close", () => {
      stderr.write(message === undefined ? "\x1b[?2004l\r\n" : "\x1b[?2004l");
      stdin.off("data", forward).setRawMode(false).pause();
      if (message?.trim() && message !== history[0]) history.unshift(message);
      resolve(message?.replaceAll(BREAK, "\n").replaceAll("⇥", "\t"));
    })
  );
}
