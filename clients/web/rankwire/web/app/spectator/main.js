// The spectator pages: one client, and a view for each route.

import { Client } from "../../js/rankwire.js";
import { h } from "../dom.js";
import { addMessages, t } from "../i18n.js";
import { href, serverUrl } from "../router.js";
import { Shell } from "../shell.js";
import { failure, isWorthWaiting, RETRY_MS } from "../states.js";
import { boardPage } from "./board.js";
import { bracketPage } from "./bracket.js";
import { SECTIONS, watchSection } from "./catalog.js";
import { homePage, sectionPage } from "./home.js";
import { leaguePage } from "./league.js";
import { de } from "./messages-de.js";
import { en } from "./messages-en.js";
import { metricPage } from "./metric.js";
import { ratingPage } from "./rating.js";
import { tournamentPage } from "./tournament.js";

/** @import { View } from "../shell.js" */
/** @import { Section } from "./catalog.js" */
/** @import { Page } from "./page.js" */

addMessages({ en, de });

const PAGES = {
  boards: boardPage,
  tournaments: tournamentPage,
  leagues: leaguePage,
  brackets: bracketPage,
  ratings: ratingPage,
  metrics: metricPage,
};

/** @type {{ reader: string, client: Client } | undefined} */
let session;
/** @type {Set<Section>} those with something in them */
const stocked = new Set();

const shell = new Shell({
  render,
  nav: () =>
    SECTIONS.filter((section) => stocked.has(section)).map((section) => ({
      label: t(`section.${section}`),
      path: [section],
    })),
  footer: () => [
    h("a", { href: "console" }, t("footer.console")),
    h("a", { href: "openapi.json" }, t("footer.api")),
  ],
});

/** @param {View} view */
async function render(view) {
  const redraw = () => view.signal.aborted || shell.draw();
  const page = { ...view, client: clientFor(view.query), redraw };
  try {
    return await contentOf(page);
  } catch (error) {
    if (isWorthWaiting(error)) setTimeout(redrawOnceThere, RETRY_MS, page);
    return failedPage(error, redraw);
  }
}

/** @param {Page} page */
async function contentOf(page) {
  const [first, name] = page.path;
  const section = SECTIONS.find((each) => each === first);
  if (first === undefined) return homePage(page);
  if (!section || page.path.length > 2) return failedPage({ code: "not_found" });
  return name === undefined ? sectionPage(page, section) : PAGES[section](page, name);
}

/**
 * It tries out of sight, so that the failure keeps the focus and is not announced again.
 * @param {Page} page
 */
async function redrawOnceThere(page) {
  if (page.signal.aborted) return;
  const trial = new AbortController();
  const isMissing = await contentOf({ ...page, signal: trial.signal }).then(
    () => false,
    isWorthWaiting,
  );
  trial.abort();
  if (isMissing) setTimeout(redrawOnceThere, RETRY_MS, page);
  else page.redraw();
}

/**
 * @param {unknown} error
 * @param {() => void} [retry]
 */
function failedPage(error, retry) {
  const notice = failure(error, retry);
  notice.append(h("a", { class: "way-out", href: href([]) }, t("home.back")));
  const title = h("h1", { class: "visually-hidden" }, t("state.failed"));
  return [title, h("div", { class: "card" }, notice)];
}

/**
 * The client for the URL's tenant and token. One that has given up is replaced.
 * @param {URLSearchParams} query
 */
function clientFor(query) {
  const options = { tenant: query.get("tenant"), token: query.get("token") };
  const reader = JSON.stringify(options);
  if (session?.reader === reader && session.client.status !== "idle") return session.client;
  session?.client.close();
  const client = new Client(serverUrl(), { ...options, outbox: false });
  session = { reader, client };
  stocked.clear();
  shell.follow(client);
  for (const section of SECTIONS) {
    const note = (/** @type {boolean} */ isStocked) => {
      if (stocked.has(section) === isStocked) return;
      stocked[isStocked ? "add" : "delete"](section);
      shell.drawFrame();
    };
    watchSection(
      client,
      section,
      { limit: 1 },
      ({ items }) => note(items.length > 0),
      () => note(false),
    );
  }
  return client;
}

shell.draw();
