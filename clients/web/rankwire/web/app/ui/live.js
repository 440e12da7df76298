// Hooks that bring the server's data into a component.

import { useContext, useEffect, useLayoutEffect, useState } from "../vendor/hooks.js";
import { createContext } from "../vendor/preact.js";

/** @import { Client, RankwireError } from "../../js/rankwire.js" */
/** @import { Answer, Fields, Op, ReadOp } from "../../js/types.js" */

/**
 * Something that delivers data until it fails or is stopped, as `Client.watch` does.
 * @template T
 * @typedef {(onData: (data: T) => void, onError: (error: any) => void) => () => void} Source
 */

/**
 * At most one of `data` and `error` is set. Neither is set while the first answer is on its way.
 * @template T
 * @typedef {object} Live
 * @property {T} [data]
 * @property {RankwireError} [error]
 * @property {T} [earlier] the answer to the question before, to show until this one has `data`
 * @property {() => void} retry
 */

const RETRY_MS = 3000;
// Nobody can press "Try again" on a stream or a big screen, so these are asked again by themselves.
const PASSING = [
  ...["not_found", "forbidden", "not_open"],
  ...["full", "rate_limited", "overloaded", "unavailable", "internal"],
];

export const ClientContext = createContext(/** @type {Client | null} */ (null));

export function useClient() {
  return /** @type {Client} */ (useContext(ClientContext));
}

/**
 * Follows a source. It starts again when `key` or the client changes. A null `source` waits.
 * @template T
 * @param {Source<T> | null} source
 * @param {unknown} key what the source asks for, as plain data
 * @returns {Live<T>}
 */
export function useSource(source, key) {
  const client = useClient();
  const asked = source && JSON.stringify(key);
  const [attempt, setAttempt] = useState(0);
  const [latest, setLatest] = useState(
    /** @type {{ client?: Client, asked?: string | null, data?: T, error?: RankwireError }} */ ({}),
  );
  const retry = () => setAttempt((count) => count + 1);

  // A plain effect waits for a paint, and a hidden tab or a stream's idle source has none.
  useLayoutEffect(() => {
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    if (!source) setLatest((known) => (known.client ? {} : known));
    const stop = source?.(
      (data) => setLatest({ client, asked, data }),
      (error) => {
        setLatest({ client, asked, error });
        clearTimeout(timer);
        if (PASSING.includes(error.code)) timer = setTimeout(retry, RETRY_MS);
      },
    );
    return () => {
      clearTimeout(timer);
      stop?.();
    };
  }, [client, asked, attempt]);

  if (!source || latest.client !== client) return { retry };
  if (latest.asked !== asked) return { earlier: latest.data, retry };
  return { data: latest.data, error: latest.error, retry };
}

/**
 * The answer to a read, now and whenever it changes. With null `fields`, nothing is asked.
 * @template {ReadOp} O
 * @param {O} op
 * @param {Fields<O> | null} fields
 * @returns {Live<Answer<O>>}
 */
export function useLive(op, fields) {
  const client = useClient();
  return useSource(fields && ((onData, onError) => client.watch(op, fields, onData, onError)), [
    op,
    fields,
  ]);
}

/**
 * The answer to one call, for an op that cannot be watched. `retry` asks again.
 * @template {Op} O
 * @param {O} op
 * @param {Fields<O> | null} fields
 * @param {{ afterMs?: number, everyMs?: number }} [timing] a pause before it, and between repeats
 * @returns {Live<Answer<O>>}
 */
export function useAnswer(op, fields, timing) {
  const client = useClient();
  return useAsync(fields && (() => client.call(op, fields)), [op, fields], timing);
}

/**
 * Like `useAnswer`, for what takes several calls.
 * @template T
 * @param {(() => Promise<T>) | null} ask
 * @param {unknown} key what it asks for, as plain data
 * @param {{ afterMs?: number, everyMs?: number }} [timing]
 * @returns {Live<T>}
 */
export function useAsync(ask, key, { afterMs = 0, everyMs } = {}) {
  /** @type {Source<T> | null} */
  const source =
    ask &&
    ((onData, onError) => {
      let isStopped = false;
      const run = async () => {
        try {
          const data = await ask();
          if (isStopped) return;
          onData(data);
          if (everyMs) timer = setTimeout(run, everyMs);
        } catch (error) {
          if (!isStopped) onError(error);
        }
      };
      let timer = setTimeout(run, afterMs);
      return () => {
        isStopped = true;
        clearTimeout(timer);
      };
    });
  return useSource(source, key);
}

/**
 * The state of the client's connection. `lostAt` is set while what the page shows may be stale.
 * @param {Client | null} client
 */
export function useConnection(client) {
  const first = { status: "connecting", wasConnected: false, lostAt: 0 };
  const [state, setState] = useState(first);
  useLayoutEffect(() => {
    let [now, hasBegun] = [first, false];
    const note = () => {
      const given = client?.status ?? "idle";
      // A client that is idle again has been refused, and has given up.
      const status = given !== "idle" ? given : hasBegun ? "closed" : "connecting";
      const isLost = status === "reconnecting" || (status === "closed" && now.wasConnected);
      const wasConnected = now.wasConnected || status === "connected";
      hasBegun ||= given !== "idle";
      now = { status, wasConnected, lostAt: isLost ? now.lostAt || Date.now() : 0 };
      setState(now);
    };
    note();
    return client?.onStatus(note);
  }, [client]);
  return state;
}

/**
 * The time, by the reader's clock. The component is drawn again each second until `untilMs`.
 * @param {number} untilMs
 */
export function useNow(untilMs) {
  const [, tick] = useState(0);
  const now = Date.now();
  useEffect(() => {
    if (now >= untilMs) return;
    const timer = setTimeout(
      () => tick((count) => count + 1),
      (untilMs - Date.now()) % 1000 || 1000,
    );
    return () => clearTimeout(timer);
  });
  return now;
}
