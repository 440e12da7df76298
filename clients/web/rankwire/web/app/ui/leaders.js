// The head of a ranking, as the overview, the embed and the overlay show it.

import { t } from "../i18n.js";
import { html } from "./html.js";
import { Ranking } from "./ranking.js";
import { Empty } from "./states.js";

/** @param {{ rows: import("./rows.js").Rows, look: import("./ranking.js").Look }} props */
export function Leaders({ rows: { entries, list }, look }) {
  if (entries.length === 0) return html`<${Empty} title=${t("ranking.empty")} />`;
  return html`<${Ranking} entries=${entries} list=${list} look=${{ ...look, isCompact: true }} />`;
}
