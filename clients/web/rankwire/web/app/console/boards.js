// The list of boards.

import { html } from "../ui/html.js";
import { useLive } from "../ui/live.js";
import { Empty, Loaded } from "../ui/states.js";
import { NewBoard } from "./board-actions.js";
import { seasonsOf, Visibility } from "./board-settings.js";
import { PrefixSearch } from "./parts/fields.js";
import { Card, Headline } from "./parts/layout.js";
import { Action } from "./parts/stage.js";
import { CursorPages, Table } from "./parts/table.js";
import { LinkTo } from "./parts/values.js";
import { say } from "./words.js";

/** @import { BoardInfo, Catalog } from "../../js/types.js" */
/** @import { PageProps } from "./main.js" */
/** @import { Column } from "./parts/table.js" */

/** @type {Column<BoardInfo>[]} */
const COLUMNS = [
  [
    "board",
    ({ board, title }) => html`<${LinkTo} section="boards" id=${board} title=${title} />`,
    "main",
  ],
  ["operator", ({ operator }) => say(`operator.${operator}`), "minor"],
  ["order", ({ order }) => say(`order.${order}`), "minor"],
  ["seasons", seasonsOf, "minor"],
  ["submit", ({ submit }) => say(`submit.${submit}`), "minor"],
  ["visibility", (info) => html`<${Visibility} isPublic=${info.public} />`],
];

/** @param {PageProps} props */
export function BoardsPage({ query }) {
  const prefix = query.get("prefix") ?? "";
  const catalog = useLive("boards", { prefix, limit: 50, cursor: query.get("cursor") });
  const none = prefix
    ? html`<${Empty} title=${say("no_match")} icon="search" />`
    : html`<${Empty} title=${say("boards.none")}>${say("boards.none.text")}<//>`;
  const list = (/** @type {Catalog} */ { boards, next }) => html`
    <${Table} columns=${COLUMNS} rows=${boards} keyedBy=${["board"]} empty=${none} />
    <${CursorPages} next=${next} />`;
  return html`
    <${Headline} title=${say("boards")} about=${say("boards.text")}>
      <${PrefixSearch} />
      <${Action} label=${say("board.new")} look="primary"><${NewBoard} /><//>
    <//>
    <${Card} page=${query.get("cursor")}><${Loaded} live=${catalog} keep>${list}<//><//>`;
}
