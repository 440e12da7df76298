// Moves a table's rows smoothly to their new places, and the page along with the current row.

import { useLayoutEffect, useRef } from "../vendor/hooks.js";

const GLIDE = { duration: 550, easing: "cubic-bezier(0.3, 0, 0.1, 1)" };
const ENTRY_PX = 16;

/**
 * @param {{ current: HTMLTableElement | null }} table
 * @param {object} options
 * @param {unknown} options.order changes whenever the rows may have moved
 * @param {boolean} options.isSequel false if the rows are of another list, and so have not moved
 * @param {boolean} options.follows whether to keep the row with `aria-current` in sight. A reader
 *   who has scrolled away from it is left alone.
 */
export function useGlide(table, { order, isSequel, follows }) {
  const drawn = useRef(order);
  const currentRow = () => (follows ? table.current?.querySelector("tr[aria-current]") : null);
  // These two are measured before the update is drawn.
  const before = drawn.current === order ? undefined : topsOf(table.current);
  const wasInSight = before && isInSight(currentRow());

  useLayoutEffect(() => {
    drawn.current = order;
    const row = currentRow();
    if ((wasInSight || !isSequel) && !isInSight(row, "wholly")) {
      row?.scrollIntoView({ block: "center" });
    } else if (before && isSequel && !matchMedia("(prefers-reduced-motion: reduce)").matches) {
      glide(before, topsOf(table.current));
    }
  }, [order]);
}

/**
 * @param {Map<HTMLElement, number>} before
 * @param {Map<HTMLElement, number>} after
 */
function glide(before, after) {
  for (const [row, top] of after) {
    const distance = (before.get(row) ?? top + ENTRY_PX) - top;
    if (!before.has(row)) row.animate({ opacity: [0, 1] }, GLIDE);
    if (Math.abs(distance) < 2) continue;
    // Added to any glide that is under way, so that a busy board never jumps.
    const transform = [`translateY(${distance}px)`, "translateY(0)"];
    row.animate({ transform }, { ...GLIDE, composite: "add" });
  }
}

/** @param {HTMLTableElement | null} table */
function topsOf(table) {
  const rows = [...(table?.tBodies[0]?.rows ?? [])];
  const origin = rows[0]?.offsetTop ?? 0;
  return new Map(rows.map((row) => [row, row.offsetTop - origin]));
}

/**
 * @param {Element | null | undefined} row
 * @param {"partly" | "wholly"} [how]
 */
function isInSight(row, how = "partly") {
  if (!row) return false;
  const { top, bottom } = row.getBoundingClientRect();
  return how === "wholly" ? top >= 0 && bottom <= innerHeight : bottom > 0 && top < innerHeight;
}
