// Tables, and the links between their pages.

import { currentRoute, hrefWith } from "../../router.js";
import { useKeptFocus, useKeptSelection } from "../../ui/focus.js";
import { html, Unseen } from "../../ui/html.js";
import { useRef } from "../../vendor/hooks.js";
import { say } from "../words.js";

/** @import { Children } from "../../ui/html.js" */
/** @import { Word } from "../words.js" */

/**
 * A column's `look` is classes: "number", "main" takes the spare width, "lead" heads a stacked
 * row, and "minor" is left out on a phone. One of "actions" has no visible title.
 * @template T
 * @typedef {[title: Word, cell: (row: T) => Children, look?: string]} Column
 */

/** The most that the server lists at once, by default. */
export const ALL = { limit: 1000 };

/**
 * @template T
 * @param {object} props
 * @param {Column<T>[]} props.columns
 * @param {readonly T[]} props.rows
 * @param {(keyof T)[]} props.keyedBy the fields that tell one row from another
 * @param {Children} [props.empty] shown in place of a table with no rows
 * @param {string} [props.look] "stacked" makes each row a block on a phone
 */
export function Table({ columns, rows, keyedBy, empty, look }) {
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  useKeptFocus(frame);
  useKeptSelection(frame);
  const titles = columns.map(([title, , look]) => {
    const text = title === "actions" ? html`<${Unseen}>${say(title)}<//>` : say(title);
    return html`<th scope="col" class=${look}>${text}</th>`;
  });
  const body = rows.map((row) => {
    const cells = columns.map(
      ([title, cell, look]) =>
        html`<td class=${title === "actions" ? title : look} data-title=${say(title)}>${cell(row)}</td>`,
    );
    return html`<tr key=${JSON.stringify(keyedBy.map((field) => row[field]))}>${cells}</tr>`;
  });
  const table = html`<table class=${look}><thead><tr>${titles}</tr></thead><tbody>${body}</tbody></table>`;
  return html`<div ref=${frame} class="scroll" tabindex="-1">${rows.length ? table : empty}</div>`;
}

/**
 * Links to the first page and the next, by a cursor that has this `name` in the address.
 * @param {{ next: string | null | undefined, name?: string }} props
 */
export function CursorPages({ next, name = "cursor" }) {
  const isFirst = !currentRoute().query.has(name);
  if (isFirst && !next) return null;
  return html`
    <div class="pages">
      <${PageLink} label=${say("page.first")} to=${!isFirst && hrefWith({ [name]: null })} />
      <${PageLink} label=${say("page.next")} to=${next && hrefWith({ [name]: next })} />
    </div>`;
}

/** @param {{ page: number, hasNext: boolean }} props */
export function NumberedPages({ page, hasNext }) {
  if (page === 1 && !hasNext) return null;
  return html`
    <div class="pages">
      <${PageLink} label=${say("page.previous")} to=${page > 1 && hrefWith({ page: page - 1 })} />
      <${PageLink} label=${say("page.next")} to=${hasNext && hrefWith({ page: page + 1 })} />
    </div>`;
}

/** @param {{ label: string, to: string | false | null | undefined }} props */
function PageLink({ label, to }) {
  return html`<a class="button small" role="link" href=${to || undefined} aria-disabled=${!to}>${label}</a>`;
}
