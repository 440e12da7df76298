// Running one bracket: its disputes, its matches and its standings.

import { formatNumber } from "../i18n.js";
import { href } from "../router.js";
import { BracketView, championOf, isTable, useBracket } from "../ui/bracket.js";
import { html, UserText } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { Empty, Loaded } from "../ui/states.js";
import { spectatorHref } from "./account.js";
import {
  AddEntrant,
  CallOff,
  DeleteBracket,
  RemoveEntrant,
  Seal,
  Settle,
} from "./bracket-actions.js";
import { Phase } from "./brackets.js";
import { nameIn, ReportMatch, ResolveMatch } from "./match-actions.js";
import { Back, Card, Headline, Missing, Note } from "./parts/layout.js";
import { Action } from "./parts/stage.js";
import { Table } from "./parts/table.js";
import { LinkTo, Moment } from "./parts/values.js";
import { say } from "./words.js";

/** @import { BracketMatch, BracketPlace, BracketState, Dispute } from "../../js/types.js" */
/** @import { PageProps } from "./main.js" */
/** @import { Column } from "./parts/table.js" */

const UNSEALED = ["upcoming", "registration", "check_in"];
const UNSTARTED = [...UNSEALED, "sealed"];
const OVER = ["settled", "cancelled"];

/** @param {PageProps} props */
export function BracketPage({ id: bracket, tenant }) {
  const live = useBracket({ bracket });
  const draw = (/** @type {BracketState} */ state) => html`
    <${Heading} state=${state} tenant=${tenant} />
    ${state.disputes?.map(
      (each) =>
        html`<${DisputeNote} key="${each.match} ${each.player}" state=${state} dispute=${each} />`,
    )}
    <div class="with-aside play">
      <${Card} title=${say("matches")}><${Matches} state=${state} /><//>
      <${Standings} state=${state} />
    </div>`;
  return html`
    <${Back} to="brackets" />
    ${live.error && html`<${Missing} id=${bracket} />`}
    <${Loaded} live=${live}>${draw}<//>`;
}

/** @param {{ state: BracketState, tenant: string }} props */
function Heading({ state, tenant }) {
  const { bracket, title, phase, format } = state;
  const champion = championOf(state);
  const trophy = html`
    <span class="champion"><${Icon} name="trophy" /><${UserText} text=${champion} /></span>`;
  const watch = spectatorHref(["brackets", bracket], tenant);
  const about = html`
    <code><${UserText} text=${bracket} /></code>
    <${Phase} info=${state} />
    ${say(`bracket.${format}`)}
    ${champion && trophy}
    ${state.public && html`<a class="small" href=${watch}>${say("bracket.watch")}</a>`}`;
  const seal = html`<${Action} label=${say("seal")} look="primary"><${Seal} state=${state} /><//>`;
  const settle = html`
    <${Action} label=${say("settle")} look="primary">
      <${Settle} state=${state} />
    <//>`;
  const end = OVER.includes(phase)
    ? html`
      <${Action} label=${say("bracket.delete")} look="danger">
        <${DeleteBracket} state=${state} />
      <//>`
    : html`<${Action} label=${say("call_off")} look="danger"><${CallOff} state=${state} /><//>`;
  return html`
    <${Headline} title=${title} about=${about}>
      ${UNSTARTED.includes(phase) && seal}${phase === "finished" && settle}${end}
    <//>`;
}

/** @param {{ state: BracketState, dispute: Dispute }} props */
function DisputeNote({ state, dispute: { match, player, reason, at } }) {
  const disputed = state.matches.find((each) => each.match === match);
  const resolve = html`
    <${Action} label=${say("resolve")} about=${match} look="primary">
      <${ResolveMatch} state=${state} match=${disputed} />
    <//>`;
  return html`
    <${Note} action=${disputed && resolve}>
      <strong>${say("dispute", { match })}</strong>
      <span class="row">
        <a href=${href(["players", player])}><${UserText} text=${nameIn(state, player)} /></a>
        ${reason && html`<code><${UserText} text=${reason} /></code>`}
        <${Moment} at=${at} />
      </span>
    <//>`;
}

/** @param {{ state: BracketState }} props */
function Matches({ state }) {
  if (!state.matches.length) {
    const hint = UNSTARTED.includes(state.phase) && say("matches.none.text");
    return html`<${Empty} title=${say("matches.none")} icon="bracket">${hint}<//>`;
  }
  const extra = (/** @type {BracketMatch} */ match) =>
    html`<${MatchAction} state=${state} match=${match} />`;
  return html`<${BracketView} state=${state} extra=${extra} />`;
}

/** @param {{ state: BracketState, match: BracketMatch }} props */
function MatchAction({ state, match }) {
  const { phase, format } = state;
  if (match.status === "done" && !match.disputed && !OVER.includes(phase)) {
    return html`
      <${Action} label=${say("correct")} about=${match.match} look="small quiet">
        <${ResolveMatch} state=${state} match=${match} />
      <//>`;
  }
  const isEarly =
    format === "round_robin" && match.status === "pending" && !match.players.includes(null);
  if (phase !== "running" || match.held || !(match.status === "ready" || isEarly)) return null;
  return html`
    <${Action} label=${say("report")} about=${match.match} look="small ${isEarly ? "quiet" : "primary"}">
      <${ReportMatch} state=${state} match=${match} />
    <//>`;
}

/** @param {{ state: BracketState }} props */
function Standings({ state }) {
  const { phase, standings } = state;
  const add = html`
    <${Action} label=${say("entrant.add")} look="small">
      <${AddEntrant} state=${state} />
    <//>`;
  const isRosterFixed = ["sealed", "running", "paused"].includes(phase);
  return html`
    <${Card} title=${say(UNSTARTED.includes(phase) ? "entrants" : "standings")}
      tools=${phase === "registration" && add}>
      <${Table} columns=${columnsFor(state)} rows=${standings} keyedBy=${["player"]}
        empty=${html`<${Empty} title=${say("entrants.none")} icon="trophy" />`} />
      ${isRosterFixed && html`<p class="card-foot muted small">${say("entrant.sealed")}</p>`}
    <//>`;
}

/**
 * @param {BracketState} state
 * @returns {Column<BracketPlace>[]}
 */
function columnsFor(state) {
  /** @type {Column<BracketPlace>} */
  const who = [
    "player",
    ({ player, name }) => html`<${LinkTo} section="players" id=${player} title=${name} />`,
    "main",
  ];
  const remove = (/** @type {BracketPlace} */ place) => html`
    <${Action} label=${say("entrant.remove")} about=${place.player} look="small quiet">
      <${RemoveEntrant} state=${state} who=${place} />
    <//>`;
  if (UNSEALED.includes(state.phase)) return [who, ["actions", remove]];
  if (state.phase === "sealed") return [who];
  return [
    ["rank", ({ rank }) => (rank ? formatNumber(rank) : "–"), "number rank"],
    who,
    isTable(state.format)
      ? ["points", ({ points = 0 }) => formatNumber(points), "number strong"]
      : ["won_lost", ({ wins, losses }) => `${wins}–${losses}`, "number"],
  ];
}
