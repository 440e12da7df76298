// Who moves between a league's divisions: the forecast for a running season, or the facts of a past one.

import { t } from "../i18n.js";
import { html, UserText } from "../ui/html.js";
import { useAnswer, useLive } from "../ui/live.js";

/** @import { DivisionInfo, LeagueInfo, Standing } from "../../js/types.js" */
/** @import { Children } from "../ui/html.js" */
/** @import { Zone } from "../ui/ranking.js" */
/** @import { Rows } from "../ui/rows.js" */

/** @typedef {{ zones: Zone[], legend: Children }} Marks a zone for each row, and what they mean */

/**
 * What the server would do if the season ended now. With a null `division`, nothing is asked.
 * @param {LeagueInfo} info
 * @param {DivisionInfo | null} division with the `bucket_size` of the season
 * @param {Rows | undefined} rows
 * @param {Standing | undefined} standing of the player whom the rows are around
 * @returns {Marks | undefined}
 */
export function useForecast({ league, divisions }, division, rows, standing) {
  const seats = division?.bucket_size;
  const fields = division && !seats ? { league, division: division.division, limit: 1 } : null;
  const preview = useLive("league.preview", fields).data;
  if (!division) return undefined;

  // Members with no score are the first to go down, but count in no bucket.
  const idle = seats ? 0 : preview && (preview.inactive ?? 0);
  // With buckets, moves are decided in each, so the whole division has no zones.
  const hasZones = rows && (!seats || rows.bucket !== undefined);
  const zones = hasZones ? forecast(division, rows, offsetOf(rows, standing), idle) : [];

  const { promote, relegate } = division;
  const index = divisions.findIndex((each) => each.division === division.division);
  const idleNote = idle && relegate ? t("league.idle", { count: idle }) : null;
  const note = seats ? t("league.groups") : idleNote;
  const legend = html`
    <div class="card legend">
      ${promote > 0 && line("promotion", t("league.promotion", { count: promote }), divisions[index - 1])}
      ${relegate > 0 && line("relegation", t("league.relegation", { count: relegate }), divisions[index + 1])}
      ${note && html`<p class="muted">${note}</p>`}
    </div>`;
  return { zones, legend: promote + relegate > 0 && legend };
}

/**
 * What the server did at the end of the rows' season. With null `rows`, nothing is asked.
 * @param {LeagueInfo} info
 * @param {Rows | null | undefined} rows
 * @returns {Marks | undefined}
 */
export function usePastMoves({ league, divisions }, rows) {
  const players = rows?.entries.map((entry) => entry.player) ?? [];
  const fields = rows?.season && players.length ? { league, season: rows.season, players } : null;
  const { data } = useAnswer("league.moves", fields);
  if (!data) return undefined;

  const levelOf = (/** @type {string} */ name) =>
    divisions.findIndex((each) => each.division === name);
  // A division that has left the league since has no level, and so the move has no direction.
  const moves = data.moves
    .filter(({ to }) => levelOf(to) >= 0)
    .map(({ player, from, to }) => ({
      player,
      to: divisions[levelOf(to)],
      zone: /** @type {Zone} */ (levelOf(to) < levelOf(from) ? "promotion" : "relegation"),
    }));
  const lines = /** @type {const} */ (["promotion", "relegation"]).map((zone) => {
    const move = moves.find((each) => each.zone === zone);
    return move && line(zone, t(`league.went.${zone}`), move.to);
  });
  return {
    zones: players.map((player) => moves.find((move) => move.player === player)?.zone),
    legend: moves.length > 0 && html`<div class="card legend">${lines}</div>`,
  };
}

/**
 * As the server decides it: by position, and relegation gives way to promotion and to the lead. A
 * bucket that is not full scales both zones: promotion is rounded up, and relegation to the nearest.
 * @param {DivisionInfo} division
 * @param {Rows} rows
 * @param {number | undefined} offset
 * @param {number | undefined} idle
 * @returns {Zone[]}
 */
function forecast({ promote, relegate, bucket_size: seats }, { entries, total }, offset, idle) {
  if (offset === undefined) return [];
  const scaled = (/** @type {number} */ count) =>
    seats && total < seats ? (count * total) / seats : count;
  const [up, down] = [Math.ceil(scaled(promote)), Math.round(scaled(relegate))];
  return entries.map(({ rank }, index) => {
    if (offset + index < up) return "promotion";
    if (rank === 1 || idle === undefined) return undefined;
    return offset + index >= total + idle - down ? "relegation" : undefined;
  });
}

/**
 * How many players stand above the first row. Ranks do not tell, because players can share one. It
 * is unknown only if the player's own tie begins somewhere above the rows.
 * @param {Rows} rows
 * @param {Standing | undefined} standing
 */
function offsetOf({ entries, range }, standing) {
  if (!("player" in range)) return range.offset ?? 0;
  const own = entries.findIndex((entry) => entry.player === range.player);
  if (entries[0]?.rank === 1 && own < range.radius) return 0;
  const firstTied = entries.findIndex((entry) => entry.rank === entries[own]?.rank);
  if (firstTied < 1 || !standing?.percentile) return undefined;
  return Math.round(standing.total * (1 - standing.percentile / 100)) - firstTied;
}

/** @type {(zone: Zone, text: string, to: DivisionInfo | undefined) => Children} */
function line(zone, text, to) {
  return html`<p data-zone=${zone}><span>${text} <b><${UserText} text=${to?.title} /></b></span></p>`;
}
