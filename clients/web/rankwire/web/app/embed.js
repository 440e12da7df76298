// <rankwire-board board="arcade">: a live ranking for any page. See docs/pages.md.

import { Client } from "../js/rankwire.js";
import { countdown } from "./countdown.js";
import { fill, h, userText } from "./dom.js";
import { chooseLanguage } from "./i18n.js";
import { leaders, seasonField } from "./leaders.js";
import { nowPlaying } from "./now-playing.js";
import { serverUrl } from "./router.js";
import { connectionState, failure, isWorthWaiting, live, RETRY_MS } from "./states.js";

/** @import { BracketState } from "../js/types.js" */
/** @import { Source } from "./leaders.js" */

/** @typedef {{ title: string, format?: string | undefined }} Subject */
/** @typedef {{ title: HTMLElement, timeLeft: HTMLElement }} Head */

/**
 * @template T
 * @typedef {(onData: (data: T) => void, onError: (error: unknown) => void) => () => void} Watcher
 */

const STYLES = ["base.css", "ranking.css", "bracket.css", "embed.css"];
const LIMIT_DEFAULT = 10;
const LIMIT_MAX = 100;

/** @type {Map<string, { client: Client, users: number }>} by tenant and token */
const clients = new Map();

class RankwireBoard extends HTMLElement {
  static observedAttributes = [
    ...["board", "tournament", "league", "metric", "bracket", "window", "aggregate", "season"],
    ...["scope", "limit", "player", "heading", "tenant", "token"],
  ];

  #frame = h("section", { class: "frame", part: "frame", hidden: true });
  #running = new AbortController();
  #isDue = false;

  constructor() {
    super();
    const links = STYLES.map((name) =>
      h("link", { rel: "stylesheet", href: new URL(name, import.meta.url).href }),
    );
    const loads = links.map(
      (link) =>
        new Promise((resolve) => {
          link.onload = link.onerror = resolve;
        }),
    );
    Promise.all(loads).then(() => this.#frame.removeAttribute("hidden"));
    this.attachShadow({ mode: "open" }).append(...links, this.#frame);
  }

  connectedCallback() {
    this.#restartSoon();
  }

  disconnectedCallback() {
    this.#restartSoon();
  }

  attributeChangedCallback() {
    this.#restartSoon();
  }

  /** Once for all the changes of one turn. The new run begins first, and so keeps the socket. */
  #restartSoon() {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      const previous = this.#running;
      this.#isDue = false;
      this.#running = new AbortController();
      fill(this.#frame, this.isConnected && this.#run(this.#running.signal));
      previous.abort();
    });
  }

  /** @param {AbortSignal} signal */
  #run(signal) {
    chooseLanguage(document.documentElement.lang);
    const source = this.#source();
    if (!source) {
      return failure(new Error("<rankwire-board> needs a board, tournament, metric or bracket"));
    }
    const client = borrowClient(this.#get("tenant"), this.#get("token"), signal);
    const body = h("div", { class: "body" });
    const { badge, notice, stop } = connectionState(client, body);
    signal.addEventListener("abort", stop);
    const title = h("h2", { part: "heading" });
    const timeLeft = h("span", { class: "muted small number" });
    const content =
      "bracket" in source
        ? this.#matches(client, signal, source, title)
        : this.#ranking(client, signal, source, { title, timeLeft });
    return [h("header", { part: "header" }, title, timeLeft, badge), fill(body, content), notice];
  }

  /**
   * @param {Client} client
   * @param {AbortSignal} signal
   * @param {{ bracket: string, limit: number }} source
   * @param {HTMLElement} title
   */
  #matches(client, signal, source, title) {
    /** @type {Watcher<BracketState>} */
    const watch = (onData, onError) =>
      client.watch("bracket.get", { ...source, ready: true }, onData, onError);
    return live(signal, patiently(watch), (state) => {
      fill(title, userText(this.#get("heading") ?? state.title));
      return nowPlaying(state);
    });
  }

  /**
   * @param {Client} client
   * @param {AbortSignal} signal
   * @param {Source} source
   * @param {Head} head
   */
  #ranking(client, signal, source, { title, timeLeft }) {
    /** @type {{ key: string, element: Node, leave: AbortController } | undefined} */
    let shown;
    const render = (/** @type {Subject} */ subject) => {
      const key = JSON.stringify(subject);
      if (shown?.key === key) return shown.element;
      shown?.leave.abort();
      const leave = new AbortController();
      const label = this.#get("heading") ?? subject.title;
      const look = { label, format: subject.format, player: this.#get("player") };
      fill(title, userText(label));
      shown = { key, leave, element: leaders(client, leave.signal, source, look) };
      return shown.element;
    };
    const forget = () => {
      shown?.leave.abort();
      shown = undefined;
    };
    signal.addEventListener("abort", forget);
    const watch = watcherOf(client, source, (endsAt) =>
      fill(timeLeft, endsAt > Date.now() && countdown(endsAt)),
    );
    return live(signal, patiently(watch, forget), render);
  }

  /** @returns {Source | { bracket: string, limit: number } | undefined} */
  #source() {
    const [board, tournament, league, metric] = ["board", "tournament", "league", "metric"].map(
      (name) => this.#get(name),
    );
    const asked = Math.floor(Number(this.#get("limit")));
    const limit = asked > 0 ? Math.min(asked, LIMIT_MAX) : LIMIT_DEFAULT;
    const bracket = this.#get("bracket");
    if (bracket) return { bracket, limit };
    const common = { limit, scope: this.#get("scope") };
    if (metric) {
      const question = { window: this.#get("window"), aggregate: this.#get("aggregate") };
      return /** @type {Source} */ ({ ...common, ...question, metric });
    }
    if (!board && !tournament) return undefined;
    return { ...common, board, tournament, league, season: seasonField(this.#get("season")) };
  }

  /** @param {string} name */
  #get(name) {
    return this.getAttribute(name) || undefined;
  }
}

/**
 * How to follow a ranking's title and format, and when it ends.
 * @param {Client} client
 * @param {Source} source
 * @param {(endsAt: number) => void} onEnd
 * @returns {Watcher<Subject>}
 */
function watcherOf(client, source, onEnd) {
  return (onData, onError) => {
    if ("metric" in source) {
      const { metric } = source;
      /** @param {import("../js/types.js").MetricCatalog} catalog */
      const describe = ({ metrics: [info] }) =>
        onData({ title: info?.metric === metric ? info.title : metric });
      return client.watch("metric.list", { prefix: metric, limit: 1 }, describe, onError);
    }
    const { board = "", tournament, league, season } = source;
    /** @param {Subject | undefined} info */
    const describe = (info) => onData({ title: info?.title ?? board, format: info?.format });
    const stops = [
      tournament
        ? client.watch("tournament.status", { tournament }, describe, onError)
        : league
          ? client.watch(
              "league.list",
              {},
              ({ leagues }) =>
                describe(leagues.flatMap((l) => l.divisions).find((d) => d.division === board)),
              onError,
            )
          : client.watch("boards", { board }, ({ boards }) => describe(boards[0]), onError),
      client.watch(
        "season",
        { board, tournament, league, season },
        (info) => onEnd(info.starts_at > Date.now() && tournament ? 0 : info.ends_at),
        () => onEnd(0),
      ),
    ];
    return () => {
      for (const stop of stops) stop();
    };
  };
}

/**
 * Watches again after an error that is worth waiting out.
 * @template T
 * @param {Watcher<T>} watch
 * @param {() => void} [onLoss]
 * @returns {Watcher<T>}
 */
function patiently(watch, onLoss) {
  return (onData, onError) => {
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    /** @type {string | undefined} of the error on show, which is not announced again */
    let shownCode;
    const start = () =>
      watch(
        (data) => {
          shownCode = undefined;
          onData(data);
        },
        (error) => {
          const { code } = /** @type {{ code: string }} */ (error);
          stop();
          onLoss?.();
          if (code !== shownCode) onError(error);
          shownCode = code;
          if (!isWorthWaiting(error)) return;
          timer = setTimeout(() => {
            stop = start();
          }, RETRY_MS);
        },
      );
    let stop = start();
    return () => {
      clearTimeout(timer);
      stop();
    };
  };
}

/**
 * Elements with the same rights share a socket, which closes when the last of them has gone.
 * @param {string | undefined} tenant
 * @param {string | undefined} token
 * @param {AbortSignal} signal
 */
function borrowClient(tenant, token, signal) {
  const key = JSON.stringify([tenant, token]);
  const shared = clients.get(key) ?? {
    client: new Client(serverUrl(), { tenant, token, outbox: false }),
    users: 0,
  };
  clients.set(key, shared);
  shared.users++;
  signal.addEventListener("abort", () => {
    if (--shared.users > 0) return;
    clients.delete(key);
    shared.client.close();
  });
  return shared.client;
}

if (!customElements.get("rankwire-board")) customElements.define("rankwire-board", RankwireBoard);
