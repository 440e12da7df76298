// Line icons, on a grid of 24. They are decoration: the text beside them carries the meaning.

import { html } from "./html.js";

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.4v.1",
  board: "M9 20V5h6v15M3 20v-9h6M15 14h6v6M2 20h20",
  bracket: "M3 4h6v6H3M3 14h6v6H3M9 7h5v10H9M14 12h7",
  check: "m5 12.5 4.5 4.5L19 7.5",
  clock: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3 2",
  close: "m6 6 12 12M18 6 6 18",
  exit: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  layers: "m12 4 9 5-9 5-9-5zM3 14.5l9 5 9-5",
  league: "m6 10 6-6 6 6M6 15l6-6 6 6M6 20l6-6 6 6",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  metric: "M3 12h4l3-8 4 16 3-8h4",
  moon: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5",
  next: "m9 6 6 6-6 6",
  previous: "m15 6-6 6 6 6",
  rating: "m12 3 2.8 5.8 6.2.9-4.5 4.4 1.1 6.3-5.6-3-5.6 3 1.1-6.3L3 9.7l6.2-.9z",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l5 5",
  share: "m8 7-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  sun: "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.4 1.4M17.6 17.6 19 19M5 19l1.4-1.4M17.6 6.4 19 5",
  trophy:
    "M7 4h10v6a5 5 0 0 1-10 0zM7 6H3.5c0 3 1 5 3.8 5.3M17 6h3.5c0 3-1 5-3.8 5.3M12 15v5M8 20h8",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {{ name: IconName }} props */
export function Icon({ name }) {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
}
