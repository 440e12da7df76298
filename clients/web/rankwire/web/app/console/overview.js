// How the server is doing, and what waits for an admin.

import { formatSpan } from "../format.js";
import { formatNumber } from "../i18n.js";
import { href } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { useAnswer, useLive } from "../ui/live.js";
import { Loaded } from "../ui/states.js";
import { isDisputed } from "./brackets.js";
import { Badge, Card, Facts, Headline } from "./parts/layout.js";
import { ALL, Table } from "./parts/table.js";
import { Plot, rounded } from "./plot.js";
import { usePulse } from "./pulse.js";
import { say } from "./words.js";

/** @import { NodeStatus } from "../../js/types.js" */
/** @import { Fact } from "./parts/layout.js" */
/** @import { Column } from "./parts/table.js" */
/** @import { Line } from "./plot.js" */
/** @import { Reading } from "./pulse.js" */

/** @type {Line[]} */
const LOAD = [
  { measure: "requests", label: "requests", look: "first" },
  { measure: "writes", label: "writes", look: "second" },
  { measure: "errors", label: "errors", look: "alarm" },
];
/** @type {Line[]} */
const LATENCY = [
  { measure: "p50", label: "p50", look: "first" },
  { measure: "p95", label: "p95", look: "second" },
  { measure: "p99", label: "p99", look: "third" },
];
const FULL_STATUS_MS = 5000;
const DISPUTES_SHOWN = 4;

export function OverviewPage() {
  const measured = (/** @type {Reading} */ { vitals, samples }) => html`
    <div class="halves">
      <${Card} title=${say("load")} tools=${aside(say("load.unit"))}>
        <${Plot} samples=${samples} lines=${LOAD} />
      <//>
      <${Card} title=${say("latency")} tools=${aside(say("latency.unit"))}>
        <${Plot} samples=${samples} lines=${LATENCY} />
      <//>
    </div>
    <${Health} vitals=${vitals} samples=${samples} />
    ${vitals.nodes && html`<${Nodes} nodes=${vitals.nodes} />`}`;
  return html`
    <${Headline} title=${say("overview")} about=${say("overview.text")} />
    <${Attention} />
    <${Loaded} live=${usePulse()}>${measured}<//>`;
}

function Attention() {
  const brackets = useLive("bracket.list", ALL).data?.brackets;
  const webhooks = useLive("webhook.list", {}).data?.webhooks;
  if (!brackets || !webhooks) return null;
  const disputes = brackets
    .filter(isDisputed)
    .slice(0, DISPUTES_SHOWN)
    .map(
      ({ bracket, title }) => html`
        <${Task} key=${bracket} path=${["brackets", bracket]} text=${say("attention.dispute")}
          name=${title} />`,
    );
  const stuck = webhooks
    .map(({ webhook, retrying, failed }) => ({ webhook, count: retrying + failed }))
    .filter(({ count }) => count > 0)
    .map(
      ({ webhook, count }) => html`
        <${Task} key=${webhook} path=${["webhooks"]} text=${say("attention.webhook", { count })}
          name=${webhook} />`,
    );
  const calm = html`<p class="note calm"><${Icon} name="check" />${say("attention.none")}</p>`;
  return html`<div class="notes">${disputes}${stuck}${!disputes.length && !stuck.length && calm}</div>`;
}

/** @param {{ path: string[], text: string, name: string }} props */
function Task({ path, text, name }) {
  return html`
    <a class="note" href=${href(path)}>
      <${Icon} name="alert" />
      <span><strong>${text}</strong><${UserText} text=${name} /></span>
      <${Icon} name="next" />
    </a>`;
}

/**
 * A tenant's admin gets fewer numbers, and the others are left out.
 * @param {Reading} props
 */
function Health({ vitals, samples }) {
  const full = useAnswer("status", {}, { everyMs: FULL_STATUS_MS }).data;
  /** @type {(value: number | null | undefined, format?: (value: number) => string) => string} */
  const shown = (value, format = formatNumber) => (typeof value === "number" ? format(value) : "");
  const percent = (/** @type {number} */ share) => formatNumber(share, { style: "percent" });
  const isRoot = vitals.cpu_s !== undefined;
  const { cpu, commits } = samples.at(-1) ?? {};
  /** @type {Fact[]} */
  const facts = [
    ["uptime", formatSpan(1000 * vitals.uptime_s)],
    ["websockets", shown(full?.websockets)],
    ["views", shown(vitals.views)],
    ["queued", shown(full?.queues?.waiting)],
    ["actors", shown(vitals.actors)],
    ["cpu", isRoot && (shown(cpu, percent) || "–")],
    ["memory", shown(vitals.memory_bytes, megabytes)],
    ["stall", shown(vitals.stall_ms, (ms) => `${rounded(ms)} ms`)],
    ["commits", isRoot && rounded(commits)],
    ["journal", shown(vitals.journal_bytes, megabytes)],
  ];
  const state = html`
    ${aside(`Rankwire ${vitals.version}`)}
    ${vitals.durability === "relaxed" && html`<${Badge} text=${say("relaxed")} tone="warn" />`}
    <${Badge} text=${say(vitals.read_only ? "read_only" : "writable")}
      tone=${vitals.read_only ? "bad" : "good"} />`;
  return html`
    <${Card} title=${say("vitals")} tools=${state}>
      <${Facts} of=${facts} look="tiles" />
    <//>`;
}

/** @param {{ nodes: NodeStatus[] }} props */
function Nodes({ nodes }) {
  const here = html`<${Badge} text=${say("this_node")} />`;
  /** @type {Column<NodeStatus>[]} */
  const columns = [
    [
      "address",
      ({ address, self }) => html`<${UserText} text=${address} /> ${self && here}`,
      "main",
    ],
    ["state", (node) => html`<${NodeState} ...${node} />`],
    ["partitions", ({ partitions }) => partitions, "number"],
    ["node.load", ({ load }) => load ?? 0, "number"],
    ["node.large", ({ large }) => large ?? 0, "number"],
    ["node.cold", ({ cold }) => cold ?? 0, "number"],
  ];
  return html`
    <${Card} title=${say("nodes")} tools=${aside(say("nodes.text"))}>
      <${Table} columns=${columns} rows=${nodes} keyedBy=${["address"]} look="stacked" />
    <//>`;
}

/** @param {NodeStatus} props */
function NodeState({ state, reachable }) {
  if (!reachable) return html`<${Badge} text=${say("unreachable")} tone="bad" />`;
  return html`<${Badge} text=${say(state)} tone=${state === "serving" ? "good" : "warn"} />`;
}

/** @param {string} text */
function aside(text) {
  return html`<span class="muted small">${text}</span>`;
}

/** @param {number} bytes */
function megabytes(bytes) {
  return `${rounded(bytes / 1e6)} MB`;
}
