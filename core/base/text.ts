/** The first `length` characters, less half a surrogate pair at the end. */
export function head(text: string, length: number): string {
  const last = text.charCodeAt(length - 1);
  return text.slice(0, length > 1 && last >= 0xd800 && last <= 0xdbff ? length - 1 : length);
}

export const clip = (text: string, length: number): string =>
  text.length > length ? `${head(text, length - 1)}…` : text;

/** The body of a failed response, on one line. A gateway answers with a web page, whose title says enough. */
export const gist = (body: string, length: number): string =>
  clip(/<title>([^<]+)</i.exec(body)?.[1] ?? body, length).replace(/\s+/g, " ").trim();

// By hand, because the first use of Intl costs several milliseconds of start-up.
export const grouped = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

export const plural = (count: number, noun: string): string => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

export const escapeRegExp = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

/** "Ticket ID", "ticket_id" and " ticket-id" are one name. */
export const foldName = (name: string): string => name.normalize().trim().toLowerCase().replace(/[\s_-]+/g, "_");

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, at) => at);
  for (const [index, letter] of [...a].entries()) {
    const next = [index + 1];
    for (let at = 0; at < b.length; at++) {
      next.push(Math.min(next[at] + 1, row[at + 1] + 1, row[at] + (letter === b[at] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length];
}

/** A sentence that offers the known name nearest to a mistyped one, or else all of them. */
export function suggest(given: string, known: readonly string[]): string {
  const bare = (name: string) => name.toLowerCase().replace(/[\s_*-]/g, "");
  const ranked = known.map((name) => ({ name, distance: editDistance(bare(given), bare(name)) }));
  const [nearest] = ranked.sort((a, b) => a.distance - b.distance);
  if (nearest && nearest.distance <= Math.max(2, given.length / 3)) return `Did you mean "${nearest.name}"?`;
  return known.length ? `Use one of: ${clip(known.join(", "), 400)}.` : "There are none.";
}

/** In UTC. */
export const dayOf = (at: number): string => new Date(at).toISOString().slice(0, 10);

export const DAY_MS = 86_400_000;
