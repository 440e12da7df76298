// The admin console: who is signed in, their connection, and which page they see.

import { Client, RankwireError } from "../../js/rankwire.js";
import { h } from "../dom.js";
import { currentRoute, serverUrl } from "../router.js";
import { Shell } from "../shell.js";
import { accountFooter, accountTools, signInPage } from "./account.js";
import { auditPage } from "./audit.js";
import { boardPage } from "./board.js";
import { boardsPage } from "./boards.js";
import { bracketPage } from "./bracket.js";
import { bracketsPage } from "./brackets.js";
import { closeDialogs, toasts } from "./dialog.js";
import { overviewPage } from "./overview.js";
import { playerPage } from "./player.js";
import { playersPage } from "./players.js";
import { Pulse } from "./pulse.js";
import { seasonsPage } from "./seasons.js";
import { closeSession, openSession, recall, remember, takeLink } from "./session.js";
import { webhooksPage } from "./webhooks.js";
import { say } from "./words.js";

/** @import { Child } from "../dom.js" */
/** @import { View } from "../shell.js" */
/** @import { Trouble } from "./account.js" */
/** @import { Page } from "./parts.js" */
/** @import { Session } from "./session.js" */

/**
 * Each has a page of its own, and may have one for each thing that it lists.
 * @type {{ name: "overview" | "boards" | "players" | "seasons" | "brackets" | "webhooks" | "audit",
 *   all: (page: Page) => Child | Promise<Child>,
 *   one?: (page: Page, name: string) => Child | Promise<Child> }[]}
 */
const SECTIONS = [
  { name: "overview", all: overviewPage },
  { name: "boards", all: boardsPage, one: boardPage },
  { name: "players", all: playersPage, one: playerPage },
  { name: "seasons", all: seasonsPage },
  { name: "brackets", all: bracketsPage, one: bracketPage },
  { name: "webhooks", all: webhooksPage },
  { name: "audit", all: auditPage },
];
const TIMEOUT_MS = 65_000; // a rename or an erasure may take a minute

let session = recall();
/** @type {Trouble | null} why nobody is signed in */
let trouble = null;
/** @type {{ tenant: string, client: Client, pulse: Pulse } | null} */
let connection = null;
/** @type {Promise<void> | undefined} */
let signingIn;

// This comes before the shell's own listener, which must not see a link.
addEventListener("hashchange", followLink);
followLink();

const shell = new Shell({
  render,
  nav: () =>
    session ? SECTIONS.map(({ name }) => ({ label: say(name), path: pathOf(name) })) : [],
  tag: () => h("span", { class: "badge accent" }, say("console")),
  tools: () => session && accountTools(session, tenantOf(session), signOut),
  footer: () => session && accountFooter(session),
});
document.body.append(toasts);
shell.draw();

/** @param {View} view */
async function render(view) {
  await signingIn;
  if (view.signal.aborted) return null;
  if (!session) return signInPage(view, trouble, signIn);
  const [first = "overview", name, ...rest] = view.path;
  const section = SECTIONS.find((each) => each.name === first);
  const page = Object.assign(view, connect(session));
  if (section && name === undefined) return section.all(page);
  if (section?.one && name && !rest.length) return section.one(page, name);
  throw new RankwireError("not_found", "the console has no such page");
}

/** @param {Session} current */
function connect(current) {
  const tenant = tenantOf(current);
  if (connection?.tenant === tenant && connection.client.status !== "idle") return connection;
  disconnect();
  const client = new Client(serverUrl(), {
    token: current.token,
    tenant,
    timeout: TIMEOUT_MS,
    outbox: false,
  });
  // Some view must always be open, to hear of it when the session ends.
  client.watch(
    "webhook.list",
    {},
    () => {},
    (error) => error.code === "unauthenticated" && forget({ title: "ended", error }),
  );
  connection = { tenant, client, pulse: new Pulse(client) };
  shell.follow(client);
  return connection;
}

function disconnect() {
  connection?.pulse.stop();
  connection?.client.close();
  connection = null;
  shell.follow(null);
}

function followLink() {
  const link = takeLink();
  if (link === null) return;
  signingIn = openSession(link).then(become, (error) => {
    trouble = { title: "link.refused", error };
  });
}

/** @param {string} key */
async function signIn(key) {
  become(await openSession(key));
  await shell.draw();
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

/** The tab forgets its session at once, whether or not the server can be told. */
async function signOut() {
  if (!session) return;
  const closed = closeSession(session, (error) => {
    if (!session) forget({ title: "sign_out.pending", error });
  });
  forget(null);
  await closed;
  if (trouble?.title === "sign_out.pending") forget(null);
}

/** @param {Trouble | null} why */
function forget(why) {
  become(null);
  trouble = why;
  closeDialogs();
  toasts.replaceChildren(); // a notice may name a player
  shell.draw();
}

/** @param {Session | null} next */
function become(next) {
  session = next;
  trouble = null;
  remember(next);
  disconnect();
}

/** @param {Session} current */
function tenantOf(current) {
  return current.tenant ?? (currentRoute().query.get("tenant") || "default");
}

/** @param {string} section */
function pathOf(section) {
  return section === "overview" ? [] : [section];
}
