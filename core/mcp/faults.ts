// What a failed request says about whether the server acted on it. A write is safe to repeat only on proof that it did not.
import { ProtocolError, SdkHttpError, SseError, UnauthorizedError } from "@modelcontextprotocol/client";
import { fieldsOf, isString, parseJson } from "../base/json.ts";
import { withCause } from "../base/outcome.ts";
import { gist } from "../base/text.ts";
import { codeOf } from "../system/files.ts";

export interface Fault {
  text: string;
  /** The answer proves that the tool did not run. */
  notRun: boolean;
  /** The session is gone, or may be, so the next request needs a new one. */
  sessionLost?: boolean;
  /** It looks like a deploy or a restart, which is worth waiting out. */
  passing?: boolean;
  needsSignIn?: boolean;
}

/** Parse error, invalid request, no such method, invalid parameters; a header, capability or version refused; a URL to visit first. */
const REFUSAL_CODES = [-32700, -32600, -32601, -32602, -32020, -32021, -32022, -32042];
const REFUSAL_STATUSES = [403, 405, 406, 413, 415, 429];

/** Some SDKs call it invalid parameters when the tool has run and its output breaks their schema. */
const refuses = ({ code, message }: { code?: unknown; message?: unknown }): boolean =>
  REFUSAL_CODES.includes(code as number) &&
  !/output validation|output ?schema|invalid tools\/call result/i.test(String(message));

export const statusOf = (error: unknown): number | undefined =>
  error instanceof SdkHttpError ? error.status : error instanceof SseError ? error.code : undefined;

export function faultOf(error: unknown, server: string, hadSession: boolean): Fault {
  const status = statusOf(error);
  const text = withCause(error);
  if (error instanceof UnauthorizedError || status === 401) {
    return {
      text: `it needs a sign-in. Run "toolloop login ${server}", or check its headers`,
      notRun: true,
      needsSignIn: true,
    };
  }
  if (status) {
    const body = fieldsOf(parseJson(String(fieldsOf((error as SdkHttpError).data).text)));
    const invalid = status === 400 && refuses(fieldsOf(body.error));
    return {
      text: `HTTP ${status}: ${gist(text, 1000)}`,
      notRun: invalid || REFUSAL_STATUSES.includes(status) || status === 404 && hadSession,
      sessionLost: hadSession && (status === 404 || status === 400 && !invalid),
      passing: [404, 502, 503, 504].includes(status),
    };
  }
  if (error instanceof ProtocolError) {
    const pages = [fieldsOf(error.data).elicitations].flat().map((asked) => fieldsOf(asked).url).filter(isString);
    return { text: [text, ...pages.map((url) => `The user must open ${url}`)].join("\n"), notRun: refuses(error) };
  }
  const causes = [error, error instanceof Error ? error.cause : undefined];
  const unreached = causes.some((cause) => /ECONNREFUSED|ConnectionRefused|ENOTFOUND/.test(codeOf(cause) ?? "")) ||
    /tcp connect error|dns error/.test(text); // Deno's have no code
  return { text, notRun: unreached, passing: unreached && hadSession };
}
