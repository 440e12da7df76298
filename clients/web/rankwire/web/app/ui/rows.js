// Reads a ranking, whether it is a board's or a metric's.

import { useClient, useSource } from "./live.js";

/** @import { Entry, LeagueInfo, MetricTop, Top } from "../../js/types.js" */
/** @import { Live } from "./live.js" */

/** @typedef {Top | MetricTop} Which the fields that pick one ranking */
/** @typedef {{ limit: number, offset?: number } | { player: string, radius: number }} Range */

/**
 * An answer, with what was asked.
 * @typedef {object} Rows
 * @property {Entry[]} entries
 * @property {number} total
 * @property {string} list changes with the question, and when a season rolls or a window moves on
 * @property {Range} range
 * @property {string} [season]
 * @property {number} [bucket]
 * @property {number | null} [start] of a metric's window
 * @property {number | null} [end]
 */

/** The season in a URL or an attribute. The server calls that list "". */
export const ALL_TIME = "*";

/**
 * The `season` field for what a URL or an attribute says. Without one, a view follows each roll.
 * @param {string | null | undefined} text
 */
export function seasonField(text) {
  return text === ALL_TIME ? "" : text || undefined;
}

/**
 * Some rows of a ranking, live: a page, or a player's neighbours. With null, nothing is asked.
 * @param {Which | null} which
 * @param {Range} range
 * @returns {Live<Rows>}
 */
export function useRows(which, range) {
  const client = useClient();
  const fields = { ...which, ...range };
  return useSource(
    which &&
      ((onData, onError) => {
        const show = (/** @type {Omit<Rows, "list" | "range">} */ answer) => {
          const list = JSON.stringify([fields, answer.season, answer.start]);
          onData({ ...answer, list, range });
        };
        if ("metric" in which) {
          return "radius" in range
            ? client.watch("metric.around", { ...which, ...range }, show, onError)
            : client.watch("metric.top", { ...which, ...range }, show, onError);
        }
        return "radius" in range
          ? client.watch("around", { within: "global", ...which, ...range }, show, onError)
          : client.watch("top", { ...which, ...range }, show, onError);
      }),
    fields,
  );
}

/**
 * The division that a league opens on: the highest with a score, or else the top one. Members begin
 * at the bottom, so the top of a young league is empty. Once it has found scores, it stays there.
 * @param {LeagueInfo | undefined} info
 * @param {string} [season]
 * @returns {Live<string>}
 */
export function useOpeningDivision(info, season) {
  const client = useClient();
  const boards = info?.divisions.map((each) => each.division) ?? [];
  return useSource(
    info
      ? (onData, onError) => {
          /** @type {Map<string, number>} */
          const totals = new Map();
          const note = (/** @type {string} */ board, /** @type {number} */ total) => {
            if (totals.set(board, total).size < boards.length) return;
            const scored = boards.find((each) => totals.get(each));
            onData(scored ?? boards[0] ?? "");
            if (scored) stop();
          };
          const stops = boards.map((board) =>
            client.watch(
              "top",
              { league: info.league, board, season, limit: 1 },
              ({ total }) => note(board, total),
              // A division that joins next season has no list yet.
              (error) => (error.code === "not_open" ? note(board, 0) : onError(error)),
            ),
          );
          const stop = () => {
            for (const each of stops) each();
          };
          return stop;
        }
      : null,
    [info?.league, boards, season],
  );
}
