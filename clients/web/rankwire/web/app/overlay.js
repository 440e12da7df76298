// The overlay for streams: one <rankwire-board>, whose attributes come from the URL.

import "./embed.js";
import { limitOf } from "./embed/limit.js";
import { chooseLanguage, language } from "./i18n.js";
import { currentRoute } from "./router.js";
import { html } from "./ui/html.js";
import { render } from "./vendor/preact.js";

const SUBJECTS = ["board", "tournament", "league", "metric", "bracket"];
const OPTIONS = ["window", "aggregate", "season", "scope", "player", "heading", "tenant", "token"];

const TEXT_MIN_PX = 13;
const WIDTH_MIN_EM = 23;
// The most room that each part takes, in em, with its gap. `rest` is for the header and margins.
const ROW = { height: 2.4, rest: 6.6 };
const MATCH = { height: 6.6, width: 12, rest: 9.7, sides: 2 };

/**
 * The largest text at which `limit` rows or matches fit. If even the smallest is too large, fewer
 * are shown. It does not depend on the data, so the text keeps its size during a stream.
 * @param {boolean} isBracket
 * @param {number} limit
 */
function fit(isBracket, limit) {
  const { height, rest } = isBracket ? MATCH : ROW;
  const rowsAt = (/** @type {number} */ px) =>
    Math.max(1, Math.floor((innerHeight / px - rest) / height));
  const columnsAt = (/** @type {number} */ px) =>
    isBracket ? Math.max(1, Math.floor((innerWidth / px - MATCH.sides) / MATCH.width)) : 1;
  const largest = Math.min(innerWidth / WIDTH_MIN_EM, innerHeight / (height + rest));
  let px = Math.max(TEXT_MIN_PX, Math.floor(largest));
  while (px > TEXT_MIN_PX && rowsAt(px) * columnsAt(px) < limit) px--;
  // The fewer the columns, the more of each name shows.
  const columns = Math.min(columnsAt(px), Math.ceil(limit / rowsAt(px)));
  return { px, columns, limit: Math.min(limit, rowsAt(px) * columns) };
}

function draw() {
  const { path, query } = currentRoute();
  const [section, name] = path;
  chooseLanguage(query.get("lang"));
  document.documentElement.lang = language();

  const subject = SUBJECTS.find((each) => `${each}s` === section);
  const { px, columns, limit } = fit(subject === "bracket", limitOf(query.get("limit")));
  const attributes = {
    ...Object.fromEntries(OPTIONS.map((option) => [option, query.get(option)])),
    ...(subject === "league" && { board: query.get("division") }),
    ...(subject && { [subject]: name }),
  };
  const style = { fontSize: `${px}px`, "--match-columns": `repeat(${columns}, minmax(0, 1fr))` };
  const page = html`
    <main>
      <h1>Rankwire</h1>
      <rankwire-board key=${language()} ...${attributes} limit=${limit} silent=""
        theme=${query.get("theme") ?? "overlay"} style=${style} />
    </main>`;
  render(page, document.body);
}

addEventListener("hashchange", draw);
addEventListener("resize", draw);
draw();
