// Which seasons a picker lists, and what a reader calls them.

import { addMessages, t } from "../i18n.js";
import { shortDate } from "./phase.js";

/** @import { SeasonInfo, Summary } from "../../js/types.js" */

addMessages({
  en: { "season.all_time": "All time", "season.part": "{name} (part {part})" },
  de: { "season.all_time": "Gesamt", "season.part": "{name} (Teil {part})" },
});

/** A cron season's key is its start in UTC, with a number for each part after a roll. */
const CRON_KEY = /^(.*)(\d{4}-\d\d-\d\dT[\d:.]{8,}Z)(?:\.(\d+))?$/;

/**
 * A cron season reads better in local time. Other keys are names.
 * @param {string} key
 */
export function seasonName(key) {
  const [, prefix, start, part] = key.match(CRON_KEY) ?? [];
  const startMs = Date.parse(start ?? "");
  if (Number.isNaN(startMs)) return key || t("season.all_time");
  const name = [prefix, shortDate(startMs)].filter(Boolean).join(" ");
  return part ? t("season.part", { name, part }) : name;
}

/**
 * A picker's keys and names: `first`, then the seasons that have ended, and `chosen` in any case.
 * @param {[string, string][]} first
 * @param {{ info?: SeasonInfo, closed: Summary[], chosen: string }} seasons
 */
export function seasonOptions(first, { info, closed, chosen }) {
  const options = new Map(first);
  for (const key of [...(info?.closing ?? []), ...closed.map(({ season }) => season), chosen]) {
    if (!options.has(key)) options.set(key, seasonName(key));
  }
  return [...options];
}
