// Text that counts down by the reader's clock.

import { formatSpan } from "../format.js";
import { formatDate } from "../i18n.js";
import { html } from "./html.js";
import { useNow } from "./live.js";

/**
 * The role "timer" keeps a screen reader quiet.
 * @param {{ until: number }} props
 */
export function Countdown({ until }) {
  const left = formatSpan(until - useNow(until));
  return html`<span class="countdown" role="timer" title=${formatDate(until)}>${left}</span>`;
}
