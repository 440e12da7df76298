// Choosing one scope of a board or a metric.

import { t } from "../i18n.js";
import { go, hrefWith } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { useAnswer, useLive } from "../ui/live.js";
import { useId, useState } from "../vendor/hooks.js";

/** @import { ListScopes } from "../../js/types.js" */

/** @typedef {{ of: ListScopes, scope: string | null }} Props */

const LISTED = 100;
const TYPING_PAUSE_MS = 150;

/**
 * A list to choose from, or a box to type in where there are too many. Without scopes, nothing.
 * @param {Props} props
 */
export function ScopePicker({ of, scope }) {
  const { data, earlier } = useLive("scope.list", { ...of, limit: LISTED });
  const { scopes = [], next } = data ?? earlier ?? {};
  if (next) return html`<${ScopeBox} of=${of} scope=${scope} />`;
  const names = [...new Set([...scopes, scope])].filter(Boolean);
  if (names.length === 0) return null;
  return html`
    <select aria-label=${t("scope.label")} value=${scope ?? ""}
      onChange=${(/** @type {{ target: HTMLSelectElement }} */ { target }) => show(target.value)}>
      <option value="">${t("scope.none")}</option>
      ${names.map((name) => html`<option key=${name} value=${name}>${name}</option>`)}
    </select>`;
}

/** @param {{ scope: string | null }} props */
export function ScopeBadge({ scope }) {
  if (!scope) return null;
  return html`<span class="badge accent scope">${t("scope.label")}:<${UserText} text=${scope} /></span>`;
}

/** @param {Props} props */
function ScopeBox({ of, scope }) {
  const listId = useId();
  const [draft, setDraft] = useState({ scope, text: scope ?? "" });
  const text = draft.scope === scope ? draft.text : (scope ?? ""); // as after the Back button
  const fields = { ...of, prefix: text, limit: LISTED };
  const { data, earlier } = useAnswer("scope.list", fields, { afterMs: TYPING_PAUSE_MS });
  /** @typedef {{ target: HTMLInputElement }} Typed */
  return html`
    <input class="scope-box" list=${listId} value=${text} autocomplete="off"
      placeholder=${t("scope.label")} aria-label=${t("scope.label")}
      onInput=${(/** @type {Typed} */ { target }) => setDraft({ scope, text: target.value })}
      onChange=${(/** @type {Typed} */ { target }) => show(target.value)} />
    <datalist id=${listId}>
      ${(data ?? earlier)?.scopes.map((name) => html`<option key=${name} value=${name} />`)}
    </datalist>`;
}

/** @param {string} scope */
function show(scope) {
  go(hrefWith({ scope, page: null }));
}
