// A plot of the last minutes. Its legend is a table, which says the same in numbers.

import { formatSpan } from "../format.js";
import { formatNumber } from "../i18n.js";
import { html } from "../ui/html.js";
import { Table } from "./parts/table.js";
import { say } from "./words.js";

/** @import { Column } from "./parts/table.js" */
/** @import { Measure, Sample } from "./pulse.js" */
/** @import { Word } from "./words.js" */

/** @typedef {{ measure: Measure, label: Word, look: string }} Line */

const SPAN_MIN_MS = 15_000;
const GAP_MS = 5000;

/**
 * The first line has its area filled.
 * @param {{ samples: Sample[], lines: Line[] }} props
 */
export function Plot({ samples, lines }) {
  const valuesOf = (/** @type {Line} */ { measure }) => samples.flatMap((s) => s[measure] ?? []);
  const end = samples.at(-1)?.at ?? 0;
  const span = Math.max(SPAN_MIN_MS, end - (samples[1]?.at ?? end));
  const values = lines.flatMap(valuesOf);
  const top = roundUp(Math.max(1, ...values));
  const drawn = lines.map(({ measure, look }, index) => {
    const runs = unbroken(samples, measure).map((run) =>
      run.map(([at, value]) => [100 - (100 * (end - at)) / span, 100 - (100 * value) / top]),
    );
    const area = runs.map((run) => `${through(run)}V100H${run[0]?.[0]}Z`).join("");
    return html`
      <g class=${look}>
        ${index === 0 && html`<path class="area" d=${area} />`}
        <path d=${runs.map(through).join("")} />
      </g>`;
  });
  /** @type {Column<Line>[]} */
  const legend = [
    ["plot.line", ({ label, look }) => html`<i class="swatch ${look}" />${say(label)}`, "main"],
    ["plot.now", ({ measure }) => rounded(samples.at(-1)?.[measure]), "number strong"],
    ["plot.mean", (line) => rounded(mean(valuesOf(line))), "number"],
    ["plot.peak", (line) => rounded(Math.max(...valuesOf(line))), "number"],
  ];
  return html`
    <div class="plot" aria-hidden="true">
      <div class="plot-y">${[top, top / 2, 0].map((y) => html`<span>${rounded(y)}</span>`)}</div>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none">
        <path class="rules" d="M0 0H100M0 50H100M0 100H100" />
        ${drawn.reverse()}
      </svg>
      <div class="plot-x"><span>−${formatSpan(span)}</span><span>${say("plot.now")}</span></div>
      ${samples.length > 2 && !values.length && html`<p>${say("plot.quiet")}</p>`}
    </div>
    <${Table} columns=${legend} rows=${lines} keyedBy=${["measure"]} look="legend" />`;
}

/** @param {number | null | undefined} value */
export function rounded(value) {
  if (typeof value !== "number" || !Number.isFinite(value)) return "–";
  return formatNumber(value, { maximumFractionDigits: value < 1 ? 2 : value < 10 ? 1 : 0 });
}

/**
 * The runs of samples between which nothing was measured.
 * @param {Sample[]} samples
 * @param {Measure} measure
 */
function unbroken(samples, measure) {
  /** @type {[at: number, value: number][][]} */
  const runs = [];
  let last = -Infinity;
  for (const { at, [measure]: value } of samples) {
    if (value !== null && at - last > GAP_MS) runs.push([]);
    if (value !== null) runs.at(-1)?.push([at, value]);
    last = value === null ? -Infinity : at;
  }
  return runs;
}

/**
 * A path through points. It ends with a step of no length, so that a lone point is a dot.
 * @param {number[][]} points
 */
function through(points) {
  return `M${points.map((point) => point.map((part) => part.toFixed(2))).join("L")}h0`;
}

/** @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @param {number[]} values */
function mean(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
