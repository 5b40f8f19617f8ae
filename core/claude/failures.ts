// What went wrong with an attempt, and whether and when to try again.
import type { APIError } from "@anthropic-ai/sdk/core/error";
import { ToolloopError, withCause } from "../base/outcome.ts";
import { clip, gist } from "../base/text.ts";
import type { Failure } from "../loop/events.ts";
import { ABOUT_MAX_TOKENS } from "../loop/recovery.ts";
import type { Road } from "./providers.ts";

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

/** How Anthropic, the clouds and the usual gateways say that the context window is full. */
const TOO_LONG = new RegExp(
  [
    "(prompt|input|request|conversation) (is )?too long",
    "too many (input |total )?(tokens|text bytes)",
    "exceed\\w*[^.]{0,40}(context|maximum number of tokens|token limit)",
    "context.?(length|window|size|limit)[^.]{0,40}exceed",
    "maximum context (length|window)",
    "longer than [^.]{0,30}context",
    "reduce the length",
  ].join("|"),
  "i",
);

export interface Diagnosis extends Failure {
  rateLimited?: boolean;
  /** The API itself has said what is wrong, so it could read the request. */
  understood?: boolean;
}

export interface Circumstances {
  attempt: number;
  road: Pick<Road, "signIn">;
  /** Empty if the request never left. */
  url: string;
}

/** By its shape, as the user's own client may bring another copy of the SDK. */
export const isApiError = (error: unknown): error is APIError =>
  error instanceof Error && "status" in error && "headers" in error;

function nextStep(status: number, { road, url }: Circumstances): string | undefined {
  if (status === 401 || status === 403) return road.signIn;
  if (status === 402) return "Check the account's billing.";
  if (status !== 404 && status !== 405) return undefined;
  const [, doubled] = /(\/v1(?:\/messages)?)\/v1\/messages$/.exec(url) ?? [];
  return doubled
    ? `The base URL ends in ${doubled}, and /v1/messages is added to it. Take ${doubled} off ANTHROPIC_BASE_URL.`
    : "Check the model setting, and ANTHROPIC_BASE_URL if it is set.";
}

export function diagnose(error: unknown, circumstances: Circumstances): Diagnosis {
  const backoff = Math.round(
    Math.min(FIRST_WAIT_MS * 2 ** (circumstances.attempt - 1), LONGEST_BACKOFF_MS) * (1 - Math.random() / 4),
  );
  if (error instanceof ToolloopError) return { kind: "fatal", message: error.message, understood: true };
  if (!circumstances.url) {
    return {
      kind: "fatal",
      message: `${sentence(`The request could not be made: ${withCause(error)}`)} ${circumstances.road.signIn}`,
      understood: true,
    };
  }
  if (!isApiError(error) || !(error.status || error.error)) {
    return { kind: "transient", message: sentence(`No whole reply came: ${withCause(error)}`), retryInMs: backoff };
  }
  const status = error.status ?? STATUS_OF_TYPE[error.type ?? ""] ?? 500;
  const text = error.apiMessage ?? error.message.replace(/^\d{3} /, "");
  const said = error.error ? clip(text, 1000) : gist(text, 1000); // a body that is not JSON is a gateway's
  const label = [error.status, error.type].filter(Boolean).join(" ");
  const kind = kindOf(error, status, said);
  const failure: Diagnosis = {
    kind,
    message: [sentence(`The API answered ${label}: ${said}`), nextStep(status, circumstances)].filter(Boolean).join(
      " ",
    ),
    body: clip(error.error ? JSON.stringify(error.error) : error.message, 20_000),
    unavailable: isAboutModel(status, error.type, said) || undefined,
    understood: [429, 529].includes(status) || ["too_long", "thinking", "media"].includes(kind) ||
      /^(authentication|billing|permission|not_found|overloaded)_error$|^request_too_large$/.test(error.type ?? ""),
    ...limitsNamedIn(said, kind),
  };
  if (kind !== "transient") return failure;
  const retryInMs = askedWait(error.headers) ?? backoff;
  if (retryInMs <= LONGEST_WAIT_MS) return { ...failure, retryInMs, rateLimited: status === 429 };
  return {
    ...failure,
    kind: "fatal",
    message: `${failure.message} Try again in ${Math.ceil(retryInMs / 60_000)} minutes.`,
  };
}

const isAboutModel = (status: number, type: string | null | undefined, said: string): boolean =>
  status === 529 || status === 503 || type === "overloaded_error" ||
  status === 404 && (type === "not_found_error" || /model/i.test(said)) ||
  status === 400 && /model (identifier|name|id) is invalid|invalid model|(unknown|no such) model/i.test(said);

function limitsNamedIn(said: string, kind: Failure["kind"]): Pick<Failure, "window" | "maxTokens"> {
  const numbers = (said.match(/(?<![\w-])\d[\d,]{2,}\b/g) ?? []).map((digits) => Number(digits.replaceAll(",", "")));
  if (kind === "bad_request" && ABOUT_MAX_TOKENS.test(said)) {
    const plausible = numbers.filter((number) => number >= 1024);
    return plausible.length ? { maxTokens: Math.min(...plausible) } : {};
  }
  if (kind !== "too_long") return {};
  const window = Number(/(?:> |context (?:length|window|size) (?:is |of |\())(\d{4,})/.exec(said)?.[1]) || undefined;
  const input = Number(/(\d+) \+ \d+ > /.exec(said)?.[1]);
  return { window, maxTokens: window && window > input ? window - input : undefined };
}

function kindOf({ headers, errorCode, status: httpStatus }: APIError, status: number, said: string): Failure["kind"] {
  if (status !== 429 && TOO_LONG.test(said)) return "too_long";
  if (status === 413) return "too_large";
  if (errorCode?.endsWith("spend_limit_reached")) return "fatal";
  const advice = httpStatus ? headers?.get("x-should-retry") : undefined;
  if (advice ? advice === "true" : [408, 409, 429].includes(status) || status >= 500) return "transient";
  if (status !== 400 && status !== 422 || /credit balance|usage limits/i.test(said)) return "fatal";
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
