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
