// A board's settings, to read and to edit. A board follows its family in all that `board.define`
// was never given, so a form gives only what the admin has changed.

import { formatScore } from "../format.js";
import { formatNumber } from "../i18n.js";
import { html, UserText } from "../ui/html.js";
import { SelectField, TextField, Tick, useForm, VERBATIM } from "./parts/fields.js";
import { Badge } from "./parts/layout.js";
import { ScoreField, toScore } from "./parts/number-field.js";
import { TIME_ZONE } from "./parts/values.js";
import { say } from "./words.js";

/** @import { BoardInfo } from "../../js/types.js" */
/** @import { Fact } from "./parts/layout.js" */
/** @import { Word } from "./words.js" */

/** @typedef {ReturnType<typeof valuesOf>} Values */
/** @typedef {ReturnType<typeof useSettingsForm>} SettingsForm */

/** By the word for each setting, its values. */
const OPTIONS = {
  order: ["desc", "asc"],
  operator: ["best", "set", "increment", "decrement"],
  score_type: ["float", "int64"],
  format: ["points", "time_ms"],
  ties: ["player", "earliest", "latest"],
  ranks: ["ordinal", "competition", "dense"],
  submit: ["server", "player"],
  seasons: ["none", "manual", "daily", "weekly", "monthly"],
};
const CALENDARS = ["daily", "weekly", "monthly"];

/** @param {{ isPublic: boolean }} props */
export function Visibility({ isPublic }) {
  return html`<${Badge} text=${say(isPublic ? "public" : "private")} tone=${isPublic ? "good" : ""} />`;
}

/** @param {BoardInfo} info */
export function seasonsOf({ schedule, league }) {
  if (league) return say("schedule.league");
  return say(schedule ? `schedule.${schedule}` : "none");
}

/**
 * @param {BoardInfo} info
 * @returns {[Word, string][]} with "" for a setting that the board does not have
 */
export function describeSettings(info) {
  const bound = (/** @type {number | string | undefined} */ score) =>
    score === undefined ? "" : formatScore(score, info.format);
  const count = (/** @type {number | undefined} */ value) => (value ? formatNumber(value) : "");
  return [
    ["order", say(`order.${info.order}`)],
    ["operator", say(`operator.${info.operator}`)],
    ["score_type", say(`score_type.${info.score}`)],
    ["format", say(`format.${info.format}`)],
    ["ties", say(`ties.${info.ties}`)],
    ["ranks", say(`ranks.${info.ranks}`)],
    ["submit", say(`submit.${info.submit}`)],
    ["seasons", seasonsOf(info)],
    ["min_score", bound(info.min_score)],
    ["max_score", bound(info.max_score)],
    ["bucket_size", count(info.bucket_size)],
    ["reward_tiers", count(info.rewards?.length)],
  ];
}

/**
 * The settings that differ, as they are `now`.
 * @param {BoardInfo} before
 * @param {BoardInfo} now
 * @returns {Fact[]}
 */
export function settingsChanged(before, now) {
  /** @type {(info: BoardInfo) => [Word, string][]} */
  const all = (info) => [
    ["title", info.title],
    ["visibility", say(info.public ? "public" : "private")],
    ...describeSettings(info),
  ];
  const old = new Map(all(before));
  return all(now)
    .filter(([setting, text]) => old.get(setting) !== text)
    .map(([setting, text]) => [setting, html`<${UserText} text=${text || say("none")} />`]);
}

/** @param {BoardInfo | undefined} base what the board is if nothing is changed */
export function useSettingsForm(base) {
  return { ...useForm(valuesOf(base)), base };
}

/**
 * The `settings` for `board.define` that give a board the admin's `edits`.
 * @param {BoardInfo | undefined} base
 * @param {Partial<Values>} edits
 */
export function settingsToSend(base, edits) {
  const before = valuesOf(base);
  const values = { ...before, ...edits };
  const names = /** @type {(keyof Values)[]} */ (Object.keys(edits));
  const changed = names.filter((name) => values[name] !== before[name]);
  return Object.assign({}, ...changed.map((name) => settingsFor(name, values)));
}

/** @param {{ form: SettingsForm, names: (keyof Values)[] }} props */
export function SettingsFields({ form, names }) {
  return names.map((name) => html`<${SettingField} key=${name} form=${form} name=${name} />`);
}

/** @param {{ form: SettingsForm, name: keyof Values }} props */
function SettingField({ form: { values, bind, base }, name }) {
  const props = { label: say(name), ...bind(name) };
  switch (name) {
    case "title":
      return html`<${TextField} ...${props} />`;
    case "timezone":
      return (
        CALENDARS.includes(values.seasons) &&
        html`<${TextField} required ...${VERBATIM} ...${props} />`
      );
    case "public":
      return html`<${Tick} ...${props} label=${say("public.label")} />`;
    case "min_score":
    case "max_score":
      return html`<${ScoreField} of=${base} ...${props} />`;
    default: {
      // A family's schedule may be none of those on offer, so it is an option of its own.
      const inherited = name === "seasons" && base?.schedule ? ["family"] : [];
      const options = [...OPTIONS[name], ...inherited].map((value) => [
        value,
        say(/** @type {Word} */ (`${name}.${value}`)),
      ]);
      return html`<${SelectField} options=${options} ...${props} />`;
    }
  }
}

/** @param {BoardInfo | undefined} info without it, the server's defaults */
function valuesOf(info) {
  return {
    title: info && info.title !== info.board ? info.title : "",
    order: info?.order ?? "desc",
    operator: info?.operator ?? "best",
    score_type: info?.score ?? "float",
    format: info?.format ?? "points",
    ties: info?.ties ?? "player",
    ranks: info?.ranks ?? "ordinal",
    submit: info?.submit ?? "server",
    seasons: info?.schedule ? "family" : "none",
    timezone: TIME_ZONE,
    min_score: String(info?.min_score ?? ""),
    max_score: String(info?.max_score ?? ""),
    public: info?.public ?? false,
  };
}

/**
 * False lifts a setting, where null would bring back the family's.
 * @param {keyof Values} name
 * @param {Values} values
 */
function settingsFor(name, values) {
  const { title, score_type: score, format, seasons, timezone } = values;
  switch (name) {
    case "title":
      return { title: title || false };
    case "score_type":
      return { score };
    case "min_score":
    case "max_score":
      return { [name]: values[name] !== "" && toScore({ score, format }, values[name]) };
    case "timezone":
      return {}; // it goes with the seasons
    case "seasons":
      if (CALENDARS.includes(seasons)) return { season: { calendar: seasons, timezone } };
      if (seasons === "manual") return { season: { manual: true } };
      // A board with no seasons can have neither of the other two, which its family may give.
      return seasons === "none" ? { season: false, all_time: false, rewards: [] } : {};
    default:
      return { [name]: values[name] };
  }
}
