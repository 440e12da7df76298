// Parts that the pages have in common.

import { fill, h, userText } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { ALL_TIME } from "../leaders.js";
import { href, serverUrl } from "../router.js";

/** @import { Child } from "../dom.js" */
/** @import { Page } from "./page.js" */

/** @type {Record<string, string>} */
const TONES = {
  open: "good",
  running: "good",
  registration: "accent",
  check_in: "accent",
  paused: "warn",
  cancelled: "bad",
};

/**
 * @param {Page} page
 * @param {string} title
 * @param {Child[]} badges
 */
export function pageHead(page, title, ...badges) {
  const [section = ""] = page.path;
  const scope = page.query.get("scope");
  page.setTitle(title);
  return h(
    "div",
    { class: "page-head" },
    h("a", { class: "crumb", href: href([section]) }, icon("previous"), t(`section.${section}`)),
    h(
      "div",
      { class: "row" },
      h("h1", null, h("bdi", null, title)),
      scope && h("span", { class: "badge accent scope" }, t("board.scope"), userText(scope)),
      ...badges,
    ),
  );
}

/**
 * The ranking, with figures and further cards beside it, or on a phone above and below.
 * @param {Child} facts
 * @param {Child} main
 * @param {Child[]} extras
 */
export function columns(facts, main, ...extras) {
  return h("div", { class: "columns" }, facts, main, h("div", { class: "extras" }, ...extras));
}

/** @param {Child[]} children made by `fact` */
export function facts(...children) {
  return h("dl", { class: "card facts" }, ...children);
}

/**
 * @param {string} label
 * @param {Child} [value]
 */
export function fact(label, value) {
  return setFact(h("div", { class: "live" }), label, value);
}

/**
 * A fact with no value is hidden.
 * @param {HTMLElement} element
 * @param {string} label
 * @param {Child} value
 */
export function setFact(element, label, value) {
  element.hidden = !value;
  return fill(element, h("dt", null, label), h("dd", null, value));
}

/**
 * Links that switch between variants of a view.
 * @param {string} name its message is the label
 * @param {{ text: string, link: string, isCurrent: boolean }[]} options
 */
export function tabs(name, options) {
  const links = options.map(({ text, link, isCurrent }, index) => {
    const props = { id: `${name}-${index}`, href: link, "aria-current": isCurrent && "true" };
    return h("a", { ...props, dir: "auto" }, text);
  });
  const element = h("nav", { class: "tabs", "aria-label": t(`tabs.${name}`) }, links);
  const current = links[options.findIndex((option) => option.isCurrent)];
  const reveal = new ResizeObserver(() => {
    if (!element.clientWidth) return;
    element.scrollLeft = (current?.offsetLeft ?? 0) - element.clientWidth / 3;
    reveal.disconnect();
  });
  reveal.observe(element);
  return links.length > 1 && element;
}

/**
 * A link to the previous or next of something. With no `link`, there is none.
 * @param {string} id
 * @param {"previous" | "next"} direction
 * @param {string} label
 */
export function step(id, direction, label) {
  const props = { id, class: "button square small", title: label, "aria-label": label };
  return h("a", { ...props, role: "link", "aria-disabled": "true" }, icon(direction));
}

/**
 * @param {HTMLElement} element made by `step`
 * @param {string | false} link
 */
export function aim(element, link) {
  element.setAttribute("aria-disabled", `${!link}`);
  if (link) element.setAttribute("href", link);
  else element.removeAttribute("href");
}

/** @param {string} phase a tournament's or a bracket's */
export function phaseBadge(phase) {
  return h("span", { class: `badge ${TONES[phase] ?? ""}` }, t(`phase.${phase}`));
}

/**
 * How to put this view on another site, or on a stream.
 * @param {Page} page
 * @param {Record<string, string | null | undefined>} fields which `<rankwire-board>` has too
 */
export function shareCard({ query }, fields) {
  /** @type {typeof fields} */
  const source = { ...fields, season: fields.season === "" ? ALL_TIME : fields.season };
  const rights = { tenant: query.get("tenant"), token: query.get("token") };
  const attributes = Object.entries({ ...source, ...rights })
    .filter(([, value]) => value)
    .map(
      ([name, value]) => ` ${name}="${value?.replace(/["&<]/g, (c) => `&#${c.charCodeAt(0)};`)}"`,
    );
  const snippet = [
    `<script type="module" src="${serverUrl()}app/embed.js"></script>`,
    `<rankwire-board${attributes.join("")}></rankwire-board>`,
  ];
  const { board, tournament, league, metric, bracket, ...options } = source;
  const subjects = { league, tournament, metric, bracket, board };
  const [kind, name] = Object.entries(subjects).find(([, value]) => value) ?? [];
  const path = [`${kind}s`, name ?? ""];
  const route = href(path, { ...options, division: league && board, theme: null });
  return h(
    "details",
    { class: "card share" },
    h("summary", null, icon("share"), t("share.title")),
    h(
      "div",
      { class: "stack small" },
      h("p", null, t("share.embed")),
      h("pre", null, h("code", null, snippet.join("\n"))),
      rights.token && h("p", { class: "muted" }, t("share.token")),
      h("a", { href: `overlay${route}` }, t("share.overlay")),
    ),
  );
}
