import fc from "fast-check";
import assert from "node:assert/strict";
import { test } from "node:test";
import { Markdown } from "../core/views/terminal/markdown.ts";

function rendered(pieces, width = 80) {
  let text = "";
  const markdown = new Markdown((more) => text += more, (_, plain) => plain, width);
  for (const piece of pieces) markdown.add(piece);
  markdown.end();
  return text;
}

test("what is not markup is shown as it was written", () => {
  for (
    const line of [
      "Delete *.log and **/*.tmp",
      "2 * 3 * 4 is snake_case_name",
      "a < b && c > d &amp; <b>",
      "C:\\logs\\new",
    ]
  ) {
    assert.equal(rendered([line]).trim(), line);
  }
});

test("a table lines up with wide characters, and one that is too wide splits no value", () => {
  assert.deepEqual(rendered(["| 名前 | b |\n|-|-|\n| x | 2 |"]).trim().split("\n"), ["名前   b", "x      2"]);
  const values = ["first-long-value-0123456789", "second-long-value-0123456789"];
  const lines = rendered([`| a | b |\n|-|-|\n| ${values.join(" | ")} |`], 40).split("\n");
  assert.ok(
    lines.every(({ length }) => length <= 40) && values.every((value) => lines.some((line) => line.includes(value))),
  );
});

test("the result does not depend on where the stream was cut", () => {
  const parts = [
    "Some **bold** text.",
    "- one\n- two `x`",
    "```sh\nrm *.log\n\nls\n```",
    "| a | b |\n|-|-|\n| 1 | 2 |",
    "# Title",
    "1. a\n\n2. b",
    "> quote",
  ];
  const property = fc.property(
    fc.array(fc.constantFrom(...parts), { minLength: 1 }),
    fc.integer({ min: 1, max: 9 }),
    (blocks, size) => {
      const text = blocks.join("\n\n");
      assert.equal(rendered(text.match(new RegExp(`[^]{1,${size}}`, "g"))), rendered([text]));
    },
  );
  fc.assert(property, { seed: 2027, numRuns: 200 });
});
