// One websocket to the server, from the handshake to its loss.

import { fromProblem, RankwireError } from "./errors.js";

/** @import { Problem } from "./errors.js" */

/**
 * The part of a WebSocket that the client uses. Browsers and the `ws` package both have it.
 * @typedef {object} Socket
 * @property {(data: string) => void} send
 * @property {() => void} close
 * @property {() => void} [terminate]
 * @property {(type: any, listener: (event: any) => void) => void} addEventListener
 */
/** @typedef {new (url: string, protocol: string) => Socket} SocketClass */

/**
 * Any message from the server.
 * @typedef {{ id?: number | null, ok?: any, error?: Problem, view?: string, data?: any,
 *   base_seq?: number, keep?: Run[], waiting?: number }} Incoming
 * @typedef {[to: number, from: number, count: number, shift: number]} Run
 */

const GREETING_ID = 0; // requests count from 1
const BEAT_MIN_MS = 1000;
const BEAT_MAX_MS = 10_000;

/** @param {string | URL} url */
export function websocketUrl(url) {
  const text = String(url);
  const match = /^(?:http|ws)(s?):\/\/(?=[^/])/i.exec(text);
  try {
    if (match) {
      const { host, pathname, search } = new URL(text);
      const prefix = pathname.replace(/\/+$/, "").replace(/\/ws$/, "");
      return `${match[1] ? "wss" : "ws"}://${host}${prefix}/ws${search}`;
    }
  } catch {
    // refused below
  }
  const complaint = `${JSON.stringify(text)} is not a URL such as http://127.0.0.1:7400`;
  throw new RankwireError("bad_request", complaint);
}

/**
 * @param {string} request  from `encodeRequest`
 * @param {number} id
 */
export function withId(request, id) {
  return `{"id":${id},${request.slice(1)}`;
}

export class Link {
  #socket;
  #handlers;
  #timer;
  #open = true;
  #welcomed = false;
  #quietBeats = 0;

  /**
   * Connects and says `hello`. Unless it is closed first, it ends by calling `onLoss`, once.
   * @param {{ url: string, WebSocket: SocketClass, timeout: number }} settings
   * @param {string} hello
   * @param {object} handlers
   * @param {(welcome: any) => void} handlers.onWelcome
   * @param {(message: Incoming) => void} handlers.onMessage
   * @param {(error: RankwireError) => void} handlers.onLoss
   */
  constructor({ url, WebSocket, timeout }, hello, handlers) {
    /** The latest `hello`. Saying it again changes nothing, so it serves as a ping. */
    this.hello = hello;
    this.#handlers = handlers;
    this.#socket = new WebSocket(url, "rankwire.v1.json");
    this.#timer = setTimeout(() => this.#lose(`${url} did not answer`), timeout);

    let detail = "";
    const beatMs = Math.min(Math.max(timeout, BEAT_MIN_MS), BEAT_MAX_MS);
    this.#socket.addEventListener("open", () => this.#greet());
    this.#socket.addEventListener("message", ({ data }) => this.#receive(data, beatMs));
    this.#socket.addEventListener("error", ({ message }) => {
      detail = message ? ` (${message})` : ""; // browsers never say why
      // Node's own WebSocket may follow a failed handshake with no `close`.
      if (!this.#welcomed) this.#lose(`cannot connect to ${url}${detail}; is the server running?`);
    });
    this.#socket.addEventListener("close", ({ reason }) => {
      this.#lose(`the connection was lost${reason ? `: ${reason}` : detail}`);
    });
  }

  /** @param {string[]} messages */
  send(messages) {
    if (this.#open) this.#socket.send(`[${messages}]`);
  }

  close() {
    if (!this.#open) return;
    this.#open = false;
    clearTimeout(this.#timer);
    this.#socket.close();
    // `ws` would keep the process alive for 30 seconds, waiting for a dead peer's goodbye.
    this.#socket.terminate?.();
  }

  #greet() {
    this.send([withId(this.hello, GREETING_ID)]);
  }

  /**
   * @param {string} frame
   * @param {number} beatMs
   */
  #receive(frame, beatMs) {
    this.#quietBeats = 0;
    try {
      for (const message of /** @type {Incoming[]} */ ([JSON.parse(frame)].flat())) {
        if (!this.#open) return;
        if (message.id === null) {
          this.#lose(message.error?.message ?? "the server could not read a frame");
        } else if (this.#welcomed) {
          if (message.id !== GREETING_ID) this.#handlers.onMessage(message);
        } else if (message.error) {
          this.#fail(fromProblem(message.error));
        } else {
          this.#welcomed = true;
          this.#beatIn(beatMs);
          this.#handlers.onWelcome(message.ok);
        }
      }
    } catch (error) {
      if (error instanceof RankwireError) this.#fail(error);
      else this.#lose(`cannot read what the server sent (${error})`);
    }
  }

  /**
   * Scripts cannot see websocket pings. So after one whole beat of silence we ask, and after two
   * we give up. Counting beats, not time, forgives a tab whose timers were held back.
   * @param {number} beatMs
   */
  #beatIn(beatMs) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#beatIn(beatMs);
      const quiet = this.#quietBeats++;
      if (quiet === 1) this.#greet();
      if (quiet === 2) this.#lose("the connection has gone silent");
    }, beatMs);
  }

  /** @param {string} why */
  #lose(why) {
    this.#fail(new RankwireError("unavailable", why));
  }

  /** @param {RankwireError} error */
  #fail(error) {
    if (!this.#open) return;
    this.close();
    this.#handlers.onLoss(error);
  }
}
