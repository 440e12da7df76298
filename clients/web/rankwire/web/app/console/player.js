// One player: who they are, and their bans, records and submissions.

import { formatScore } from "../format.js";
import { href } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { useAnswer, useLive } from "../ui/live.js";
import { ALL_TIME } from "../ui/rows.js";
import { seasonName } from "../ui/seasons.js";
import { Empty, Loaded } from "../ui/states.js";
import { Back, Badge, Card, Facts, Headline, Missing, Note } from "./parts/layout.js";
import { Action } from "./parts/stage.js";
import { ALL, CursorPages, Table } from "./parts/table.js";
import { Moment } from "./parts/values.js";
import { BanPlayer, ErasePlayer, ExportPlayer, QuotedId, RenamePlayer } from "./player-actions.js";
import { BansTable, FindPlayer } from "./players.js";
import { HiddenByBan, RecordActions } from "./record-actions.js";
import { say } from "./words.js";

/** @import { BoardInfo, Catalog, Placement, Placements, Profile } from "../../js/types.js" */
/** @import { Submissions, Submitting } from "../../js/types.js" */
/** @import { PageProps } from "./main.js" */
/** @import { Fact } from "./parts/layout.js" */
/** @import { Column } from "./parts/table.js" */
/** @import { List } from "./record-actions.js" */

const POLL_MS = 4000;

/** @param {PageProps} props */
export function PlayerPage({ id: player, query }) {
  const profile = useAnswer("player.get", { player }, { everyMs: POLL_MS });
  const catalog = useLive("boards", ALL);
  const draw = (/** @type {Profile} */ who) => html`
    <${Identity} profile=${who} onChange=${profile.retry} />
    <${Loaded} live=${catalog}>
      ${(/** @type {Catalog} */ { boards }) => html`
        <div class="halves">
          <${Records} player=${player} boards=${boards} cursor=${query.get("cursor")} />
          <${RecentSubmissions} player=${player} boards=${boards} />
        </div>`}
    <//>`;
  const code = profile.error?.code;
  const content =
    code === "not_found"
      ? html`<${Stranger} player=${player} onChange=${profile.retry} />`
      : html`<${Loaded} live=${profile}>${draw}<//>`;
  return html`<${Back} to="players" />${code && html`<${Missing} id=${player} />`}${content}`;
}

/**
 * An id that nobody has used. If it has spaces around it, it was most likely pasted with them.
 * @param {{ player: string, onChange: () => void }} props
 */
function Stranger({ player, onChange }) {
  const trimmed = player.trim();
  const offer =
    trimmed === player
      ? html`
        <${Action} label=${say("ban.advance")} look="danger">
          <${BanPlayer} who=${{ player }} isInAdvance onDone=${onChange} />
        <//>`
      : html`<a class="button" href=${href(["players", trimmed])}>${say("player.trim")}</a>`;
  return html`
    <${Card}>
      <${Empty} title=${say("player.stranger")} icon="search">
        <${QuotedId} player=${player} /><br />${offer}
      <//>
    <//>
    <${Card} look="unclipped"><${FindPlayer} /><//>`;
}

/** @param {{ profile: Profile, onChange: () => void }} props */
function Identity({ profile, onChange }) {
  const { player, name, aliases = [], first_seen, last_seen } = profile;
  const bans = useLive("player.bans", { player, ...ALL }).data?.bans ?? profile.bans;
  const about = html`
    <code><${UserText} text=${player} /></code>
    ${bans.length > 0 && html`<${Badge} text=${say("banned")} tone="bad" />`}
    ${profile.name_locked && html`<${Badge} text=${say("player.name_locked")} />`}
    <a class="small" href=${href(["audit"], { player })}>${say("player.audit")}</a>`;
  const names = aliases.map((alias) => html`<${UserText} text=${alias} />`);
  /** @type {Fact[]} */
  const facts = [
    ["player.first_seen", first_seen && html`<${Moment} at=${first_seen} />`],
    ["player.last_seen", last_seen && html`<${Moment} at=${last_seen} />`],
    ["player.aliases", names.length > 0 && html`<span class="row">${names}</span>`],
  ];
  return html`
    <${Headline} title=${name || player} about=${about}>
      <${Action} label=${say("rename")}><${RenamePlayer} who=${profile} onDone=${onChange} /><//>
      <${Action} label=${say("export")}><${ExportPlayer} who=${profile} /><//>
      <${Action} label=${say("ban")} look="danger"><${BanPlayer} who=${profile} /><//>
      <${Action} label=${say("erase")} look="danger"><${ErasePlayer} who=${profile} /><//>
    <//>
    ${first_seen === null && html`<${Note}>${say("player.unplayed")}<//>`}
    ${first_seen !== null && html`<${Facts} of=${facts} look="inline" />`}
    ${bans.length > 0 && html`<${Card} title=${say("bans")}><${BansTable} bans=${bans} /><//>`}`;
}

/** @param {{ player: string, boards: BoardInfo[], cursor: string | null }} props */
function Records({ player, boards, cursor }) {
  const placements = useLive("player.records", { player, cursor, limit: 50, banned: true });
  /** @type {Column<Placement & List>[]} */
  const columns = [
    [
      "board",
      (row) => html`<${ListLink} list=${row} />${row.banned && html`<${HiddenByBan} />`}`,
      "main",
    ],
    ["rank", rankOf, "number muted"],
    ["score", ({ entry, info }) => formatScore(entry.score, info.format), "number strong"],
    [
      "actions",
      (row) => html`<${RecordActions} list=${row} entry=${row.entry} about=${row.board} />`,
    ],
  ];
  const draw = (/** @type {Placements} */ { records, next }) => html`
    <${Table} columns=${columns} keyedBy=${["board", "season", "scope"]} look="records"
      rows=${records.map((each) => ({ ...each, info: infoOf(each.board, each.entry.score, boards) }))}
      empty=${html`<${Empty} title=${say("records.none")} />`} />
    <${CursorPages} next=${next} />`;
  return html`
    <${Card} title=${say("records")} page=${cursor}>
      <${Loaded} live=${placements} keep>${draw}<//>
    <//>`;
}

/** @param {{ player: string, boards: BoardInfo[] }} props */
function RecentSubmissions({ player, boards }) {
  const sent = useAnswer("player.submissions", { player, limit: 30 }, { everyMs: POLL_MS });
  /** @type {Column<Submitting & List>[]} */
  const columns = [
    ["board", (row) => html`<${ListLink} list=${row} />`, "main lead"],
    ["score", ({ score, info }) => formatScore(score, info.format), "number strong"],
    ["ref", ({ ref }) => ref && html`<code><${UserText} text=${ref} /></code>`],
    ["when", ({ at }) => html`<${Moment} at=${at} />`, "muted"],
  ];
  const none = html`
    <${Empty} title=${say("submissions.none")} icon="clock">
      ${say("submissions.none.text")}
    <//>`;
  const draw = (/** @type {Submissions} */ { submissions }) => html`
    <${Table} columns=${columns} keyedBy=${["board", "season", "scope", "at", "ref"]} look="stacked"
      rows=${submissions.map((each) => ({ ...each, info: infoOf(each.board, each.score, boards) }))}
      empty=${none} />`;
  return html`<${Card} title=${say("submissions")}><${Loaded} live=${sent}>${draw}<//><//>`;
}

/**
 * A list's total leaves out whoever a ban hides.
 * @param {Placement} placement
 */
function rankOf({ entry: { rank }, total, banned }) {
  return say("rank.of", { rank, total: banned ? total + 1 : total });
}

/** @param {{ list: List & { tournament?: string } }} props */
function ListLink({ list: { info, season, scope, tournament } }) {
  const target = href(
    ["boards", info.board],
    tournament ? {} : { season: season || ALL_TIME, scope },
  );
  const which = [tournament, season && seasonName(season), scope].filter(Boolean).join(" · ");
  return html`
    <a class="plain" href=${target}>
      <span class="named">
        <${UserText} text=${info.title} />
        ${which && html`<small><${UserText} text=${which} /></small>`}
      </span>
    </a>`;
}

/**
 * For a board beyond those listed, the score itself tells its type.
 * @param {string} board
 * @param {number | string} score
 * @param {BoardInfo[]} boards
 * @returns {List["info"]}
 */
function infoOf(board, score, boards) {
  const type = typeof score === "string" ? "int64" : "float";
  const known = boards.find((info) => info.board === board);
  return known ?? { board, title: board, format: "points", score: type };
}
