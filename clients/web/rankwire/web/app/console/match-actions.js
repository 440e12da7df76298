// Reporting a match, and ruling on one.

import { h, userText } from "../dom.js";
import { formatNumber } from "../i18n.js";
import { icon } from "../icons.js";
import { ask, choice, field, pairs } from "./dialog.js";
import { say } from "./words.js";

/** @import { BracketMatch, BracketState, Fields } from "../../js/types.js" */
/** @import { Page } from "./parts.js" */

/** @typedef {Pick<Fields<"bracket.resolve">, "winner" | "draw" | "forfeit">} Outcome */

/** @type {WeakMap<BracketState, Map<string, string | undefined>>} */
const names = new WeakMap();

/**
 * @param {BracketState} state
 * @param {string} player
 */
export function nameIn(state, player) {
  if (!names.has(state)) {
    names.set(state, new Map(state.standings.map((place) => [place.player, place.name])));
  }
  return names.get(state)?.get(player) ?? player;
}

/**
 * @param {BracketState} state
 * @param {BracketMatch} match
 */
function scoreboard(state, { players, scores, winner, status }) {
  const sides = players.map((player, side) => {
    const [score, hasWon] = [scores?.[side], player !== null && player === winner];
    const absent = status === "pending" ? say("undecided") : "–";
    return h(
      "div",
      { class: hasWon ? "won" : null },
      player === null ? h("span", { class: "muted" }, absent) : userText(nameIn(state, player)),
      hasWon && [icon("check"), h("span", { class: "visually-hidden" }, say("winner"))],
      h("span", { class: "number" }, typeof score === "number" && formatNumber(score)),
    );
  });
  return h("div", { class: "scoreboard" }, sides);
}

/**
 * It names the match's request, so it is refused if a correction has changed the players.
 * @param {Page} page
 * @param {BracketState} state
 * @param {BracketMatch} match
 */
export function report({ client }, state, match) {
  const result = resultFields(state, match, say("outcome.choose"));
  const target = { bracket: state.bracket, match: match.match, request: match.request };
  result.outcome.required = true;
  ask({
    title: "report.title",
    subject: describe(state, match),
    fields: result.fields,
    confirm: "report",
    weight: "logged",
    done: "saved",
    run: (reason) => client.call("bracket.report", { ...target, ...result.read(), reason }),
  });
}

/**
 * @param {Page} page
 * @param {BracketState} state
 * @param {BracketMatch} match
 */
export function resolve({ client }, state, match) {
  const unchanged = match.status === "done" ? "outcome.stands" : "outcome.play_on";
  const result = resultFields(state, match, say(match.disputed ? unchanged : "outcome.choose"));
  const target = { bracket: state.bracket, match: match.match };
  result.outcome.required = !match.disputed;
  ask({
    title: match.disputed ? "resolve.title" : "correct.title",
    subject: describe(state, match),
    text: say("resolve.text"),
    fields: result.fields,
    confirm: match.disputed ? "resolve" : "correct",
    weight: "logged",
    done: "saved",
    run: (reason) => client.call("bracket.resolve", { ...target, ...result.read(), reason }),
  });
}

/**
 * @param {BracketState} state
 * @param {BracketMatch} match
 */
function describe(state, match) {
  const where = h(
    "p",
    { class: "row muted small" },
    userText(state.title),
    h("code", null, match.match),
  );
  return [where, scoreboard(state, match)];
}

/**
 * @param {BracketState} state
 * @param {BracketMatch} match
 * @param {string} unchosen the label for no outcome
 */
function resultFields(state, match, unchosen) {
  const players = match.players.filter((player) => player !== null);
  // An option holds only text, so these marks keep a name's direction to itself.
  const who = (/** @type {string} */ player) => ({ name: `\u2068${nameIn(state, player)}\u2069` });
  /** @type {[string, Outcome][]} */
  const outcomes = [];
  for (const winner of players) outcomes.push([say("outcome.wins", who(winner)), { winner }]);
  if (["round_robin", "swiss"].includes(state.format)) outcomes.push([say("draw"), { draw: true }]);
  for (const player of players) {
    outcomes.push([say("outcome.forfeits", who(player)), { forfeit: [player] }]);
  }
  outcomes.push([say("outcome.both"), { forfeit: players }]);

  const options = outcomes.map(([label], index) => /** @type {const} */ ([`${index}`, label]));
  const outcome = choice([["", unchosen], ...options]);
  const chosen = () => outcomes[outcome.selectedIndex - 1]?.[1];
  const scores = players.map(() => h("input", { type: "number", step: "any" }));
  const update = () => {
    for (const input of scores) {
      input.disabled = !chosen() || chosen()?.forfeit !== undefined;
      input.required = scores.some(({ value }) => value);
    }
  };
  for (const control of [outcome, ...scores]) control.addEventListener("input", update);
  update();
  const labelled = scores.map((input, side) =>
    field(say("score.of", who(players[side] ?? "")), input),
  );
  return {
    outcome,
    fields: [field(say("outcome"), outcome), pairs(labelled)],
    read() {
      const isScored = scores.every(({ value, disabled }) => value && !disabled);
      return {
        ...chosen(),
        scores: isScored ? scores.map(({ value }) => Number(value)) : undefined,
      };
    },
  };
}
