// One board: its ranking, its season, its settings, and the ways to empty it.

import { html, UserText } from "../ui/html.js";
import { useAnswer, useLive } from "../ui/live.js";
import { Loaded } from "../ui/states.js";
import { DeleteBoard, EditBoard, ResetBoard } from "./board-actions.js";
import { describeSettings, Visibility } from "./board-settings.js";
import { Back, Card, Facts, Headline, Missing } from "./parts/layout.js";
import { Action } from "./parts/stage.js";
import { Ranking } from "./ranking.js";
import { SeasonCard } from "./seasons.js";
import { say } from "./words.js";

/** @import { BoardInfo, Catalog } from "../../js/types.js" */
/** @import { PageProps } from "./main.js" */

/** @param {PageProps} props */
export function BoardPage({ id: board, query }) {
  const catalog = useLive("boards", { board });
  const draw = (/** @type {Catalog} */ { boards: [info] }) =>
    info && html`<${Board} info=${info} query=${query} />`;
  return html`
    <${Back} to="boards" />
    ${catalog.error && html`<${Missing} id=${board} />`}
    <${Loaded} live=${catalog}>${draw}<//>`;
}

/** @param {{ info: BoardInfo, query: URLSearchParams }} props */
function Board({ info, query }) {
  const { board, title, schedule, league } = info;
  // A season runs to its end even if the board has lost its schedule.
  const running = useLive("season", { board }).data?.season;
  const closed = useLive("history", { board, limit: 1, archived: true }).data?.seasons.length;
  const hasSeasons = Boolean(schedule || league || running || closed);
  const about = html`<code><${UserText} text=${board} /></code><${Visibility} isPublic=${info.public} />`;
  return html`
    <${Headline} title=${title} about=${about} />
    <div class="with-aside">
      <${Ranking} info=${info} hasSeasons=${hasSeasons} query=${query} />
      <div class="stack">
        ${hasSeasons && html`<${SeasonCard} info=${info} title=${say("season")} />`}
        <${Settings} info=${info} />
        ${!league && html`<${Dangers} info=${info} />`}
      </div>
    </div>`;
}

/** @param {{ info: BoardInfo }} props */
function Settings({ info }) {
  const status = useAnswer("status", {}).data;
  const isDeclared = Object.hasOwn(status?.settings?.boards ?? {}, info.board);
  const edit = html`<${Action} label=${say("change")} look="small"><${EditBoard} info=${info} /><//>`;
  return html`
    <${Card} title=${say("settings")} tools=${status && !isDeclared && edit}>
      <${Facts} of=${describeSettings(info)} />
      ${info.schedule && html`<p class="card-foot muted small">${say("settings.next_season")}</p>`}
      ${isDeclared && html`<p class="card-foot muted small">${say("board.declared")}</p>`}
    <//>`;
}

/** @param {{ info: BoardInfo }} props */
function Dangers({ info }) {
  return html`
    <${Card} title=${say("danger")}>
      <div class="card-body row">
        <p class="muted small">${say("danger.text")}</p>
        <${Action} label=${say("board.reset")} look="small danger"><${ResetBoard} info=${info} /><//>
        <${Action} label=${say("board.delete")} look="small danger"><${DeleteBoard} info=${info} /><//>
      </div>
    <//>`;
}
