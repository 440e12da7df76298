// A live view of a bracket, with its matches from every page.

/** @import { Client } from "../../js/rankwire.js" */
/** @import { BracketMatch, BracketState, GetBracket } from "../../js/types.js" */

const REST_EVERY_MS = 2000;

/**
 * Like `client.watch("bracket.get", ...)`. A spectator's limits allow for only two such views, so
 * the first page is watched, and any others are read again every few seconds.
 * @param {Client} client
 * @param {{ bracket: string, round?: number }} fields
 * @param {(state: BracketState) => void} onData
 * @param {(error: unknown) => void} onError
 */
export function watchBracket(client, fields, onData, onError) {
  /** @type {BracketState | undefined} */
  let first;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let isReading = false;

  async function readRest() {
    try {
      const matches = first?.next
        ? await readMatches(client, { ...fields, cursor: first.next })
        : [];
      if (first?.next) {
        // The first page may have grown meanwhile.
        const all = new Map([...first.matches, ...matches].map((match) => [match.match, match]));
        onData({ ...first, matches: [...all.values()], next: null });
      }
    } catch (error) {
      if (first && client.status === "connected") onError(error);
    }
    isReading = Boolean(first?.next);
    if (isReading) timer = setTimeout(readRest, REST_EVERY_MS);
  }

  const onFirst = (/** @type {BracketState} */ state) => {
    first = state;
    if (!state.next) onData(state);
    else if (!isReading) {
      isReading = true;
      readRest();
    }
  };
  const stop = client.watch("bracket.get", fields, onFirst, onError);
  return () => {
    first = undefined;
    clearTimeout(timer);
    stop();
  };
}

/**
 * Reads the matches of every page, from `fields.cursor` on.
 * @param {Client} client
 * @param {GetBracket} fields
 * @returns {Promise<BracketMatch[]>}
 */
export async function readMatches(client, fields) {
  const { matches, next } = await client.call("bracket.get", fields);
  return next ? [...matches, ...(await readMatches(client, { ...fields, cursor: next }))] : matches;
}
