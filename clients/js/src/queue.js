// The requests that have no final answer yet, and when each may be sent. No sockets here.
//
// Every write carries `seq`, a number that the server remembers, so sending it again is always
// safe. Order is kept too: once a write is told to retry, the server refuses all later ones. We
// wait until each has come back, back off, say `resume`, and send them again from the first. Reads
// of the same target wait with them, unless the store is failing: that can last, and reads are
// served through it.

import { RankwireError } from "./errors.js";
import { withId } from "./link.js";

/** @import { Terms } from "./hello.js" */

/**
 * @typedef {object} Request
 * @property {string} body  from `encodeRequest`
 * @property {(result: any) => void} done  gets the answer or a RankwireError, once
 * @property {string} [target]
 * @property {boolean} [writes]
 * @property {() => string} [times]  more members for a write, as of the moment that it is sent
 * @property {boolean} [local]  means nothing on another connection, so it is dropped with this one
 *
 * @typedef {object} Progress
 * @property {number} id
 * @property {number} bytes  at most, once it is numbered
 * @property {number} failures
 * @property {boolean} [sent]  and not answered
 * @property {boolean} [unsure]  may have been applied
 * @property {boolean} [abandoned]
 * @property {RankwireError} [lastError]
 *
 * @typedef {Request & Progress} Pending
 */

const BACKOFF_FIRST_MS = 50;
const BACKOFF_MAX_MS = 5000;
const ENVELOPE_BYTES = 72; // three names, three numbers of 16 digits, and the frame's punctuation
const TIMES_BYTES = 56;
const TARGET_FIELDS = ["tournament", "league", "metric", "bracket", "pool", "board"];

const utf8 = new TextEncoder();

/**
 * Doubling, with jitter, so that clients who failed together do not return together.
 * @param {number} failures
 */
export function backoffMs(failures) {
  return (0.5 + Math.random() / 2) * Math.min(BACKOFF_MAX_MS, BACKOFF_FIRST_MS * 2 ** failures);
}

/** @param {any} fields */
export function targetOf(fields) {
  return String(TARGET_FIELDS.map((name) => fields?.[name]).find(Boolean));
}

/**
 * `error`, and for a write what is known of its fate.
 * @param {Pick<Pending, "writes" | "sent" | "unsure">} pending
 * @param {RankwireError} error
 */
export function explain(pending, error) {
  if (!pending.writes) return error;
  const unsure = Boolean(pending.sent || pending.unsure);
  const fate = unsure ? "may or may not have been applied" : "was not applied";
  const details = {
    retry: error.retry,
    retry_after_ms: error.retry_after_ms,
    unsure,
    cause: error,
  };
  return new RankwireError(error.code, `${error.message} (the write ${fate})`, details);
}

export class Queue {
  #onSendable;
  #lastId = 0;
  /** @type {Map<number, Pending>} */
  #pending = new Map();
  /** @type {Set<Pending>} */
  #ready = new Set();
  #inFlight = 0;
  #writesInFlight = 0;
  /** Those in flight that wait for another node, and so do not count. */
  #waiting = 0;
  /** @type {Pending | null} the refusal that has stopped writes */
  #halt = null;
  #resuming = false;
  /** @type {Map<string | undefined, number>} by target, the first write that reads wait for */
  #stalled = new Map();
  /** @type {Set<ReturnType<typeof setTimeout>>} */
  #timers = new Set();

  /** @param {() => void} onSendable */
  constructor(onSendable) {
    this.#onSendable = onSendable;
  }

  get isEmpty() {
    return this.#pending.size === 0;
  }

  /** @param {Request} request */
  add(request) {
    const envelopeBytes = ENVELOPE_BYTES + (request.times ? TIMES_BYTES : 0);
    const bytes = utf8.encode(request.body).length + envelopeBytes;
    /** @type {Pending} */
    const pending = { ...request, id: ++this.#lastId, bytes, failures: 0 };
    this.#pending.set(pending.id, pending);
    this.#makeReady(pending);
    return pending;
  }

  /**
   * Nobody waits for it any more. Returns what to tell the caller.
   * @param {Pending} pending
   * @param {RankwireError} cause  if there is no better one
   */
  giveUp(pending, cause) {
    this.abandon(pending);
    return explain(pending, pending.lastError ?? cause);
  }

  /**
   * If it is on its way, it still counts until it is back.
   * @param {Pending} pending
   */
  abandon(pending) {
    pending.abandoned = true;
    if (!pending.sent) this.#forget(pending);
  }

  /**
   * As many requests as may go now, in one frame.
   * @param {Terms} terms
   */
  takeFrame(terms) {
    const frame = [];
    const room = Math.min(terms.frame_requests, terms.in_flight + this.#waiting - this.#inFlight);
    const ack = (this.#pending.keys().next().value ?? 1) - 1;
    let roomBytes = terms.frame_bytes;
    for (const pending of this.#ready) {
      if (frame.length >= room) break;
      if (pending.bytes > terms.frame_bytes) {
        const remedy = "send less, or raise limits.frame_bytes";
        const complaint = `a request takes at most ${terms.frame_bytes} bytes; ${remedy}`;
        this.#finish(pending, new RankwireError("too_large", complaint));
      } else if (this.#isDue(pending)) {
        if (pending.bytes > roomBytes) break;
        roomBytes -= pending.bytes;
        const message = withId(pending.body, pending.id);
        const more = `,"seq":${pending.id},"ack":${ack}${pending.times?.() ?? ""}`;
        frame.push(pending.writes ? `${message.slice(0, -1)}${more}}` : message);
        pending.sent = true;
        this.#count(pending, 1);
      }
      this.#ready.delete(pending);
    }
    return frame;
  }

  /**
   * @param {number} id
   * @param {unknown} result
   */
  answer(id, result) {
    const pending = this.#pending.get(id);
    if (!pending?.sent) return;
    pending.sent = false;
    this.#count(pending, -1);
    if (result instanceof RankwireError && result.retry) {
      this.#retry(pending, result);
    } else if (pending.writes || pending.local || pending.abandoned || !this.#isStalled(pending)) {
      this.#finish(pending, result);
    }
    if (this.#halt && !this.#writesInFlight && !this.#resuming) {
      this.#resuming = true;
      this.#afterBackoff(this.#halt, () => this.#resume());
    }
    if (this.#ready.size) this.#onSendable();
  }

  /** @param {number} requests */
  noteWaiting(requests) {
    this.#waiting = requests;
    if (this.#ready.size) this.#onSendable();
  }

  /**
   * All that was on its way will be sent again.
   * @param {RankwireError} error
   */
  disconnected(error) {
    for (const timer of this.#timers) clearTimeout(timer);
    this.#timers.clear();
    this.#inFlight = this.#writesInFlight = this.#waiting = 0;
    for (const pending of this.#pending.values()) {
      if (pending.sent) pending.unsure = true;
      pending.sent = false;
      pending.lastError = error;
      if (pending.local || pending.abandoned) this.#forget(pending);
    }
    this.#releaseWrites();
  }

  /** @param {RankwireError} error */
  failAll(error) {
    this.disconnected(error);
    for (const pending of [...this.#pending.values()]) {
      this.#finish(pending, explain(pending, error));
    }
  }

  /**
   * @param {Pending} pending
   * @param {1 | -1} change
   */
  #count(pending, change) {
    this.#inFlight += change;
    if (pending.writes) this.#writesInFlight += change;
  }

  /** @param {Pending} pending */
  #isDue(pending) {
    if (pending.sent || !this.#pending.has(pending.id)) return false;
    if (!this.#halt) return true;
    if (pending.writes) this.#stall(pending);
    return !pending.writes && !this.#isStalled(pending);
  }

  /** @param {Pending} write */
  #stall({ target, id }) {
    if (this.#halt?.lastError?.code === "unavailable") return;
    this.#stalled.set(target, Math.min(this.#stalled.get(target) ?? id, id));
  }

  /** @param {Pending} read */
  #isStalled({ target, id }) {
    return (this.#stalled.get(target) ?? id) < id;
  }

  /**
   * @param {Pending} pending
   * @param {RankwireError} error
   */
  #retry(pending, error) {
    pending.lastError = error;
    if (error.unsure) pending.unsure = true;
    if (pending.abandoned) this.#forget(pending);
    if (!pending.writes) {
      this.#afterBackoff(pending, () => this.#makeReady(pending));
      return;
    }
    if (!this.#halt || pending.id < this.#halt.id) this.#halt = pending;
    this.#stall(pending);
  }

  #resume() {
    this.add({ body: '{"op":"resume"}', done: () => this.#releaseWrites(), local: true });
  }

  #releaseWrites() {
    this.#halt = null;
    this.#resuming = false;
    this.#stalled.clear();
    this.#ready = new Set(this.#pending.values());
  }

  /**
   * @param {Pending} pending
   * @param {() => void} action
   */
  #afterBackoff(pending, action) {
    const delayMs = Math.max(backoffMs(pending.failures++), pending.lastError?.retry_after_ms ?? 0);
    const timer = setTimeout(() => {
      this.#timers.delete(timer);
      action();
    }, delayMs);
    this.#timers.add(timer);
  }

  /** @param {Pending} pending */
  #makeReady(pending) {
    this.#ready.add(pending);
    this.#onSendable();
  }

  /**
   * @param {Pending} pending
   * @param {unknown} result
   */
  #finish(pending, result) {
    this.#forget(pending);
    if (!pending.abandoned) pending.done(result);
  }

  /** @param {Pending} pending */
  #forget(pending) {
    this.#pending.delete(pending.id);
    this.#ready.delete(pending);
  }
}
