// What went wrong, in the reader's language.

import { explain } from "../../ui/errors.js";
import { html } from "../../ui/html.js";
import { ServerMessage } from "../../ui/states.js";
import { say } from "../words.js";

/** @import { RankwireError } from "../../../js/rankwire.js" */
/** @import { Children } from "../../ui/html.js" */
/** @import { Word } from "../words.js" */

/** @typedef {Partial<Record<string, Word>>} Causes what each error code means for one action */

/** The console's own reason not to send a change. */
export class Refusal extends Error {
  /**
   * @param {Word} word
   * @param {Children} [detail]
   */
  constructor(word, detail) {
    super();
    this.word = word;
    this.detail = detail;
  }
}

/** @param {{ error: Refusal | RankwireError, causes?: Causes, title?: string }} props */
export function Problem({ error, causes, title = titleOf(error, causes) }) {
  const more =
    error instanceof Refusal
      ? error.detail
      : html`<${ServerMessage} error=${error} isAside=${Boolean(causes?.[error.code])} />`;
  return html`<div class="problem"><strong>${title}</strong>${more}</div>`;
}

/**
 * @param {Refusal | RankwireError} error
 * @param {Causes} [causes]
 */
export function titleOf(error, causes) {
  if (error instanceof Refusal) return say(error.word);
  const cause = error.unsure ? "unsure" : causes?.[error.code];
  return cause ? say(cause) : `${explain(error).title}.`;
}

/**
 * The answer of a call, or undefined if it is `not_found`.
 * @template T
 * @param {Promise<T>} call
 */
export function ifFound(call) {
  return call.catch((error) => (error.code === "not_found" ? undefined : Promise.reject(error)));
}
