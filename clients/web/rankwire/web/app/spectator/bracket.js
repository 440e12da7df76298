// #/brackets/NAME?round=

import { formatNumber, t } from "../i18n.js";
import { hrefWith } from "../router.js";
import { BracketView, Champion, isTable, useBracket } from "../ui/bracket.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { useLive } from "../ui/live.js";
import { bracketTiming, PhaseBadge, When } from "../ui/phase.js";
import { Empty, Loaded } from "../ui/states.js";
import { countIn, PageHead, PendingPage, Tabs } from "./parts.js";
import { ShareCard } from "./share.js";
import { Standings } from "./standings.js";

/** @import { BracketState } from "../../js/types.js" */
/** @import { PageProps } from "./parts.js" */

/** @param {PageProps} props */
export function BracketPage({ name, query }) {
  const live = useLive("bracket.get", { bracket: name, ready: true, limit: 1 });
  if (!live.data) return html`<${PendingPage} live=${live} />`;
  return html`<${Bracket} now=${live.data} query=${query} />`;
}

/** @param {{ now: BracketState, query: URLSearchParams }} props with the first match that is on */
function Bracket({ now, query }) {
  const { bracket, title, format, phase, rounds, entrants } = now;
  // A table may have half a million matches, so it is shown by round: at first, the one being played.
  const playing = now.matches[0]?.round ?? now.rounds_begun ?? rounds;
  const round = isTable(format) && rounds > 0 ? (countIn(query, "round", rounds) ?? playing) : 0;
  const live = useBracket(round ? { bracket, round } : { bracket });
  // Until an elimination ends, all who are still in it share first place, which says nothing.
  const hasStandings = !rounds || isTable(format) || phase === "finished" || phase === "settled";

  const draw = (/** @type {BracketState} */ state) => html`
    <div class="cup ${round ? "by-round" : ""}">
      <${News} state=${state} />
      ${!round && state.rounds > 0 && html`<${BracketView} state=${state} />`}
      ${hasStandings && html`<${Standings} state=${state} />`}
      ${round > 0 && html`<${Round} state=${state} round=${round} />`}
      <${ShareCard} fields=${{ bracket }} />
    </div>`;
  return html`
    <${PageHead} title=${title}>
      <${PhaseBadge} phase=${phase} />
      <span class="muted small">
        ${t(`format.${format}`)} · ${t("bracket.entrants", { count: entrants })}
      </span>
    <//>
    <${Loaded} live=${live} keep>${draw}<//>`;
}

/** @param {{ state: BracketState, round: number }} props */
function Round({ state, round }) {
  const tabs = Array.from({ length: state.rounds }, (_, index) => ({
    text: formatNumber(index + 1),
    link: hrefWith({ round: index + 1 }),
    isCurrent: index + 1 === round,
  }));
  const unpaired = html`<${Empty} icon="bracket" title=${t("bracket.unpaired")} />`;
  return html`
    <section class="card matches" aria-labelledby="matches">
      <div class="card-head">
        <h2 id="matches">${t("bracket.matches")}</h2>
        <${Tabs} label=${t("tabs.round")} options=${tabs} />
      </div>
      ${state.matches.length > 0 ? html`<${BracketView} state=${state} />` : unpaired}
    </section>`;
}

/** @param {{ state: BracketState }} props */
function News({ state }) {
  const { phase, cut_short } = state;
  const timing = bracketTiming(state);
  const notice = cut_short ? "cut_short" : (phase === "paused" || phase === "cancelled") && phase;
  return html`
    <div class="banner">
      <${Champion} state=${state} />
      ${timing && html`<p><${Icon} name="clock" /><${When} timing=${timing} /></p>`}
      ${notice && html`<p class="warn"><${Icon} name="alert" />${t(`bracket.${notice}`)}</p>`}
    </div>`;
}
