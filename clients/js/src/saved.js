// The outbox as it is stored: one text for each server and tenant, which every tab and every player
// of the device shares. docs/offline.md describes the format.

import { targetOf } from "./queue.js";

/** @import { Problem } from "./errors.js" */

/**
 * @typedef {object} SavedWrite
 * @property {string} id
 * @property {string} request  from `encodeRequest`, with a `key`
 * @property {number} made_at  by the device's clock
 * @property {string} [owner]
 * @property {number} [skew]  what to add to `made_at` to get the server's time
 * @property {string} [caller]  who the server took its maker for
 * @property {boolean} [undated]  it follows a write that starts a season, and belongs to that one
 * @property {boolean} [maybe_sent]  at any time since it was made
 * @property {number} [sent_at]  the server's time before it was first sent
 * @property {Problem} [refusal]  its final answer, which the game may not have heard yet
 */

/**
 * What a client has learnt since it last saved.
 * @typedef {object} Changes
 * @property {string[]} owners  whose writes it holds; the last is signed in now
 * @property {SavedWrite[]} added
 * @property {Map<string, Problem>} refused  by id
 * @property {Set<string>} ended  ids
 * @property {Stamp | null} stamp  if the writes are about to be sent
 *
 * @typedef {Required<Pick<SavedWrite, "skew" | "caller" | "sent_at">>} Stamp
 */

const FORMAT = 1;
// A write that is marked as sent can expire, so a backlog is marked a few writes at a time.
const MARKED_AHEAD = 32;
const START_A_SEASON = ["season.roll", "league.roll", "tournament.create"];

export const NEW_GUEST = "guest"; // owns what is played before the device's first token
export const CHARACTERS_MAX = 2 ** 22;

/**
 * Returns the new text, and the owners' writes in it. Added writes that do not fit are left out.
 * @param {string} text
 * @param {Changes} changes
 * @param {number} limit
 */
export function applyChanges(text, { owners, added, refused, ended, stamp }, limit) {
  const all = parse(text).filter(({ id }) => !ended.has(id));
  const own = all.filter(({ owner = "" }) => owners.includes(owner));
  let room = own.reduce((left, { request }) => left - request.length, CHARACTERS_MAX);
  const known = new Set([...ended, ...all.map(({ id }) => id)]);
  for (const write of added) {
    if (known.has(write.id) || own.length >= limit || write.request.length > room) continue;
    room -= write.request.length;
    const copy = { ...write };
    own.push(copy);
    all.push(copy);
  }
  const started = new Set(); // targets, and "*" for a league, whose divisions we do not know
  for (const [index, write] of own.entries()) {
    if (!write.owner || write.owner === NEW_GUEST) write.owner = owners.at(-1);
    write.refusal ??= refused.get(write.id);
    const request = JSON.parse(write.request);
    const target = targetOf(request);
    if (started.has(target) || (started.has("*") && request.board)) write.undated = true;
    if (START_A_SEASON.includes(request.op)) started.add(target);
    if (request.op === "league.roll") started.add("*");
    if (stamp && index < MARKED_AHEAD) markSent(write, stamp);
  }
  return { text: all.length ? JSON.stringify({ format: FORMAT, writes: all }) : "", own };
}

/**
 * @param {SavedWrite} write
 * @param {Stamp} stamp
 */
export function markSent(write, { skew, caller, sent_at }) {
  write.skew ??= skew;
  write.caller ??= caller;
  write.sent_at ??= write.maybe_sent ? Math.max(0, write.made_at + write.skew) : sent_at;
}

/**
 * @param {string} text
 * @returns {SavedWrite[]}
 */
function parse(text) {
  if (!text) return [];
  const { format, writes } = JSON.parse(text);
  if (format !== FORMAT) throw new Error(`it has the format ${format}; upgrade this client`);
  for (const { request } of writes) JSON.parse(request); // so that damage shows here, and not later
  return writes;
}
