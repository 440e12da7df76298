import { createContext, createElement, useCallback, useContext, useSyncExternalStore } from "react";

/** @import { ReactElement, ReactNode } from "react" */
/** @import { Client, ConnectionStatus, PendingWrite } from "../rankwire.js" */

/** @type {readonly PendingWrite[]} */
const NONE = [];
const ClientContext = createContext(/** @type {Client | null} */ (null));

/**
 * Gives `client` to the hooks below it. Whoever made the client closes it.
 * @param {{ client: Client, children?: ReactNode }} props
 * @returns {ReactElement}
 */
export function RankwireProvider({ client, children }) {
  return createElement(ClientContext.Provider, { value: client }, children);
}

/** @returns {Client} */
export function useClient() {
  const client = useContext(ClientContext);
  if (!client) throw new Error("Rankwire's hooks need a <RankwireProvider client={…}> above them");
  return client;
}

/**
 * The client's `status`, which is "idle" in server rendering.
 * @returns {ConnectionStatus}
 */
export function useStatus() {
  const client = useClient();
  const subscribe = useCallback(
    (/** @type {() => void} */ onChange) => client.onStatus(onChange),
    [client],
  );
  return useSyncExternalStore(
    subscribe,
    () => client.status,
    () => "idle",
  );
}

/**
 * The writes that wait in the client's outbox.
 * @returns {readonly PendingWrite[]}
 */
export function usePending() {
  const client = useClient();
  const subscribe = useCallback(
    (/** @type {() => void} */ onChange) => client.onPending(onChange),
    [client],
  );
  const pending = () => client.pending;
  return useSyncExternalStore(subscribe, pending, () => NONE);
}
