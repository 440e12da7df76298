// Names, times and seasons, as the reader knows them.

import { formatSpan } from "../../format.js";
import { formatDate } from "../../i18n.js";
import { href } from "../../router.js";
import { html, UserText } from "../../ui/html.js";
import { useAnswer, useNow } from "../../ui/live.js";
import { seasonName } from "../../ui/seasons.js";
import { say } from "../words.js";

/** @import { ListName } from "../../../js/types.js" */

/** @typedef {{ player: string, name?: string | null | undefined }} Who */

export const TIME_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * Something's title, with the id that ops know it by if that differs.
 * @param {{ id: string, title?: string | null }} props
 */
export function Named({ id, title }) {
  const below = title && title !== id && html`<small><${UserText} text=${id} /></small>`;
  return html`<span class="named"><${UserText} text=${title || id} />${below}</span>`;
}

/** @param {{ section: "boards" | "players" | "brackets", id: string, title?: string | null }} props */
export function LinkTo({ section, id, title }) {
  return html`<a class="plain" href=${href([section, id])}><${Named} id=${id} title=${title} /></a>`;
}

/**
 * For lists that give only an id. The name follows once it is known.
 * @param {{ player: string }} props
 */
export function PlayerLink({ player }) {
  return html`<${LinkTo} section="players" id=${player} title=${useName(player)} />`;
}

/** @param {string} player */
export function useName(player) {
  return useAnswer("player.get", { player }).data?.name;
}

/** @param {{ at: number }} props */
export function Moment({ at }) {
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return say("far_future"); // the server's times reach further
  const isToday = date.toDateString() === new Date().toDateString();
  const text = isToday ? formatDate(at, { timeStyle: "medium" }) : formatDate(at);
  const inFull = formatDate(at, { dateStyle: "full", timeStyle: "long" });
  return html`<time datetime=${date.toISOString()} title=${inFull}>${text}</time>`;
}

/** @param {{ until: number }} props */
export function TimeLeft({ until }) {
  const left = until - useNow(until);
  const text = left > 0 ? say("in", { span: formatSpan(left) }) : say("due");
  return html`<span class="number" role="timer" title=${formatDate(until)}>${text}</span>`;
}

/** @param {ListName} props */
export function ListLabel({ season, scope }) {
  return html`<bdi>${seasonName(season)}</bdi>${scope && html` · <bdi>${scope}</bdi>`}`;
}

/**
 * Keeps a name's direction to itself, where there can be only text, as in an option.
 * @param {string} text
 */
export function isolated(text) {
  return `\u2068${text}\u2069`;
}
