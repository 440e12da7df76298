// Requests as JSON. `JSON.stringify` would turn NaN into null, a Map into {}, and 2 ** 60 into a
// different integer, and it cannot write a BigInt at all.

import { RankwireError } from "./errors.js";

const DEPTH_MAX = 100;
const ENVELOPE = ["op", "id", "seq", "ack", "made_at", "sent_at"];

/**
 * The JSON of a request, without the numbers and times that it gets when it is sent.
 * @param {{ op: string, to?: string, diff?: boolean }} head
 * @param {unknown} fields
 * @param {string} [key]  for a write, unless its fields have one
 */
export function encodeRequest(head, fields = {}, key = "") {
  if (!isRecord(fields)) {
    throw new RankwireError("bad_request", 'fields are an object, such as { board: "arcade" }');
  }
  const taken = [...ENVELOPE, ...Object.keys(head)].find((name) => Object.hasOwn(fields, name));
  if (taken) {
    throw new RankwireError("bad_request", `the client sets \`${taken}\` itself; leave it out`);
  }
  return encode({ ...head, ...fields, ...(key && { key: fields.key ?? key }) });
}

/**
 * The reverse of `encodeRequest`. Where the engine shows a number's digits, a BigInt comes back.
 * @param {string} request
 */
export function decodeRequest(request) {
  return JSON.parse(request, (_, value, /** @type {{ source?: string }} */ { source = "" } = {}) =>
    !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

/**
 * @param {unknown} value
 * @param {string[]} path
 * @returns {string}
 */
export function encode(value, path = []) {
  if (path.length > DEPTH_MAX) throw refusal(path.slice(0, 1), "is circular, or nested too deeply");
  if (value === null || typeof value === "string" || typeof value === "boolean") {
    return JSON.stringify(value);
  }
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return encodeNumber(value, path);
  if (value instanceof Date && Number.isNaN(value.getTime())) {
    throw refusal(path, "is an invalid Date");
  }
  if (typeof value === "object" && "toJSON" in value && typeof value.toJSON === "function") {
    return encode(value.toJSON(), [...path, "toJSON()"]);
  }
  if (Array.isArray(value)) {
    return `[${Array.from(value, (item, index) => encode(item, [...path, String(index)]))}]`;
  }
  if (!isRecord(value)) throw refusal(path, `is of type ${kindOf(value)}, which JSON lacks`);
  const members = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .map(([name, item]) => `${JSON.stringify(name)}:${encode(item, [...path, name])}`);
  return `{${members}}`;
}

/**
 * Past 2 ** 53 a number may have been rounded already, so it travels as the float that it is.
 * A float board takes it, and whatever needs an exact integer refuses it.
 * @param {number} value
 * @param {string[]} path
 */
function encodeNumber(value, path) {
  if (!Number.isFinite(value)) throw refusal(path, `is ${value}; numbers must be finite`);
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
}

/** @param {unknown} value */
function kindOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isRecord(value) {
  return kindOf(value) === "Object";
}

/**
 * @param {string[]} path
 * @param {string} complaint
 */
function refusal(path, complaint) {
  return new RankwireError("bad_request", `\`${path.join(".")}\` ${complaint}`);
}
