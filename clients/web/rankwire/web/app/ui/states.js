// What is shown in place of data: loading, empty and failed. And what says that data is stale.

import { addMessages, formatDate, t } from "../i18n.js";
import { explain } from "./errors.js";
import { html, Unseen } from "./html.js";
import { Icon } from "./icons.js";

/** @import { Children } from "./html.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Live, useConnection } from "./live.js" */

/** @typedef {ReturnType<typeof useConnection>} Connection */

addMessages({
  en: {
    "state.loading": "Loading…",
    "state.retry": "Try again",
    "state.details": "Technical details",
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
    "state.details": "Technische Details (Englisch)",
    "link.connecting": "Verbinden",
    "link.connected": "Live",
    "link.reconnecting": "Neu verbinden",
    "link.closed": "Offline",
    "link.stale": "Verbindung unterbrochen. Dies ist der Stand von {time}.",
    "link.unreachable": "Der Server ist nicht erreichbar.",
    "link.retrying": "Neuer Versuch läuft …",
  },
});

/**
 * Grey bars where rows will be.
 * @param {{ rows?: number }} props
 */
export function Loading({ rows = 5 }) {
  const bars = Array.from({ length: rows }, () => html`<div class="skeleton" />`);
  return html`<div class="loading" aria-busy="true"><${Unseen}>${t("state.loading")}<//>${bars}</div>`;
}

/** @param {{ title: string, icon?: IconName, children?: Children }} props */
export function Empty({ title, icon = "board", children }) {
  return html`
    <div class="state empty">
      <${Icon} name=${icon} />
      <p class="state-title">${title}</p>
      ${children && html`<p>${children}</p>`}
    </div>`;
}

/** @param {{ error: unknown, retry?: () => void }} props */
export function Failure({ error, retry }) {
  const { code } = /** @type {{ code?: string }} */ (error);
  return html`
    <div class="state failure" role="alert">
      <${Icon} name=${code === "forbidden" || code === "unauthenticated" ? "lock" : "alert"} />
      <p class="state-title">${explain(error).title}</p>
      <${ServerMessage} error=${error} />
      ${retry && html`<button type="button" class="button" onClick=${retry}>${t("state.retry")}</button>`}
    </div>`;
}

/**
 * With `isAside`, it is behind a disclosure in English too.
 * @param {{ error: unknown, isAside?: boolean }} props
 */
export function ServerMessage({ error, isAside }) {
  const { message, isForeign } = explain(error);
  const text = message && html`<p lang="en">${message}</p>`;
  if (!text || !(isForeign || isAside)) return text;
  return html`<details><summary>${t("state.details")}</summary>${text}</details>`;
}

/**
 * Shows what its child, a function, makes of the data. Until then, it shows that the data is
 * loading, or has failed. With `keep`, the answer to the previous question stays meanwhile.
 * @template T
 * @param {{ live: Live<T>, keep?: boolean, children: (data: T) => Children }} props
 */
export function Loaded({ live: { data, error, earlier, retry }, keep, children: draw }) {
  const shown = data ?? (keep ? earlier : undefined);
  const waiting = error ? html`<${Failure} error=${error} retry=${retry} />` : html`<${Loading} />`;
  return html`<div class="live">${shown === undefined ? waiting : draw(shown)}</div>`;
}

/** @param {{ connection: Connection }} props */
export function ConnectionBadge({ connection: { status } }) {
  return html`<span class="connection" data-status=${status}>${t(`link.${status}`)}</span>`;
}

/**
 * Beside this, give the data's container the class "stale" while `lostAt` is set.
 * @param {{ connection: Connection }} props
 */
export function StaleNotice({ connection: { status, wasConnected, lostAt } }) {
  const time = formatDate(lostAt, { timeStyle: "medium" });
  const what = wasConnected ? t("link.stale", { time }) : t("link.unreachable");
  const next = status === "reconnecting" && ` ${t("link.retrying")}`;
  return html`
    <div class="stale-notice" role="status">
      ${lostAt > 0 && html`<p><${Icon} name="alert" /><span>${what}${next}</span></p>`}
    </div>`;
}
