// Signs in as a guest, who stays the same player for as long as the device keeps their token.

import { fromProblem, RankwireError } from "./errors.js";

/** @import { GuestOptions } from "./rankwire.js" */

const DISOWNED = new Set(["unauthenticated", "erased"]);

/**
 * `fresh` is a token function: showing the op `guest` the last token gets a new one for the same
 * player. `stored` gives the token that the device has, if any.
 * @param {{ url: string, tenant: string | null | undefined, timeout: number }} settings
 * @param {true | GuestOptions} options
 */
export function guestTokens({ url, tenant, timeout }, options) {
  const { name, storage, ...others } = options === true ? {} : options;
  if ((options !== true && typeof options !== "object") || Object.keys(others).length) {
    throw new RankwireError("bad_request", "`guest` is true, or { name, storage }");
  }
  const endpoint = new URL("v1/guest", url.replace(/^ws/, "http"));
  const key = `rankwire.guest ${tenant ?? "default"} ${endpoint.host}${endpoint.pathname}`;
  /** @type {string | null} this client's own, whatever another tab stores meanwhile */
  let last = null;

  /** @param {string | null} token */
  async function ask(token) {
    const response = await fetch(endpoint, {
      method: "POST",
      headers: tenant ? { "Rankwire-Tenant": tenant } : {},
      body: JSON.stringify({ token, name }),
      signal: AbortSignal.timeout(timeout),
    });
    return response.json();
  }

  /**
   * Node has no `localStorage`, and a framed page may be denied it. The guest is then not kept.
   * @template T
   * @param {(storage: NonNullable<GuestOptions["storage"]>) => T} action
   */
  async function withStorage(action) {
    if (storage) return action(storage);
    try {
      return action(localStorage);
    } catch {
      return null;
    }
  }

  const stored = () => withStorage((storage) => storage.getItem(key));

  async function fresh() {
    const earlier = last ? null : await stored();
    let answer = await ask(last ?? earlier);
    if (earlier && DISOWNED.has(answer.error?.code)) answer = await ask(null);
    if (answer.error) throw fromProblem(answer.error);
    /** @type {string} */
    const token = answer.ok.token;
    last = token;
    await withStorage((storage) => storage.setItem(key, token));
    return token;
  }

  return { fresh, stored };
}
