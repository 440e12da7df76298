// #/leagues/NAME?division=&season=&page=&player=&view=all

import { formatNumber, t } from "../i18n.js";
import { hrefWith } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { notListed, useLeague } from "../ui/listed.js";
import { useAnswer, useLive } from "../ui/live.js";
import { seasonField, useOpeningDivision, useRows } from "../ui/rows.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { Panel, PlayersFact, rangeOf, Search } from "./panel.js";
import { Columns, Fact, FailedPage, PageHead, PendingPage, Tabs } from "./parts.js";
import { SeasonFacts, SeasonPicker, useClosedSeasons, Winners } from "./seasons.js";
import { ShareCard } from "./share.js";
import { useForecast, usePastMoves } from "./zones.js";

/** @import { DivisionInfo, LeagueInfo, Top } from "../../js/types.js" */
/** @import { Live } from "../ui/live.js" */
/** @import { Rows } from "../ui/rows.js" */
/** @import { PageProps } from "./parts.js" */

/** @typedef {{ league: string, board: string, season: string | undefined }} Whole a division */

// A usual bucket shows whole, with both its zones. `league.moves` takes up to 100 players.
const SIZES = { limit: 50, radius: 49 };
const SEEK_EVERY_MS = 5000;

/** @param {PageProps} props */
export function LeaguePage({ name, query }) {
  const live = useLeague(name);
  const named = query.get("division");
  const opening = useOpeningDivision(
    named ? undefined : live.data,
    seasonField(query.get("season")),
  );
  const board = named ?? opening.data ?? opening.earlier;
  if (!live.data) return html`<${PendingPage} live=${live} />`;
  if (!board) return html`<${PendingPage} live=${opening} />`;
  const division = live.data.divisions.find((each) => each.division === board);
  if (!division) return html`<${FailedPage} error=${notListed(board)} />`;
  return html`<${Division} info=${live.data} division=${division} query=${query} />`;
}

/** @param {{ info: LeagueInfo, division: DivisionInfo, query: URLSearchParams }} props */
function Division({ info, division, query }) {
  const { league, divisions } = info;
  const { division: board, title, format } = division;
  const [season, player] = [seasonField(query.get("season")), query.get("player")];
  const whole = { league, board, season };
  const closed = useClosedSeasons(whole);
  // The list has the settings, and so the buckets of the next season.
  const shown = useLive("season", whole);
  const current = useLive("season", season ? { league, board } : null).data?.season;
  const seats = (shown.data ?? shown.earlier)?.bucket_size;
  const isAll = query.get("view") === "all";
  const within = seats && !isAll ? "bucket" : "global";

  const standing = useLive("rank", player ? { ...whole, within, player } : null).data;
  const isAbsent = standing?.entry === null;
  useOtherDivision(whole, isAbsent ? player : null);
  const isKnown = shown.data || shown.error;
  const live = useTable(isKnown ? { ...whole, within } : null, isAbsent ? null : player, query);
  const rows = live.data ?? live.earlier;

  const isRunning = season === undefined || season === current;
  const isPast = Boolean(current) && !isRunning;
  const kept = isRunning ? { ...division, bucket_size: seats } : null;
  const forecast = useForecast(info, kept, rows, standing);
  const past = usePastMoves(info, isPast ? live.data : null);
  const { zones, legend } = forecast ?? past ?? {};

  const tabs = divisions.map((each) => ({
    text: each.title,
    link: hrefWith({ division: each.division, page: null, player: null }),
    isCurrent: each === division,
  }));
  const views = [
    { text: t("view.group"), link: hrefWith({ view: null, page: null }), isCurrent: !isAll },
    { text: t("view.all"), link: hrefWith({ view: "all", page: null }), isCurrent: isAll },
  ];
  const titleOf = (/** @type {string} */ name) =>
    divisions.find((each) => each.division === name)?.title;
  const facts = html`
    <${SeasonFacts} info=${shown.data ?? shown.earlier} season=${season} />
    <${PlayersFact} live=${live} />
    <${Fact} label=${t("view.group")} value=${rows?.bucket && formatNumber(rows.bucket)} />`;
  const extras = html`
    ${legend}
    <${Winners} closed=${closed} format=${format} />
    <${ShareCard} fields=${whole} />`;
  const notice = html`<p class="notice small">${t("panel.unranked")}: <${UserText} text=${player} /></p>`;
  const empty = isPast ? { title: t("panel.no_scores"), hint: "" } : { title: t("league.empty") };
  return html`
    <${PageHead} title=${info.title} />
    <div class="row"><${Tabs} label=${t("tabs.division")} options=${tabs} /></div>
    <${Columns} facts=${facts} extras=${extras}>
      <${Panel} live=${live} look=${{ label: title, format }} zones=${zones} empty=${empty}
        notice=${isAbsent && notice}
        search=${html`<${Search} within=${{ league, season }} titleOf=${titleOf} />`}>
        <${SeasonPicker} info=${shown.data ?? shown.earlier} closed=${closed} />
        ${Boolean(seats) && html`<${Tabs} label=${t("tabs.view")} options=${views} />`}
      <//>
    <//>`;
}

/**
 * The rows around `player`, or else a page of the division or of its leader's bucket. A new leader
 * does not take the reader to another bucket, unless the old one has left theirs.
 * @param {Top | null} which
 * @param {string | null} player
 * @param {URLSearchParams} query
 * @returns {Live<Rows>}
 */
function useTable(which, player, query) {
  const isBucket = which?.within === "bucket";
  const top = useRows(isBucket ? { ...which, within: "global" } : null, { limit: 1 });
  const [leader, list] = [top.data?.entries[0]?.player, top.data?.list];
  const [kept, keep] = useState({ list, leader });
  const member = player ?? (kept.list === list && leader ? kept.leader : undefined) ?? leader;

  const bucket = member
    ? { ...which, player: member }
    : top.data && { ...which, within: undefined };
  const live = useRows((isBucket ? bucket : which) ?? null, rangeOf(query, { ...SIZES, player }));
  const hasLeft = !player && Boolean(leader) && live.data?.total === 0;
  useLayoutEffect(() => {
    if (kept.list !== list || !kept.leader || hasLeft) keep({ list, leader });
  }, [list, leader, hasLeft]);
  if (top.error) return top;
  return hasLeft ? { retry: live.retry } : live;
}

/**
 * Takes the page to the division in which `player` has a score, as soon as there is one.
 * @param {Whole} whole
 * @param {string | null} player who has none in this division
 */
function useOtherDivision({ league, board, season }, player) {
  const fields = player ? { league, season, text: player, limit: 1 } : null;
  const [found] =
    useAnswer("player.search", fields, { everyMs: SEEK_EVERY_MS }).data?.players ?? [];
  const division = found?.player === player && found.entry ? found.board : undefined;
  useLayoutEffect(() => {
    if (division && division !== board) location.replace(hrefWith({ division, page: null }));
  }, [division]);
}
