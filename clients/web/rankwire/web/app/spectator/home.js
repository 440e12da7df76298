// #/ shows some of everything that is public, and #/SECTION?after= all of one kind.

import { t } from "../i18n.js";
import { href, hrefWith } from "../router.js";
import { useKeptFocus, useTopOfPage } from "../ui/focus.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { Title } from "../ui/shell.js";
import { Empty, Loaded } from "../ui/states.js";
import { useRef } from "../vendor/hooks.js";
import { KINDS, SECTIONS, useListings } from "./catalog.js";
import { TEASERS } from "./teasers.js";

/** @import { LeagueInfo } from "../../js/types.js" */
/** @import { Item, Listing, Section } from "./catalog.js" */

const CONSIDERED = 100;
const FEATURED = 8;
const ACROSS_MAX = 4;
const PAGE_SIZE = 24;
const LIVELY = ["running", "paused", "check_in", "registration"];
const FIRST_STEPS = {
  "welcome.declare": "[boards.arcade]\npublic = true",
  "welcome.submit": `rankwire call submit '{"board": "arcade", "player": "ada", "score": 120}'`,
  "welcome.demo": "rankwire demo",
};

export function HomePage() {
  const live = useListings(SECTIONS, { limit: CONSIDERED });
  const draw = (/** @type {Listing[]} */ listings) => {
    const shelves = withoutRepeats(listings)
      .filter(({ items }) => items.length > 0)
      .map((listing) => html`<${Shelf} key=${listing.section} ...${listing} />`);
    return shelves.length > 0 ? html`<div class="shelves">${shelves}</div>` : html`<${Welcome} />`;
  };
  return html`
    <div class="page-head">
      <${Title} text="">${t("home.title")}<//>
      <p class="muted">${t("home.lead")}</p>
    </div>
    <${Loaded} live=${live}>${draw}<//>`;
}

/** @param {{ section: Section, query: URLSearchParams }} props */
export function SectionPage({ section, query }) {
  const [title, cursor] = [t(`section.${section}`), query.get("after")];
  const live = useListings([section], { limit: PAGE_SIZE, cursor });
  const content = useRef(/** @type {HTMLElement | null} */ (null));
  useKeptFocus(content);
  useTopOfPage(content, cursor ?? "");

  const draw = (/** @type {[Listing]} */ [{ items, next }]) => {
    if (items.length === 0 && !next && !cursor) {
      return html`<div class="card"><${Empty} title=${t("home.none")}>${t("home.none_hint")}<//></div>`;
    }
    const first = html`<a class="button" href=${href([section])}>${t("pager.first")}</a>`;
    const more = html`
      <a class="button" href=${hrefWith({ after: next })}>${t("pager.next")}<${Icon} name="next" /></a>`;
    const pager = html`
      <nav class="row" aria-label=${t("pager.label")}>${cursor && first}${next && more}</nav>`;
    return html`
      <div class="stack">
        <h2 class="visually-hidden">${title}</h2>
        <${Cards} section=${section} items=${items} />
        ${(cursor || next) && pager}
      </div>`;
  };
  return html`
    <div ref=${content} class="stack" tabindex="-1">
      <${Title} text=${title} />
      <${Loaded} live=${live} keep>${draw}<//>
    </div>`;
}

/** @param {Listing} props */
function Shelf({ section, items, next }) {
  // Brackets are kept for good, so those that are under way come first.
  const liveliness = (/** @type {Item} */ { info }) => Number(LIVELY.includes(info.phase));
  const featured = [...items].sort((one, other) => liveliness(other) - liveliness(one));
  const all = html`<a class="small" href=${href([section])}>${t("home.all")}</a>`;
  return html`
    <section class="shelf" aria-labelledby="shelf-${section}"
      data-cards=${Math.min(items.length, ACROSS_MAX)}>
      <div class="row spread">
        <h2 id="shelf-${section}">
          <span class="emblem"><${Icon} name=${KINDS[section].icon} /></span>
          ${t(`section.${section}`)}
        </h2>
        ${(next || items.length > FEATURED) && all}
      </div>
      <${Cards} section=${section} items=${featured.slice(0, FEATURED)} />
    </section>`;
}

/** @param {{ section: Section, items: Item[] }} props */
function Cards({ section, items }) {
  const grid = useRef(/** @type {HTMLElement | null} */ (null));
  useKeptFocus(grid);
  const cards = items.map(
    ({ name, info }) => html`<${TEASERS[section]} key=${name} info=${info} />`,
  );
  return html`<div ref=${grid} class="cards">${cards}</div>`;
}

function Welcome() {
  const steps = Object.entries(FIRST_STEPS).map(
    ([key, code]) => html`<li><p>${t(key)}</p><pre><code>${code}</code></pre></li>`,
  );
  return html`
    <div class="card welcome">
      <${Empty} title=${t("welcome.title")}>${t("welcome.hint")}<//>
      <ol>${steps}</ol>
    </div>`;
}

/**
 * Leaves out the boards that a league or a rating pool shows already.
 * @param {Listing[]} listings
 */
function withoutRepeats(listings) {
  const infos = (/** @type {Section} */ name) =>
    listings.find(({ section }) => section === name)?.items.map(({ info }) => info) ?? [];
  const divisions = infos("leagues").flatMap((/** @type {LeagueInfo} */ info) => info.divisions);
  const shown = new Set([
    ...divisions.map(({ division }) => division),
    ...infos("ratings").map(({ board }) => board),
  ]);
  return listings.map((listing) =>
    listing.section === "boards"
      ? { ...listing, items: listing.items.filter(({ name }) => !shown.has(name)) }
      : listing,
  );
}
