// Asks for `status` every second, and turns its running counts into rates and percentiles.

import { html } from "../ui/html.js";
import { useAnswer, useClient } from "../ui/live.js";
import { useContext, useLayoutEffect, useMemo } from "../vendor/hooks.js";
import { createContext } from "../vendor/preact.js";

/** @import { Vitals } from "../../js/types.js" */
/** @import { Children } from "../ui/html.js" */
/** @import { Live } from "../ui/live.js" */

/**
 * Rates are for a second, and `cpu` is a share of one core. What was not measured is null.
 * @typedef {"requests" | "writes" | "errors" | "commits" | "cpu" | "p50" | "p95" | "p99"} Measure
 * @typedef {{ at: number } & Record<Measure, number | null>} Sample
 * @typedef {{ vitals: Vitals, samples: Sample[] }} Reading
 */

const KEPT_MS = 180_000;
const EVERY_MS = 1000;
const SMOOTHED_OVER = 3; // answers

const PulseContext = createContext(/** @type {Live<Reading> | null} */ (null));

export function usePulse() {
  return /** @type {Live<Reading>} */ (useContext(PulseContext));
}

/**
 * Measures for as long as the console is open, whichever page it shows.
 * @param {{ children: Children }} props
 */
export function Pulse({ children }) {
  const client = useClient();
  const status = useAnswer("status", client && { brief: true }, { everyMs: EVERY_MS });
  const series = useMemo(() => new Series(), [client]);
  useLayoutEffect(() => client?.onStatus(() => series.interrupt()), [client]);
  const data = useMemo(() => status.data && series.add(status.data), [status.data]);
  return html`<${PulseContext.Provider} value=${{ ...status, data }}>${children}<//>`;
}

class Series {
  /** @type {Vitals[]} the latest, all from one connection, and so from one run of one node */
  #answers = [];
  /** @type {Sample[]} */
  #samples = [];

  /**
   * @param {Vitals} vitals
   * @returns {Reading}
   */
  add(vitals) {
    const at = Date.now();
    // The totals fall when one of the server's workers has been replaced.
    const latest = Object.values(between(this.#answers.at(-1), vitals));
    if (latest.some((rate) => rate !== null && rate < 0)) this.interrupt();
    this.#samples = this.#samples.filter((sample) => sample.at > at - KEPT_MS);
    this.#samples.push({ at, ...between(this.#answers[0], vitals) });
    this.#answers = [...this.#answers, vitals].slice(-SMOOTHED_OVER);
    return { vitals, samples: this.#samples };
  }

  interrupt() {
    this.#answers = [];
  }
}

/**
 * @param {Vitals | undefined} before
 * @param {Vitals} now
 * @returns {Record<Measure, number | null>}
 */
function between(before, now) {
  const rate = (/** @type {(vitals: Vitals) => number | undefined} */ count) => {
    const [from, to] = [before && count(before), count(now)];
    if (!before || from === undefined || to === undefined) return null;
    return (to - from) / (now.uptime_s - before.uptime_s);
  };
  const earlier = before?.traffic?.latency_counts ?? [];
  const counts = earlier.map((count, index) => (now.traffic?.latency_counts[index] ?? 0) - count);
  const bounds = now.traffic?.latency_bounds_ms ?? [];
  return {
    requests: rate(({ traffic }) => traffic?.requests),
    writes: rate(({ traffic }) => traffic?.writes),
    errors: rate(({ traffic }) => traffic?.errors),
    commits: rate(({ commits }) => commits),
    cpu: rate(({ cpu_s }) => cpu_s),
    p50: quantile(0.5, counts, bounds),
    p95: quantile(0.95, counts, bounds),
    p99: quantile(0.99, counts, bounds),
  };
}

/**
 * Takes each bucket's requests to be spread evenly over it.
 * @param {number} share
 * @param {number[]} counts
 * @param {number[]} bounds
 */
function quantile(share, counts, bounds) {
  let ahead = share * counts.reduce((sum, count) => sum + count, 0);
  for (const [index, count] of counts.entries()) {
    const low = bounds[index - 1] ?? 0;
    if (count > 0 && ahead <= count) return low + ((bounds[index] ?? low) - low) * (ahead / count);
    ahead -= count;
  }
  return null;
}
