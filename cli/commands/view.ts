import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { usageError } from "../../core/base/outcome.ts";
import { fold } from "../../core/loop/fold.ts";
import { findJournal, makeLogFolder, pageFile } from "../../core/store/files/folder.ts";
import { readJournal } from "../../core/store/files/read.ts";
import { causeOf } from "../../core/system/files.ts";
import { cyclesOf } from "../../core/views/cycles.ts";
import { page } from "../../core/views/html/page.ts";
import { openInBrowser } from "../ui/browser.ts";
import { print, printJson, screen } from "../ui/report.ts";
import type { LogFlags } from "./logs.ts";

export function view(given: string, { logDir, output, outputFormat }: LogFlags & { output?: string }): number {
  const entries = [...readJournal(findJournal(logDir, given))], state = fold(entries);
  const file = output ?? pageFile(logDir, state.id), html = page(state, cyclesOf(entries));
  try {
    if (!output) makeLogFolder(logDir, "views");
    writeFileSync(file, html, { mode: 0o600 });
  } catch (error) {
    throw usageError(`Cannot write ${file}: ${causeOf(error)}`);
  }
  if (outputFormat === "json") printJson({ session_id: state.id, file });
  else print(file);
  if (screen.streams && outputFormat === "text") openInBrowser(pathToFileURL(file));
  return 0;
}
