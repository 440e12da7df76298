// Finding a player, and the bans in force.

import { go, href } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { useLive } from "../ui/live.js";
import { Empty, Loaded } from "../ui/states.js";
import { Card, Headline } from "./parts/layout.js";
import { PlayerPicker } from "./parts/player-picker.js";
import { Action } from "./parts/stage.js";
import { CursorPages, Table } from "./parts/table.js";
import { Moment, PlayerLink } from "./parts/values.js";
import { Unban } from "./player-actions.js";
import { say } from "./words.js";

/** @import { Ban, Bans } from "../../js/types.js" */
/** @import { PageProps } from "./main.js" */
/** @import { Column } from "./parts/table.js" */
/** @import { Who } from "./parts/values.js" */

/** @type {Column<Ban>[]} */
const BAN_COLUMNS = [
  ["player", ({ player }) => html`<${PlayerLink} player=${player} />`, "lead"],
  ["ban.where", ({ board }) => html`<${UserText} text=${board ?? say("ban.everywhere")} />`],
  ["ban.since", ({ at }) => html`<${Moment} at=${at} />`],
  [
    "ban.until",
    ({ until }) => (until === null ? say("ban.for_good") : html`<${Moment} at=${until} />`),
  ],
  ["reason", ({ reason }) => reason && html`<bdi class="prose">${reason}</bdi>`, "main"],
  [
    "actions",
    (ban) =>
      html`
        <${Action} label=${say("unban")} about=${ban.player} look="small">
          <${Unban} ...${ban} />
        <//>`,
  ],
];

/** @param {PageProps} props */
export function PlayersPage({ query }) {
  const bans = useLive("player.bans", { limit: 50, cursor: query.get("cursor") });
  const list = (/** @type {Bans} */ { bans, next }) =>
    html`<${BansTable} bans=${bans} withPlayer /><${CursorPages} next=${next} />`;
  return html`
    <${Headline} title=${say("players")} about=${say("players.text")} />
    <${Card} look="unclipped"><${FindPlayer} /><//>
    <${Card} title=${say("bans")} page=${query.get("cursor")}>
      <${Loaded} live=${bans} keep>${list}<//>
    <//>`;
}

export function FindPlayer() {
  const visit = (/** @type {Who} */ { player }) => go(href(["players", player]));
  return html`
    <div class="card-body stack finder" role="search">
      <${PlayerPicker} label=${say("players.find")} onPick=${visit} />
      <p class="muted small">${say("players.find.text")}</p>
    </div>`;
}

/** @param {{ bans: Ban[], withPlayer?: boolean }} props */
export function BansTable({ bans, withPlayer }) {
  return html`
    <${Table} columns=${BAN_COLUMNS.slice(withPlayer ? 0 : 1)} rows=${bans}
      keyedBy=${["player", "board"]} look="stacked"
      empty=${html`<${Empty} title=${say("bans.none")} icon="check" />`} />`;
}
