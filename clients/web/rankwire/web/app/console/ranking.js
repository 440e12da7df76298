// A board's live ranking, in the season and scope that the address names.

import { formatScore } from "../format.js";
import { formatNumber } from "../i18n.js";
import { go, hrefWith } from "../router.js";
import { html } from "../ui/html.js";
import { useAnswer, useLive } from "../ui/live.js";
import { ALL_TIME } from "../ui/rows.js";
import { seasonName, seasonOptions } from "../ui/seasons.js";
import { Empty, Loaded } from "../ui/states.js";
import { useId } from "../vendor/hooks.js";
import { SelectField, TextField, useDraft, VERBATIM } from "./parts/fields.js";
import { Card } from "./parts/layout.js";
import { ChosenPlayer, PlayerFinder } from "./parts/player-picker.js";
import { Action } from "./parts/stage.js";
import { NumberedPages, Table } from "./parts/table.js";
import { LinkTo, Moment } from "./parts/values.js";
import { HiddenByBan, RecordActions, SetRecord } from "./record-actions.js";
import { say } from "./words.js";

/** @import { BoardInfo, Entry, Page, Standing } from "../../js/types.js" */
/** @import { Children } from "../ui/html.js" */
/** @import { Column } from "./parts/table.js" */
/** @import { Who } from "./parts/values.js" */
/** @import { List } from "./record-actions.js" */

/** @typedef {{ board: string, season: string | null, scope: string }} Source */

const PAGE_SIZE = 20;
const SEASONS_LISTED = 50;
const SCOPES_LISTED = 50;

/** @param {{ info: BoardInfo, hasSeasons: boolean, query: URLSearchParams }} props */
export function Ranking({ info, hasSeasons, query }) {
  const [chosen, player] = [query.get("season"), query.get("player")];
  const season = chosen === ALL_TIME ? "" : chosen;
  const source = { board: info.board, season, scope: query.get("scope") ?? "" };
  const page = Math.max(1, Number.parseInt(query.get("page") ?? "", 10) || 1);
  const show = (/** @type {Who | null} */ who) => go(hrefWith({ player: who?.player }));
  const rows = player
    ? html`<${OnePlayer} info=${info} source=${source} player=${player} />`
    : html`<${Everyone} key=${JSON.stringify(source)} info=${info} source=${source} page=${page} />`;
  return html`
    <${Card} look="unclipped" page=${page}>
      <${ListPicker} source=${source} chosen=${chosen ?? ""} hasSeasons=${hasSeasons} />
      <div class="card-body row filter">
        <${PlayerFinder} label=${say("players.find")} within=${source} onPick=${show} />
        ${player && html`<${ChosenPlayer} player=${player} onClear=${() => show(null)} />`}
      </div>
      ${rows}
    <//>`;
}

/** @param {{ source: Source, chosen: string, hasSeasons: boolean }} props */
function ListPicker({ source, chosen, hasSeasons }) {
  const scopesId = useId();
  const [season, setSeason] = useDraft(chosen);
  const [scope, setScope] = useDraft(source.scope);
  const wanted = {
    board: source.board,
    season: source.season,
    prefix: scope,
    limit: SCOPES_LISTED,
  };
  const { data, earlier } = useAnswer("scope.list", wanted);
  const scopes = (data ?? earlier)?.scopes.filter(Boolean) ?? [];
  const show = (/** @type {string} */ season) => go(hrefWith({ season, scope, page: null }));
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    show(season);
  };
  // A board with no schedule takes any key as a season.
  const seasonField = hasSeasons
    ? html`<${SeasonSelect} source=${source} value=${season} onChange=${show} />`
    : html`
      <${TextField} label=${say("season")} placeholder=${seasonName("")} value=${season}
        onChange=${setSeason} ...${VERBATIM} />`;
  return html`
    <form class="card-head picker" onSubmit=${onSubmit}>
      <h2>${say("ranking")}</h2>
      ${seasonField}
      <${TextField} label=${say("scope")} placeholder=${say("scope.none")} list=${scopesId}
        value=${scope} onChange=${setScope} ...${VERBATIM} />
      <datalist id=${scopesId}>${scopes.map((each) => html`<option value=${each} />`)}</datalist>
      <button class="button small">${say("show")}</button>
    </form>`;
}

/** @param {{ source: Source, value: string, onChange: (season: string) => void }} props */
function SeasonSelect({ source: { board, scope }, value, onChange }) {
  const { data, earlier } = useLive("history", {
    board,
    scope,
    archived: true,
    limit: SEASONS_LISTED,
  });
  const closed = (data ?? earlier)?.seasons ?? [];
  const info = useLive("season", { board }).data;
  /** @type {[string, string][]} */
  const first = [
    ["", say("season.current")],
    [ALL_TIME, seasonName("")],
  ];
  const options = seasonOptions(first, { info, closed, chosen: value });
  return html`
    <${SelectField} label=${say("season")} options=${options} ...${{ value, onChange }} />`;
}

/** @param {{ info: BoardInfo, source: Source, page: number }} props */
function Everyone({ info, source, page }) {
  const offset = (page - 1) * PAGE_SIZE;
  const top = useLive("top", { ...source, offset, limit: PAGE_SIZE });
  const none = html`<${Empty} title=${say("ranking.none")}>${say("ranking.none.text")}<//>`;
  const draw = (/** @type {Page} */ { entries, total, season }) => {
    const list = { info, season, scope: source.scope };
    return html`
      <${Entries} list=${list} entries=${entries} empty=${none} />
      <div class="card-foot">
        <${Action} label=${say("record.set")} look="small"><${SetRecord} list=${list} /><//>
        <span class="muted small">${say("players.count", { count: total })}</span>
        <${NumberedPages} page=${page} hasNext=${offset + PAGE_SIZE < total} />
      </div>`;
  };
  return html`<${Loaded} live=${top} keep>${draw}<//>`;
}

/** @param {{ info: BoardInfo, source: Source, player: string }} props */
function OnePlayer({ info, source, player }) {
  const standing = useLive("rank", { ...source, player, banned: true });
  const draw = (/** @type {Standing} */ { entry, season, banned }) => {
    const list = { info, season, scope: source.scope };
    const absent = html`
      <${Empty} title=${say("ranking.absent")} icon="search">
        <${Action} label=${say("record.set")} look="small">
          <${SetRecord} list=${list} who=${{ player }} />
        <//>
      <//>`;
    return html`
      <${Entries} list=${list} entries=${entry ? [entry] : []} areHidden=${banned}
        empty=${absent} />`;
  };
  return html`<${Loaded} live=${standing}>${draw}<//>`;
}

/** @param {{ list: List, entries: Entry[], areHidden?: boolean, empty: Children }} props */
function Entries({ list, entries, areHidden, empty }) {
  const who = (/** @type {Entry} */ { player, name }) => html`
    <${LinkTo} section="players" id=${player} title=${name} />
    ${areHidden && html`<${HiddenByBan} />`}`;
  /** @type {Column<Entry>[]} */
  const columns = [
    ["rank", ({ rank }) => formatNumber(rank), "number rank"],
    ["player", who, "main"],
    ["score", ({ score }) => formatScore(score, list.info.format), "number strong"],
    ["updated", ({ updated_at }) => html`<${Moment} at=${updated_at} />`, "minor muted"],
    [
      "actions",
      (entry) => html`<${RecordActions} list=${list} entry=${entry} about=${entry.player} />`,
    ],
  ];
  return html`
    <${Table} columns=${columns} rows=${entries} keyedBy=${["player"]} empty=${empty}
      look="records" />`;
}
