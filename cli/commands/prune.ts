import { rmSync, statSync } from "node:fs";
import { ToolloopError } from "../../core/base/outcome.ts";
import { plural } from "../../core/base/text.ts";
import { pageFile } from "../../core/store/files/folder.ts";
import { lockSession } from "../../core/store/files/journal.ts";
import { type Listing, listSessions } from "../../core/store/files/listing.ts";
import { sessionLogFile } from "../../core/views/logs/files.ts";
import { print, printJson } from "../ui/report.ts";
import { parseWhen } from "../when.ts";
import type { LogFlags } from "./logs.ts";

/** False when the conversation is in use, or has been since it was listed. */
function remove(logDir: string, { id, file, startedAt, changedAt }: Listing, dryRun?: boolean): boolean {
  let unlock;
  try {
    unlock = lockSession(logDir, id);
    if (statSync(file).mtimeMs !== changedAt) return false;
    if (!dryRun) {
      for (const own of [sessionLogFile(logDir, id, startedAt), pageFile(logDir, id), file]) {
        rmSync(own, { force: true });
      }
    }
    return true;
  } catch (error) {
    if (error instanceof ToolloopError) return false;
    throw error;
  } finally {
    unlock?.();
  }
}

export function prune(
  { logDir, olderThan, dryRun, outputFormat }: LogFlags & { olderThan: string; dryRun?: boolean },
): number {
  const before = parseWhen(olderThan, "--older-than"), removed: string[] = [], kept: string[] = [];
  for (const listing of listSessions(logDir)) {
    if (listing.changedAt >= before) continue;
    // Nobody can tell whether a damaged one waits.
    const spared = listing.waiting || listing.outcome === "damaged" || !remove(logDir, listing, dryRun);
    (spared ? kept : removed).push(listing.id);
  }
  if (outputFormat === "json") printJson({ removed, kept, dry_run: !!dryRun });
  else {
    print(`${dryRun ? "Would remove" : "Removed"} ${plural(removed.length, "conversation")}.`);
    if (kept.length) print(`Kept these, which wait for a decision, are in use or are damaged:\n  ${kept.join("\n  ")}`);
  }
  return 0;
}
