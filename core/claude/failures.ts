// What went wrong with an attempt, and whether and when to try again.
import { APIError } from "@anthropic-ai/sdk/core/error";
import { withCause } from "../base/outcome.ts";
import { clip, gist } from "../base/text.ts";
import type { Failure } from "../loop/events.ts";

const FIRST_WAIT_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_WAIT_MS = 300_000;

/** An error inside a stream has no status of its own. */
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
};

const NEXT_STEP: Record<number, string> = {
  401: "Check the key in ANTHROPIC_API_KEY.",
  402: "Check the account's billing.",
  403: "Check what this API key may use.",
  404: "Check --model, and ANTHROPIC_BASE_URL if it is set.",
};

export interface Diagnosis extends Failure {
  rateLimited?: boolean;
}

export function diagnose(error: unknown, retries: number): Diagnosis {
  const backoff = Math.round(Math.min(FIRST_WAIT_MS * 2 ** retries, LONGEST_BACKOFF_MS) * (1 - Math.random() / 4));
  if (!(error instanceof APIError) || !(error.status || error.error)) {
    return { kind: "transient", message: sentence(`No whole reply came: ${withCause(error)}`), retryInMs: backoff };
  }
  const status = error.status ?? STATUS_OF_TYPE[error.type ?? ""] ?? 500;
  const text = error.apiMessage ?? error.message.replace(/^\d{3} /, "");
  const said = error.error ? clip(text, 1000) : gist(text, 1000); // a body that is not JSON is a gateway's
  const label = [error.status, error.type].filter(Boolean).join(" ");
  const failure = {
    message: [sentence(`The API answered ${label}: ${said}`), NEXT_STEP[status]].filter(Boolean).join(" "),
    body: clip(error.error ? JSON.stringify(error.error) : error.message, 20_000),
  };
  const kind = kindOf(error, status, said);
  if (kind === "too_long") return { kind, ...failure, window: Number(/> (\d+) maximum/.exec(said)?.[1]) || undefined };
  if (kind !== "transient") return { kind, ...failure };
  const retryInMs = askedWait(error.headers) ?? backoff;
  if (retryInMs <= LONGEST_WAIT_MS) return { kind, ...failure, retryInMs, rateLimited: status === 429 };
  return {
    kind: "fatal",
    ...failure,
    message: `${failure.message} Try again in ${Math.ceil(retryInMs / 60_000)} minutes.`,
  };
}

function kindOf({ headers, errorCode, status: httpStatus }: APIError, status: number, said: string): Failure["kind"] {
  if (said.includes("prompt is too long")) return "too_long";
  if (status === 413) return "too_large";
  if (errorCode?.endsWith("spend_limit_reached")) return "fatal";
  const advice = httpStatus ? headers?.get("x-should-retry") : undefined;
  if (advice ? advice === "true" : [408, 409, 429].includes(status) || status >= 500) return "transient";
  if (status !== 400 && status !== 422) return "fatal";
  if (/bound to a different conversation|`(redacted_)?thinking` block/.test(said)) return "thinking";
  const aboutMedia = /^(media|image|document)_/.test(errorCode ?? "") ||
    /\.(image|pdf)\.source|process image/.test(said);
  return aboutMedia ? "media" : "bad_request";
}

function askedWait(headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const waits = [
    parseFloat(headers?.get("retry-after-ms") ?? ""),
    Number(after || NaN) * 1000,
    Date.parse(after) - Date.now(),
  ];
  return waits.find((ms) => ms >= 0);
}

const sentence = (text: string): string => /[.!?]$/.test(text) ? text : `${text}.`;
