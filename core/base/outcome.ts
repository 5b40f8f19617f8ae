/** Every way a run can end: its exit code, and its `subtype` in JSON output, named as `claude -p` names it. */
export const ENDINGS = {
  success: { exit: 0, subtype: "success" },
  stopped: { exit: 0, subtype: "stopped" },
  failed: { exit: 1, subtype: "error_during_execution" },
  api_error: { exit: 1, subtype: "error_api" },
  refusal: { exit: 1, subtype: "error_refusal" },
  cut_off: { exit: 1, subtype: "error_cut_off" },
  too_long: { exit: 1, subtype: "error_too_long" },
  invalid_output: { exit: 1, subtype: "error_max_structured_output_retries" },
  usage: { exit: 2, subtype: "error_usage" },
  max_steps: { exit: 3, subtype: "error_max_turns" },
  max_budget: { exit: 3, subtype: "error_max_budget_usd" },
  server_unavailable: { exit: 4, subtype: "error_server_unavailable" },
  waiting: { exit: 5, subtype: "waiting_for_approval" },
  differs: { exit: 6, subtype: "error_replay_differs" },
  unknown_outcome: { exit: 7, subtype: "error_unknown_outcome" },
  busy: { exit: 75, subtype: "error_busy" },
  /** Its next request is in a Message Batch, or is about to be. */
  queued: { exit: 75, subtype: "error_queued" },
  timeout: { exit: 124, subtype: "error_timeout" },
  interrupted: { exit: 130, subtype: "error_interrupted" },
  terminated: { exit: 143, subtype: "error_terminated" },
} as const;

export type Ending = keyof typeof ENDINGS;

export type Subtype = typeof ENDINGS[Ending]["subtype"];

export const endingOf = ({ subtype }: { subtype: Subtype }): Ending =>
  (Object.keys(ENDINGS) as Ending[]).find((kind) => ENDINGS[kind].subtype === subtype)!;

/** Claude gave its whole answer, even if a write on the way has an unknown outcome. */
export const wasAnswered = (kind: string | undefined): boolean => kind === "success" || kind === "unknown_outcome";

/** The run was stopped from outside or by a limit, and can simply go on. */
export const wasStopped = (kind: Ending): boolean =>
  ["stopped", "max_steps", "max_budget", "timeout", "interrupted", "terminated"].includes(kind);

/** Why a run ended. */
export interface Outcome {
  kind: Ending;
  /** The cause and the next step, for a person. Absent on success. It calls an option "the maxSteps setting". */
  message?: string;
  /** What was thrown, when the fault is in the caller's own code. */
  cause?: unknown;
}

/** A failure that people are meant to read: its message names the cause and the next step. */
export class ToolloopError extends Error implements Outcome {
  override readonly name = "ToolloopError";
  readonly kind: Ending;

  constructor(kind: Ending, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

export const usageError = (message: string): ToolloopError => new ToolloopError("usage", message);

export const messageOf = (error: unknown): string => error instanceof Error ? error.message : String(error);

/** `fetch` says only that it failed, and leaves why to its cause. */
export function withCause(error: unknown): string {
  const message = messageOf(error);
  const cause = error instanceof Error && error.cause instanceof Error && error.cause.message;
  return cause && !message.includes(cause) ? `${message}: ${cause}` : message;
}

export function outcomeOf(error: unknown): Outcome & { message: string } {
  return { kind: error instanceof ToolloopError ? error.kind : "failed", message: messageOf(error) };
}

export const errorOf = ({ kind, message, cause }: Outcome): ToolloopError =>
  new ToolloopError(kind, message ?? kind, cause === undefined ? undefined : { cause });

export const isBusy = (error: unknown): boolean => error instanceof ToolloopError && error.kind === "busy";
