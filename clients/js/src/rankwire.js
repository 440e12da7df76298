// The Rankwire client, for browsers and Node.

import { Connection, randomId } from "./connection.js";
import { encodeRequest } from "./encode.js";
import { RankwireError, tell } from "./errors.js";
import { guestTokens } from "./guest.js";
import { websocketUrl } from "./link.js";
import { Listeners } from "./listeners.js";
import { CONTROL, UNNUMBERED } from "./ops.js";
import { outboxSettings } from "./owner.js";
import { targetOf } from "./queue.js";

export { RankwireError };

/** @import { Welcome } from "./hello.js" */
/** @import { SocketClass } from "./link.js" */
/** @import { Answer, Fields, Op, ReadOp } from "./types.js" */

/** @typedef {"idle" | "connecting" | "connected" | "reconnecting" | "closed"} ConnectionStatus */
/** @typedef {Omit<Welcome, "terms">} Identity */
/** @typedef {string | null | (() => string | null | Promise<string | null>)} Token */

/**
 * @typedef {object} GuestOptions
 * @property {string | undefined} [name]  The name on their entries. Left out, it stays as it was.
 * @property {{ getItem(key: string): string | null | Promise<string | null>,
 *   setItem(key: string, value: string): unknown } | undefined} [storage]  Where their token is
 *   kept: `localStorage`.
 */

/**
 * @typedef {import("./storage.js").OutboxStorage} OutboxStorage
 *
 * @typedef {object} OutboxOptions
 * @property {OutboxStorage | undefined} [storage]  Where writes are kept: IndexedDB.
 * @property {string | undefined} [owner]  Whose they are: the player that the token names.
 * @property {number | undefined} [limit]  The most that may wait: 1,000.
 */

/**
 * A write in the outbox. `made_at` is by the device's clock.
 * @typedef {{ id: string, op: Op, fields: Record<string, unknown>, made_at: number }} PendingWrite
 */
/** @typedef {{ write: PendingWrite, answer?: unknown, error?: RankwireError }} Outcome */

/**
 * @typedef {object} Options
 * @property {Token | undefined} [token]  An API key, a player's JWT, or a function that returns a
 *   fresh one: it is called for every connection and before each token expires. With none, you are
 *   a spectator.
 * @property {boolean | GuestOptions | undefined} [guest]  Sign in as a guest, in place of `token`.
 * @property {string | null | undefined} [tenant]  For spectators, guests and the root key.
 * @property {number | undefined} [timeout]  How long a call is retried, in milliseconds: 10,000.
 * @property {boolean | OutboxOptions | undefined} [outbox]  Keep writes on the device until they
 *   are answered. It is on for players in a browser.
 * @property {SocketClass | undefined} [WebSocket]  Where there is no global one, as before Node 22.
 */

const TIMER_MAX_MS = 2 ** 31 - 1; // a longer timer fires at once
/** @type {readonly PendingWrite[]} */
const NONE = [];

/**
 * One connection to a Rankwire server, opened on first use and kept up until `close`.
 *
 * Calls made together travel together, and take effect on each target in the order made. What can
 * be retried is, across reconnections, until `timeout`. No write applies twice.
 */
export class Client {
  #connection;
  #timeout;
  /** @type {Listeners<ConnectionStatus>} */
  #listeners = new Listeners();

  /**
   * @param {string | URL} url  such as "https://ranks.example", with a path if it is behind a proxy
   * @param {Options} [options]
   */
  constructor(url, options = {}) {
    const { token, guest, tenant, timeout = 10_000, outbox, WebSocket, ...others } = options;
    const [unknown] = Object.keys(others);
    if (typeof options !== "object" || unknown !== undefined) {
      const known = "the options are { token, guest, tenant, timeout, outbox, WebSocket }";
      const cause = typeof options === "object" ? `there is no option \`${unknown}\`; ` : "";
      throw new RankwireError("bad_request", cause + known);
    }
    if (typeof timeout !== "number" || !(timeout > 0)) {
      throw new RankwireError("bad_request", "`timeout` is a number of milliseconds, above 0");
    }
    if (guest && token) {
      throw new RankwireError("bad_request", "give either `token` or `guest`, and not both");
    }
    this.#timeout = Math.min(timeout, TIMER_MAX_MS);
    const server = { url: websocketUrl(url), tenant, timeout: this.#timeout, WebSocket };
    const guests = guest ? guestTokens(server, guest) : null;
    const saving = outboxSettings(options, server.url);
    const settings = { ...server, token: guests?.fresh ?? token, outbox: saving, isGuest: !!guest };
    this.#connection = new Connection(settings, (status) => {
      this.#listeners.emit(status, () => status === this.status);
    });
    if (saving && (saving.hasOwner || typeof token !== "function")) {
      this.#connection.resumeOutbox(guests?.stored() ?? token);
    }
  }

  /**
   * It is "idle" before first use, and again after an error that no retry can mend.
   * @returns {ConnectionStatus}
   */
  get status() {
    return this.#connection.status;
  }

  /**
   * Who the server took you for. It lasts through reconnections.
   * @returns {Identity | null}
   */
  get identity() {
    return this.#connection.identity;
  }

  /**
   * Hear of each change of `status`.
   * @param {(status: ConnectionStatus) => void} listener
   * @returns {() => void} stops it
   */
  onStatus(listener) {
    return this.#listeners.add(listener);
  }

  /**
   * The writes that the outbox has saved and that have no answer yet, oldest first.
   * @returns {readonly PendingWrite[]}
   */
  get pending() {
    return this.#connection.outbox?.pending ?? NONE;
  }

  /**
   * Hear of each change of `pending`.
   * @param {(pending: readonly PendingWrite[]) => void} listener
   * @returns {() => void} stops it
   */
  onPending(listener) {
    return this.#connection.outbox?.onPending.add(listener) ?? (() => {});
  }

  /**
   * Hear the answer or the final refusal of each write in the outbox that no call waits for.
   * @param {(outcome: Outcome) => void} listener
   * @returns {() => void} stops it
   */
  onOutcome(listener) {
    return this.#connection.outbox?.onOutcome.add(listener) ?? (() => {});
  }

  /** Connect now, and reject if that fails. Otherwise the first call connects. */
  async connect() {
    this.#checkOpen();
    this.#connection.start();
    await this.#connection.attempted();
  }

  /** End all views. Calls that are still waiting fail, but the outbox keeps their writes. */
  close() {
    this.#connection.close();
  }

  /**
   * Send any op. It rejects with a `RankwireError` if it is refused or time runs out.
   * @template {Op} O
   * @param {O} op
   * @param {{} extends Fields<O> ? [fields?: Fields<O>] : [fields: Fields<O>]} rest
   * @returns {Promise<Answer<O>>}
   */
  call(op, ...rest) {
    return new Promise((resolve, reject) => {
      this.#checkOpen();
      if (CONTROL.has(op)) {
        const remedy = "use the `token` option and `watch`";
        throw new RankwireError("bad_request", `the client sends ${op} itself; ${remedy}`);
      }
      const { queue, outbox } = this.#connection;
      const writes = !UNNUMBERED.has(op);
      const id = outbox && writes ? randomId() : "";
      /** @type {import("./queue.js").Request} */
      const request = {
        body: encodeRequest({ op }, rest[0], id),
        target: targetOf(rest[0]),
        writes,
        done(result) {
          clearTimeout(timer);
          if (result instanceof RankwireError) reject(result);
          else resolve(result);
        },
      };
      const giveUp = outbox
        ? outbox.giveUp.bind(outbox, outbox.add(request, id))
        : queue.giveUp.bind(queue, queue.add(request));
      const timer = setTimeout(() => {
        reject(giveUp(new RankwireError("unavailable", `no answer in ${this.#timeout} ms`)));
      }, this.#timeout);
      this.#connection.start();
    });
  }

  /**
   * The whole answer to a read, now and whenever it changes. It waits out any loss of the
   * connection. Neither listener is called before this returns, nor after it is stopped.
   * @template {ReadOp} O
   * @param {O} op
   * @param {Fields<O>} fields
   * @param {(data: Answer<O>) => void} onData
   * @param {(error: RankwireError) => void} [onError]  gets the error that ended the view
   * @returns {() => void} stops it
   */
  watch(op, fields, onData, onError = (error) => console.error(`rankwire: ${op}:`, error)) {
    if (typeof onData !== "function") {
      throw new RankwireError("bad_request", "watch takes an op, its fields, and a function");
    }
    try {
      this.#checkOpen();
      const body = encodeRequest({ op: "subscribe", to: op, diff: true }, fields);
      const watch = { body, target: targetOf(fields), onData, onError };
      this.#connection.watches.start(watch);
      this.#connection.start();
      return () => this.#connection.watches.stop(watch);
    } catch (error) {
      if (!(error instanceof RankwireError)) throw error;
      const timer = setTimeout(() => tell(onError, error));
      return () => clearTimeout(timer);
    }
  }

  #checkOpen() {
    if (this.status === "closed") {
      throw new RankwireError("bad_request", "this client has been closed; make a new one");
    }
  }
}
