// Events as OpenTelemetry spans, in the GenAI conventions. Loaded only when an OTLP endpoint is set.
import { type Attributes, ROOT_CONTEXT, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import process from "node:process";
import { textOf } from "../base/content.ts";
import { ENDINGS } from "../base/outcome.ts";
import { VERSION } from "../base/version.ts";
import type { Entry } from "../loop/events.ts";
import { inputTokens, usageOf } from "../loop/usage.ts";

const { env } = process;
const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL ?? env.OTEL_EXPORTER_OTLP_PROTOCOL;
const Exporter = protocol === "http/protobuf" ? ProtobufExporter : JsonExporter;
// The standard's own 10 s would hold up every run while a collector is down.
const timeoutMillis = Number(env.OTEL_EXPORTER_OTLP_TRACES_TIMEOUT ?? env.OTEL_EXPORTER_OTLP_TIMEOUT) || 2000;

// A provider of our own, so that a program's global one is left alone.
const provider = new BasicTracerProvider({
  resource: resourceFromAttributes({ "service.name": "toolloop" }).merge(detectResources({ detectors: [envDetector] })),
  spanProcessors: [new BatchSpanProcessor(new Exporter({ timeoutMillis }))],
});
const tracer = provider.getTracer("toolloop", VERSION);
const withContent = /^(true|span_only|span_and_event)$/i.test(
  env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? "",
);

/** The span of whatever started this process, if it said. */
const [, traceId, spanId, flags] = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/.exec(env.TRACEPARENT ?? "") ?? [];
const outer = traceId
  ? trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true })
  : ROOT_CONTEXT;

/** A collector that is down must not fail a run. */
export const flush = (): Promise<void> => provider.forceFlush().catch(() => {});

export function spansOf(
  { id, agent, provider: system }: { id: string; agent: string; provider: string },
): (entry: Entry, model: string) => void {
  const open = new Map<string, Span>();
  let run: Span | undefined;
  const start = (operation: string, subject: string, at: number, attributes: Attributes) =>
    tracer.startSpan(`${operation} ${subject}`, {
      startTime: at,
      kind: operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL,
      attributes: { "gen_ai.operation.name": operation, "gen_ai.conversation.id": id, ...attributes },
    }, run ? trace.setSpan(ROOT_CONTEXT, run) : outer);
  const end = (span: Span | undefined, at: number, error: string | undefined, attributes: Attributes = {}) => {
    if (error) span?.setStatus({ code: SpanStatusCode.ERROR });
    span?.setAttributes({ ...attributes, "error.type": error }).end(at);
  };

  return (entry, model) => {
    const { at } = entry;
    const claude = { "gen_ai.provider.name": system, "gen_ai.request.model": model };
    if (!run && !["prompt", "request", "tool_call"].includes(entry.type)) return;
    run ??= start("invoke_agent", agent, at, { "gen_ai.agent.name": agent });
    switch (entry.type) {
      case "request":
        return void open.set("", start("chat", model, at, claude));
      case "response": {
        const { message, failure, http } = entry;
        const usage = usageOf(message?.usage);
        end(
          open.get(""),
          at,
          failure && String(http.status && http.status >= 400 ? http.status : failure.kind),
          message && {
            "gen_ai.response.id": message.id,
            "gen_ai.response.model": message.model,
            "gen_ai.response.finish_reasons": [String(message.stop_reason)],
            "gen_ai.response.time_to_first_chunk": http.firstTokenMs && http.firstTokenMs / 1000,
            "gen_ai.usage.input_tokens": inputTokens(usage),
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read_input_tokens,
            "gen_ai.usage.cache_write.input_tokens": usage.cache_creation_input_tokens,
          },
        );
        return void open.delete("");
      }
      case "tool_call":
        return void open.set(
          entry.id,
          start("execute_tool", entry.name, at, {
            "gen_ai.tool.name": entry.name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": entry.id,
            "gen_ai.tool.call.arguments": withContent ? JSON.stringify(entry.input) : undefined,
          }),
        );
      case "tool_result":
        end(open.get(entry.id), at, entry.status === "ok" ? undefined : entry.status, {
          "gen_ai.tool.call.result": withContent ? textOf(entry.content) : undefined,
        });
        return void open.delete(entry.id);
      case "end":
        for (const span of open.values()) end(span, at, "cancelled");
        open.clear();
        end(run, at, ENDINGS[entry.outcome.kind].exit ? entry.outcome.kind : undefined, claude);
        run = undefined;
    }
  };
}
