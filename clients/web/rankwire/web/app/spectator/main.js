// The spectator pages: one client, and a view for each route.

import { Client } from "../../js/rankwire.js";
import { addMessages, t } from "../i18n.js";
import { serverUrl } from "../router.js";
import { html } from "../ui/html.js";
import { ClientContext, useClient } from "../ui/live.js";
import { Shell, start } from "../ui/shell.js";
import { useLayoutEffect, useMemo } from "../vendor/hooks.js";
import { BoardPage } from "./board.js";
import { BracketPage } from "./bracket.js";
import { SECTIONS, useListings } from "./catalog.js";
import { HomePage, SectionPage } from "./home.js";
import { LeaguePage } from "./league.js";
import { de } from "./messages-de.js";
import { en } from "./messages-en.js";
import { MetricPage } from "./metric.js";
import { FailedPage } from "./parts.js";
import { RatingPage } from "./rating.js";
import { TournamentPage } from "./tournament.js";

/** @import { Route } from "../router.js" */

addMessages({ en, de });

const PAGES = {
  boards: BoardPage,
  tournaments: TournamentPage,
  leagues: LeaguePage,
  brackets: BracketPage,
  ratings: RatingPage,
  metrics: MetricPage,
};

/** @param {{ route: Route }} props */
function App({ route }) {
  const [tenant, token] = [route.query.get("tenant"), route.query.get("token")];
  const client = useMemo(
    () => new Client(serverUrl(), { tenant, token, outbox: false }),
    [tenant, token],
  );
  useLayoutEffect(() => () => client.close(), [client]);
  return html`<${ClientContext.Provider} value=${client}><${Site} route=${route} /><//>`;
}

/** @param {{ route: Route }} props */
function Site({ route }) {
  const listings = useListings(SECTIONS, { limit: 1 }).data ?? [];
  const nav = listings
    .filter(({ items }) => items.length > 0)
    .map(({ section }) => ({ label: t(`section.${section}`), path: [section] }));
  const footer = html`
    <a href="console">${t("footer.console")}</a>
    <a href="openapi.json">${t("footer.api")}</a>`;
  return html`<${Shell} client=${useClient()} nav=${nav} footer=${footer}>${pageAt(route)}<//>`;
}

/** @param {Route} route */
function pageAt({ path, query }) {
  const [first, name] = path;
  const section = SECTIONS.find((each) => each === first);
  if (first === undefined) return html`<${HomePage} />`;
  if (!section || path.length > 2) return html`<${FailedPage} error=${{ code: "not_found" }} />`;
  if (name === undefined) return html`<${SectionPage} section=${section} query=${query} />`;
  return html`<${PAGES[section]} name=${name} query=${query} />`;
}

start(App);
