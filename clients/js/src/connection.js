// Keeps a link up: connects, backs off, renews the token, and moves messages to and fro.

import { encodeRequest } from "./encode.js";
import { fromProblem, RankwireError } from "./errors.js";
import { Link } from "./link.js";
import { Outbox } from "./outbox.js";
import { backoffMs, Queue } from "./queue.js";
import { Watches } from "./watches.js";

/** @import { Terms, Welcome } from "./hello.js" */
/** @import { Incoming, SocketClass } from "./link.js" */
/** @import { ConnectionStatus, Identity, Token } from "./rankwire.js" */

/**
 * @typedef {{ url: string, WebSocket: SocketClass | undefined, timeout: number,
 *   token: Token | undefined, tenant: string | null | undefined,
 *   outbox: ReturnType<typeof import("./owner.js").outboxSettings>, isGuest: boolean }} Settings
 */

const RENEW_AT = 0.75; // of a token's remaining life
const RENEW_MIN_MS = 100;
const STEADY_MS = 5000; // a connection that lasted this long was no part of a run of failures

export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36)).join("-");
}

/** Writes that were made with the old token would count as new ones, or for the wrong player. */
function someoneElse() {
  return new RankwireError("forbidden", "the new token is someone else's; use a new client");
}

export class Connection {
  queue = new Queue(() => this.#flushSoon());
  watches = new Watches(this.queue);
  /** @type {ConnectionStatus} */
  status = "idle";
  /** @type {Identity | null} */
  identity = null;
  outbox;

  #settings;
  #onStatus;
  #clientId = "";
  /** @type {string | undefined} */
  #writer;
  /** @type {string[] | null} of the outbox's writes */
  #owners = null;
  /** @type {Link | null} */
  #link = null;
  /** @type {Terms | null} while the link is ready for requests */
  #terms = null;
  /** Rises whenever a link is dropped, so that work begun for it can tell. */
  #epoch = 0;
  #failures = 0;
  /** @type {number | null} since `start` */
  #lastWelcomeAt = null;
  #flushing = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} for the next attempt, token or renewal */
  #timer;
  /** @type {Array<(error?: RankwireError) => void>} */
  #waiters = [];

  /**
   * @param {Settings} settings
   * @param {(status: ConnectionStatus) => void} onStatus
   */
  constructor(settings, onStatus) {
    this.#settings = settings;
    this.#onStatus = onStatus;
    this.outbox = settings.outbox && new Outbox(settings.outbox, this.queue);
  }

  /**
   * Load the outbox before any connection, and connect if an earlier run has left writes there.
   * @param {unknown} stored  the token that the device has, or a promise of it
   */
  async resumeOutbox(stored) {
    const identify = (/** @type {unknown} */ token) => this.#owners || this.#identify(token);
    const loading = this.outbox?.load(Promise.resolve(stored).then(identify));
    if (!(stored instanceof Promise)) identify(stored);
    await loading;
    if (!this.outbox?.isEmpty) this.start();
  }

  start() {
    if (this.status !== "idle") return;
    this.#failures = 0;
    this.#lastWelcomeAt = null;
    // Both wait, so that no listener or token function runs inside the call that started this.
    this.status = "connecting";
    const epoch = this.#epoch;
    queueMicrotask(() => {
      if (epoch === this.#epoch) this.#onStatus("connecting");
      if (epoch === this.#epoch) this.#attempt();
    });
  }

  /**
   * Settles with the attempt that is under way, or with the next.
   * @returns {Promise<void>}
   */
  attempted() {
    return new Promise((resolve, reject) => {
      if (this.status === "connected") resolve();
      else this.#waiters.push((error) => (error ? reject(error) : resolve()));
    });
  }

  close() {
    const error = new RankwireError("unavailable", "the client was closed", { retry: false });
    this.#drop(error);
    this.watches.clear();
    this.queue.failAll(error);
    this.outbox?.close();
    this.identity = null;
    this.#setStatus("closed");
  }

  async #attempt() {
    const epoch = this.#epoch;
    try {
      const { WebSocket = globalThis.WebSocket } = this.#settings;
      if (!WebSocket) {
        const remedy = 'use Node 22, or `import WebSocket from "ws"` and pass it as an option';
        throw new RankwireError("bad_request", `there is no WebSocket here; ${remedy}`);
      }
      const hello = await this.#hello();
      if (epoch !== this.#epoch) return;
      this.#link = new Link({ ...this.#settings, WebSocket }, hello, {
        onWelcome: (welcome) => this.#begin(welcome),
        onMessage: (message) => this.#receive(message),
        onLoss: (error) => this.#recover(error),
      });
    } catch (cause) {
      if (epoch !== this.#epoch) return;
      if (cause instanceof RankwireError) this.#recover(cause);
      else this.#recover(new RankwireError("bad_request", `cannot connect: ${cause}`, { cause }));
    }
  }

  async #hello() {
    const { token, tenant } = this.#settings;
    this.#clientId ||= randomId();
    const fresh = typeof token === "function" ? await this.#ask(token) : token;
    this.#identify(fresh);
    return encodeRequest(
      { op: "hello" },
      { token: fresh, tenant, client: this.#clientId, waiting: true },
    );
  }

  /** @param {unknown} token */
  #identify(token) {
    const owners = this.#settings.outbox?.ownersOf(token, this.#owners);
    if (!owners || String(owners) === String(this.#owners)) return;
    if (this.#owners?.length && !this.#settings.isGuest) throw someoneElse();
    this.#owners = owners;
    this.outbox?.identify(owners);
  }

  /**
   * A failure of the token function is worth a retry, unless it is a RankwireError that is not.
   * @param {() => unknown} getToken
   */
  async #ask(getToken) {
    let timer;
    const late = new Promise((_, reject) => {
      timer = this.#timer = setTimeout(reject, this.#settings.timeout, "it did not answer");
    });
    try {
      return await Promise.race([getToken(), late]);
    } catch (cause) {
      if (cause instanceof RankwireError) throw cause;
      throw new RankwireError("unavailable", `the token function failed: ${cause}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  /** @param {Welcome} welcome */
  #begin(welcome) {
    this.#accept(welcome);
    this.#lastWelcomeAt = Date.now();
    this.watches.connected();
    this.#flushSoon();
    for (const waiter of this.#waiters.splice(0)) waiter();
    this.#setStatus("connected");
  }

  /** @param {Welcome} welcome */
  #accept({ role, player, tenant, terms }) {
    if (!terms) throw new RankwireError("unavailable", "the server's hello has no terms");
    if (role === "spectator" && this.#owners?.length) {
      const remedy = "give it their token, or leave `owner` out";
      throw new RankwireError("unauthenticated", `this client's outbox has an owner; ${remedy}`);
    }
    this.#writer ??= terms.writer;
    if (this.#writer !== terms.writer) throw someoneElse();
    this.#terms = terms;
    this.outbox?.connected(terms);
    this.identity = { role, player, tenant };
    if (typeof this.#settings.token === "function" && terms.expires_in_ms !== null) {
      const delayMs = Math.max(RENEW_MIN_MS, RENEW_AT * terms.expires_in_ms);
      this.#timer = setTimeout(() => this.#renew(0), delayMs);
    }
  }

  /**
   * If this never succeeds, the server closes the socket, and connecting asks again.
   * @param {number} failures
   */
  async #renew(failures) {
    const link = this.#link;
    const tryAgain = () => {
      this.#timer = setTimeout(() => this.#renew(failures + 1), backoffMs(failures));
    };
    const body = await this.#hello().catch(() => null);
    if (!link || link !== this.#link) return;
    if (body === null) return tryAgain();
    link.hello = body;
    this.queue.add({
      body,
      local: true,
      done: (result) => (result instanceof RankwireError ? tryAgain() : this.#accept(result)),
    });
  }

  /** @param {Incoming} message */
  #receive(message) {
    const { id, view, ok, error, waiting } = message;
    if (view !== undefined) this.watches.receive(view, message);
    else if (typeof id === "number") this.queue.answer(id, error ? fromProblem(error) : ok);
    else if (waiting !== undefined) this.queue.noteWaiting(waiting);
  }

  /** Calls that are made together travel together. */
  #flushSoon() {
    if (this.#flushing) return;
    this.#flushing = true;
    queueMicrotask(() => {
      this.#flushing = false;
      while (this.#terms) {
        const frame = this.queue.takeFrame(this.#terms);
        if (!frame.length) break;
        this.#link?.send(frame);
      }
    });
  }

  /** @param {RankwireError} error */
  #recover(error) {
    const welcomedAt = this.#lastWelcomeAt;
    const wasSteady = this.#terms && welcomedAt !== null && Date.now() - welcomedAt > STEADY_MS;
    const parts = [this.queue, this.watches, this.outbox];
    const isWanted = welcomedAt !== null || parts.some((part) => part && !part.isEmpty);
    this.#drop(error);
    if (error.retry && isWanted) {
      this.#failures = wasSteady ? 0 : this.#failures + 1;
      const delayMs = Math.max(backoffMs(this.#failures), error.retry_after_ms ?? 0);
      this.#timer = setTimeout(() => this.#attempt(), delayMs);
      this.#setStatus("reconnecting");
      return;
    }
    // The same token would be refused again. A later call may try, even one made by a listener.
    this.identity = null;
    this.status = "idle";
    this.queue.failAll(error);
    this.outbox?.failAll();
    this.watches.failAll(error);
    if (this.status === "idle") this.#onStatus("idle");
  }

  /** @param {RankwireError} error */
  #drop(error) {
    this.#epoch++;
    clearTimeout(this.#timer);
    this.#link?.close();
    this.#link = this.#terms = null;
    this.queue.disconnected(error);
    this.outbox?.disconnected(error);
    this.watches.disconnected();
    for (const waiter of this.#waiters.splice(0)) waiter(error);
  }

  /** @param {ConnectionStatus} status */
  #setStatus(status) {
    if (status === this.status) return;
    this.status = status;
    this.#onStatus(status);
  }
}
