// Signing in and out. A key or link is traded for a session at once. Only that is kept, in this tab.

import { RankwireError } from "../../js/rankwire.js";
import { currentRoute, hrefWith, serverUrl } from "../router.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";

/** @import { Route } from "../router.js" */
/** @import { Word } from "./words.js" */

/**
 * `by` is the name in the audit log. `tenant` is null if any may be chosen.
 * @typedef {{ token: string, expires_at: number, by: string, tenant: string | null }} Session
 * @typedef {{ title: Word, error: unknown }} Trouble why nobody is signed in
 * @typedef {{ session?: Session | null, trouble?: Trouble, isOpening?: boolean }} State
 */

const STORED = `rankwire.session ${serverUrl()}`;
const RETRY_MS = 1000;

/**
 * The tab's session. A sign-in link in the `route` replaces it.
 * @param {Route} route
 */
export function useSession(route) {
  const [state, setState] = useState(/** @returns {State} */ () => ({ session: recall() }));
  /** @param {State} next */
  const become = (next) => {
    remember(next.session);
    setState(next);
  };

  useLayoutEffect(() => {
    const link = takeLink();
    if (link === null) return;
    setState((now) => ({ ...now, isOpening: true }));
    openSession(link).then(
      (session) => become({ session }),
      (error) =>
        setState(({ session }) => ({ session, trouble: { title: "link.refused", error } })),
    );
  }, [route]);

  /** The tab forgets its session at once, whether or not the server can be told. */
  async function signOut() {
    if (!state.session) return;
    become({});
    await closeSession(state.session, (error) =>
      setState((now) => (now.session ? now : { trouble: { title: "sign_out.pending", error } })),
    );
    setState((now) => (now.trouble?.title === "sign_out.pending" ? {} : now));
  }

  return {
    ...state,
    signIn: async (/** @type {string} */ key) => become({ session: await openSession(key) }),
    signOut,
    end: (/** @type {unknown} */ error) => become({ trouble: { title: "ended", error } }),
  };
}

/** The link's credential, if the address has one. It is gone from there, and from the history. */
function takeLink() {
  const link = currentRoute().query.get("link");
  if (link !== null) history.replaceState(null, "", hrefWith({ link: null }));
  return link;
}

/**
 * @param {string} credential an admin key, or a link's
 * @returns {Promise<Session>}
 */
async function openSession(credential) {
  if (!/^[ -~]+$/.test(credential)) {
    throw new RankwireError("unauthenticated", "a key has only ASCII letters, digits and signs");
  }
  const { ok, error } = await send("POST", credential);
  if (error) throw new RankwireError(error.code, error.message);
  return ok;
}

/**
 * Has the server revoke a session, and asks until it no longer accepts that.
 * @param {Session} session
 * @param {(error: RankwireError) => void} onDelay called at the first failure
 */
async function closeSession(session, onDelay) {
  for (let failures = 0; ; failures++) {
    const { error } = await send("DELETE", session.token);
    if (!error || error.code === "unauthenticated") return;
    if (!failures) onDelay(new RankwireError(error.code, error.message));
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/**
 * @param {string} method
 * @param {string} credential
 */
function send(method, credential) {
  // With `keepalive`, a sign-out gets through even if the tab is closed right after it.
  const request = { method, headers: { authorization: `Bearer ${credential}` }, keepalive: true };
  return fetch(new URL("console/session", serverUrl()), request)
    .then((response) => response.json())
    .catch(() => ({ error: { code: "unavailable", message: "" } }));
}

/** @returns {Session | null} */
function recall() {
  try {
    return JSON.parse(sessionStorage.getItem(STORED) ?? "null");
  } catch {
    return null;
  }
}

/** @param {Session | null | undefined} session */
function remember(session) {
  try {
    if (session) sessionStorage.setItem(STORED, JSON.stringify(session));
    else sessionStorage.removeItem(STORED);
  } catch {
    // Where storage is blocked, a session lasts until the page is reloaded.
  }
}
