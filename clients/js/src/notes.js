// IndexedDB takes a moment, and a page that navigates away right after a call does not give it one.
// So a new write is also noted in `localStorage`, at once, until it has been saved.

/** @import { SavedWrite } from "./saved.js" */

export class Notes {
  #prefix;
  #count = 0;

  /** @param {string} name  of the outbox */
  constructor(name) {
    this.#prefix = `${name} `;
  }

  /** @param {SavedWrite} write */
  add(write) {
    const note = JSON.stringify({ write, number: ++this.#count });
    ifAllowed(() => localStorage.setItem(this.#prefix + write.id, note));
  }

  /** @param {string} id */
  remove(id) {
    ifAllowed(() => localStorage.removeItem(this.#prefix + id));
  }

  /**
   * The notes of all pages, oldest first. A crash of the browser can bring back a note that was
   * removed, so each may have been sent already.
   * @returns {SavedWrite[]}
   */
  read() {
    const keys = ifAllowed(() => Object.keys(localStorage)) ?? [];
    return keys
      .filter((key) => key.startsWith(this.#prefix))
      .flatMap((key) => ifAllowed(() => JSON.parse(localStorage[key])) ?? [])
      .filter(({ write }) => ifAllowed(() => JSON.parse(write.request).op))
      .sort((a, b) => a.write.made_at - b.write.made_at || a.number - b.number)
      .map(({ write }) => ({ ...write, maybe_sent: true }));
  }
}

/**
 * @template T
 * @param {() => T} action
 */
function ifAllowed(action) {
  try {
    return action();
  } catch {
    return null; // the storage is full, or denied to this page
  }
}
