// Runs each page's code blocks in order, in a project that has the package installed.
// A block with a title is a file, a `ts` or `sh` block must succeed, and a `console` block must print what it shows.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { binary, ROOT } from "../support/binary.js";
import { scenario } from "../support/sandbox.js";
import { docsModel } from "./docs_model.js";
import { projectWith, tarball, tsc } from "./project.js";

const PAGES = ["README.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)]
  .filter((name) => name.endsWith(".md")).map((name) => join(ROOT, name));
const BLOCK = /^```(\w+)(?: title="(.+)"|( manual))?\n([^]*?)^```$/gm;
const PACKAGES = ["zod", "@types/node", "@modelcontextprotocol/server", "@modelcontextprotocol/server-filesystem"];

const project = projectWith(tarball(), PACKAGES);
const env = { PATH: [dirname(binary()), dirname(Deno.execPath()), process.env.PATH].join(delimiter), NO_COLOR: "1" };

/** Without what changes from run to run: ids, dates and durations. */
const steady = (text) => text.replace(/[\da-f-]{36}|toolu_\w+|\d{4}-\d\d-\d\d [\d:]+|[\d.]+ m?s\b/g, "…");

/** The block as it would be if its commands were typed now. `earlier` are the page's variables. */
async function transcriptOf(box, block, earlier) {
  const commands = [...block.matchAll(/^\$ (.*)/gm)].map(([, command]) => command);
  const typed = commands.map((command, at) => `code=$?; echo "$ $${at + 1}"; (exit $code); ${command}`);
  const script = ["exec 2>&1", ...earlier, ...typed].join("\n");
  earlier.push(...commands.filter((command) => /^\w+=/.test(command)));
  return (await box.toolloop(["-c", script, "bash", ...commands], { command: "bash", env })).stdout;
}

for (const page of PAGES) {
  scenario(`the samples in ${page.slice(ROOT.length)} work`, async (box) => {
    symlinkSync(join(project, "node_modules"), box.path("node_modules"));
    box.write("package.json", readFileSync(join(project, "package.json"), "utf8"));
    box.api.script = docsModel;
    const variables = [];
    let text = readFileSync(page, "utf8");
    for (const [whole, language, title, manual, code] of text.matchAll(BLOCK)) {
      if (title || language === "ts") box.write(title ?? "sample.ts", code);
      if (language === "ts") await box.exits(0, tsc("--noEmit", title ?? "sample.ts"), { command: "node" });
      if (title || manual) continue;
      if (language === "ts") await box.exits(0, ["run", "-A", "sample.ts"], { command: Deno.execPath(), env });
      if (language === "sh") await box.exits(0, ["-ec", code], { command: "bash", env });
      if (language !== "console") continue;
      const now = await transcriptOf(box, code, variables);
      if (!process.env.UPDATE) assert.equal(steady(now), steady(code));
      else if (steady(now) !== steady(code)) {
        writeFileSync(
          page,
          text = text.replace(whole, () => `\`\`\`console\n${now}\`\`\``),
        );
      }
    }
  });
}

test("every link leads to a file, and to a heading in it", () => {
  const anchorOf = (heading) => heading.toLowerCase().replace(/[^\w -]/g, "").trim().replaceAll(" ", "-");
  for (const page of PAGES) {
    for (const [link, path, anchor] of readFileSync(page, "utf8").matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const file = path ? join(dirname(page), path) : page;
      const leads = existsSync(file) &&
        (!anchor || readFileSync(file, "utf8").match(/^#+ .*/gm).map(anchorOf).includes(anchor));
      assert.ok(leads, `${page} has a dead link: ${link}`);
    }
  }
});
