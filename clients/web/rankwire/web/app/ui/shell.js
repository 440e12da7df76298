// The frame around every view: header, navigation, language, theme and the connection's state.

import { addMessages, chooseLanguage, LANGUAGES, language, t } from "../i18n.js";
import { currentRoute, href, hrefWith } from "../router.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { render } from "../vendor/preact.js";
import { html } from "./html.js";
import { Icon } from "./icons.js";
import { ClientContext, useConnection } from "./live.js";
import { ConnectionBadge, StaleNotice } from "./states.js";

/** @import { Client } from "../../js/rankwire.js" */
/** @import { Route } from "../router.js" */
/** @import { Children } from "./html.js" */

addMessages({
  en: {
    "shell.skip": "Skip to content",
    "shell.nav": "Sections",
    "shell.language": "Language",
    "shell.dark": "Switch to the dark theme",
    "shell.light": "Switch to the light theme",
  },
  de: {
    "shell.skip": "Zum Inhalt springen",
    "shell.nav": "Bereiche",
    "shell.language": "Sprache",
    "shell.dark": "Zum dunklen Design wechseln",
    "shell.light": "Zum hellen Design wechseln",
  },
});

const LOGO = new URL("../icon.svg", import.meta.url).href;
const REDRAW = "rankwire-preferences";

/**
 * Fills the page with `App`, and draws it again when the route, the language or the theme changes.
 * @param {(props: { route: Route }) => Children} App
 */
export function start(App) {
  const draw = () => {
    applyPreferences();
    render(html`<${App} route=${currentRoute()} />`, document.body);
  };
  document.body.replaceChildren();
  addEventListener("hashchange", draw);
  addEventListener(REDRAW, draw);
  draw();
}

/**
 * Gives `client` to its children. They start afresh on each path, and keep their state while only
 * the query changes.
 * @param {object} props
 * @param {Client | null} props.client
 * @param {{ label: string, path: string[] }[]} [props.nav]
 * @param {Children} [props.tag] beside the logo
 * @param {Children} [props.tools] at the end of the header
 * @param {Children} [props.footer]
 * @param {Children} [props.children] with one `Title`
 */
export function Shell({ client, nav = [], tag, tools, footer, children }) {
  const { path } = currentRoute();
  const place = JSON.stringify(path);
  const connection = useConnection(client);
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const firstPlace = useRef(/** @type {string | null} */ (place));
  useLayoutEffect(() => {
    if (place === firstPlace.current) return;
    firstPlace.current = null;
    scrollTo(0, 0);
    // A screen reader hears where it has arrived, and Tab goes on from there.
    (main.current?.querySelector("h1") ?? main.current)?.focus({ preventScroll: true });
  }, [place]);

  return html`
    <${ClientContext.Provider} value=${client}>
      <header class="top">
        <button type="button" class="button skip" onClick=${() => main.current?.focus()}>
          ${t("shell.skip")}
        </button>
        <a id="brand" class="brand" href=${href([])}><img src=${LOGO} alt="" />Rankwire${tag}</a>
        ${nav.length > 0 && html`<${Sections} nav=${nav} section=${path[0]} />`}
        <div class="tools">
          ${client && html`<${ConnectionBadge} connection=${connection} />`}
          <${Preferences} />
          ${tools}
        </div>
      </header>
      <div class="notices"><${StaleNotice} connection=${connection} /></div>
      <main key=${place} ref=${main} tabindex="-1" class=${connection.lostAt ? "stale" : ""}>
        ${children}
      </main>
      <footer class="bottom">${footer}</footer>
    <//>`;
}

/**
 * A view's heading, which also names the tab.
 * @param {{ text: string, class?: string, children?: Children }} props
 */
export function Title({ text, children = text, ...props }) {
  const heading = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    document.title = text ? `${text} · Rankwire` : "Rankwire";
    return () => {
      document.title = "Rankwire";
    };
  }, [text]);
  useLayoutEffect(() => {
    // The view was still loading when the reader arrived.
    if (document.activeElement?.tagName === "MAIN") heading.current?.focus({ preventScroll: true });
  }, []);
  return html`<h1 ref=${heading} tabindex="-1" ...${props}>${children}</h1>`;
}

/** @param {{ nav: { label: string, path: string[] }[], section?: string }} props */
function Sections({ nav, section }) {
  const bar = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    const current = bar.current?.querySelector("[aria-current]");
    if (current instanceof HTMLElement) bar.current?.scrollTo(current.offsetLeft - 64, 0);
  }, [section, nav.length]);
  const links = nav.map(({ label, path }) => {
    const current = path[0] === section ? "page" : undefined;
    return html`<a key=${path[0]} id=${`nav-${path[0]}`} href=${href(path)} aria-current=${current}>${label}</a>`;
  });
  return html`<nav ref=${bar} aria-label=${t("shell.nav")}>${links}</nav>`;
}

function Preferences() {
  const languages = Object.entries(LANGUAGES).map(
    ([value, name]) => html`<option value=${value} lang=${value}>${name}</option>`,
  );
  const onChange = (/** @type {{ target: HTMLSelectElement }} */ { target }) =>
    prefer("lang", target.value);
  const other = isDark() ? "light" : "dark";
  const label = t(`shell.${other}`);
  return html`
    <select id="language" aria-label=${t("shell.language")} value=${language()} onChange=${onChange}>
      ${languages}
    </select>
    <button id="theme" type="button" class="button quiet square" title=${label} aria-label=${label}
      onClick=${() => prefer("theme", other)}>
      <${Icon} name=${isDark() ? "sun" : "moon"} />
    </button>`;
}

/** The URL's choice comes first, then the one made here earlier, then the browser's. */
function applyPreferences() {
  const [{ query }, root] = [currentRoute(), document.documentElement];
  chooseLanguage(query.get("lang"), storage()?.getItem("rankwire.lang"));
  root.lang = language();
  const theme = query.get("theme") ?? storage()?.getItem("rankwire.theme");
  if (theme) root.dataset.theme = theme;
  else delete root.dataset.theme;
}

/**
 * @param {"lang" | "theme"} name
 * @param {string} value
 */
function prefer(name, value) {
  storage()?.setItem(`rankwire.${name}`, value);
  if (!storage() || currentRoute().query.has(name)) {
    history.replaceState(null, "", hrefWith({ [name]: value }));
  }
  dispatchEvent(new Event(REDRAW));
}

function isDark() {
  const { theme } = document.documentElement.dataset;
  return theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function storage() {
  try {
    return localStorage;
  } catch {
    return undefined; // as in a frame, where other sites' cookies are blocked
  }
}
