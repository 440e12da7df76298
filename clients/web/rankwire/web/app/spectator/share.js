// How to put a view on another site, or on a stream.

import { t } from "../i18n.js";
import { currentRoute, href, serverUrl } from "../router.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { ALL_TIME } from "../ui/rows.js";

/** @typedef {Record<string, string | null | undefined>} Attributes of a `<rankwire-board>` */

/** @param {{ fields: Attributes }} props */
export function ShareCard({ fields }) {
  const { query } = currentRoute();
  const attributes = { ...fields, season: fields.season === "" ? ALL_TIME : fields.season };
  const rights = { tenant: query.get("tenant"), token: query.get("token") };
  return html`
    <details class="card share">
      <summary><${Icon} name="share" />${t("share.title")}</summary>
      <div class="stack small">
        <p>${t("share.embed")}</p>
        <pre><code>${snippetFor({ ...attributes, ...rights })}</code></pre>
        ${rights.token && html`<p class="muted">${t("share.token")}</p>`}
        <a href=${overlayFor(attributes)}>${t("share.overlay")}</a>
      </div>
    </details>`;
}

/** @param {Attributes} attributes */
function snippetFor(attributes) {
  const quoted = (/** @type {string} */ value) =>
    `"${value.replace(/["&<]/g, (sign) => `&#${sign.charCodeAt(0)};`)}"`;
  const pairs = Object.entries(attributes).map(([name, value]) =>
    value ? ` ${name}=${quoted(value)}` : "",
  );
  return [
    `<script type="module" src="${serverUrl()}app/embed.js"></script>`,
    `<rankwire-board${pairs.join("")}></rankwire-board>`,
  ].join("\n");
}

/** @param {Attributes} attributes */
function overlayFor({ board, tournament, league, metric, bracket, ...options }) {
  const subjects = { league, tournament, metric, bracket, board };
  const [kind, name] = Object.entries(subjects).find(([, value]) => value) ?? [];
  const query = { ...options, division: league && board, theme: null };
  return `overlay${href([`${kind}s`, name ?? ""], query)}`;
}
