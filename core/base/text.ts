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
