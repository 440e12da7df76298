// Where each match of an elimination goes, worked out from the matches' ids. There is no DOM here.

/**
 * `row` counts in matches, and may be a fraction. `from` has the matches whose winners come here.
 * @typedef {{ id: string, column: number, row: number, from: Spot[] }} Spot
 */

/**
 * A tree of matches, with a title for each column: a message's key, and its `round`.
 * @typedef {object} Tree
 * @property {"main" | "lower"} side
 * @property {Spot[]} spots
 * @property {{ key: string, round: number }[]} columns
 */

const THIRD_PLACE_GAP = 1.5;

/**
 * @param {readonly string[]} ids such as W2-1, L3-2, F1 and P3
 * @returns {Tree[]} the main side with the finals, and the lower side if there is one
 */
export function layOut(ids) {
  const isDouble = ids.includes("F1");
  const main = tree("main", "W", ids);
  const depth = main.columns.length;
  main.columns.forEach((column, index) => {
    const stage = ["final", "semifinals", "quarterfinals"][depth - 1 - index];
    if (stage) column.key = isDouble ? (stage === "final" ? "upper_final" : "round") : stage;
  });

  let last = main.spots.at(-1);
  if (last && ids.includes("P3")) {
    main.spots.push({ id: "P3", column: last.column, row: last.row + THIRD_PLACE_GAP, from: [] });
  }
  for (const id of ["F1", "F2"]) {
    if (!last || !ids.includes(id)) continue;
    last = { id, column: last.column + 1, row: last.row, from: [last] };
    main.spots.push(last);
    main.columns.push({ key: id === "F1" ? "grand_final" : "second_final", round: 0 });
  }

  const lower = tree("lower", "L", ids);
  const lowerFinal = lower.columns.at(-1);
  if (lowerFinal) lowerFinal.key = "lower_final";
  return lowerFinal ? [main, lower] : [main];
}

/**
 * A round has half as many matches as the one before, or as many where losers drop in.
 * @param {Tree["side"]} side
 * @param {string} letter
 * @param {readonly string[]} ids
 * @returns {Tree}
 */
function tree(side, letter, ids) {
  /** @type {Tree} */
  const result = { side, spots: [], columns: [] };
  /** @type {Spot[]} */
  let before = [];
  for (let round = 1; ; round++) {
    const size = ids.filter((id) => id.startsWith(`${letter}${round}-`)).length;
    if (size === 0) return result;
    const feeders = before.length / size;
    const sources = before;
    before = Array.from({ length: size }, (_, index) => {
      const from = sources.slice(index * feeders, (index + 1) * feeders);
      const row = from.length ? from.reduce((sum, each) => sum + each.row, 0) / feeders : index;
      return { id: `${letter}${round}-${index + 1}`, column: round - 1, row, from };
    });
    result.spots.push(...before);
    result.columns.push({ key: "round", round });
  }
}
