// Names that the API accepts. Each depends on as little else as it can, so that it stays the same between runs.
import { sha256 } from "../../base/hash.ts";

const MAX_LENGTH = 64;

const hashed = (name: string, identity: string): string =>
  `${name.slice(0, MAX_LENGTH - 9)}_${sha256(identity).slice(0, 8)}`;

/** A name that needs no change keeps it. The others get a hash of their identity when too long or not unique. */
function assign(
  wanted: { name: string; identity: string }[],
  illegal: RegExp,
  tidy: (name: string) => string,
): string[] {
  const cleaned = wanted.map(({ name }) => name.search(illegal) < 0 ? name : tidy(name.replace(illegal, "_")));
  const claims = new Map<string, number>();
  const intact = new Map<string, number>();
  const tally = (counts: Map<string, number>, name: string) => counts.set(name, (counts.get(name) ?? 0) + 1);
  cleaned.forEach((name, at) => {
    tally(claims, name);
    if (name === wanted[at].name) tally(intact, name);
  });
  return cleaned.map((name, at) => {
    const alone = (name === wanted[at].name ? intact : claims).get(name) === 1;
    if (alone && name && name.length <= MAX_LENGTH) return name;
    let unique = hashed(name, wanted[at].identity);
    while (claims.has(unique)) unique = hashed(name, unique);
    tally(claims, unique);
    return unique;
  });
}

export const fullName = (server: string, tool: string): string => `mcp__${server}__${tool}`;

export function legalNames(tools: { server: string; name: string }[]): string[] {
  const wanted = tools.map(({ server, name }) => ({
    name: fullName(server, name),
    identity: JSON.stringify([server, name]),
  }));
  return assign(wanted, /[^\w-]/gu, (name) => name);
}

/** From each key to its legal form. */
export function legalKeys(keys: string[]): Map<string, string> {
  const legal = assign(
    keys.map((name) => ({ name, identity: name })),
    /[^\w.-]/gu,
    (name) => name.replace(/^_+|_+$/g, ""),
  );
  return new Map(keys.map((key, at) => [key, legal[at]]));
}
