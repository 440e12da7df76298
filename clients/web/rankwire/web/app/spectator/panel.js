// The card at the heart of most pages: a live ranking with paging, and a way to find a player.

import { formatNumber, t } from "../i18n.js";
import { currentRoute, go, hrefWith } from "../router.js";
import { useTopOfPage } from "../ui/focus.js";
import { html, UserText } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { PlayerSearch } from "../ui/player-search.js";
import { Ranking } from "../ui/ranking.js";
import { Empty, Loaded } from "../ui/states.js";
import { useRef } from "../vendor/hooks.js";
import { countIn, Fact, Step } from "./parts.js";

/** @import { FoundPlayer } from "../../js/types.js" */
/** @import { Children } from "../ui/html.js" */
/** @import { Live } from "../ui/live.js" */
/** @import { Look, Zone } from "../ui/ranking.js" */
/** @import { Range, Rows } from "../ui/rows.js" */

const PAGE_SIZE = 20;
const PAGES_MAX = 1e9;
const RADIUS = 5;

/**
 * The rows that the URL asks for: the neighbours of its player, or else its page.
 * @param {URLSearchParams} query
 * @param {{ player?: string | null, limit?: number, radius?: number }} [options]
 * @returns {Range}
 */
export function rangeOf(query, options = {}) {
  const { player = query.get("player"), limit = PAGE_SIZE, radius = RADIUS } = options;
  if (player) return { player, radius };
  return { limit, offset: ((countIn(query, "page", PAGES_MAX) ?? 1) - 1) * limit };
}

/**
 * @param {object} props
 * @param {Live<Rows>} props.live
 * @param {Look} props.look
 * @param {Children} props.search
 * @param {Children} [props.children] controls, beside the search
 * @param {Children} [props.notice] above the table
 * @param {Zone[]} [props.zones]
 * @param {{ title?: string, hint?: string }} [props.empty] for while nobody has a score
 */
export function Panel({ live, look, search, children, notice, zones, empty }) {
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  const { query } = currentRoute();
  const player = query.get("player");
  const page = JSON.stringify([query.get("page"), query.get("season")]);
  useTopOfPage(card, player ? null : page);

  const link = (/** @type {string} */ id) => hrefWith({ player: id, page: null });
  const draw = (/** @type {Rows} */ rows) => {
    const table = html`
      <${Ranking} entries=${rows.entries} list=${rows.list} zones=${zones}
        look=${{ ...look, player, link, follows: true }} />`;
    return html`
      ${rows.entries.length > 0 ? table : html`<${NoRows} rows=${rows} ...${empty} />`}
      <${Pager} rows=${rows} hasPlayer=${Boolean(player)} />`;
  };
  return html`
    <div ref=${card} class="card panel">
      <div class="card-head">${children}${search}</div>
      ${notice}
      <${Loaded} live=${live} keep>${draw}<//>
    </div>`;
}

/**
 * Finds a player on a ranking, and has the page follow them.
 * @param {object} props
 * @param {object} props.within
 * @param {(board: string) => string | undefined} [props.titleOf] in a league, a division's title
 */
export function Search({ within, titleOf }) {
  const pick = (/** @type {FoundPlayer} */ { player, board }) =>
    go(hrefWith({ player, page: null, view: null, ...(titleOf && { division: board }) }));
  const detail = (/** @type {FoundPlayer} */ { entry, board = "" }) => {
    const division = titleOf?.(board);
    return html`
      <span class="found muted small">
        ${division && html`<${UserText} text=${division} />`}
        ${entry && html`<span>#${formatNumber(entry.rank)}</span>`}
      </span>`;
  };
  // With an API key as its token, a page also finds players who are not on the ranking.
  const accepts = (/** @type {FoundPlayer} */ { entry }) => Boolean(entry) || "pool" in within;
  return html`
    <div class="search" role="search">
      <${Icon} name="search" />
      <${PlayerSearch} within=${within} onPick=${pick} accepts=${accepts} detail=${detail} />
    </div>`;
}

/** @param {{ live: Live<Rows> }} props */
export function PlayersFact({ live }) {
  const rows = live.data ?? live.earlier;
  return html`<${Fact} label=${t("fact.players")} value=${rows ? formatNumber(rows.total) : "–"} />`;
}

/** @param {{ rows: Rows, title?: string, hint?: string }} props */
function NoRows({ rows: { range, total }, title = t("ranking.empty"), hint = t("panel.hint") }) {
  if ("player" in range) {
    return html`
      <${Empty} icon="search" title=${t("panel.unranked")}><${UserText} text=${range.player} /><//>`;
  }
  if (total > 0) return html`<${Empty} title=${t("panel.past_end")} />`;
  return html`<${Empty} title=${title}>${hint}<//>`;
}

/** @param {{ rows: Rows, hasPlayer: boolean }} props */
function Pager({ rows: { entries, total, range }, hasPlayer }) {
  const leave = hrefWith({ player: null, page: null, view: null });
  const back = html`<a class="button small" href=${leave}>${t("pager.top")}</a>`;
  const bar = (/** @type {Children} */ where, /** @type {Children} */ links) => html`
    <nav class="pager" aria-label=${t("pager.label")}>
      <span class="muted small range">${where}</span>${links}
    </nav>`;

  if ("player" in range) {
    const { player, name, rank } = entries.find((each) => each.player === range.player) ?? {};
    const place = html`
      <${UserText} text=${name || player} />
      <span>${t("pager.place", { rank: rank ?? 0, total })}</span>`;
    return bar(player && place, back);
  }
  const { limit, offset = 0 } = range;
  const [number, last] = [offset / limit + 1, Math.max(1, Math.ceil(total / limit))];
  if (!hasPlayer && number === 1 && last === 1) return null;
  const span = { first: offset + 1, last: offset + entries.length, total };
  return bar(
    entries.length > 0 && t("pager.range", span),
    html`
      ${(hasPlayer || number > 2) && back}
      <${Step} icon="previous" label=${t("pager.previous")}
        link=${number > 1 && hrefWith({ page: Math.min(number - 1, last) })} />
      <${Step} icon="next" label=${t("pager.next")}
        link=${number < last && hrefWith({ page: number + 1 })} />`,
  );
}
