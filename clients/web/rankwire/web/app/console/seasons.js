// The running seasons of boards and leagues, and rolling them.

import { formatNumber } from "../i18n.js";
import { href } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { useClient, useLive } from "../ui/live.js";
import { seasonName } from "../ui/seasons.js";
import { Empty, Loaded, Loading } from "../ui/states.js";
import { Dialog } from "./parts/dialog.js";
import { Badge, Card, Facts, Headline } from "./parts/layout.js";
import { Action } from "./parts/stage.js";
import { ALL } from "./parts/table.js";
import { LinkTo, Moment, Named, TimeLeft } from "./parts/values.js";
import { say } from "./words.js";

/** @import { BoardInfo, Catalog, LeagueInfo, SeasonInfo } from "../../js/types.js" */
/** @import { Children } from "../ui/html.js" */
/** @import { Fact } from "./parts/layout.js" */

const SHOWN = 60; // each is a live view, of which a connection has 256

export function SeasonsPage() {
  const catalog = useLive("boards", ALL);
  const leagues = useLive("league.list", {}).data?.leagues;
  const draw = (/** @type {Catalog} */ { boards }) => {
    if (!leagues) return html`<${Loading} />`;
    const scheduled = boards.filter(({ schedule, league }) => schedule && !league);
    if (!leagues.length && !scheduled.length) {
      return html`<${Card}><${Empty} title=${say("seasons.empty")} icon="clock">${say("seasons.empty.text")}<//><//>`;
    }
    const cards = scheduled.slice(0, SHOWN).map((info) => {
      const title = html`<${LinkTo} section="boards" id=${info.board} title=${info.title} />`;
      return html`<${SeasonCard} key=${info.board} info=${info} title=${title} />`;
    });
    return html`
      <div class="grid cards">
        ${leagues.map((info) => html`<${LeagueCard} key=${info.league} info=${info} />`)}
        ${cards}
      </div>
      ${scheduled.length > SHOWN && html`<p class="muted">${say("seasons.more", { count: SHOWN })}</p>`}`;
  };
  return html`
    <${Headline} title=${say("seasons")} about=${say("seasons.text")} />
    <${Loaded} live=${catalog}>${draw}<//>`;
}

/** @param {{ info: BoardInfo, title: Children }} props */
export function SeasonCard({ info, title }) {
  const running = useLive("season", { board: info.board });
  const draw = (/** @type {SeasonInfo} */ season) => {
    if (!season.season) return html`<p class="card-body muted">${say("season.over")}</p>`;
    /** @type {Fact[]} */
    const facts = [
      ...timesOf(season),
      ["bucket_size", season.bucket_size && formatNumber(season.bucket_size)],
      ["reward_tiers", season.rewards?.length || null],
    ];
    const roll = html`
      <${Action} label=${say("season.roll")} about=${info.board} look="small">
        <${RollSeason} info=${info} expected=${season.season} />
      <//>`;
    return html`
      <${Facts} of=${facts} />
      <div class="card-foot">
        ${info.league ? html`<p class="muted small">${say("season.by_league")}</p>` : roll}
      </div>`;
  };
  return html`<${Card} title=${title}><${Loaded} live=${running}>${draw}<//><//>`;
}

/** @param {{ info: LeagueInfo }} props */
function LeagueCard({ info }) {
  const { league, title, divisions } = info;
  const running = useLive("season", { board: divisions[0]?.division });
  const links = divisions.map(
    ({ division, title }) =>
      html`<a href=${href(["boards", division])}><${UserText} text=${title} /></a>`,
  );
  const draw = (/** @type {SeasonInfo} */ season) => {
    /** @type {Fact[]} */
    const facts = [
      ...timesOf(season),
      ["divisions", html`<span class="row">${links}</span>`],
      ["league.preview", html`<${MoveCount} league=${league} />`],
    ];
    return html`
      <${Facts} of=${facts} />
      <div class="card-foot">
        <${Action} label=${say("league.roll")} about=${league} look="small">
          <${RollLeague} info=${info} expected=${season.season} />
        <//>
      </div>`;
  };
  return html`
    <${Card} title=${html`<${Named} id=${league} title=${title} />`}
      tools=${html`<${Badge} text=${say("league")} tone="accent" />`}>
      <${Loaded} live=${running}>${draw}<//>
    <//>`;
}

/** @param {{ league: string }} props */
function MoveCount({ league }) {
  const { data } = useLive("league.preview", { league });
  if (!data) return "…";
  return say(data.next ? "league.moves.more" : "league.moves", { count: data.moves.length });
}

/**
 * @param {SeasonInfo} season
 * @returns {Fact[]}
 */
function timesOf({ season, starts_at, ends_at }) {
  return [
    ["season.current", html`<${UserText} text=${seasonName(season)} />`],
    ["season.began", starts_at > 0 && html`<${Moment} at=${starts_at} />`],
    ["season.ends", ends_at ? html`<${TimeLeft} until=${ends_at} />` : say("season.when_rolled")],
  ];
}

/**
 * `expected` is the season that the dialog shows. If another has begun, nothing rolls.
 * @param {{ info: BoardInfo, expected: string }} props
 */
function RollSeason({ info: { board, title, schedule }, expected }) {
  const client = useClient();
  /** @type {Fact[]} */
  const facts = [
    ["board", html`<${Named} id=${board} title=${title} />`],
    ["season", html`<${UserText} text=${seasonName(expected)} />`],
  ];
  const text = !schedule ? "last" : schedule === "manual" ? "text" : "early";
  /** @param {string} reason */
  async function run(reason) {
    await client.call("season.roll", { board, expected, reason });
    return { text: say("season.roll.done") };
  }
  return html`
    <${Dialog} title=${say("season.roll.title")} subject=${html`<${Facts} of=${facts} />`}
      text=${say(`season.roll.${text}`)} confirm=${say("season.roll")} weight="harsh" run=${run}
      causes=${{ conflict: "season.roll.late" }} />`;
}

/** @param {{ info: LeagueInfo, expected: string }} props */
function RollLeague({ info: { league, title }, expected }) {
  const client = useClient();
  /** @type {Fact[]} */
  const facts = [
    ["league", html`<${Named} id=${league} title=${title} />`],
    ["season", html`<${UserText} text=${seasonName(expected)} />`],
    ["league.preview", html`<${MoveCount} league=${league} />`],
  ];
  /** @param {string} reason */
  async function run(reason) {
    await client.call("league.roll", { league, expected, reason, limit: 1 });
    return { text: say("season.roll.done") };
  }
  return html`
    <${Dialog} title=${say("league.roll.title")} subject=${html`<${Facts} of=${facts} />`}
      text=${say("league.roll.text")} confirm=${say("league.roll")} weight="harsh" run=${run}
      causes=${{ conflict: "season.roll.late" }} />`;
}
