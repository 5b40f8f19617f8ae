// What every live conversation is recorded in: its journal, the text logs and, when asked for, OpenTelemetry.
import process from "node:process";
import type { Setup } from "./loop/conversation.ts";
import type { Entry } from "./loop/events.ts";
import type { Ports } from "./loop/ports.ts";
import type { View } from "./loop/recorder.ts";
import { FileJournal } from "./store/files/journal.ts";
import { logFiles } from "./views/logs/files.ts";

export interface Recording extends Required<Pick<Setup, "id" | "past" | "views" | "release">>, Pick<Ports, "journal"> {}

export const warningsTo = (onEvent: (entry: Entry) => void) => (text: string): void =>
  onEvent({ type: "warning", at: Date.now(), text });

/** Locks the journal until `release`. With no `logDir`, nothing is written to disk. */
export function openRecording(
  id: string,
  logDir: string | undefined,
  warn: (text: string) => void,
  options?: { locked: boolean },
): Recording {
  const journal = logDir === undefined ? undefined : new FileJournal(logDir, id, options), spans = telemetry(id);
  return {
    id,
    journal,
    past: journal?.past() ?? [],
    views: [...logDir === undefined ? [] : [logFiles(logDir, id, warn)], ...spans ? [spans.view] : []],
    async release() {
      journal?.close();
      await spans?.flush();
    },
  };
}

function telemetry(id: string): { view: View; flush(): Promise<void> } | undefined {
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, OTEL_SDK_DISABLED } = process.env;
  if (!(OTEL_EXPORTER_OTLP_ENDPOINT || OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) || OTEL_SDK_DISABLED === "true") {
    return undefined;
  }
  const loading = import("./views/telemetry.ts"), spans = loading.then(({ spansOf }) => spansOf(id));
  return {
    view: (entry, { settings: { model } }) => void spans.then((add) => add(entry, model)),
    flush: () => spans.then(() => loading).then(({ flush }) => flush()),
  };
}
