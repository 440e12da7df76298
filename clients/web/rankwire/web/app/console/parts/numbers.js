// Reads numbers and times as people type them. Each reader returns all that the text can mean, as
// plain decimal strings, so that an int64 never passes through a double.

import { formatNumber } from "../../i18n.js";

/**
 * Either "." or "," may mark the decimals, since numbers are also pasted from elsewhere. So "1.500"
 * has two readings, and that of the reader's own format comes first.
 * @param {string} text
 */
export function readDecimal(text) {
  const marks = decimalMark() === "," ? [",", "."] : [".", ","];
  const readings = marks.flatMap((mark) => readWith(mark, text) ?? []);
  return [...new Set(readings)].filter((reading) => Number.isFinite(Number(reading)));
}

/**
 * Only the reader's own format counts, or a stray decimal would pass for thousands.
 * @param {string} text
 */
export function readWhole(text) {
  const reading = readWith(decimalMark(), text);
  return reading && /^-?\d+$/.test(reading) ? [reading] : [];
}

/**
 * Reads a time such as 1:23.456 as milliseconds. A bare number may be seconds or milliseconds.
 * @param {string} text
 */
export function readTime(text) {
  const match = tidy(text).match(/^(-?)(\d+(?::[0-5]\d){0,2})(?:[.,](\d{1,3}))?$/);
  if (!match) return [];
  const [, minus, clock = "", fraction = ""] = match;
  const seconds = clock.split(":").reduce((sum, part) => 60n * sum + BigInt(part), 0n);
  const readings = [1000n * seconds + BigInt(fraction.padEnd(3, "0"))];
  if (!fraction && !clock.includes(":")) readings.push(seconds);
  return [...new Set(readings.map((ms) => String(minus ? -ms : ms)))];
}

/**
 * A reading in the reader's format, with every digit and no thousands separators.
 * @param {string} reading
 */
export function writeDecimal(reading) {
  return reading.replace(".", decimalMark());
}

function decimalMark() {
  return formatNumber(0.5).includes(",") ? "," : ".";
}

/**
 * @param {string} mark before the decimals. The other of "." and "," may separate thousands
 * @param {string} text
 */
function readWith(mark, text) {
  const separator = `[${mark === "." ? "," : "."}\\s'’]`;
  const grouped = `[1-9]\\d{0,2}(?:${separator}\\d{2,3})*${separator}\\d{3}`;
  const number = new RegExp(
    `^(-?)(?=[${mark}]?\\d)(${grouped}|\\d*)(?:[${mark}](\\d+))?(e[+-]?\\d+)?$`,
    "i",
  );
  const match = tidy(text).match(number);
  if (!match) return undefined;
  const [, minus, whole = "", fraction = "", exponent = ""] = match;
  const decimals = fraction.replace(/0+$/, "");
  return `${minus}${BigInt(whole.replace(/\D/g, ""))}${decimals && `.${decimals}`}${exponent}`;
}

/** @param {string} text */
function tidy(text) {
  return text.trim().replace(/^\+/, "").replace(/^−/, "-");
}
