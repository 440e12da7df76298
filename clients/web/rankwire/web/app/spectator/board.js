// #/boards/NAME?season=&scope=&page=&player=&view=group

import { t } from "../i18n.js";
import { href, hrefWith } from "../router.js";
import { html } from "../ui/html.js";
import { useBoard } from "../ui/listed.js";
import { useLive } from "../ui/live.js";
import { seasonField, useRows } from "../ui/rows.js";
import { Panel, PlayersFact, rangeOf, Search } from "./panel.js";
import { Columns, Fact, PageHead, PendingPage, Tabs } from "./parts.js";
import { ScopeBadge, ScopePicker } from "./scopes.js";
import { SeasonFacts, SeasonPicker, useClosedSeasons, Winners } from "./seasons.js";
import { ShareCard } from "./share.js";

/** @import { BoardInfo } from "../../js/types.js" */
/** @import { PageProps } from "./parts.js" */

/** @param {PageProps} props */
export function BoardPage({ name, query }) {
  const live = useBoard(name);
  if (!live.data) return html`<${PendingPage} live=${live} />`;
  return html`<${Board} info=${live.data} query=${query} />`;
}

/**
 * What the board ranks by, in a few words.
 * @param {BoardInfo} info
 */
export function ruleOf({ operator, order, format }) {
  if (operator !== "best") return t(operator === "set" ? "rule.latest" : "rule.total");
  if (order === "desc") return t(format === "time_ms" ? "rule.longest" : "rule.highest");
  return t(format === "time_ms" ? "rule.fastest" : "rule.lowest");
}

/** @param {{ info: BoardInfo, query: URLSearchParams }} props */
function Board({ info, query }) {
  const { board, title, format, league } = info;
  const [season, scope] = [seasonField(query.get("season")), query.get("scope")];
  const which = { board, season, scope };
  const { data, earlier } = useLive("season", { board, season });
  const [shown, current] = [data ?? earlier, useLive("season", { board }).data];
  // A board that has lost its schedule still has its last season, and those before it.
  const hasSeasons = Boolean(info.schedule || current?.ends_at || shown?.ends_at);
  const closed = useClosedSeasons(hasSeasons ? which : null);

  const bucketSize = hasSeasons ? shown?.bucket_size : info.bucket_size;
  const hasGroups = Boolean(bucketSize && query.get("player") && !scope && season !== "");
  const isGroup = hasGroups && query.get("view") === "group";
  const rows = useRows(isGroup ? { ...which, within: "bucket" } : which, rangeOf(query));
  const views = [
    { text: t("view.all"), link: hrefWith({ view: null }), isCurrent: !isGroup },
    { text: t("view.group"), link: hrefWith({ view: "group" }), isCurrent: isGroup },
  ];

  const facts = html`
    ${hasSeasons && html`<${SeasonFacts} info=${shown} season=${season} />`}
    <${PlayersFact} live=${rows} />
    <${Fact} label=${t("fact.counts")} value=${!hasSeasons && ruleOf(info)} />`;
  const extras = html`
    <${Winners} closed=${closed} format=${format} />
    <${ShareCard} fields=${which} />`;
  const inLeague = league && href(["leagues", league], { division: board });
  const hasAllTime = info.all_time || !info.schedule;
  return html`
    <${PageHead} title=${title}>
      <${ScopeBadge} scope=${scope} />
      ${inLeague && html`<a class="small" href=${inLeague}>${t("board.league")}</a>`}
    <//>
    <${Columns} facts=${facts} extras=${extras}>
      <${Panel} live=${rows} look=${{ label: title, format }}
        search=${html`<${Search} within=${which} />`}>
        ${hasSeasons && html`<${SeasonPicker} info=${current} closed=${closed} hasAllTime=${hasAllTime} />`}
        <${ScopePicker} of=${{ board, season }} scope=${scope} />
        ${hasGroups && html`<${Tabs} label=${t("tabs.view")} options=${views} />`}
      <//>
    <//>`;
}
