// A bracket's table, or before the start its list of entrants.

import { formatScore } from "../format.js";
import { formatNumber, t } from "../i18n.js";
import { useKeptSelection } from "../ui/focus.js";
import { html } from "../ui/html.js";
import { Who } from "../ui/ranking.js";
import { Empty } from "../ui/states.js";
import { useRef } from "../vendor/hooks.js";

/** @import { BracketPlace, BracketState } from "../../js/types.js" */

/** @typedef {"wins" | "draws" | "losses" | "byes" | "difference" | "buchholz" | "points"} Column */

/** @type {Record<BracketState["format"], Column[]>} */
const COLUMNS = {
  single: ["wins", "losses"],
  double: ["wins", "losses"],
  round_robin: ["wins", "draws", "losses", "byes", "difference", "points"],
  swiss: ["wins", "draws", "losses", "byes", "buchholz", "points"],
};

/** @param {{ state: BracketState }} props */
export function Standings({ state: { format, rounds, standings } }) {
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  useKeptSelection(card);
  const hasBegun = rounds > 0;
  const hasByes = standings.some((place) => place.byes > 0);
  const columns = hasBegun ? COLUMNS[format].filter((each) => each !== "byes" || hasByes) : [];
  const title = t(hasBegun ? "bracket.standings" : "bracket.roster");
  const classOf = (/** @type {Column} */ column) =>
    `number ${column} ${column === "points" ? "score" : "figure"}`;

  const headings = columns.map((column) => {
    const name = t(`column.${column}`);
    return html`
      <th key=${column} scope="col" class=${classOf(column)} aria-label=${name}>
        <abbr title=${name}>${t(`column.${column}.short`)}</abbr>
      </th>`;
  });
  const rows = standings.map((place, index) => {
    const figures = columns.map(
      (column) => html`
        <td key=${column} class=${classOf(column)} data-label=${t(`column.${column}.short`)}>
          ${figure(place, column)}
        </td>`,
    );
    return html`
      <tr key=${place.player}>
        <td class="rank"><span class="place">${formatNumber(place.rank || index + 1)}</span></td>
        <th scope="row" class="player"><${Who} player=${place.player} name=${place.name} /></th>
        ${figures}
      </tr>`;
  });
  const table = html`
    <table class="ranking" aria-label=${title}>
      <thead>
        <tr>
          <th scope="col" class="rank">${hasBegun ? t("ranking.rank") : "#"}</th>
          <th scope="col" class="player">${t("ranking.player")}</th>
          ${headings}
        </tr>
      </thead>
      <tbody>${rows}</tbody>
    </table>`;
  return html`
    <section ref=${card} class="card standings">
      <div class="card-head"><h2>${title}</h2></div>
      ${rows.length > 0 ? table : html`<${Empty} icon="bracket" title=${t("bracket.nobody")} />`}
    </section>`;
}

/**
 * @param {BracketPlace} place
 * @param {Column} column
 */
function figure(place, column) {
  if (column !== "difference") return formatScore(place[column] ?? 0);
  return formatNumber(place.scored - place.conceded, { signDisplay: "exceptZero" });
}
