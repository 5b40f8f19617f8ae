// A user's project outside the checkout, with toolloop installed in it.
import { execSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";
import manifest from "../../package.json" with { type: "json" };
import { ROOT } from "../support/binary.js";

const sh = (command, cwd) => execSync(command, { cwd, stdio: "pipe" });

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "toolloop-project-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function tarball() {
  const folder = scratch();
  sh(`npm pack --pack-destination "${folder}"`, ROOT);
  return join(folder, readdirSync(folder)[0]);
}

/** A repository with the working tree in it, so that changes are checked before they are committed. */
export function gitUrl() {
  const folder = scratch();
  const made = ["build", "dist", "logs", ".git"].map((name) => join(ROOT, name));
  cpSync(ROOT, folder, {
    recursive: true,
    filter: (path) => !made.includes(path) && basename(path) !== "node_modules",
  });
  sh("git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test", folder);
  return `git+${pathToFileURL(folder)}`;
}

/** `others` are packages that the user's own code needs. They come in the versions that toolloop is tested with. */
export function projectWith(source, others) {
  const folder = scratch(), versions = { ...manifest.dependencies, ...manifest.devDependencies };
  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  sh(`npm install --no-audit "${source}" ${others.map((name) => `${name}@${versions[name]}`).join(" ")}`, folder);
  return folder;
}

/** The arguments for Node to check TypeScript files as a strict user would, and to write JavaScript beside them. */
export const tsc = (...files) => [
  join(ROOT, "node_modules/typescript/bin/tsc"),
  ...["--strict", "--module", "nodenext", "--target", "es2022", "--lib", "esnext,dom", "--types", "node"],
  ...["--skipLibCheck", ...files],
];
