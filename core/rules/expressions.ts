// CEL, which is slow to load, and so is loaded only when something has an expression.
import { celEnv, celFunc, CelScalar, isCelError, parse, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { isObject, type JsonObject } from "../base/json.ts";
import { messageOf, usageError } from "../base/outcome.ts";
import { suggest } from "../base/text.ts";

/** Throws when it cannot be worked out: for a missing key, say, or a wrong type. */
export type Expression = (values: JsonObject) => unknown;

const { DOUBLE, INT } = CelScalar;
const TYPE_NAMES = ["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"];
const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "_+_": (a, b) => a + b,
  "_-_": (a, b) => a - b,
  "_*_": (a, b) => a * b,
  "_/_": (a, b) => a / b,
  "_%_": (a, b) => a % b,
};

// Every number in JSON is a double to CEL, which would refuse `input.cents / 100` for want of a ".0".
const mixedArithmetic = Object.entries(ARITHMETIC).flatMap(([name, work]) => [
  celFunc(name, [DOUBLE, INT], DOUBLE, (a, b) => work(a, Number(b))),
  celFunc(name, [INT, DOUBLE], DOUBLE, (a, b) => work(Number(a), b)),
]);
const environment = celEnv({ funcs: [...strings, ...mixedArithmetic] });

/** As maps, because CEL takes an object with a key called $typeName for a protobuf message. */
function asCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asCel);
  return isObject(value) ? new Map(Object.entries(value).map(([key, item]) => [key, asCel(item)])) : value ?? null;
}

function unknownName(tree: unknown, names: string[]): string | undefined {
  const known = new Set([...names, ...TYPE_NAMES]);
  const used: string[] = [];
  JSON.stringify(tree, (key, value) => {
    if (["iterVar", "iterVar2", "accuVar"].includes(key)) known.add(value);
    if (value?.case === "identExpr") used.push(value.value.name);
    return typeof value === "bigint" ? undefined : value;
  });
  return used.find((name) => !known.has(name));
}

/** `names` are the values that it may read. `where` starts the message for a mistake. */
export function compile(source: string, names: string[], where = ""): Expression {
  const refuse = (why: string) => usageError(`${where && `${where}: `}"${source.trim()}" is not valid CEL: ${why}`);
  let tree: ReturnType<typeof parse>;
  try {
    tree = parse(source);
  } catch (error) {
    throw refuse(`${messageOf(error).replace(/^<input>:\d+:(\d+): /, "at character $1, ")}. It has ==, &&, || and !.`);
  }
  const stray = unknownName(tree.expr, names);
  if (stray) throw refuse(`there is no "${stray}". ${suggest(stray, names)} Text needs quotes.`);
  const evaluate = plan(environment, tree);
  return (values) => {
    const result = evaluate(Object.fromEntries(names.map((name) => [name, asCel(values[name])])) as never);
    if (isCelError(result)) throw result;
    return typeof result === "bigint" ? Number(result) : result;
  };
}
