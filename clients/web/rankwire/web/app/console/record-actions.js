// Setting and deleting one player's record, which puts the board's other lists right too.

import { formatScore } from "../format.js";
import { html, UserText } from "../ui/html.js";
import { useAnswer, useClient } from "../ui/live.js";
import { seasonName } from "../ui/seasons.js";
import { useState } from "../vendor/hooks.js";
import { Dialog } from "./parts/dialog.js";
import { Tick, useForm } from "./parts/fields.js";
import { Badge, Facts } from "./parts/layout.js";
import { NumberField, ScoreField, toScore } from "./parts/number-field.js";
import { PlayerField } from "./parts/player-picker.js";
import { Refusal, titleOf } from "./parts/problem.js";
import { Action } from "./parts/stage.js";
import { Table } from "./parts/table.js";
import { ListLabel, Named } from "./parts/values.js";
import { say } from "./words.js";

/** @import { BoardInfo, Entry, Fields, ListChange, ListName } from "../../js/types.js" */
/** @import { Fact } from "./parts/layout.js" */
/** @import { Causes } from "./parts/problem.js" */
/** @import { Column } from "./parts/table.js" */
/** @import { Who } from "./parts/values.js" */
/** @import { Word } from "./words.js" */

/**
 * The season is the key that was on show, so a roll cannot send a change to the next one.
 * @typedef {{ info: Pick<BoardInfo, "board" | "title" | "score" | "format">, season: string,
 *   scope: string }} List
 */

const TYPING_PAUSE_MS = 200;
/** @type {Causes} */
const CAUSES = { closed: "record.closed", bad_request: "record.invalid" };

export function HiddenByBan() {
  return html`<${Badge} text=${say("record.hidden")} tone="bad" />`;
}

/** @param {{ list: List, entry: Entry, about: string }} props */
export function RecordActions({ list, entry, about }) {
  return html`
    <${Action} label=${say("edit")} about=${about} look="small quiet">
      <${SetRecord} list=${list} entry=${entry} />
    <//>
    <${Action} label=${say("delete")} about=${about} look="small quiet">
      <${DeleteRecord} list=${list} entry=${entry} />
    <//>`;
}

/**
 * Corrects an `entry`, or else sets a record for a player whom the admin picks.
 * @param {{ list: List, entry?: Entry, who?: Who }} props
 */
export function SetRecord({ list, entry, who = entry }) {
  const client = useClient();
  const { info, season, scope } = list;
  const { values, bind } = useForm({
    who,
    score: String(entry?.score ?? ""),
    subscore: String(entry?.subscore ?? 0),
    only: false,
  });
  const record = values.who && {
    ...{ board: info.board, season, scope, player: values.who.player, only: values.only },
    score: toScore(info, values.score),
    subscore: Number(values.subscore),
  };

  /** @param {string} reason */
  async function run(reason) {
    if (!record) throw new Refusal("player.choose");
    const { changed } = await client.call("record.set", { ...record, reason });
    return listsChanged("record.set.done", changed);
  }

  return html`
    <${Dialog} title=${say(entry ? "record.edit" : "record.set")}
      subject=${html`<${Subject} list=${list} entry=${entry} />`} text=${say("record.set.text")}
      confirm=${say("save")} weight="logged" run=${run} causes=${CAUSES}>
      ${!entry && html`<${PlayerField} label=${say("player")} ...${bind("who")} />`}
      <div class="pairs">
        <${ScoreField} label=${say(info.format === "time_ms" ? "score.time" : "score")} of=${info}
          required ...${bind("score")} />
        <${NumberField} label=${say("subscore")} kind="whole" ...${bind("subscore")} />
      </div>
      <${Tick} label=${say("record.only")} ...${bind("only")} />
      ${record && values.score && html`<${Preview} record=${record} format=${info.format} />`}
    <//>`;
}

/** @param {{ list: List, entry: Entry }} props */
function DeleteRecord({ list, entry }) {
  const client = useClient();
  const { info, season, scope } = list;
  const [only, setOnly] = useState(false);
  const record = { board: info.board, season, scope, player: entry.player, only };

  /** @param {string} reason */
  async function run(reason) {
    const { changed } = await client.call("record.delete", { ...record, reason });
    return listsChanged("record.delete.done", changed);
  }

  return html`
    <${Dialog} title=${say("record.delete.title")}
      subject=${html`<${Subject} list=${list} entry=${entry} />`} text=${say("record.delete.text")}
      confirm=${say("record.delete")} weight="harsh" run=${run} causes=${CAUSES}>
      <${Tick} label=${say("record.only")} value=${only} onChange=${setOnly} />
      <${Preview} record=${record} format=${info.format} />
    <//>`;
}

/**
 * Every list that a correction would change.
 * @param {{ record: Fields<"record.preview">, format: string }} props
 */
function Preview({ record, format }) {
  const { data, earlier, error } = useAnswer("record.preview", record, {
    afterMs: TYPING_PAUSE_MS,
  });
  const changes = (data ?? earlier)?.changes;
  const score = (/** @type {ListChange["after"]} */ value) =>
    value === null ? say("record.none") : formatScore(value, format);
  /** @type {Column<ListChange>[]} */
  const columns = [
    ["record.will_change", (list) => html`<${ListLabel} ...${list} />`, "main"],
    ["before", ({ before }) => score(before), "number muted"],
    ["after", ({ after }) => score(after), "number strong"],
  ];
  const none = html`<p class="muted">${say("record.no_change")}</p>`;
  const table = html`
    <${Table} columns=${columns} rows=${changes} keyedBy=${["season", "scope"]} empty=${none} />`;
  return html`
    <div class="preview" aria-live="polite" aria-busy=${!data && !error}>
      ${error && html`<p class="muted">${titleOf(error, CAUSES)}</p>`}
      ${changes && table}
    </div>`;
}

/** @param {{ list: List, entry?: Entry }} props */
function Subject({ list: { info, season, scope }, entry }) {
  /** @type {Fact[]} */
  const facts = [
    ["player", entry && html`<${Named} id=${entry.player} title=${entry.name} />`],
    ["board", html`<${UserText} text=${info.title} />`],
    ["season", html`<${UserText} text=${seasonName(season)} />`],
    ["scope", scope && html`<${UserText} text=${scope} />`],
  ];
  return html`<${Facts} of=${facts} />`;
}

/**
 * @param {Word} word
 * @param {ListName[]} [changed]
 */
function listsChanged(word, changed = []) {
  if (!changed.length) return { text: say("unchanged") };
  const lists = changed.map((list) => html`<li><${ListLabel} ...${list} /></li>`);
  return { text: say(word), detail: html`<ul>${lists}</ul>` };
}
