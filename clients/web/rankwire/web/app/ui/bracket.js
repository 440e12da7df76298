// Draws a bracket's matches: an elimination as trees with connecting lines, a table's by round.

import { formatScore } from "../format.js";
import { addMessages, language, t } from "../i18n.js";
import { useContext, useMemo, useRef, useState } from "../vendor/hooks.js";
import { createContext } from "../vendor/preact.js";
import { layOut } from "./bracket-layout.js";
import { watchBracket } from "./bracket-watch.js";
import { useKeptFocus } from "./focus.js";
import { html, Unseen, UserText } from "./html.js";
import { Icon } from "./icons.js";
import { useClient, useSource } from "./live.js";

/** @import { BracketMatch, BracketPlace, BracketState } from "../../js/types.js" */
/** @import { Tree } from "./bracket-layout.js" */
/** @import { Children } from "./html.js" */
/** @import { Live } from "./live.js" */

addMessages({
  en: {
    "bracket.main": "Upper bracket",
    "bracket.lower": "Lower bracket",
    "bracket.tree": "Bracket",
    "bracket.round": "Round {round}",
    "bracket.main_round": "Upper round {round}",
    "bracket.lower_round": "Lower round {round}",
    "bracket.quarterfinals": "Quarterfinals",
    "bracket.semifinals": "Semifinals",
    "bracket.final": "Final",
    "bracket.upper_final": "Upper final",
    "bracket.lower_final": "Lower final",
    "bracket.grand_final": "Grand final",
    "bracket.second_final": "Second final, if needed",
    "bracket.third_place": "Third place",
    "bracket.champion": "Champion",
    "bracket.idle": "No match is on",
    "match.open": "To be decided",
    "match.nobody": "Bye",
    "match.ready": "On now",
    "match.paused": "On hold",
    "match.void": "Not played",
    "match.draw": "Draw",
    "match.forfeit": "Forfeit",
    "match.disputed": "Disputed",
    "match.corrected": "Corrected",
    "match.winner": "winner",
    "match.seed": "Seed {seed}",
  },
  de: {
    "bracket.main": "Gewinnerseite",
    "bracket.lower": "Verliererseite",
    "bracket.tree": "Turnierbaum",
    "bracket.round": "Runde {round}",
    "bracket.main_round": "Gewinnerrunde {round}",
    "bracket.lower_round": "Verliererrunde {round}",
    "bracket.quarterfinals": "Viertelfinale",
    "bracket.semifinals": "Halbfinale",
    "bracket.final": "Finale",
    "bracket.upper_final": "Finale der Gewinnerseite",
    "bracket.lower_final": "Finale der Verliererseite",
    "bracket.grand_final": "Großes Finale",
    "bracket.second_final": "Zweites Finale, falls nötig",
    "bracket.third_place": "Spiel um Platz 3",
    "bracket.champion": "Turniersieg",
    "bracket.idle": "Gerade läuft kein Spiel",
    "match.open": "Noch offen",
    "match.nobody": "Freilos",
    "match.ready": "Läuft",
    "match.paused": "Unterbrochen",
    "match.void": "Entfällt",
    "match.draw": "Remis",
    "match.forfeit": "Kampflos",
    "match.disputed": "Angefochten",
    "match.corrected": "Korrigiert",
    "match.winner": "gewonnen",
    "match.seed": "Setzplatz {seed}",
  },
});

/** The player under the pointer, whose way through the bracket is marked. */
const Traced = createContext(/** @type {string | undefined} */ (undefined));
/** @type {WeakMap<BracketState, Map<string, BracketPlace>>} */
const placesByState = new WeakMap();

/**
 * A bracket, live, with its matches from every page. With null `fields`, nothing is asked.
 * @param {{ bracket: string, round?: number } | null} fields
 * @returns {Live<BracketState>}
 */
export function useBracket(fields) {
  const client = useClient();
  return useSource(
    fields && ((onData, onError) => watchBracket(client, fields, onData, onError)),
    fields,
  );
}

/**
 * @param {object} props
 * @param {BracketState} props.state with all the matches of an elimination: see `useBracket`
 * @param {(match: BracketMatch) => Children} [props.extra] something small for a match's caption
 */
export function BracketView({ state, extra }) {
  const [traced, setTraced] = useState(/** @type {string | undefined} */ (undefined));
  const trace = (/** @type {{ target: Element }} */ { target }) =>
    setTraced(target.closest("[data-player]")?.getAttribute("data-player") ?? undefined);
  // Moving the pointer then draws only the seats again.
  const drawing = useMemo(() => {
    const card = (/** @type {BracketMatch} */ match, /** @type {number=} */ row) =>
      html`<${MatchCard} key=${match.match} ...${{ match, state, row }} extra=${extra?.(match)} />`;
    if (isTable(state.format)) return html`<${Rounds} matches=${state.matches} card=${card} />`;
    const matches = new Map(state.matches.map((match) => [match.match, match]));
    const trees = layOut([...matches.keys()]);
    const hasTitle = trees.length > 1;
    return trees.map(
      (tree) => html`<${Side} key=${tree.side} ...${{ tree, matches, card, hasTitle }} />`,
    );
  }, [state, extra, language()]);
  return html`
    <div class="bracket" onPointerOver=${trace} onPointerLeave=${() => setTraced(undefined)}>
      <${Traced.Provider} value=${traced}>${drawing}<//>
    </div>`;
}

/**
 * One match, as a list item.
 * @param {object} props
 * @param {BracketMatch} props.match
 * @param {BracketState} props.state
 * @param {Children} [props.extra] at the end of the caption
 * @param {string} [props.label] in place of the match's id
 * @param {number} [props.row] its place in a tree
 */
export function MatchCard({ match, state, extra, label, row }) {
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  useKeptFocus(card);
  const status = statusOf(match, state.phase);
  const note = noteOn(match, status);
  const name = label ?? (match.side === "third_place" ? t("bracket.third_place") : match.match);
  const seats = match.players.map(
    (player, index) =>
      html`<${Seat} match=${match} index=${index} place=${placeOf(state, player)} />`,
  );
  return html`
    <li ref=${card} class="match" tabindex=${extra === undefined ? undefined : -1}
      data-match=${match.match} data-status=${status} style=${{ "--row": row }}>
      <div class="match-caption">
        <span>${name}</span>
        ${note && html`<span class="match-note ${note}">${t(`match.${note}`)}</span>`}
        ${extra}
      </div>
      <div>${seats}</div>
    </li>`;
}

/**
 * A banner, once there is a champion.
 * @param {{ state: BracketState }} props
 */
export function Champion({ state }) {
  const name = championOf(state);
  return (
    name &&
    html`
      <p class="champion">
        <${Icon} name="trophy" /><span>${t("bracket.champion")}</span><${UserText} text=${name} />
      </p>`
  );
}

/**
 * Their name, once there is one.
 * @param {BracketState} state
 */
export function championOf(state) {
  return placeOf(state, state.champion)?.name || state.champion;
}

/**
 * Returns a function that names a match's round, for where there is no tree to show it.
 * @param {BracketState["format"]} format
 * @param {readonly BracketMatch[]} matches all of an elimination's
 * @returns {(match: BracketMatch) => string}
 */
export function roundNames(format, matches) {
  const names = new Map();
  const trees = isTable(format) ? [] : layOut(matches.map((match) => match.match));
  for (const { side, spots, columns } of trees) {
    const titles = columns.map(({ key, round }) => {
      const isAmbiguous = key === "round" && trees.length > 1;
      return t(isAmbiguous ? `bracket.${side}_round` : `bracket.${key}`, { round });
    });
    for (const { id, column } of spots) names.set(id, titles[column]);
  }
  return ({ match, side, round }) =>
    side === "third_place"
      ? t("bracket.third_place")
      : (names.get(match) ?? t("bracket.round", { round }));
}

/**
 * Whether the format ranks by a table, and not by elimination.
 * @param {BracketState["format"]} format
 */
export function isTable(format) {
  return format === "swiss" || format === "round_robin";
}

/** @typedef {(match: BracketMatch, row?: number) => Children} Card */

/** @param {{ tree: Tree, matches: Map<string, BracketMatch>, card: Card, hasTitle: boolean }} props */
function Side({ tree: { side, spots, columns }, matches, card, hasTitle }) {
  const matchAt = (/** @type {{ id: string }} */ { id }) =>
    /** @type {BracketMatch} */ (matches.get(id));
  const rows = Math.max(...spots.map((spot) => spot.row)) + 1;
  // From the middle of one column to the next. The cards cover the ends.
  const lines = spots.flatMap((to) =>
    to.from.map((from) => {
      const d = `M${from.column + 0.5} ${from.row + 0.5}H${to.column}V${to.row + 0.5}h0.5`;
      return html`<path d=${d} class=${matchAt(from).winner === null ? "" : "decided"} />`;
    }),
  );
  const rounds = columns.map(({ key, round }, column) => {
    const own = spots.filter((spot) => spot.column === column);
    return html`
      <div class="round">
        <h3>${t(`bracket.${key}`, { round })}</h3>
        <ol>${own.map((spot) => card(matchAt(spot), spot.row))}</ol>
      </div>`;
  });
  const title = t(`bracket.${hasTitle ? side : "tree"}`);
  return html`
    <div class="side">
      <h2 class=${hasTitle ? "" : "visually-hidden"}>${title}</h2>
      <section class="scroll" tabindex="0" aria-label=${title}>
        <div class="tree" style=${{ "--rows": rows, "--columns": columns.length }}>
          <svg viewBox="0 0 ${columns.length} ${rows}" preserveAspectRatio="none" aria-hidden="true">
            ${lines}
          </svg>
          ${rounds}
        </div>
      </section>
    </div>`;
}

/** @param {{ matches: readonly BracketMatch[], card: Card }} props */
function Rounds({ matches, card }) {
  return [...new Set(matches.map((match) => match.round))].map(
    (round) => html`
      <div key=${round} class="fixtures">
        <h3>${t("bracket.round", { round })}</h3>
        <ol>${matches.filter((match) => match.round === round).map((match) => card(match))}</ol>
      </div>`,
  );
}

/** @param {{ match: BracketMatch, index: number, place?: BracketPlace }} props */
function Seat({ match, index, place }) {
  const traced = useContext(Traced);
  const player = match.players[index];
  if (!player) {
    const why =
      match.status === "pending" ? t("match.open") : match.status === "bye" && t("match.nobody");
    return html`<p class="seat vacant"><span class="seed" />${why || "–"}</p>`;
  }
  const isDecided = match.status === "done" && !match.draw;
  const outcome = !isDecided ? "" : match.winner === player ? "won" : "lost";
  const score = match.scores?.[index];
  return html`
    <p class="seat ${outcome} ${player === traced ? "traced" : ""}" data-player=${player}>
      <span class="seed" title=${place && t("match.seed", { seed: place.seed })}>${place?.seed}</span>
      <${UserText} text=${place?.name || player} />
      ${outcome === "won" && html`<${Unseen}> (${t("match.winner")}) <//>`}
      <span class="tally">${score === undefined ? outcome === "won" && "✓" : formatScore(score)}</span>
    </p>`;
}

/**
 * @param {BracketState} state
 * @param {string | null | undefined} player
 */
function placeOf(state, player) {
  const places =
    placesByState.get(state) ?? new Map(state.standings.map((place) => [place.player, place]));
  placesByState.set(state, places);
  return places.get(player ?? "");
}

/**
 * @param {BracketMatch} match
 * @param {BracketState["phase"]} phase
 */
function statusOf({ status, held }, phase) {
  if (status !== "ready") return status;
  return phase === "cancelled" ? "void" : held ? "paused" : status;
}

/**
 * The one thing most worth saying about a match, if there is any.
 * @param {BracketMatch} match
 * @param {ReturnType<typeof statusOf>} status
 */
function noteOn(match, status) {
  if (match.disputed) return "disputed";
  if (status === "ready" || status === "paused" || status === "void") return status;
  if (match.original) return "corrected";
  if (match.forfeit?.length) return "forfeit";
  return match.draw ? "draw" : undefined;
}
