import { createHash } from "node:crypto";

/** Text that is already HTML. The `markup` tag escapes everything else, so recorded text can never run as markup. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Part = Markup | string | number | false | null | undefined | Part[];

function render(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (Array.isArray(part)) return part.map(render).join("");
  return String(part === false ? "" : part ?? "").replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export const markup = (template: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(template.map((text, at) => (at ? render(parts[at - 1]) : "") + text).join(""));

export interface Shell {
  title: string;
  style: string;
  script: string;
  body: Markup;
}

/** A whole page. Its policy lets only its own script run, and lets it load nothing from anywhere else. */
export function documentOf({ title, style, script, body }: Shell): string {
  const hash = createHash("sha256").update(script).digest("base64");
  const policy =
    `default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${hash}'; connect-src 'self'; form-action 'self'; base-uri 'none'`;
  return markup`<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<link rel="icon" href="data:,"><title>${title}</title><style>${new Markup(style)}</style>
${body}
<script>${new Markup(script)}</script></html>
`.source;
}
