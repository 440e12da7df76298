// Whether play is upcoming, open or over, and when that will change.

import { addMessages, formatDate, t } from "../i18n.js";
import { Countdown } from "./countdown.js";
import { html } from "./html.js";

/** @import { BracketInfo, SeasonInfo, TournamentState } from "../../js/types.js" */
/** @import { Children } from "./html.js" */

/** @typedef {{ label: string, when: Children }} Timing such as "Ends in", and a countdown */

addMessages({
  en: {
    "fact.starts_in": "Starts in",
    "fact.ends_in": "Ends in",
    "fact.next_in": "Again in",
    "fact.ended": "Ended",
    "phase.upcoming": "Upcoming",
    "phase.open": "Open",
    "phase.closed": "Closed",
    "phase.registration": "Registration",
    "phase.check_in": "Check-in",
    "phase.sealed": "About to start",
    "phase.running": "Under way",
    "phase.paused": "Paused",
    "phase.finished": "Finished",
    "phase.settled": "Final result",
    "phase.cancelled": "Cancelled",
    "bracket.registration_opens": "Registration opens in",
    "bracket.registration_closes": "Registration closes in",
    "bracket.check_in_opens": "Check-in opens in",
    "bracket.check_in_closes": "Check-in closes in",
    "bracket.starts": "Starts in",
  },
  de: {
    "fact.starts_in": "Beginnt in",
    "fact.ends_in": "Endet in",
    "fact.next_in": "Wieder in",
    "fact.ended": "Beendet",
    "phase.upcoming": "Demnächst",
    "phase.open": "Läuft",
    "phase.closed": "Beendet",
    "phase.registration": "Anmeldung",
    "phase.check_in": "Check-in",
    "phase.sealed": "Beginnt bald",
    "phase.running": "Läuft",
    "phase.paused": "Pausiert",
    "phase.finished": "Beendet",
    "phase.settled": "Endstand",
    "phase.cancelled": "Abgesagt",
    "bracket.registration_opens": "Anmeldung beginnt in",
    "bracket.registration_closes": "Anmeldung endet in",
    "bracket.check_in_opens": "Check-in beginnt in",
    "bracket.check_in_closes": "Check-in endet in",
    "bracket.starts": "Beginnt in",
  },
});

/** @type {Record<string, string>} */
const TONES = {
  open: "good",
  running: "good",
  registration: "accent",
  check_in: "accent",
  paused: "warn",
  cancelled: "bad",
};

/** @param {{ phase: TournamentState["phase"] | BracketInfo["phase"] }} props */
export function PhaseBadge({ phase }) {
  return html`<span class="badge ${TONES[phase] ?? ""}">${t(`phase.${phase}`)}</span>`;
}

/**
 * The phase and timing of one run. The state describes only the latest, so any other is over.
 * @param {TournamentState} state
 * @param {string | null} [season]
 * @returns {{ phase: TournamentState["phase"], isLatest: boolean, timing?: Timing }}
 */
export function runOf(state, season) {
  const isLatest = (season ?? state.season) === state.season;
  if (!isLatest) return { phase: "closed", isLatest };
  return { phase: state.phase, isLatest, timing: tournamentTiming(state) };
}

/**
 * A season that was not named is the current one, even if the reader's clock runs ahead.
 * @param {SeasonInfo | undefined} info
 * @param {boolean} isNamed
 */
export function seasonTiming(info, isNamed) {
  if (!info?.ends_at) return undefined;
  const isOver = isNamed && info.ends_at <= Date.now();
  return isOver ? endedAt(info.ends_at) : countingDown("fact.ends_in", info.ends_at);
}

/**
 * What comes next, before the start.
 * @param {BracketInfo} info
 */
export function bracketTiming(info) {
  if (!["upcoming", "registration", "check_in", "sealed"].includes(info.phase)) return undefined;
  const steps = {
    registration_opens: info.registration_opens_at,
    check_in_opens: info.check_in_opens_at,
    starts: info.starts_at,
    registration_closes: info.registration_closes_at,
    check_in_closes: info.check_in_closes_at,
  };
  const [soonest] = Object.entries(steps)
    .map(([name, at = 0]) => ({ name, at }))
    .filter(({ at }) => at > Date.now())
    .sort((one, other) => one.at - other.at);
  return soonest && countingDown(`bracket.${soonest.name}`, soonest.at);
}

/**
 * A timing as a phrase, or nothing without one.
 * @param {{ timing: Timing | undefined }} props
 */
export function When({ timing }) {
  return timing && html`<span class="when">${timing.label} ${timing.when}</span>`;
}

/**
 * A date and a time. It has the year only if that is another.
 * @param {number} ms
 */
export function shortDate(ms) {
  const year = new Date(ms).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return formatDate(ms, {
    year,
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
}

/** @param {TournamentState} state */
function tournamentTiming({ phase, starts_at, ends_at, next_starts_at }) {
  if (phase === "upcoming") return countingDown("fact.starts_in", starts_at);
  if (phase === "open") return countingDown("fact.ends_in", ends_at);
  return next_starts_at ? countingDown("fact.next_in", next_starts_at) : endedAt(ends_at);
}

/** @type {(key: string, until: number) => Timing} */
function countingDown(key, until) {
  return { label: t(key), when: html`<${Countdown} until=${until} />` };
}

/** @type {(ms: number) => Timing} */
function endedAt(ms) {
  return { label: t("fact.ended"), when: shortDate(ms) };
}
