// A card for each kind of thing, with a glimpse of its page.

import { t } from "../i18n.js";
import { href } from "../router.js";
import { Countdown } from "../ui/countdown.js";
import { html, UserText } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { Leaders } from "../ui/leaders.js";
import { useLive } from "../ui/live.js";
import { bracketTiming, PhaseBadge, runOf, When } from "../ui/phase.js";
import { useOpeningDivision, useRows } from "../ui/rows.js";
import { Loaded } from "../ui/states.js";
import { ruleOf } from "./board.js";
import { usualQuestion } from "./metric.js";
import { ALGORITHMS, lookOf } from "./rating.js";

/** @import * as Wire from "../../js/types.js" */
/** @import { Children } from "../ui/html.js" */
/** @import { Live } from "../ui/live.js" */
/** @import { Look } from "../ui/ranking.js" */
/** @import { Rows } from "../ui/rows.js" */

const PODIUM = { limit: 3 };

export const TEASERS = {
  boards: BoardTeaser,
  tournaments: TournamentTeaser,
  leagues: LeagueTeaser,
  brackets: BracketTeaser,
  ratings: PoolTeaser,
  metrics: MetricTeaser,
};

/** @param {{ info: Wire.BoardInfo }} props */
function BoardTeaser({ info }) {
  const { board, title, format } = info;
  const rows = useRows({ board }, PODIUM);
  return html`
    <${Teaser} path=${["boards", board]} title=${title} about=${counted(ruleOf(info), rows)}
      badge=${html`<${TimeLeft} which=${{ board }} />`}>
      <${Podium} live=${rows} look=${{ label: title, format }} />
    <//>`;
}

/** @param {{ info: Wire.TournamentInfo }} props */
function TournamentTeaser({ info: { tournament, title } }) {
  const state = useLive("tournament.status", { tournament }).data;
  const rows = useRows(state ? { tournament } : null, PODIUM);
  const { phase, timing } = state ? runOf(state) : {};
  return html`
    <${Teaser} path=${["tournaments", tournament]} title=${title}
      about=${html`<${When} timing=${timing} />`}
      badge=${phase && html`<${PhaseBadge} phase=${phase} />`}>
      <${Podium} live=${rows} look=${{ label: title, format: state?.format }} />
    <//>`;
}

/** @param {{ info: Wire.LeagueInfo }} props */
function LeagueTeaser({ info }) {
  const { league, title, divisions } = info;
  const season = useLive("season", { league }).data?.season;
  const opening = useOpeningDivision(season === undefined ? undefined : info, season);
  const board = opening.data ?? opening.earlier;
  const division = divisions.find((each) => each.division === board);
  const rows = useRows(division ? { league, board } : null, PODIUM);
  const about = html`${t("league.divisions", { count: divisions.length })} · <bdi>${division?.title}</bdi>`;
  return html`
    <${Teaser} path=${["leagues", league]} title=${title} about=${about}
      badge=${html`<${TimeLeft} which=${{ league }} />`}>
      <${Podium} live=${opening.error ? opening : rows} look=${{ label: title, format: division?.format }} />
    <//>`;
}

/** @param {{ info: Wire.BracketInfo }} props */
function BracketTeaser({ info }) {
  const { bracket, title, format, phase, entrants } = info;
  return html`
    <${Teaser} path=${["brackets", bracket]} title=${title} about=${t(`format.${format}`)}
      badge=${html`<${PhaseBadge} phase=${phase} />`}>
      <p class="summary live">
        <span>${t("bracket.entrants", { count: entrants })}</span>
        <${When} timing=${bracketTiming(info)} />
      </p>
    <//>`;
}

/** @param {{ info: Wire.PoolInfo }} props */
function PoolTeaser({ info }) {
  const { pool, title, board, algorithm } = info;
  const rows = useRows(board ? { board } : null, PODIUM);
  const hint = html`<p class="summary">${t("rating.no_board_hint")}</p>`;
  return html`
    <${Teaser} path=${["ratings", pool]} title=${title} about=${counted(ALGORITHMS[algorithm], rows)}>
      ${board ? html`<${Podium} live=${rows} look=${lookOf(info)} />` : hint}
    <//>`;
}

/** @param {{ info: Wire.MetricInfo }} props */
function MetricTeaser({ info }) {
  const { metric, title } = info;
  const which = { metric, ...usualQuestion(info) };
  const rows = useRows(which, PODIUM);
  const about = counted(t(`window.${which.window}`), rows);
  return html`
    <${Teaser} path=${["metrics", metric]} title=${title} about=${about}>
      <${Podium} live=${rows} look=${{ label: title }} />
    <//>`;
}

/**
 * @param {{ path: string[], title: string, about: Children, badge?: Children, children: Children }} props
 */
function Teaser({ path, title, about, badge, children }) {
  return html`
    <article class="card teaser">
      <header>
        <h3><a href=${href(path)}><${UserText} text=${title} /></a></h3>
        <p class="muted">${about}</p>
        ${badge}
      </header>
      ${children}
    </article>`;
}

/** @param {{ live: Live<Rows>, look: Look }} props */
function Podium({ live, look }) {
  const draw = (/** @type {Rows} */ rows) => html`<${Leaders} rows=${rows} look=${look} />`;
  return html`<${Loaded} live=${live} keep>${draw}<//>`;
}

/**
 * It asks the season and not the settings, because a last season may outlast the schedule.
 * @param {{ which: Wire.Top }} props
 */
function TimeLeft({ which }) {
  const endsAt = useLive("season", which).data?.ends_at;
  if (!endsAt) return null;
  return html`
    <span class="badge" title=${t("fact.ends_in")}>
      <${Icon} name="clock" /><${Countdown} until=${endsAt} />
    </span>`;
}

/**
 * @param {string} text
 * @param {Live<Rows>} live
 */
function counted(text, { data }) {
  return data ? `${text} · ${t("ranking.players", { count: data.total })}` : text;
}
