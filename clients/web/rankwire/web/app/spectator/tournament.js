// #/tournaments/NAME?season=&page=&player=

import { formatNumber, t } from "../i18n.js";
import { html } from "../ui/html.js";
import { useLive } from "../ui/live.js";
import { PhaseBadge, runOf } from "../ui/phase.js";
import { seasonField, useRows } from "../ui/rows.js";
import { Panel, PlayersFact, rangeOf, Search } from "./panel.js";
import { Columns, Fact, PageHead, PendingPage, TimeFact } from "./parts.js";
import { SeasonPicker, useClosedSeasons, Winners } from "./seasons.js";
import { ShareCard } from "./share.js";

/** @import { TournamentState } from "../../js/types.js" */
/** @import { PageProps } from "./parts.js" */

const SEATS_UNLIMITED = 1_000_000;

/** @param {PageProps} props */
export function TournamentPage({ name, query }) {
  const live = useLive("tournament.status", { tournament: name });
  if (!live.data) return html`<${PendingPage} live=${live} />`;
  return html`<${Tournament} state=${live.data} query=${query} />`;
}

/** @param {{ state: TournamentState, query: URLSearchParams }} props */
function Tournament({ state, query }) {
  const { tournament, title, format, attempts, entrants: taken, max_entries: of } = state;
  const which = { tournament, season: seasonField(query.get("season")) };
  const listed = useLive("tournament.list", { prefix: tournament, limit: 1 }).data;
  const recurs = Boolean(listed?.tournaments[0]?.cron);
  const closed = useClosedSeasons(recurs ? which : null);
  const rows = useRows(which, rangeOf(query));
  const { phase, timing, isLatest } = runOf(state, which.season);

  const seats = isLatest && of < SEATS_UNLIMITED && t("fact.taken", { taken, of });
  const tries = attempts ? formatNumber(attempts) : t("fact.unlimited");
  const facts = html`
    <${TimeFact} timing=${timing} />
    <${PlayersFact} live=${rows} />
    <${Fact} label=${t("fact.seats")} value=${seats} />
    <${Fact} label=${t("fact.attempts")} value=${tries} />`;
  const extras = html`
    <${Winners} closed=${closed} format=${format} />
    <${ShareCard} fields=${which} />`;
  const empty = phase === "closed" ? { title: t("panel.no_scores"), hint: "" } : {};
  return html`
    <${PageHead} title=${title}><${PhaseBadge} phase=${phase} /><//>
    <${Columns} facts=${facts} extras=${extras}>
      <${Panel} live=${rows} look=${{ label: title, format }} empty=${empty}
        search=${html`<${Search} within=${which} />`}>
        ${recurs && html`<${SeasonPicker} closed=${closed} current=${t("season.latest_run")} />`}
      <//>
    <//>`;
}
