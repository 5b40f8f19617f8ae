// OpenTelemetry's switches. Its packages are loaded only when spans are wanted.
import process from "node:process";
import type { View } from "../loop/recorder.ts";
import { modelOf } from "../loop/state.ts";

function areWanted(): boolean {
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, OTEL_SDK_DISABLED, OTEL_TRACES_EXPORTER } =
    process.env;
  if (OTEL_SDK_DISABLED?.trim().toLowerCase() === "true") return false;
  if (OTEL_TRACES_EXPORTER && !/\botlp\b/i.test(OTEL_TRACES_EXPORTER)) return false;
  return !!(OTEL_EXPORTER_OTLP_ENDPOINT || OTEL_EXPORTER_OTLP_TRACES_ENDPOINT);
}

export function spansFor(
  id: string,
  agent = "toolloop",
  provider = "anthropic",
): { view: View; flush(): Promise<void> } | undefined {
  if (!areWanted()) return undefined;
  const loading = import("./telemetry.ts");
  const spans = loading.then(({ spansOf }) => spansOf({ id, agent, provider }));
  return {
    view(entry, state) {
      const model = modelOf(state);
      spans.then((add) => add(entry, model));
    },
    flush: () => spans.then(() => loading).then(({ flush }) => flush()),
  };
}
