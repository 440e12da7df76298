// A ranking as a table whose rows glide to their new places, and show how far they have come.

import { formatScore } from "../format.js";
import { addMessages, formatNumber, t } from "../i18n.js";
import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { useKeptFocus, useKeptSelection } from "./focus.js";
import { useGlide } from "./glide.js";
import { html, Unseen, UserText } from "./html.js";

/** @import { Entry } from "../../js/types.js" */

/**
 * @typedef {object} Look
 * @property {string} label the table's name, for a screen reader
 * @property {string} [format] the board's
 * @property {number} [decimals] by default, as many as the scores need
 * @property {string} [heading] of the column of scores
 * @property {string | null} [player] whose row stands out
 * @property {boolean} [follows] whether the page scrolls to that row
 * @property {(player: string) => string} [link] where a name leads
 * @property {boolean} [isCompact] without column headings and subscores
 */

/** @typedef {"promotion" | "relegation" | undefined} Zone */

addMessages({
  en: {
    "ranking.rank": "Rank",
    "ranking.change": "Change",
    "ranking.player": "Player",
    "ranking.points": "Score",
    "ranking.time_ms": "Time",
    "ranking.subscore": "Tiebreak",
    "ranking.tied": "tied",
    "ranking.up": "up",
    "ranking.down": "down",
    "ranking.new": "new",
    "ranking.promotion": "Promotion",
    "ranking.relegation": "Relegation",
    "ranking.empty": "No scores yet",
    "ranking.players": { one: "{count} player", other: "{count} players" },
  },
  de: {
    "ranking.rank": "Platz",
    "ranking.change": "Veränderung",
    "ranking.player": "Name",
    "ranking.points": "Punkte",
    "ranking.time_ms": "Zeit",
    "ranking.subscore": "Zweitwert",
    "ranking.tied": "geteilt",
    "ranking.up": "aufwärts",
    "ranking.down": "abwärts",
    "ranking.new": "neu",
    "ranking.promotion": "Aufstieg",
    "ranking.relegation": "Abstieg",
    "ranking.empty": "Noch keine Ergebnisse",
    "ranking.players": { one: "{count} Person", other: "{count} Personen" },
  },
});

const MOVE_SHOWN_MS = 6000;
const SCORE_LENGTH_USUAL = 12;

/**
 * @param {object} props
 * @param {readonly Entry[]} props.entries
 * @param {string} props.list what the ranks belong to. Nobody has moved from one list to another.
 * @param {Look} props.look
 * @param {Zone[]} [props.zones] one for each entry
 */
export function Ranking({ entries, list, look, zones = [] }) {
  const { label, format = "points", heading = t(`ranking.${format}`) } = look;
  const table = useRef(/** @type {HTMLTableElement | null} */ (null));
  const drawn = useRef("");
  const isSequel = drawn.current === list;
  useLayoutEffect(() => {
    drawn.current = list;
  });
  useKeptFocus(table);
  useKeptSelection(table);
  useGlide(table, { order: entries, isSequel, follows: Boolean(look.follows) });

  const decimals = look.decimals ?? decimalsFor(entries);
  const scores = entries.map((entry) => formatScore(entry.score, format, decimals));
  const classes = [
    look.isCompact && "compact",
    entries.some((entry) => Number(entry.subscore) !== 0) && "has-subscores",
    scores.some((score) => score.length > SCORE_LENGTH_USUAL) && "has-long-scores",
  ];
  const rows = entries.map((entry, index) => {
    const isShared = [-1, 1].some((step) => entries[index + step]?.rank === entry.rank);
    const props = { entry, look, isSequel, isShared, zone: zones[index], score: scores[index] };
    return html`<${Row} key=${entry.player} ...${props} />`;
  });
  return html`
    <table ref=${table} class="ranking ${classes.filter(Boolean).join(" ")}" aria-label=${label}
      tabindex=${look.link && -1}>
      <thead>
        <tr>
          <th scope="col" class="rank">${t("ranking.rank")}</th>
          <th scope="col" class="player">${t("ranking.player")}</th>
          <th scope="col" class="change"><${Unseen}>${t("ranking.change")}<//></th>
          <th scope="col" class="subscore number">${t("ranking.subscore")}</th>
          <th scope="col" class="score number">${heading}</th>
        </tr>
      </thead>
      <tbody>${rows}</tbody>
    </table>`;
}

/**
 * A player's name, after a disc with their initial in a colour that stays with them.
 * @param {{ player: string, name?: string, href?: string }} props
 */
export function Who({ player, name, href }) {
  const text = name || player;
  const initial = text.match(/[\p{L}\p{N}]/u)?.[0].toUpperCase() ?? "·";
  const hue = [...player].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0) * 47) % 359, 7);
  return html`
    <${href ? "a" : "span"} class="who" href=${href}>
      <span class="avatar" aria-hidden="true" data-initial=${initial} style=${{ "--hue": hue }} />
      <${UserText} text=${text} />
    <//>`;
}

/**
 * @param {object} props
 * @param {Entry} props.entry
 * @param {Look} props.look
 * @param {boolean} props.isSequel whether the table showed this list before
 * @param {boolean} props.isShared whether a neighbour has the same rank
 * @param {Zone} props.zone
 * @param {string} props.score
 */
function Row({ entry: { player, name, rank, subscore }, look, isSequel, isShared, zone, score }) {
  const { move, places } = useMove(rank, isSequel);
  const word = move && t(`ranking.${move}`);
  const change = places ? html`<${Unseen}>${word} <//>${formatNumber(places)}` : word;
  return html`
    <tr data-player=${player} data-zone=${zone} data-move=${move}
      data-medal=${rank <= 3 ? rank : undefined}
      aria-current=${player === look.player ? "true" : undefined}>
      <td class="rank">
        <span class="place ${isShared ? "shared" : ""}">
          ${formatNumber(rank)}${isShared && html`<${Unseen}> ${t("ranking.tied")}<//>`}
        </span>
        ${zone && html`<${Unseen}>, ${t(`ranking.${zone}`)}<//>`}
      </td>
      <th scope="row" class="player">
        <${Who} player=${player} name=${name} href=${look.link?.(player)} />
      </th>
      <td class="change">${move && html`<span class="move">${change}</span>`}</td>
      <td class="subscore number">${formatScore(subscore)}</td>
      <td class="score number">${score}</td>
    </tr>`;
}

/**
 * How a row has moved lately. Moves in quick succession add up.
 * @param {number} rank
 * @param {boolean} isSequel
 * @returns {{ move?: "new" | "up" | "down", places?: number }}
 */
function useMove(rank, isSequel) {
  const [settled, settle] = useState(rank);
  const [isNew, setNew] = useState(isSequel);
  const forget = () => {
    settle(rank);
    setNew(false);
  };
  useLayoutEffect(() => {
    if (!isSequel) forget();
  });
  useEffect(() => {
    if (rank === settled && !isNew) return;
    const timer = setTimeout(forget, MOVE_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [rank, settled, isNew]);
  if (!isSequel) return {};
  if (rank === settled) return isNew ? { move: "new" } : {};
  return { move: rank < settled ? "up" : "down", places: Math.abs(rank - settled) };
}

/**
 * As many as any score was given with. Those of a computed one, such as a mean, are cut short.
 * @param {readonly Entry[]} entries
 */
function decimalsFor(entries) {
  const scores = entries.map((entry) => entry.score).filter((score) => typeof score === "number");
  const fits = (/** @type {number} */ decimals) =>
    scores.every((score) => Number(score.toFixed(decimals)) === Number(score.toPrecision(15)));
  const isSmall = scores.every((score) => Math.abs(score) < 10);
  return [0, 1, 2, 3, 4, 5, 6].find(fits) ?? (isSmall ? undefined : 2);
}
