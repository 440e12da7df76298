// The admin console: who is signed in, their connection, and which page they see.

import { Client } from "../../js/rankwire.js";
import { serverUrl } from "../router.js";
import { html } from "../ui/html.js";
import { ClientContext, useLive } from "../ui/live.js";
import { Shell, start, Title } from "../ui/shell.js";
import { Empty, Loading } from "../ui/states.js";
import { useLayoutEffect, useMemo } from "../vendor/hooks.js";
import { AccountFooter, AccountTools, SignIn } from "./account.js";
import { AuditPage } from "./audit.js";
import { BoardPage } from "./board.js";
import { BoardsPage } from "./boards.js";
import { BracketPage } from "./bracket.js";
import { BracketsPage } from "./brackets.js";
import { OverviewPage } from "./overview.js";
import { Badge } from "./parts/layout.js";
import { Stage } from "./parts/stage.js";
import { PlayerPage } from "./player.js";
import { PlayersPage } from "./players.js";
import { Pulse } from "./pulse.js";
import { SeasonsPage } from "./seasons.js";
import { useSession } from "./session.js";
import { WebhooksPage } from "./webhooks.js";
import { say } from "./words.js";

/** @import { Route } from "../router.js" */
/** @import { Children } from "../ui/html.js" */
/** @import { Word } from "./words.js" */

/** @typedef {{ id: string, query: URLSearchParams, tenant: string }} PageProps */
/** @typedef {(props: PageProps) => Children} PageComponent */

/**
 * Each has a page of its own, and may have one for each thing that it lists.
 * @type {{ name: Word, all: PageComponent, one?: PageComponent }[]}
 */
const SECTIONS = [
  { name: "overview", all: OverviewPage },
  { name: "boards", all: BoardsPage, one: BoardPage },
  { name: "players", all: PlayersPage, one: PlayerPage },
  { name: "seasons", all: SeasonsPage },
  { name: "brackets", all: BracketsPage, one: BracketPage },
  { name: "webhooks", all: WebhooksPage },
  { name: "audit", all: AuditPage },
];
const TIMEOUT_MS = 65_000; // a rename or an erasure may take a minute

start(Console);

/** @param {{ route: Route }} props */
function Console({ route }) {
  const { session, trouble, isOpening, signIn, signOut, end } = useSession(route);
  const tenant = session?.tenant ?? (route.query.get("tenant") || "default");
  const client = useSessionClient(session?.token, tenant);
  const frame = session && {
    nav: SECTIONS.map(({ name }) => ({
      label: say(name),
      path: name === "overview" ? [] : [name],
    })),
    tools: html`<${AccountTools} session=${session} tenant=${tenant} onSignOut=${signOut} />`,
    footer: html`<${AccountFooter} session=${session} tenant=${tenant} />`,
  };
  const content = session
    ? html`<${Page} key=${tenant} route=${route} tenant=${tenant} />`
    : html`<${SignIn} trouble=${trouble} onSignIn=${signIn} />`;
  const tag = html`<${Badge} text=${say("console")} tone="accent" />`;
  return html`
    <${ClientContext.Provider} value=${client}>
      ${client && html`<${SessionWatch} onEnd=${end} />`}
      <${Pulse}>
        <${Stage}>
          <${Shell} client=${client} tag=${tag} ...${frame}>
            ${isOpening ? html`<${Loading} />` : content}
          <//>
        <//>
      <//>
    <//>`;
}

/** @param {{ route: Route, tenant: string }} props */
function Page({ route: { path, query }, tenant }) {
  const [first = "overview", id, ...rest] = path;
  const section = SECTIONS.find(({ name }) => name === first);
  const page = id === undefined ? section?.all : !rest.length && section?.one;
  if (page) return html`<${page} id=${id} query=${query} tenant=${tenant} />`;
  return html`
    <${Title} text=${say("no_page")} class="visually-hidden" />
    <${Empty} title=${say("no_page")} icon="search" />`;
}

/**
 * Some view must always be open, to hear of it when the session ends.
 * @param {{ onEnd: (error: unknown) => void }} props
 */
function SessionWatch({ onEnd }) {
  const { error } = useLive("webhook.list", {});
  useLayoutEffect(() => {
    if (error?.code === "unauthenticated") onEnd(error);
  }, [error]);
  return null;
}

/**
 * @param {string | undefined} token
 * @param {string} tenant
 */
function useSessionClient(token, tenant) {
  const client = useMemo(
    () =>
      token ? new Client(serverUrl(), { token, tenant, timeout: TIMEOUT_MS, outbox: false }) : null,
    [token, tenant],
  );
  useLayoutEffect(() => () => void client?.close(), [client]);
  return client;
}
