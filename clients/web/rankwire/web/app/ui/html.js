// Markup for Preact, with no build step. A value in a template is always text, never markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

/** @typedef {import("../vendor/preact.js").ComponentChildren} Children */

export const html = htm.bind(h);

/**
 * Text that someone else chose, such as a name. It is cut to fit, and its direction does not affect
 * the text around it.
 * @param {{ text: string }} props
 */
export function UserText({ text }) {
  return html`<bdi class="user-text" title=${text}>${text}</bdi>`;
}

/**
 * Text that only a screen reader gets.
 * @param {{ children: Children }} props
 */
export function Unseen({ children }) {
  return html`<span class="visually-hidden">${children}</span>`;
}
