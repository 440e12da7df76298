// Parts that the pages have in common.

import { t } from "../i18n.js";
import { currentRoute, href } from "../router.js";
import { explain } from "../ui/errors.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { Title } from "../ui/shell.js";
import { Failure, Loading } from "../ui/states.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";

/** @import { Children } from "../ui/html.js" */
/** @import { Live } from "../ui/live.js" */
/** @import { Timing } from "../ui/phase.js" */

/** @typedef {{ name: string, query: URLSearchParams }} PageProps */

/**
 * A page whose subject is not there, or not yet.
 * @param {{ live: Live<unknown> }} props
 */
export function PendingPage({ live: { error, retry } }) {
  return error ? html`<${FailedPage} error=${error} retry=${retry} />` : html`<${Loading} />`;
}

/** @param {{ error: unknown, retry?: () => void }} props */
export function FailedPage({ error, retry }) {
  return html`
    <${Title} class="visually-hidden" text=${explain(error).title} />
    <div class="card"><${Failure} error=${error} retry=${retry} /></div>
    <a class="way-out" href=${href([])}>${t("home.back")}</a>`;
}

/** @param {{ title: string, children?: Children }} props with badges as children */
export function PageHead({ title, children }) {
  const [section = ""] = currentRoute().path;
  return html`
    <div class="page-head">
      <a class="crumb" href=${href([section])}>
        <${Icon} name="previous" />${t(`section.${section}`)}
      </a>
      <div class="row"><${Title} text=${title}><bdi>${title}</bdi><//>${children}</div>
    </div>`;
}

/**
 * The ranking, with figures and further cards beside it, or on a phone above and below.
 * @param {{ facts: Children, extras: Children, children: Children }} props
 */
export function Columns({ facts, extras, children }) {
  return html`
    <div class="columns">
      <dl class="card facts">${facts}</dl>
      ${children}
      <div class="extras">${extras}</div>
    </div>`;
}

/**
 * A figure with its label. Without a value, it is left out.
 * @param {{ label: string, value: Children }} props
 */
export function Fact({ label, value }) {
  return value ? html`<div class="live"><dt>${label}</dt><dd>${value}</dd></div>` : null;
}

/** @param {{ timing: Timing | undefined }} props */
export function TimeFact({ timing }) {
  return timing && html`<${Fact} label=${timing.label} value=${timing.when} />`;
}

/**
 * Links that switch between variants of a view. A single one is no choice, and is left out.
 * @param {{ label: string, options: { text: string, link: string, isCurrent: boolean }[] }} props
 */
export function Tabs({ label, options }) {
  const bar = useRef(/** @type {HTMLElement | null} */ (null));
  const current = options.findIndex((option) => option.isCurrent);
  useLayoutEffect(() => {
    const tab = bar.current?.children[current];
    if (!bar.current || !(tab instanceof HTMLElement)) return;
    bar.current.scrollLeft = tab.offsetLeft - bar.current.clientWidth / 3;
  }, [current]);
  const links = options.map(
    ({ text, link, isCurrent }) =>
      html`<a href=${link} dir="auto" aria-current=${isCurrent ? "true" : undefined}>${text}</a>`,
  );
  return links.length > 1 && html`<nav ref=${bar} class="tabs" aria-label=${label}>${links}</nav>`;
}

/**
 * A link to the previous or next of something. Without `link`, it is disabled but keeps the focus.
 * @param {{ icon: "previous" | "next", label: string, link: string | false }} props
 */
export function Step({ icon, label, link }) {
  return html`
    <a class="button square small" role="link" tabindex="0" href=${link || undefined}
      title=${label} aria-label=${label} aria-disabled=${!link}>
      <${Icon} name=${icon} />
    </a>`;
}

/**
 * The whole number above 0 that an option of the URL gives, if it gives one.
 * @param {URLSearchParams} query
 * @param {string} name
 * @param {number} max
 */
export function countIn(query, name, max) {
  const asked = Math.floor(Number(query.get(name)));
  return asked > 0 ? Math.min(asked, max) : undefined;
}
