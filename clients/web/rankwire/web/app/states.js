// What is shown in place of data: loading, empty and failed. And what says that data is stale.

import { fill, h } from "./dom.js";
import { addMessages, formatDate, t } from "./i18n.js";
import { icon } from "./icons.js";

/** @import { Client } from "../js/rankwire.js" */
/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

addMessages({
  en: {
    "state.loading": "Loading…",
    "state.retry": "Try again",
    "state.failed": "That did not work",
    "state.not_found": "Not found",
    "state.forbidden": "This is not public",
    "state.unauthenticated": "The token is not valid, or has expired",
    "state.unavailable": "The server cannot be reached",
    "link.connecting": "Connecting",
    "link.connected": "Live",
    "link.reconnecting": "Reconnecting",
    "link.closed": "Offline",
    "link.stale": "Connection lost. This is how things stood at {time}.",
    "link.unreachable": "The server cannot be reached.",
    "link.retrying": "Reconnecting…",
  },
  de: {
    "state.loading": "Wird geladen …",
    "state.retry": "Erneut versuchen",
    "state.failed": "Das hat nicht geklappt",
    "state.not_found": "Nicht gefunden",
    "state.forbidden": "Das ist nicht öffentlich",
    "state.unauthenticated": "Das Token ist ungültig oder abgelaufen",
    "state.unavailable": "Der Server ist nicht erreichbar",
    "link.connecting": "Verbinden",
    "link.connected": "Live",
    "link.reconnecting": "Neu verbinden",
    "link.closed": "Offline",
    "link.stale": "Verbindung unterbrochen. Dies ist der Stand von {time}.",
    "link.unreachable": "Der Server ist nicht erreichbar.",
    "link.retrying": "Neuer Versuch läuft …",
  },
});

const EXPLAINED = ["not_found", "forbidden", "unauthenticated", "unavailable"];
export const RETRY_MS = 3000;

/**
 * Nobody can press "Try again" on a stream or a big screen, so what is not there yet, or not public,
 * is asked for again after `RETRY_MS`.
 * @param {unknown} error
 */
export function isWorthWaiting(error) {
  const { code } = /** @type {{ code?: string }} */ (error);
  return code === "not_found" || code === "forbidden";
}

/** Grey bars where rows will be. */
export function loading(rows = 5) {
  const bars = Array.from({ length: rows }, () => h("div", { class: "skeleton" }));
  const label = h("span", { class: "visually-hidden" }, t("state.loading"));
  return h("div", { class: "loading", "aria-busy": "true" }, label, bars);
}

/**
 * @param {string} title
 * @param {Child} [hint]
 * @param {IconName} [symbol]
 */
export function empty(title, hint, symbol = "board") {
  const heading = h("p", { class: "state-title" }, title);
  return h("div", { class: "state empty" }, icon(symbol), heading, hint && h("p", null, hint));
}

/**
 * Says what went wrong in the reader's language, and then in the server's words.
 * @param {unknown} error
 * @param {() => void} [retry]
 */
export function failure(error, retry) {
  const { code = "", message } = /** @type {{ code?: string, message?: string }} */ (error);
  return h(
    "div",
    { class: "state failure", role: "alert" },
    icon(code === "forbidden" || code === "unauthenticated" ? "lock" : "alert"),
    h("p", { class: "state-title" }, t(`state.${EXPLAINED.includes(code) ? code : "failed"}`)),
    message && h("p", { lang: "en" }, message),
    retry && h("button", { type: "button", class: "button", onclick: retry }, t("state.retry")),
  );
}

/**
 * An element that follows a live view until `signal` aborts: first loading, then what `render`
 * returns for each answer, or the failure. Return the same node each time to update in place.
 * @template T
 * @param {AbortSignal} signal
 * @param {(onData: (data: T) => void, onError: (error: unknown) => void) => () => void} watch
 *   as in `(onData, onError) => client.watch("top", { board }, onData, onError)`
 * @param {(data: T) => Node} render
 */
export function live(signal, watch, render) {
  const element = h("div", { class: "live" });
  let stop = () => {};
  const show = (/** @type {Node} */ node) => element.firstChild === node || fill(element, node);
  const start = () => {
    stop();
    show(loading());
    stop = watch(
      (data) => show(render(data)),
      (error) => show(failure(error, start)),
    );
  };
  if (!signal.aborted) start();
  signal.addEventListener("abort", () => stop());
  return element;
}

/**
 * A `badge` with the state of the connection, and a `notice` for while it is lost. Meanwhile
 * `root` has the class "stale", which dims each `.live` in it.
 * @param {Client} client
 * @param {Element} root
 */
export function connectionState(client, root) {
  const badge = h("span", { class: "connection" });
  const notice = h("div", { class: "stale-notice", role: "status" });
  let hasBegun = false;
  let wasConnected = false;
  let lostAt = 0;

  function draw() {
    // A client that is idle again has been refused, and has given up.
    const status = client.status !== "idle" ? client.status : hasBegun ? "closed" : "connecting";
    hasBegun ||= client.status !== "idle";
    const isLost = status === "reconnecting" || (status === "closed" && wasConnected);
    wasConnected ||= status === "connected";
    lostAt = isLost ? lostAt || Date.now() : 0;
    fill(badge, t(`link.${status}`)).dataset.status = status;
    root.classList.toggle("stale", isLost);
    const time = formatDate(lostAt, { timeStyle: "medium" });
    const what = wasConnected ? t("link.stale", { time }) : t("link.unreachable");
    const next = status === "reconnecting" && ` ${t("link.retrying")}`;
    fill(notice, isLost && h("p", null, icon("alert"), h("span", null, what, next)));
  }

  draw();
  const unlisten = client.onStatus(draw);
  const stop = () => {
    unlisten();
    root.classList.remove("stale");
  };
  return { badge, notice, draw, stop };
}
