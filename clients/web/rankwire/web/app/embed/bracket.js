// A bracket in little room: the matches on now, the latest results, and at the end the champion.

import { addMessages, t } from "../i18n.js";
import { Champion, isTable, MatchCard, roundNames } from "../ui/bracket.js";
import { readMatches } from "../ui/bracket-watch.js";
import { html } from "../ui/html.js";
import { useAsync, useClient, useLive } from "../ui/live.js";
import { bracketTiming } from "../ui/phase.js";
import { Empty } from "../ui/states.js";
import { Frame } from "./frame.js";

/** @import { BracketMatch, BracketState } from "../../js/types.js" */

addMessages({
  en: { "embed.more": "and {count} more on now" },
  de: {
    "embed.more": { one: "und {count} weiteres Spiel", other: "und {count} weitere Spiele" },
  },
});

// Results that come in a burst are read once.
const RESULTS_AFTER_MS = 300;
const RESULTS_SHARE = 1 / 3;

/** @param {{ options: Record<string, string>, limit: number }} props */
export function BracketEmbed({ options: { bracket = "" }, limit }) {
  const live = useLive("bracket.get", { bracket, ready: true });
  const { data, earlier, ...rest } = useRecentMatches(live.data);
  const [state, recent] = [live.data, data ?? earlier];
  return html`
    <${Frame} lives=${[live, { ...rest, data: recent }]} title=${state?.title}
      phase=${state?.phase} timing=${state && bracketTiming(state)}>
      <${NowPlaying} state=${state} recent=${recent} limit=${limit} />
    <//>`;
}

/**
 * All matches of an elimination, or the last two rounds of a table. A spectator can watch only two
 * brackets at once, so these are not watched, but read again whenever more than a live score changes.
 * @param {BracketState | undefined} state
 */
function useRecentMatches(state) {
  const client = useClient();
  const read = async (/** @type {BracketState} */ { bracket, format, rounds, rounds_begun }) => {
    if (!isTable(format)) return readMatches(client, { bracket });
    const latest = rounds_begun ?? rounds;
    const wanted = [latest - 1, latest].filter((round) => round > 0);
    return (
      await Promise.all(wanted.map((round) => readMatches(client, { bracket, round })))
    ).flat();
  };
  const progress = state && { ...state, matches: state.matches.map((match) => match.match) };
  return useAsync(state ? () => read(state) : null, progress, { afterMs: RESULTS_AFTER_MS });
}

/** @param {{ state: BracketState, recent: BracketMatch[], limit: number }} props */
function NowPlaying({ state, recent, limit }) {
  const playing = state.phase === "cancelled" ? [] : state.matches;
  const ids = new Set(playing.map((match) => match.match));
  const done = recent.filter(({ match, status }) => status === "done" && !ids.has(match)).reverse();
  const resultsMax = Math.max(limit - playing.length, Math.floor(limit * RESULTS_SHARE));
  const results = done.slice(0, resultsMax);
  const shown = playing.slice(0, limit - results.length);
  const more = playing.length - shown.length;
  if (shown.length + results.length === 0 && !state.champion) {
    return html`<${Empty} icon="bracket" title=${t("bracket.idle")} />`;
  }

  const nameOf = roundNames(state.format, recent);
  const cards = [...shown, ...results].map(
    (match) =>
      html`<${MatchCard} key=${match.match} match=${match} state=${state} label=${nameOf(match)} />`,
  );
  return html`
    <${Champion} state=${state} />
    <div class="bracket fixtures"><ol>${cards}</ol></div>
    ${more > 0 && html`<p class="more">${t("embed.more", { count: more })}</p>`}`;
}
