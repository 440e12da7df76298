// What admins have done.

import { formatScore } from "../format.js";
import { formatNumber } from "../i18n.js";
import { go, href } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { useLive } from "../ui/live.js";
import { seasonName } from "../ui/seasons.js";
import { Empty, Loaded } from "../ui/states.js";
import { Badge, Card, Headline } from "./parts/layout.js";
import { ChosenPlayer, PlayerFinder } from "./parts/player-picker.js";
import { ALL, CursorPages, Table } from "./parts/table.js";
import { LinkTo, Moment, PlayerLink } from "./parts/values.js";
import { say } from "./words.js";

/** @import { AuditEntry, AuditPage as Entries } from "../../js/types.js" */
/** @import { Children } from "../ui/html.js" */
/** @import { PageProps } from "./main.js" */
/** @import { Column } from "./parts/table.js" */
/** @import { Who } from "./parts/values.js" */
/** @import { Word } from "./words.js" */

/** The first has a link of its own, and the others are tokens that mean nothing to a reader. */
const UNSHOWN = ["bracket", "version", "request", "limit"];

/**
 * The words for the fields that the console itself sends. Any other keeps its name in the API.
 * @type {Record<string, Word>}
 */
const LABELS = {
  until: "ban.until",
  name: "rename.label",
  expected: "season",
  season: "season",
  scope: "scope",
  score: "score",
  subscore: "subscore",
  only: "audit.only",
  title: "title",
  public: "public",
  min_score: "min_score",
  max_score: "max_score",
  match: "audit.match",
  winner: "winner",
  draw: "draw",
  forfeit: "audit.forfeit",
  scores: "points",
  ref: "ref",
  league: "league",
  webhook: "webhook",
  event: "event",
};

/** @param {PageProps} props */
export function AuditPage({ query }) {
  const player = query.get("player");
  const log = useLive("audit.list", { player, limit: 25, cursor: query.get("cursor") });
  const boards = useLive("boards", ALL).data?.boards;
  const formatOf = (/** @type {AuditEntry} */ entry) =>
    boards?.find(({ board }) => board === entry.board)?.format;
  /** @type {Column<AuditEntry>[]} */
  const columns = [
    ["action", ({ op }) => html`<code class="op">${op}</code>`, "lead"],
    ["when", ({ at }) => html`<${Moment} at=${at} />`, "muted"],
    ["by", ({ by }) => html`<${UserText} text=${by} />`],
    ["concerns", (entry) => html`<${Concerns} entry=${entry} />`],
    ["reason", (entry) => html`<${Why} entry=${entry} format=${formatOf(entry)} />`, "main"],
  ];
  const none = html`
    <${Empty} title=${say(player ? "audit.none.player" : "audit.none")} icon="clock">
      ${say("audit.none.text")}
    <//>`;
  const list = (/** @type {Entries} */ { entries, next }) => html`
    <${Table} columns=${columns} rows=${entries} keyedBy=${["id"]} empty=${none} look="stacked" />
    <${CursorPages} next=${next} />`;
  const filter = (/** @type {Who | null} */ who) => go(href(["audit"], { player: who?.player }));
  return html`
    <${Headline} title=${say("audit")} about=${say("audit.text")} />
    <${Card} look="unclipped" page=${query.get("cursor")}>
      <div class="card-body row filter">
        <${PlayerFinder} label=${say("audit.filter")} onPick=${filter} />
        ${player && html`<${ChosenPlayer} player=${player} onClear=${() => filter(null)} />`}
      </div>
      <${Loaded} live=${log} keep>${list}<//>
    <//>`;
}

/** @param {{ entry: AuditEntry }} props */
function Concerns({ entry: { player, board, details, redacted } }) {
  const bracket = details?.bracket;
  const all = [
    player && html`<${PlayerLink} player=${player} />`,
    board && html`<${LinkTo} section="boards" id=${board} />`,
    typeof bracket === "string" && html`<${LinkTo} section="brackets" id=${bracket} />`,
    redacted && html`<${Badge} text=${say("redacted")} />`,
  ];
  return all.some(Boolean) && html`<span class="row">${all}</span>`;
}

/** @param {{ entry: AuditEntry, format?: string }} props */
function Why({ entry: { reason, details = {} }, format }) {
  const { settings, ...fields } = details;
  const given = Object.entries({ ...fields, .../** @type {object} */ (settings) })
    .filter(([name, value]) => !UNSHOWN.includes(name) && value !== null && value !== "")
    .map(
      ([name, value]) =>
        html`<span>${labelOf(name)}: <bdi>${detail(name, value, format)}</bdi></span> `,
    );
  return html`
    ${reason && html`<bdi class="prose">${reason}</bdi>`}
    ${given.length > 0 && html`<span class="prose details">${given}</span>`}`;
}

/** @param {string} name */
function labelOf(name) {
  const word = LABELS[name];
  return word ? say(word) : name;
}

/**
 * A field of a request, with times and numbers as the reader writes them.
 * @param {string} name
 * @param {unknown} value
 * @param {string} [format] of the board's scores
 * @returns {Children}
 */
function detail(name, value, format) {
  if (typeof value === "boolean") return say(value ? "yes" : "no");
  if (Array.isArray(value) && value.every((each) => typeof each !== "object")) {
    return value.map((each) => detail("", each)).join(" · ");
  }
  if (typeof value !== "number" && typeof value !== "string") return JSON.stringify(value);
  if (/^(until|at|now)$|_at$/.test(name))
    return html`<${Moment} at=${new Date(value).getTime()} />`;
  if (/^(min_|max_)?score$/.test(name) && (typeof value === "number" || /^-?\d+$/.test(value))) {
    return formatScore(value, format);
  }
  if (typeof value === "number") return formatNumber(value);
  return name === "season" || name === "expected" ? seasonName(value) : value;
}
