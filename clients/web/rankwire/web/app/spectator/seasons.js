// The parts of a page that has seasons: a picker, a countdown, and the recent winners.

import { formatScore } from "../format.js";
import { t } from "../i18n.js";
import { currentRoute, go, hrefWith } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { useLive } from "../ui/live.js";
import { seasonTiming } from "../ui/phase.js";
import { ALL_TIME } from "../ui/rows.js";
import { seasonName, seasonOptions } from "../ui/seasons.js";
import { Fact, TimeFact } from "./parts.js";

/** @import { SeasonInfo, Summary, Top } from "../../js/types.js" */

const LISTED = 24;
const WINNERS = 5;

/**
 * The latest closed seasons. If they cannot be read, neither can the ranking, which says why.
 * @param {Top | null} which
 */
export function useClosedSeasons(which) {
  const { board, tournament, league, scope } = which ?? {};
  const fields = which && { board, tournament, league, scope, limit: LISTED };
  const { data, earlier } = useLive("history", fields);
  return (data ?? earlier)?.seasons ?? [];
}

/** @param {{ info?: SeasonInfo, closed: Summary[], current?: string, hasAllTime?: boolean }} props */
export function SeasonPicker({ info, closed, current = t("season.current"), hasAllTime }) {
  const chosen = currentRoute().query.get("season") ?? "";
  /** @type {[string, string][]} */
  const first = [["", current]];
  if (hasAllTime) first.push([ALL_TIME, seasonName("")]);
  const options = seasonOptions(first, { info, closed, chosen });
  const choose = (/** @type {{ target: HTMLSelectElement }} */ { target }) =>
    go(hrefWith({ season: target.value, page: null }));
  return html`
    <select aria-label=${t("season.label")} value=${chosen} onChange=${choose}>
      ${options.map(([key, name]) => html`<option key=${key} value=${key}>${name}</option>`)}
    </select>`;
}

/** @param {{ info: SeasonInfo | undefined, season: string | undefined }} props */
export function SeasonFacts({ info, season }) {
  const name = season === "" ? seasonName("") : info && seasonName(info.season);
  return html`
    <${TimeFact} timing=${seasonTiming(info, season !== undefined)} />
    <${Fact} label=${t("season.label")} value=${name && html`<${UserText} text=${name} />`} />`;
}

/** @param {{ closed: Summary[], format?: string }} props */
export function Winners({ closed, format }) {
  const winners = closed.flatMap(({ season, entries: [first] }) =>
    first
      ? html`
        <li key=${season}>
          <a href=${hrefWith({ season, page: null, player: null })}>
            <${UserText} text=${first.name || first.player} />
            <span class="number">${formatScore(first.score, format)}</span>
            <span class="muted small"><${UserText} text=${seasonName(season)} /></span>
          </a>
        </li>`
      : [],
  );
  if (winners.length === 0) return null;
  return html`
    <section class="card winners live">
      <h2>${t("season.winners")}</h2>
      <ol>${winners.slice(0, WINNERS)}</ol>
    </section>`;
}
