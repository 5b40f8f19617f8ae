// YAML that people wrote, with the line of each value for messages.
import { isMap, isNode, isScalar, LineCounter, parseDocument, visit } from "yaml";
import { describeProblem, type Problem } from "../base/kinds.ts";
import { messageOf, type ToolloopError, usageError } from "../base/outcome.ts";

export interface Located {
  value: unknown;
  /** `FILE:LINE` of the value at this path, or of the nearest one above it. */
  placeOf(...path: (string | number)[]): string;
  /** The error for a problem with the value. */
  refuse(problem: Problem): ToolloopError;
}

const QUOTE_GLOB = 'Put quotes around a value that starts with *, as in "*refund".';
const QUOTE_VALUE =
  "Put quotes around a value that has a colon, a # or braces in it, and line up the keys of one item.";
const FIXES: Record<string, string> = {
  BAD_ALIAS: QUOTE_GLOB,
  TAB_AS_INDENT: "Indent with spaces, not tabs.",
  DUPLICATE_KEY: "Keep one of the two. Each rule starts with a dash of its own.",
  BAD_DQ_ESCAPE: "Write each backslash twice, or use single quotes.",
  BAD_INDENT: "Line up the keys of one item.",
  TAG_RESOLVE_FAILED: "Put quotes around a value that starts with !.",
};

/** `firstLine` is the line of the file that `text` starts on. */
export function parseYaml(text: string, file: string, firstLine = 1): Located {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, logLevel: "silent" });
  const placeAt = (offset = 0) => `${file}:${firstLine - 1 + (lineCounter.linePos(offset).line || 1)}`;
  // A tag only gets a warning, and `when: !input.safe` would then be read as nothing at all.
  const [error] = [...document.errors, ...document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED")];
  if (error) {
    // Text that was pasted from a page or a chat brings these, and the parser's own words would mislead.
    const pasted = /^```|(?<=^[ \t-]*(?:\w+:)?)\u00a0/m.exec(text);
    if (pasted) {
      const what = pasted[0] === "```"
        ? "a Markdown fence. Remove it"
        : "a no-break space. Type a plain space in its place";
      throw usageError(`${placeAt(pasted.index)}: this line has ${what}.`);
    }
    throw usageError(
      `${placeAt(error.pos[0])}: this is not valid YAML (${error.message}). ${FIXES[error.code] ?? QUOTE_VALUE}`,
    );
  }

  function placeOf(...path: (string | number)[]): string {
    if (!path.length) return placeAt(document.contents?.range?.[0]);
    const parent = document.getIn(path.slice(0, -1), true);
    const key = isMap(parent)
      ? parent.items.find((pair) => isScalar(pair.key) && pair.key.value === path.at(-1))?.key
      : undefined;
    const node = key ?? document.getIn(path, true);
    return isNode(node) ? placeAt(node.range?.[0]) : placeOf(...path.slice(0, -1));
  }
  const refuse = (problem: Problem) => usageError(`${placeOf(...problem.path)}: ${describeProblem(problem)}`);

  visit(document, {
    Alias(_, alias) {
      if (!alias.resolve(document)) {
        throw usageError(`${placeAt(alias.range?.[0])}: this is not valid YAML. ${QUOTE_GLOB}`);
      }
    },
    Scalar(key, { type, value, range }) {
      if (key === "key" || type !== "PLAIN" || !/^[“”‘’]/.test(String(value))) return;
      throw usageError(`${placeAt(range?.[0])}: these are curly quotes. Use straight ones, "like these".`);
    },
  });
  try {
    return { value: document.toJS(), placeOf, refuse };
  } catch (failure) {
    throw usageError(`${placeAt()}: this YAML cannot be read (${messageOf(failure)}).`);
  }
}
