// #/ratings/NAME?page=&player=

import { formatNumber, t } from "../i18n.js";
import { html, UserText } from "../ui/html.js";
import { usePool } from "../ui/listed.js";
import { useLive } from "../ui/live.js";
import { useRows } from "../ui/rows.js";
import { Empty, Loaded } from "../ui/states.js";
import { Panel, PlayersFact, rangeOf, Search } from "./panel.js";
import { Columns, Fact, PageHead, PendingPage } from "./parts.js";
import { ShareCard } from "./share.js";

/** @import { PlayerRating, PoolInfo } from "../../js/types.js" */
/** @import { PageProps } from "./parts.js" */

export const ALGORITHMS = { elo: "Elo", glicko2: "Glicko-2", openskill: "Weng–Lin" };

/** @param {PageProps} props */
export function RatingPage({ name, query }) {
  const live = usePool(name);
  if (!live.data) return html`<${PendingPage} live=${live} />`;
  return html`<${Pool} info=${live.data} query=${query} />`;
}

/** @param {PoolInfo} info */
export function lookOf({ title, algorithm }) {
  return { label: title, heading: t("rating.rating"), decimals: algorithm === "openskill" ? 2 : 0 };
}

/** @param {{ info: PoolInfo, query: URLSearchParams }} props */
function Pool({ info, query }) {
  const { pool, board, title, placement_games: games } = info;
  const player = query.get("player");
  const rows = useRows(board ? { board } : null, rangeOf(query));
  const own = player && html`<${OwnRating} info=${info} player=${player} />`;

  const facts = html`
    ${board && html`<${PlayersFact} live=${rows} />`}
    <${Fact} label=${t("rating.initial")} value=${rounded(info, info.initial.rating)} />
    <${Fact} label=${t("rating.placement")} value=${games > 0 && formatNumber(games)} />`;
  const extras = html`
    ${own && html`<div class="card">${own}</div>`}
    <${ShareCard} fields=${{ board }} />`;
  const search = html`<${Search} within=${board ? { board } : { pool }} />`;
  const hint = html`<${Empty} icon="rating" title=${t("rating.no_board")}>${t("rating.no_board_hint")}<//>`;
  const panel = board
    ? html`<${Panel} live=${rows} look=${lookOf(info)} search=${search} />`
    : html`<div class="card panel"><div class="card-head">${search}</div>${own || hint}</div>`;
  return html`
    <${PageHead} title=${title}><span class="badge">${ALGORITHMS[info.algorithm]}</span><//>
    <${Columns} facts=${facts} extras=${board && extras}>${panel}<//>`;
}

/** @param {{ info: PoolInfo, player: string }} props */
function OwnRating({ info, player }) {
  const live = useLive("rating.get", { pool: info.pool, player });
  /** @param {PlayerRating} rating */
  const draw = ({ name, rating, games, deviation, sigma, placed }) => {
    const spread = deviation ?? sigma;
    return html`
      <div class="own-rating">
        <h2><${UserText} text=${name || player} /></h2>
        <p>
          <b>${rounded(info, rating)}</b>
          ${spread !== undefined && html`<span class="muted"> ± ${rounded(info, spread)}</span>`}
        </p>
        <p class="row muted">
          ${t("rating.games", { count: games })}
          ${!placed && html`<span class="badge warn">${t("rating.unplaced")}</span>`}
        </p>
      </div>`;
  };
  return html`<${Loaded} live=${live}>${draw}<//>`;
}

/**
 * @param {PoolInfo} info
 * @param {number} rating
 */
function rounded(info, rating) {
  return formatNumber(rating, {
    maximumFractionDigits: lookOf(info).decimals,
    signDisplay: "negative",
  });
}
