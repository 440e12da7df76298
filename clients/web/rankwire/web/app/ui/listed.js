// The settings of one thing, live. The server gives them only as lists.

import { useLive } from "./live.js";

/** @import { RankwireError } from "../../js/rankwire.js" */
/** @import { Live } from "./live.js" */

/** @param {string} board */
export function useBoard(board) {
  return listed(useLive("boards", { board }), board, ({ boards }) => boards[0]);
}

/** @param {string} league */
export function useLeague(league) {
  return listed(useLive("league.list", {}), league, ({ leagues }) =>
    leagues.find((each) => each.league === league),
  );
}

/** @param {string} metric */
export function useMetric(metric) {
  return listed(useLive("metric.list", { prefix: metric, limit: 1 }), metric, ({ metrics }) =>
    metrics.find((each) => each.metric === metric),
  );
}

/** @param {string} pool */
export function usePool(pool) {
  return listed(useLive("rating.list", { prefix: pool, limit: 1 }), pool, ({ pools }) =>
    pools.find((each) => each.pool === pool),
  );
}

/**
 * For something that a list leaves out, because it does not exist or is not public.
 * @param {string} name
 */
export function notListed(name) {
  const message = `nothing public is called "${name}"`;
  return /** @type {RankwireError} */ ({ code: "not_found", message });
}

/**
 * @template A, T
 * @param {Live<A>} live
 * @param {string} name
 * @param {(answer: A) => T | undefined} pick
 * @returns {Live<T>}
 */
function listed({ data, error, retry }, name, pick) {
  if (!data) return { error, retry };
  const found = pick(data);
  return found ? { data: found, retry } : { error: notListed(name), retry };
}
