// #/metrics/NAME?window=&aggregate=&at=&start=&end=&scope=&page=&player=

import { formatDates, t } from "../i18n.js";
import { go, hrefWith } from "../router.js";
import { Countdown } from "../ui/countdown.js";
import { html } from "../ui/html.js";
import { useMetric } from "../ui/listed.js";
import { useRows } from "../ui/rows.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { Panel, PlayersFact, rangeOf, Search } from "./panel.js";
import { Columns, Fact, PageHead, PendingPage, Step, Tabs } from "./parts.js";
import { ScopeBadge, ScopePicker } from "./scopes.js";
import { ShareCard } from "./share.js";

/** @import { MetricInfo, MetricTop } from "../../js/types.js" */
/** @import { PageProps } from "./parts.js" */

/** @typedef {{ start: string, end: string }} Days both included, as in 2027-01-04 */

const WINDOWS = /** @type {const} */ (["daily", "weekly", "monthly", "all-time"]);
const DAY = /^\d{4}-\d\d-\d\d$/;

/** @param {PageProps} props */
export function MetricPage({ name, query }) {
  const live = useMetric(name);
  if (!live.data) return html`<${PendingPage} live=${live} />`;
  return html`<${Metric} info=${live.data} query=${query} />`;
}

/**
 * One that the server keeps live, and so can answer at once.
 * @param {MetricInfo} info
 */
export function usualQuestion({ windows, aggregates }) {
  const window = windows.includes("weekly") ? "weekly" : (windows[0] ?? "all-time");
  return { window, aggregate: aggregates[0] ?? "sum" };
}

/** @param {{ info: MetricInfo, query: URLSearchParams }} props */
function Metric({ info, query }) {
  const { metric, title, timezone } = info;
  const [start, at, scope] = [query.get("start"), query.get("at"), query.get("scope")];
  const today = dayOf(Date.now(), timezone);
  const span = start ? { start, end: query.get("end") ?? today } : undefined;
  const usual = usualQuestion(info);
  const window = query.get("window") ?? usual.window;
  const aggregate = query.get("aggregate") ?? usual.aggregate;
  const which = /** @type {MetricTop} */ ({
    metric,
    window: span ?? window,
    aggregate,
    scope,
    now: at,
  });
  const rows = useRows(which, rangeOf(query));

  const shown = rows.data ?? rows.earlier;
  const bounds = shown?.end ? { start: shown.start ?? 0, end: shown.end } : undefined;
  const isRunning =
    !span && (!at || (bounds && bounds.start <= Date.now() && Date.now() < bounds.end));
  const isWholeDays = !span || (DAY.test(span.start) && DAY.test(span.end));
  const shownDays = bounds && {
    start: dayOf(bounds.start, timezone),
    end: dayOf(bounds.end - 1, timezone),
  };
  const days = (isWholeDays && span) || shownDays || { start: today, end: today };

  const windows = WINDOWS.filter((each) => info.windows.includes(each)).map((each) => ({
    text: t(`window.${each}`),
    link: hrefWith({ window: each, at: null, start: null, end: null, page: null }),
    isCurrent: !span && each === window,
  }));
  const dates = { text: t("window.dates"), link: linkTo(days), isCurrent: Boolean(span) };
  const aggregates = info.aggregates.map((each) => ({
    text: t(`aggregate.${each}`),
    link: hrefWith({ aggregate: each, page: null }),
    isCurrent: each === aggregate,
  }));
  const moveTo = (/** @type {number} */ ms) =>
    hrefWith({ at: new Date(ms).toISOString(), page: null });
  const steps = html`
    <div class="steps">
      <${Step} icon="previous" label=${t("window.earlier")} link=${bounds && moveTo(bounds.start - 1)} />
      <${Step} icon="next" label=${t("window.later")} link=${bounds && !isRunning && moveTo(bounds.end)} />
    </div>`;

  const style = isWholeDays
    ? /** @type {const} */ ({ dateStyle: "medium", timeZone: timezone })
    : undefined;
  const period = bounds ? formatDates(bounds.start, bounds.end - 1, style) : t("window.all-time");
  const left = bounds && isRunning && html`<${Countdown} until=${bounds.end} />`;
  const facts = html`
    <${Fact} label=${t("fact.ends_in")} value=${left} />
    <${Fact} label=${t("fact.period")} value=${shown && period} />
    <${PlayersFact} live=${rows} />`;
  const share = html`<${ShareCard} fields=${{ metric, window, aggregate, scope }} />`;
  return html`
    <${PageHead} title=${title}><${ScopeBadge} scope=${scope} /><//>
    <div class="row periods">
      <${Tabs} label=${t("tabs.window")} options=${[...windows, dates]} />
      ${span ? html`<${DayPicker} days=${days} />` : window !== "all-time" && steps}
    </div>
    <${Columns} facts=${facts} extras=${!span && !at && share}>
      <${Panel} live=${rows} look=${{ label: title, heading: t(`aggregate.${aggregate}`) }}
        empty=${{ hint: t("window.hint") }} search=${html`<${Search} within=${which} />`}>
        <${Tabs} label=${t("tabs.aggregate")} options=${aggregates} />
        <${ScopePicker} of=${{ metric }} scope=${scope} />
      <//>
    <//>`;
}

/**
 * It waits for its button, because a date that is half typed is often a valid one.
 * @param {{ days: Days }} props
 */
function DayPicker({ days }) {
  const [draft, setDraft] = useState(days);
  useLayoutEffect(() => setDraft(days), [days.start, days.end]);
  const edit = (/** @type {{ target: HTMLInputElement }} */ { target }) =>
    setDraft({ ...draft, [target.name]: target.value });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go(linkTo(draft));
  };
  return html`
    <form class="days" onSubmit=${submit}>
      <label class="field">
        <span>${t("window.from")}</span>
        <input type="date" name="start" required value=${draft.start} onInput=${edit} />
      </label>
      <label class="field">
        <span>${t("window.to")}</span>
        <input type="date" name="end" required value=${draft.end} min=${draft.start} onInput=${edit} />
      </label>
      <button class="button">${t("window.show")}</button>
    </form>`;
}

/** @param {Days} days */
function linkTo(days) {
  return hrefWith({ ...days, window: null, at: null, page: null });
}

/**
 * @param {number} ms
 * @param {string} timeZone
 */
function dayOf(ms, timeZone) {
  const format = new Intl.DateTimeFormat("en", {
    timeZone,
    year: "numeric",
    month: "2-digit",
    day: "2-digit",
  });
  const { year, month, day } = Object.fromEntries(
    format.formatToParts(ms).map(({ type, value }) => [type, value]),
  );
  return `${year}-${month}-${day}`;
}
