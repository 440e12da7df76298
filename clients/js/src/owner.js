// Decides whether a client has an outbox, and whose writes it holds. That must work with no server.

import { RankwireError } from "./errors.js";
import { Notes } from "./notes.js";
import { NEW_GUEST } from "./saved.js";
import { browserStorage } from "./storage.js";

/** @import { Options } from "./rankwire.js" */

const API_KEY = "key";

/**
 * Returns null if the client has no outbox.
 * @param {Options} options
 * @param {string} url
 */
export function outboxSettings({ outbox, token, guest, tenant }, url) {
  const isBrowser = "indexedDB" in globalThis;
  const mayBePlayer = guest || typeof token === "function" || playerOf(token);
  if (outbox === false || (outbox === undefined && !(isBrowser && mayBePlayer))) return null;
  const given = outbox === true ? {} : (outbox ?? {});
  const { storage = isBrowser ? browserStorage : null, owner, limit = 1000, ...others } = given;
  if (typeof given !== "object" || Object.keys(others).length || !(limit >= 1)) {
    throw new RankwireError("bad_request", "`outbox` is true, false, or { storage, owner, limit }");
  }
  if (typeof storage?.update !== "function") {
    const remedy = 'pass `folderStorage(path)` from "rankwire/node", or an object with `update`';
    throw new RankwireError("bad_request", `the outbox needs a \`storage\` here; ${remedy}`);
  }
  const name = `rankwire.outbox ${tenant ?? "default"} ${url.replace(/^wss?:\/\/|\?.*/g, "")}`;

  /**
   * The owners of the writes that this token may send, given those of the tokens before it.
   * @param {unknown} token
   * @param {string[] | null} earlier
   */
  function ownersOf(token, earlier) {
    if (owner !== undefined) return [JSON.stringify([String(owner)])];
    const player = playerOf(token);
    if (guest) return [...new Set([NEW_GUEST, ...(earlier ?? []), player ?? NEW_GUEST])];
    if (player) return [player];
    return outbox && token && !claimsOf(token) ? [API_KEY] : [];
  }

  const notes = storage === browserStorage ? new Notes(name) : null;
  return { storage, notes, name, limit, ownersOf, hasOwner: owner !== undefined };
}

/**
 * The token is not verified. The server does that before anything is sent.
 * @param {unknown} token
 */
function playerOf(token) {
  const { iss, tenant, sub, spectate } = claimsOf(token) ?? {};
  return sub === undefined || spectate ? null : JSON.stringify([iss, tenant, sub]);
}

/** @param {unknown} token */
function claimsOf(token) {
  try {
    const [, payload = ""] = String(token).split(".");
    const bytes = atob(payload.replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (c) => c.charCodeAt(0))));
  } catch {
    return null;
  }
}
