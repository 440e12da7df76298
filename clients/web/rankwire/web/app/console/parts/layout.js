// What the console's pages are laid out with.

import { href } from "../../router.js";
import { useTopOfPage } from "../../ui/focus.js";
import { html, UserText } from "../../ui/html.js";
import { Icon } from "../../ui/icons.js";
import { Title } from "../../ui/shell.js";
import { useRef } from "../../vendor/hooks.js";
import { say } from "../words.js";

/** @import { Children } from "../../ui/html.js" */
/** @import { Word } from "../words.js" */

/** @typedef {"" | "accent" | "good" | "warn" | "bad"} Tone */
/** @typedef {[label: Word, value: Children]} Fact */

/**
 * A page's title, with a line `about` it. The children are what can be done there.
 * @param {{ title: string, about: Children, children?: Children }} props
 */
export function Headline({ title, about, children }) {
  return html`
    <div class="headline">
      <div>
        <${Title} text=${title}><${UserText} text=${title} /><//>
        <p class="row muted">${about}</p>
      </div>
      <div class="row">${children}</div>
    </div>`;
}

/** @param {{ to: "boards" | "players" | "brackets" }} props */
export function Back({ to }) {
  return html`<a class="back" href=${href([to])}><${Icon} name="previous" />${say(to)}</a>`;
}

/**
 * @param {object} props
 * @param {Children} [props.title]
 * @param {Children} [props.tools] beside the title
 * @param {string} [props.look]
 * @param {string | number | null} [props.page] when it changes, the card's top comes into view
 * @param {Children} props.children
 */
export function Card({ title, tools, look = "", page, children }) {
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  useTopOfPage(card, page ?? "");
  const head = html`<div class="card-head"><h2>${title}</h2><div class="row">${tools}</div></div>`;
  return html`<section ref=${card} class="card ${look}">${title && head}${children}</section>`;
}

/**
 * Labelled values. Those that are absent are left out.
 * @param {{ of: Fact[], look?: "facts" | "tiles" | "inline" }} props
 */
export function Facts({ of: facts, look = "facts" }) {
  const shown = facts
    .filter(([, value]) => value || value === 0)
    .map(
      ([label, value]) =>
        html`<div key=${label} data-key=${label}><dt>${say(label)}</dt><dd>${value}</dd></div>`,
    );
  return html`<dl class=${look}>${shown}</dl>`;
}

/** @param {{ text: string, tone?: Tone }} props */
export function Badge({ text, tone = "" }) {
  return html`<span class="badge ${tone}">${text}</span>`;
}

/**
 * Something that needs an admin's attention.
 * @param {{ action?: Children, children: Children }} props
 */
export function Note({ action, children }) {
  return html`<div class="note"><${Icon} name="alert" /><span>${children}</span>${action}</div>`;
}

/**
 * The heading of a page whose subject could not be read.
 * @param {{ id: string }} props
 */
export function Missing({ id }) {
  return html`<${Title} text=${id}><${UserText} text=${id} /><//>`;
}
