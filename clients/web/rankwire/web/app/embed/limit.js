// How many rows or matches an embed or an overlay shows.

const LIMIT_DEFAULT = 10;
const LIMIT_MAX = 100;

/** @param {string | null | undefined} text from an attribute or a URL */
export function limitOf(text) {
  const asked = Math.floor(Number(text));
  return asked > 0 ? Math.min(asked, LIMIT_MAX) : LIMIT_DEFAULT;
}
