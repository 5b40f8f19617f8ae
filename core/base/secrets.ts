export const MASK = "[secret]";

/** Shorter values turn up in ordinary text too often to mask. */
export const SHORTEST_SECRET = 8;

export const isSecretName = (name: string): boolean =>
  /key|token|secret|passw|passphrase|authorization|credential|cookie|(^|[_-])(auth|pat|pass)$/i.test(name);

/** Copies a JSON value with each secret masked, and with no lone surrogate, which the API refuses. */
export type Scrub = <T>(value: T) => T;

export const scrub = <T>(value: T, secrets: Iterable<string> = []): T => scrubber(secrets)(value);

export function scrubber(secrets: Iterable<string>): Scrub {
  // Results often hold a secret inside JSON or a URL. Longest first, as one secret may contain another.
  const spellings = [...secrets].filter(({ length }) => length >= SHORTEST_SECRET).flatMap((secret) => [
    secret,
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(secret.toWellFormed()),
  ]);
  const hidden = [...new Set(spellings)].sort((a, b) => b.length - a.length);
  const clean = (text: string) => hidden.reduce((rest, secret) => rest.replaceAll(secret, MASK), text).toWellFormed();
  const walk = (inner: unknown): unknown => {
    if (typeof inner === "string") return clean(inner);
    if (typeof inner !== "object" || inner === null) return inner;
    if (Array.isArray(inner)) return inner.map(walk);
    return Object.fromEntries(Object.entries(inner).map(([key, item]) => [clean(key), walk(item)]));
  };
  return walk as Scrub;
}
