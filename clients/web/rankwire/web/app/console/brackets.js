// The list of brackets.

import { formatNumber } from "../i18n.js";
import { html } from "../ui/html.js";
import { useLive } from "../ui/live.js";
import { Empty, Loaded } from "../ui/states.js";
import { NewBracket } from "./bracket-actions.js";
import { PrefixSearch } from "./parts/fields.js";
import { Badge, Card, Headline } from "./parts/layout.js";
import { Action } from "./parts/stage.js";
import { CursorPages, Table } from "./parts/table.js";
import { LinkTo } from "./parts/values.js";
import { say } from "./words.js";

/** @import { BracketInfo, Brackets } from "../../js/types.js" */
/** @import { PageProps } from "./main.js" */
/** @import { Tone } from "./parts/layout.js" */
/** @import { Column } from "./parts/table.js" */

/** @type {Record<BracketInfo["phase"], Tone>} in the order of how much they need an admin */
const PHASES = {
  paused: "warn",
  running: "good",
  finished: "accent",
  check_in: "accent",
  registration: "accent",
  sealed: "accent",
  upcoming: "",
  settled: "",
  cancelled: "bad",
};

/** @type {Column<BracketInfo>[]} */
const COLUMNS = [
  [
    "bracket",
    ({ bracket, title }) => html`<${LinkTo} section="brackets" id=${bracket} title=${title} />`,
    "main",
  ],
  ["bracket.format", ({ format }) => say(`bracket.${format}`), "minor"],
  ["entrants", ({ entrants }) => formatNumber(entrants), "number minor"],
  ["state", (info) => html`<${Phase} info=${info} />`],
];

/** @param {PageProps} props */
export function BracketsPage({ query }) {
  const prefix = query.get("prefix") ?? "";
  const listed = useLive("bracket.list", { prefix, limit: 200, cursor: query.get("cursor") });
  const none = html`<${Empty} title=${say(prefix ? "no_match" : "brackets.none")} icon="bracket" />`;
  const list = (/** @type {Brackets} */ { brackets, next }) => html`
    <${Table} columns=${COLUMNS} rows=${brackets.toSorted((a, b) => urgency(a) - urgency(b))}
      keyedBy=${["bracket"]} empty=${none} />
    <${CursorPages} next=${next} />`;
  return html`
    <${Headline} title=${say("brackets")} about=${say("brackets.text")}>
      <${PrefixSearch} />
      <${Action} label=${say("bracket.new")} look="primary"><${NewBracket} /><//>
    <//>
    <${Card} page=${query.get("cursor")}><${Loaded} live=${listed} keep>${list}<//><//>`;
}

/** @param {{ info: BracketInfo }} props */
export function Phase({ info: { phase, disputed_matches } }) {
  return phase === "running" && disputed_matches
    ? html`<${Badge} text=${say("phase.disputed")} tone="warn" />`
    : html`<${Badge} text=${say(`phase.${phase}`)} tone=${PHASES[phase]} />`;
}

/** @param {BracketInfo} info */
export function isDisputed({ phase, disputed_matches }) {
  return phase === "paused" || Boolean(disputed_matches);
}

/** @param {BracketInfo} info */
function urgency(info) {
  return isDisputed(info) ? -1 : Object.keys(PHASES).indexOf(info.phase);
}
