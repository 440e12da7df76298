/** @import { ErrorCode } from "./types.js" */

/**
 * An error as it travels.
 * @typedef {{ code: string, message: string, retry: boolean, retry_after_ms?: number | null,
 *   unsure?: boolean }} Problem
 */

const RETRYABLE = new Set(["rate_limited", "overloaded", "unavailable"]);

/** A refused request. Programs branch on `code`; `message` gives the cause and the remedy. */
export class RankwireError extends Error {
  /**
   * @param {ErrorCode | (string & {})} code
   * @param {string} message
   * @param {Partial<Omit<Problem, "code" | "message">> & { queued?: boolean, cause?: unknown }} [details]
   */
  constructor(code, message, details = {}) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.name = "RankwireError";
    this.code = code;
    /** Whether the same request may succeed later. */
    this.retry = details.retry ?? RETRYABLE.has(code);
    /** How long the server asked to be left alone, if it did. */
    this.retry_after_ms = details.retry_after_ms ?? null;
    /** Whether this write may have been applied. */
    this.unsure = details.unsure ?? false;
    /** Whether this write is in the outbox, which will send it. */
    this.queued = details.queued ?? false;
  }
}

/** @param {Problem} problem */
export function fromProblem(problem) {
  return new RankwireError(problem.code, problem.message, problem);
}

/**
 * @param {RankwireError} error
 * @returns {Problem}
 */
export function toProblem({ code, message, retry, unsure }) {
  return { code, message, retry, unsure };
}

/**
 * Call the application's listener. If it throws, say so and carry on.
 * @template T
 * @param {(value: T) => void} listener
 * @param {T} value
 */
export function tell(listener, value) {
  try {
    listener(value);
  } catch (error) {
    if (typeof reportError === "function" && "document" in globalThis) reportError(error);
    else console.error("rankwire: a listener threw", error);
  }
}
