// The dialogs that report a match, and rule on one.

import { formatNumber } from "../i18n.js";
import { isTable } from "../ui/bracket.js";
import { html, Unseen, UserText } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { useClient } from "../ui/live.js";
import { Dialog } from "./parts/dialog.js";
import { SelectField, useForm } from "./parts/fields.js";
import { Note } from "./parts/layout.js";
import { NumberField } from "./parts/number-field.js";
import { isolated } from "./parts/values.js";
import { say } from "./words.js";

/** @import { BracketMatch, BracketState } from "../../js/types.js" */

/** @typedef {{ state: BracketState, match: BracketMatch }} MatchProps */
/** @typedef {{ winner?: string, draw?: boolean, forfeit?: string[] }} Outcome */

/**
 * An entrant's name, with their id if another entrant has the same name.
 * @param {BracketState} state
 * @param {string} player
 */
export function nameIn({ standings }, player) {
  const name = standings.find((place) => place.player === player)?.name || player;
  const isShared = standings.some((place) => place.name === name && place.player !== player);
  return isShared ? `${isolated(name)} (${player})` : name;
}

/**
 * It names the match's request, so it is refused if a correction has changed the players.
 * @param {MatchProps} props
 */
export function ReportMatch({ state, match }) {
  const client = useClient();
  const form = useResultForm(state, match);
  /** @param {string} reason */
  async function run(reason) {
    const target = { bracket: state.bracket, match: match.match, request: match.request };
    await client.call("bracket.report", { ...target, ...form.result, reason });
    return { text: say("saved") };
  }
  return html`
    <${Dialog} title=${say("report.title")}
      subject=${html`<${Scoreboard} state=${state} match=${match} />`}
      confirm=${say("report")} weight="logged" run=${run}
      causes=${{ bad_request: "result.invalid", conflict: "report.outdated", rejected: "result.rejected" }}>
      <${ResultFields} form=${form} />
    <//>`;
}

/**
 * Ends a match's disputes, corrects its result, or both.
 * @param {MatchProps} props
 */
export function ResolveMatch({ state, match }) {
  const client = useClient();
  const form = useResultForm(state, match);
  const unchanged = say(match.status === "done" ? "outcome.stands" : "outcome.play_on");
  /** @param {string} reason */
  async function run(reason) {
    await client.call("bracket.resolve", {
      bracket: state.bracket,
      match: match.match,
      ...form.result,
      reason,
    });
    return { text: say("saved") };
  }
  return html`
    <${Dialog} title=${say(match.disputed ? "resolve.title" : "correct.title")}
      subject=${html`<${Scoreboard} state=${state} match=${match} />`} text=${say("resolve.text")}
      confirm=${say(match.disputed ? "resolve" : "correct")} weight="logged" run=${run}
      causes=${{ bad_request: "result.invalid", conflict: "resolve.too_late" }}>
      <${ResultFields} form=${form} unchanged=${match.disputed && unchanged} />
      <div aria-live="polite">
        ${form.outcome && html`<${Consequences} state=${state} match=${match} outcome=${form.outcome} />`}
      </div>
    <//>`;
}

/**
 * The form starts from the match's result. Under a dispute, it starts with no ruling.
 * @param {BracketState} state
 * @param {BracketMatch} match
 */
function useResultForm(state, match) {
  const players = match.players.filter((player) => player !== null);
  const names = players.map((player) => ({ name: isolated(nameIn(state, player)) }));
  /** @type {{ label: string, outcome: Outcome }[]} */
  const choices = [
    ...players.map((winner, side) => ({
      label: say("outcome.wins", names[side]),
      outcome: { winner },
    })),
    ...(isTable(state.format) ? [{ label: say("draw"), outcome: { draw: true } }] : []),
    ...players.map((player, side) => ({
      label: say("outcome.forfeits", names[side]),
      outcome: { forfeit: [player] },
    })),
    { label: say("outcome.both"), outcome: { forfeit: players } },
  ];
  const current = choices.findIndex(({ outcome }) => isOutcomeOf(match, outcome));
  const { values, bind } = useForm({
    choice: match.disputed || current < 0 ? "" : String(current),
    home: String(match.scores?.[0] ?? ""),
    away: String(match.scores?.[1] ?? ""),
  });
  const outcome = values.choice ? choices[Number(values.choice)]?.outcome : undefined;
  const takesScores = outcome !== undefined && !outcome.forfeit;
  const isScored = takesScores && values.home !== "" && values.away !== "";
  const scores = isScored ? [Number(values.home), Number(values.away)] : undefined;
  return { values, bind, names, choices, outcome, takesScores, result: { ...outcome, scores } };
}

/**
 * `unchanged` is the label for giving no outcome, where that is allowed.
 * @param {{ form: ReturnType<typeof useResultForm>, unchanged?: string | false }} props
 */
function ResultFields({ form: { values, bind, names, choices, takesScores }, unchanged }) {
  const options = choices.map(({ label }, index) => [String(index), label]);
  const score = { disabled: !takesScores, required: Boolean(values.home || values.away) };
  return html`
    <${SelectField} label=${say("outcome")} required=${!unchanged} ...${bind("choice")}
      options=${[["", unchanged || say("outcome.choose")], ...options]} />
    <div class="pairs">
      <${NumberField} label=${say("score.of", names[0])} ...${score} ...${bind("home")} />
      <${NumberField} label=${say("score.of", names[1])} ...${score} ...${bind("away")} />
    </div>`;
}

/**
 * The later matches that a new winner would change.
 * @param {MatchProps & { outcome: Outcome }} props
 */
function Consequences({ state, match, outcome }) {
  const forfeits = outcome.forfeit;
  const winner =
    outcome.winner ?? match.players.find((player) => forfeits && !forfeits.includes(player ?? ""));
  const isSame = isOutcomeOf(match, outcome) || (winner && winner === match.winner);
  if (match.status !== "done" || isSame) return null;
  const later = state.matches.filter((each) => dependsOn(each, match, state.format));
  // A forfeit may be a banned entrant's, which the server decides again.
  const played = later.filter(({ status, forfeit }) => status === "done" && !forfeit?.length);
  const ids = (played.length ? played : later).map((each) => html`<code>${each.match}</code>`);
  if (!ids.length) return null;
  return html`
    <${Note}>
      ${say(played.length ? "resolve.played" : "resolve.changes")}<span class="row">${ids}</span>
    <//>`;
}

/**
 * A Swiss pairs each round by all earlier results. An elimination moves on only the two players.
 * @param {BracketMatch} later
 * @param {BracketMatch} match
 * @param {BracketState["format"]} format
 */
function dependsOn(later, match, format) {
  if (format === "round_robin" || later.round <= match.round) return false;
  if (format === "swiss") return later.players.some(Boolean);
  return later.players.some((player) => player !== null && match.players.includes(player));
}

/**
 * @param {BracketMatch} match
 * @param {Outcome} outcome
 */
function isOutcomeOf(match, { winner, draw, forfeit }) {
  if (match.status !== "done") return false;
  if (match.forfeit?.length) return JSON.stringify(forfeit) === JSON.stringify(match.forfeit);
  return match.draw ? draw === true : winner === match.winner;
}

/** @param {MatchProps} props */
function Scoreboard({ state, match: { match, players, scores, winner } }) {
  const sides = players.map((player, side) => {
    const [score, hasWon] = [scores?.[side], player !== null && player === winner];
    return html`
      <div class=${hasWon ? "won" : ""}>
        <${UserText} text=${player === null ? say("undecided") : nameIn(state, player)} />
        ${hasWon && html`<${Icon} name="check" /><${Unseen}>${say("winner")}<//>`}
        <span class="number">${score !== undefined && formatNumber(score)}</span>
      </div>`;
  });
  return html`
    <p class="row muted small"><${UserText} text=${state.title} /><code>${match}</code></p>
    <div class="scoreboard">${sides}</div>`;
}
