// How each webhook is doing, and the deliveries that have not got through.

import { formatNumber } from "../i18n.js";
import { html, UserText } from "../ui/html.js";
import { useClient, useLive } from "../ui/live.js";
import { Empty, Loaded } from "../ui/states.js";
import { Dialog } from "./parts/dialog.js";
import { Badge, Card, Facts, Headline, Note } from "./parts/layout.js";
import { Action } from "./parts/stage.js";
import { CursorPages, Table } from "./parts/table.js";
import { Named, TimeLeft } from "./parts/values.js";
import { say } from "./words.js";

/** @import { Answer, Delivery, WebhookInfo } from "../../js/types.js" */
/** @import { PageProps } from "./main.js" */
/** @import { Fact } from "./parts/layout.js" */
/** @import { Column } from "./parts/table.js" */

const COUNTS = /** @type {const} */ (["delivered", "waiting", "retrying", "failed", "expired"]);

/** @param {PageProps} props */
export function WebhooksPage({ query }) {
  const none = html`
    <${Card}><${Empty} title=${say("webhooks.none")} icon="share">${say("webhooks.none.text")}<//><//>`;
  const draw = (/** @type {Answer<"webhook.list">} */ { webhooks }) => {
    const cards = webhooks.map(
      (info, index) =>
        html`<${Webhook} key=${info.webhook} info=${info} query=${query} cursorName="after${index}" />`,
    );
    return cards.length ? cards : none;
  };
  return html`
    <${Headline} title=${say("webhooks")} about=${say("webhooks.text")} />
    <${Loaded} live=${useLive("webhook.list", {})}>${draw}<//>`;
}

/** @param {{ info: WebhookInfo, query: URLSearchParams, cursorName: string }} props */
function Webhook({ info, query, cursorName }) {
  const { webhook, types, gone, paused_until } = info;
  const stuck = useLive("webhook.deliveries", {
    webhook,
    limit: 25,
    cursor: query.get(cursorName),
  });
  const retryAll = html`
    <${Action} label=${say("retry.all")} about=${webhook} look="small">
      <${Retry} webhook=${webhook} />
    <//>`;
  const tools = html`
    <span class="muted small">${types.includes("*") ? say("events.all") : types.join(", ")}</span>
    ${(gone || info.retrying + info.failed > 0) && retryAll}`;
  const pause = html`<${Note}><span>${say("webhook.paused")} <${TimeLeft} until=${paused_until} /></span><//>`;
  const list = (/** @type {Answer<"webhook.deliveries">} */ { deliveries, next }) => html`
    <${Deliveries} info=${info} deliveries=${deliveries} />
    <${CursorPages} next=${next} name=${cursorName} />`;
  return html`
    <${Card} title=${html`<${UserText} text=${webhook} />`} tools=${tools}
      page=${query.get(cursorName)}>
      ${gone && html`<${Note}>${say("webhook.gone")}<//>`}
      ${paused_until !== undefined && pause}
      <${Facts} of=${COUNTS.map((count) => [count, formatNumber(info[count])])} look="tiles" />
      <${Loaded} live=${stuck} keep>${list}<//>
    <//>`;
}

/** @param {{ info: WebhookInfo, deliveries: Delivery[] }} props */
function Deliveries({ info: { webhook, gone, paused_until = 0 }, deliveries }) {
  const next = (/** @type {Delivery} */ { retry_at }) =>
    retry_at !== undefined &&
    !gone &&
    html`<${TimeLeft} until=${Math.max(retry_at, paused_until)} />`;
  const retry = (/** @type {Delivery} */ { event }) => html`
    <${Action} label=${say("retry")} about=${event} look="small">
      <${Retry} webhook=${webhook} event=${event} />
    <//>`;
  /** @type {Column<Delivery>[]} */
  const columns = [
    ["event", ({ event, type }) => html`<${Named} id=${event} title=${type} />`, "lead"],
    [
      "state",
      ({ status }) =>
        html`<${Badge} text=${say(status)} tone=${status === "failed" ? "bad" : "warn"} />`,
    ],
    ["attempts", ({ attempts }) => formatNumber(attempts), "number"],
    ["last_error", ({ error }) => html`<bdi class="prose" lang="en">${error}</bdi>`, "main"],
    ["next_attempt", next],
    ["actions", retry],
  ];
  return html`
    <${Table} columns=${columns} rows=${deliveries} keyedBy=${["event"]} look="stacked"
      empty=${html`<${Empty} title=${say("deliveries.none")} icon="check" />`} />`;
}

/**
 * Sends one `event` again, or else all that have not got through.
 * @param {{ webhook: string, event?: string }} props
 */
function Retry({ webhook, event }) {
  const client = useClient();
  /** @type {Fact[]} */
  const facts = [
    ["webhook", html`<${UserText} text=${webhook} />`],
    ["event", event && html`<${UserText} text=${event} />`],
  ];
  /** @param {string} reason */
  async function run(reason) {
    await client.call("webhook.redeliver", { webhook, event, reason });
    return { text: say("retry.done") };
  }
  return html`
    <${Dialog} title=${say(event ? "retry.title" : "retry.all.title")}
      subject=${html`<${Facts} of=${facts} />`} text=${say("retry.text")}
      confirm=${say("retry.confirm")} weight="logged" run=${run} />`;
}
