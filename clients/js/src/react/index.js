"use client";

import { useAction } from "./action.js";
import { useLive } from "./live.js";

export { RankwireProvider, useClient, usePending, useStatus } from "./provider.js";
export { useAction, useLive };

// Each hook is named after its op, as the Python client's methods are.

/** @import { Answer, Fields, Op } from "../types.js" */

/**
 * @template T
 * @typedef {import("./live.js").Live<T>} Live
 */
/**
 * @template {Op} O
 * @typedef {import("./action.js").Action<O>} Action
 */

/**
 * A page of a ranking.
 * @param {Fields<"top"> | null} fields
 * @returns {Live<Answer<"top">>}
 */
export function useTop(fields) {
  return useLive("top", fields);
}

/**
 * The player's own entry, or that of `player`.
 * @param {Fields<"rank"> | null} fields
 * @returns {Live<Answer<"rank">>}
 */
export function useRank(fields) {
  return useLive("rank", fields);
}

/**
 * The player, and those just above and below.
 * @param {Fields<"around"> | null} fields
 * @returns {Live<Answer<"around">>}
 */
export function useAround(fields) {
  return useLive("around", fields);
}

/**
 * The ranked among `players`, in order.
 * @param {Fields<"subset"> | null} fields
 * @returns {Live<Answer<"subset">>}
 */
export function useSubset(fields) {
  return useLive("subset", fields);
}

/**
 * Closed seasons, newest first.
 * @param {Fields<"history"> | null} fields
 * @returns {Live<Answer<"history">>}
 */
export function useHistory(fields) {
  return useLive("history", fields);
}

/**
 * The current season and when it ends.
 * @param {Fields<"season"> | null} fields
 * @returns {Live<Answer<"season">>}
 */
export function useSeason(fields) {
  return useLive("season", fields);
}

/**
 * A tournament's phase, and the player's seat, attempts and entry.
 * @param {Fields<"tournament.status"> | null} fields
 * @returns {Live<Answer<"tournament.status">>}
 */
export function useTournamentStatus(fields) {
  return useLive("tournament.status", fields);
}

/**
 * The player's division, rank and zone.
 * @param {Fields<"league.me"> | null} fields
 * @returns {Live<Answer<"league.me">>}
 */
export function useLeagueMe(fields) {
  return useLive("league.me", fields);
}

/**
 * The player's rating in a pool.
 * @param {Fields<"rating.get"> | null} fields
 * @returns {Live<Answer<"rating.get">>}
 */
export function useRatingGet(fields) {
  return useLive("rating.get", fields);
}

/**
 * A bracket's standings and matches.
 * @param {Fields<"bracket.get"> | null} fields
 * @returns {Live<Answer<"bracket.get">>}
 */
export function useBracketGet(fields) {
  return useLive("bracket.get", fields);
}

/**
 * The player's registration in a bracket, current match and last result.
 * @param {Fields<"bracket.mine"> | null} fields
 * @returns {Live<Answer<"bracket.mine">>}
 */
export function useBracketMine(fields) {
  return useLive("bracket.mine", fields);
}

/**
 * Send a score: `run({ score })`.
 * @param {Partial<Fields<"submit">>} [fields]
 * @returns {Action<"submit">}
 */
export function useSubmit(fields) {
  return useAction("submit", fields);
}

/**
 * Take a seat in a tournament.
 * @param {Partial<Fields<"tournament.join">>} [fields]
 * @returns {Action<"tournament.join">}
 */
export function useTournamentJoin(fields) {
  return useAction("tournament.join", fields);
}

/**
 * Register for a bracket.
 * @param {Partial<Fields<"bracket.register">>} [fields]
 * @returns {Action<"bracket.register">}
 */
export function useBracketRegister(fields) {
  return useAction("bracket.register", fields);
}

/**
 * Confirm a registration.
 * @param {Partial<Fields<"bracket.check_in">>} [fields]
 * @returns {Action<"bracket.check_in">}
 */
export function useBracketCheckIn(fields) {
  return useAction("bracket.check_in", fields);
}

/**
 * Give up a registration.
 * @param {Partial<Fields<"bracket.withdraw">>} [fields]
 * @returns {Action<"bracket.withdraw">}
 */
export function useBracketWithdraw(fields) {
  return useAction("bracket.withdraw", fields);
}

/**
 * Dispute one's own match: `run({ match, reason })`.
 * @param {Partial<Fields<"bracket.dispute">>} [fields]
 * @returns {Action<"bracket.dispute">}
 */
export function useBracketDispute(fields) {
  return useAction("bracket.dispute", fields);
}
