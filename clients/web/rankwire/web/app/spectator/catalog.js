// What is public, by section.

import { useClient, useSource } from "../ui/live.js";

/** @import { Live } from "../ui/live.js" */

/** @typedef {keyof typeof KINDS} Section */
/** @typedef {{ name: string, info: any }} Item with what its section's op says of it */
/** @typedef {{ section: Section, items: Item[], next: string | undefined }} Listing */
/** @typedef {{ limit: number, cursor?: string | null }} Range */

/** For each section: its op, the field of the answer with the list, and that of an item's name. */
export const KINDS = /** @type {const} */ ({
  boards: { op: "boards", list: "boards", name: "board", icon: "board" },
  tournaments: { op: "tournament.list", list: "tournaments", name: "tournament", icon: "trophy" },
  leagues: { op: "league.list", list: "leagues", name: "league", icon: "league" },
  brackets: { op: "bracket.list", list: "brackets", name: "bracket", icon: "bracket" },
  ratings: { op: "rating.list", list: "pools", name: "pool", icon: "rating" },
  metrics: { op: "metric.list", list: "metrics", name: "metric", icon: "metric" },
});

export const SECTIONS = /** @type {Section[]} */ (Object.keys(KINDS));

/**
 * A listing of each section, live, once all have come.
 * @param {Section[]} sections
 * @param {Range} range
 * @returns {Live<Listing[]>}
 */
export function useListings(sections, range) {
  const client = useClient();
  return useSource(
    (onData, onError) => {
      /** @type {Map<Section, Listing>} */
      const listings = new Map();
      const stops = sections.map((section) => {
        const note = (/** @type {object} */ answer) => {
          listings.set(section, listingOf(section, answer, range));
          const all = sections.flatMap((each) => listings.get(each) ?? []);
          if (all.length === sections.length) onData(all);
        };
        return client.watch(KINDS[section].op, section === "leagues" ? {} : range, note, onError);
      });
      return () => {
        for (const stop of stops) stop();
      };
    },
    [sections, range],
  );
}

/**
 * @param {Section} section
 * @param {any} answer
 * @param {Range} range
 * @returns {Listing}
 */
function listingOf(section, answer, { limit, cursor }) {
  const { list, name } = KINDS[section];
  const items = answer[list].map((/** @type {any} */ info) => ({ name: info[name], info }));
  if (section !== "leagues") return { section, items, next: answer.next ?? undefined };
  // Leagues come all at once.
  const start = Number(cursor) || 0;
  const end = start + limit;
  return {
    section,
    items: items.slice(start, end),
    next: end < items.length ? `${end}` : undefined,
  };
}
