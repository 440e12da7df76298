// Where a browser keeps the outbox. `localStorage` would not do: it reaches the disk seconds later,
// and two tabs can overwrite each other.

/**
 * Durable texts, by name.
 * @typedef {object} OutboxStorage
 * @property {(name: string, change: (text: string) => string) => Promise<void> | void} update
 *   Replace a text with what `change` makes of it, so that no other update comes in between. A text
 *   that does not exist is "". If `change` throws, change nothing, and throw its error.
 */

const TEXTS = "texts";

/** @type {Promise<IDBDatabase> | null} */
let database = null;

/** @type {OutboxStorage} */
export const browserStorage = {
  async update(name, change) {
    try {
      database ??= open();
      await replace(await database, name, change);
    } catch (error) {
      database = null; // browsers close databases, as when the player clears the site's data
      throw error;
    }
  },
};

/** @returns {Promise<IDBDatabase>} */
function open() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("rankwire", 1);
    request.onupgradeneeded = () => request.result.createObjectStore(TEXTS);
    request.onerror = () => reject(request.error);
    request.onsuccess = () => {
      request.result.onversionchange = () => request.result.close();
      resolve(request.result);
    };
  });
}

/**
 * @param {IDBDatabase} database
 * @param {string} name
 * @param {(text: string) => string} change
 */
function replace(database, name, change) {
  return new Promise((resolve, reject) => {
    const transaction = database.transaction(TEXTS, "readwrite", { durability: "strict" });
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
    const texts = transaction.objectStore(TEXTS);
    const request = texts.get(name);
    request.onsuccess = () => {
      try {
        const old = request.result ?? "";
        const text = change(old);
        if (text !== old) texts.put(text, name);
        transaction.commit(); // now, because the page may be on its way out
      } catch (error) {
        reject(error);
      }
    };
  });
}
