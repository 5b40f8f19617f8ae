// Readable differences between what was recorded and what happens now.
import { structuredPatch } from "diff";
import { sha256 } from "../base/hash.ts";
import { isObject, isString, parseJson, withExactIntegers } from "../base/json.ts";
import { messageOf, usageError } from "../base/outcome.ts";
import { clip } from "../base/text.ts";
import type { CallResult } from "../loop/events.ts";
import type { Toolset } from "../loop/toolset.ts";

const IGNORED = "(ignored)";
const MAX_DIFF_LINES = 60;

export interface Difference {
  what: string;
  /** Lines that start with `-` were recorded, and lines that start with `+` are new. */
  diff: string;
  /** It is in the list of tools, and so in every journal alike. */
  ofTools?: boolean;
}

function jsonPathTest(path: string): RegExp {
  const steps = path.slice(1).replace(/\[['"]?([^\]'"]*)['"]?\]/g, ".$1").split(".").slice(1);
  const source = steps.map((step) =>
    step === "" ? "(\0.*)?" : `\0${step === "*" ? "[^\0]*" : step.replace(/\W/g, "\\$&")}`
  );
  return new RegExp(`^${source.join("")}$`, "s");
}

/** What `ignore` blanks out: `$.a[*].b` is a JSON path, a bare key is that key anywhere, the rest are patterns. */
export class Comparer {
  readonly #paths: RegExp[] = [];
  readonly #patterns: RegExp[] = [];

  constructor(ignore: (string | RegExp)[] = []) {
    for (const rule of ignore) {
      if (typeof rule === "string" && /^\$[.[]/.test(rule)) this.#paths.push(jsonPathTest(rule));
      else if (typeof rule === "string" && /^[a-z_][\w]*(\.\w+)*$/i.test(rule)) {
        this.#paths.push(jsonPathTest(`$..${rule}`));
      } else this.#patterns.push(patternOf(rule));
    }
  }

  values(what: string, recorded: unknown, live: unknown): Difference[] {
    return differences(what, this.#lines(recorded), this.#lines(live));
  }

  results(what: string, recorded: CallResult, live: CallResult): Difference[] {
    const [before, after] = [recorded, live].map(({ status, content, whole }) => {
      const blocks = content.filter(({ type }) => whole === undefined || type !== "text")
        .map((block) => block.type === "text" ? block.text : `[${block.type} ${digest(block.source)}]`);
      return [`status: ${status}`, ...[...blocks, whole ?? []].flat().map((text) => this.#lines(text))].join("\n");
    });
    return differences(what, before, after);
  }

  toolsets(recorded: Toolset, live: Toolset): Difference[] {
    const [before, after] = [recorded, live].map(({ tools, outputSchemas }) =>
      new Map(tools.map(({ definition, readOnly }) => {
        // A journal of version 1 has no output schemas to compare.
        const outputSchema = recorded.outputSchemas && outputSchemas?.[definition.name];
        return [definition.name, { ...definition, readOnly, outputSchema }];
      }))
    );
    return [
      ...[...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
        const how = !before.has(name) ? "is new" : !after.has(name) ? "is gone" : "has changed";
        return this.values(`The tool ${name} ${how}`, before.get(name) ?? "", after.get(name) ?? "");
      }),
      ...this.values("The servers' instructions have changed", recorded.instructions ?? "", live.instructions ?? ""),
    ];
  }

  /** JSON, even inside text, is laid out with sorted keys, so that only a change of meaning shows. */
  #lines(given: unknown): string {
    // Parsing would round a long number, and could hide that it has changed.
    const value = (isString(given) && /^\s*[{[]/.test(given) ? parseJson(withExactIntegers(given)) : undefined) ??
      given;
    const blank = (text: string) => this.#patterns.reduce((rest, pattern) => rest.replace(pattern, IGNORED), text);
    return blank(typeof value === "string" ? value : JSON.stringify(this.#sorted(value, ""), null, 2));
  }

  #sorted(value: unknown, path: string): unknown {
    if (this.#paths.some((test) => test.test(path))) return IGNORED;
    if (Array.isArray(value)) return value.map((item, at) => this.#sorted(item, `${path}\0${at}`));
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.keys(value).sort().map((key) => [key, this.#sorted(value[key], `${path}\0${key}`)]),
    );
  }
}

const digest = (value: unknown): string => sha256(JSON.stringify(value)).slice(0, 12);

function patternOf(rule: string | RegExp): RegExp {
  const [, source, flags] = /^\/(.+)\/([a-z]*)$/s.exec(String(rule)) ?? [, String(rule), ""];
  try {
    return new RegExp(source!, `${flags.replace("g", "")}g`);
  } catch (error) {
    throw usageError(
      `The ignore option "${rule}" is neither a JSON path, such as $.id, nor a valid pattern: ${messageOf(error)}`,
    );
  }
}

function differences(what: string, before: string, after: string): Difference[] {
  if (before === after) return [];
  const [old, current] = [before, after].map((text) => text && `${text}\n`);
  const patch = structuredPatch("", "", old, current, "", "", { context: 2, maxEditLength: 2000 });
  const lines = patch?.hunks.flatMap((hunk, at) => [...at ? ["…"] : [], ...hunk.lines]) ?? [`-${before}`, `+${after}`];
  const shown = lines.slice(0, MAX_DIFF_LINES).map((line) => clip(line, 1000));
  return [{ what, diff: [...shown, ...lines.length > shown.length ? ["…"] : []].join("\n") }];
}
