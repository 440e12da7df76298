// A field for a number or a time in the reader's format. It asks if the text could mean two things.

import { formatScore } from "../../format.js";
import { html } from "../../ui/html.js";
import { useId, useLayoutEffect, useRef, useState } from "../../vendor/hooks.js";
import { say } from "../words.js";
import { Field } from "./fields.js";
import { readDecimal, readTime, readWhole, writeDecimal } from "./numbers.js";

/** @import { BoardInfo } from "../../../js/types.js" */
/** @import { FieldProps, InputEvent } from "./fields.js" */

/** @typedef {Pick<BoardInfo, "score" | "format">} Scoring */

const KINDS = {
  decimal: { read: readDecimal, write: writeDecimal },
  whole: { read: readWhole, write: writeDecimal },
  time: { read: readTime, write: writeTime },
};

/**
 * `value` is a plain decimal string, or "" for none. While the text is unclear, it is "" and the
 * form cannot be sent.
 * @param {FieldProps<string> & { kind?: keyof typeof KINDS }} props and the input's attributes
 */
export function NumberField({ label, value, onChange, kind = "decimal", ...attributes }) {
  const { read, write } = KINDS[kind];
  const id = useId();
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  const [typed, setTyped] = useState(/** @type {string | null} */ (null));
  const readings = typed ? read(typed) : [];
  const complaint = typed?.trim() && !readings.length ? say(`number.${kind}`) : "";
  useLayoutEffect(() => input.current?.setCustomValidity(complaint), [complaint]);

  /** @param {InputEvent} event */
  function onInput({ target }) {
    const [reading = "", rival] = read(target.value);
    setTyped(target.value);
    onChange(rival ? "" : reading);
  }

  const choices = readings.map(
    (reading) => html`
      <label key=${reading} class="tick">
        <input type="radio" name=${id} required checked=${reading === value}
          onInput=${() => onChange(reading)} />
        ${write(reading)}
        ${kind === "decimal" && ` (${say(reading.includes(".") ? "number.fraction" : "number.integer")})`}
      </label>`,
  );
  const question = html`
    <fieldset class="readings" disabled=${"disabled" in attributes && attributes.disabled}>
      <legend>${say("number.which")}</legend>${choices}
    </fieldset>`;
  return html`
    <div class="number-field">
      <${Field} label=${label}>
        <input ref=${input} value=${typed ?? (value && write(value))} onInput=${onInput}
          placeholder=${kind === "time" ? writeTime("0") : undefined} autocomplete="off"
          ...${attributes} />
      <//>
      <div aria-live="polite">${readings.length > 1 && question}</div>
    </div>`;
}

/** @param {FieldProps<string> & { of: Scoring }} props */
export function ScoreField({ of: { score, format }, ...props }) {
  const kind = format === "time_ms" ? "time" : score === "int64" ? "whole" : "decimal";
  return html`<${NumberField} kind=${kind} ...${props} />`;
}

/**
 * A `ScoreField`'s value, as the server takes it.
 * @param {Scoring} board
 * @param {string} value
 */
export function toScore({ score }, value) {
  return score === "int64" ? value : Number(value);
}

/** @param {string} ms */
function writeTime(ms) {
  return formatScore(/^-?\d+$/.test(ms) ? ms : Number(ms), "time_ms");
}
