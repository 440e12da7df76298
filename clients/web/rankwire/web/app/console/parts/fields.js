// Form fields, and the state behind them.

import { currentRoute, go, hrefWith } from "../../router.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icons.js";
import { useLayoutEffect, useState } from "../../vendor/hooks.js";
import { say } from "../words.js";

/** @import { Children } from "../../ui/html.js" */

/**
 * @template T
 * @typedef {{ label: string, value: T, onChange: (value: T) => void }} FieldProps
 */

/** @typedef {{ target: HTMLInputElement }} InputEvent */
/** @typedef {readonly [value: string, label: string]} Option */

/** The attributes of a field that takes an id, and not prose. */
export const VERBATIM = { spellcheck: false, autocapitalize: "none" };

/**
 * A form's values: what the admin has entered, and `defaults` in the fields that they have left
 * alone. The defaults may change meanwhile. Spread `bind(name)` into a field.
 * @template {object} T
 * @param {T} defaults
 */
export function useForm(defaults) {
  const [edits, setEdits] = useState(/** @type {Partial<T>} */ ({}));
  const values = { ...defaults, ...edits };
  /** @type {<K extends keyof T>(name: K) => Omit<FieldProps<T[K]>, "label">} */
  const bind = (name) => ({
    value: values[name],
    onChange: (value) => setEdits((before) => ({ ...before, [name]: value })),
  });
  return { values, edits, bind };
}

/**
 * Text that the admin edits, and that starts anew whenever `value` changes.
 * @param {string} value
 */
export function useDraft(value) {
  const draft = useState(value);
  useLayoutEffect(() => draft[1](value), [value]);
  return draft;
}

/**
 * For `onFocus`, where the text is more often replaced than edited.
 * @param {InputEvent} event
 */
export function selectAll({ target }) {
  target.select();
}

/** @param {{ label: string, children: Children }} props */
export function Field({ label, children }) {
  return html`<label class="field"><span>${label}</span>${children}</label>`;
}

/** @param {FieldProps<string> & { as?: "input" | "textarea" }} props and the input's attributes */
export function TextField({ label, onChange, as: tag = "input", ...attributes }) {
  const onInput = (/** @type {InputEvent} */ { target }) => onChange(target.value);
  return html`
    <${Field} label=${label}>
      <${tag} dir="auto" autocomplete="off" onInput=${onInput} ...${attributes} />
    <//>`;
}

/** @param {FieldProps<string> & { options: Option[] }} props and the select's attributes */
export function SelectField({ label, onChange, options, ...attributes }) {
  const onInput = (/** @type {InputEvent} */ { target }) => onChange(target.value);
  return html`
    <${Field} label=${label}>
      <select onInput=${onInput} ...${attributes}>
        ${options.map(([value, text]) => html`<option key=${value} value=${value}>${text}</option>`)}
      </select>
    <//>`;
}

/** @param {FieldProps<boolean>} props and the input's attributes */
export function Tick({ label, value, onChange, ...attributes }) {
  const onInput = (/** @type {InputEvent} */ { target }) => onChange(target.checked);
  return html`
    <label class="tick">
      <input type="checkbox" checked=${value} onInput=${onInput} ...${attributes} />${label}
    </label>`;
}

/** Narrows a list to the ids that start with the `prefix` in the address. */
export function PrefixSearch() {
  const [prefix, setPrefix] = useDraft(currentRoute().query.get("prefix") ?? "");
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go(hrefWith({ prefix: prefix.trim(), cursor: null }));
  };
  return html`
    <form class="search" role="search" onSubmit=${onSubmit}>
      <input type="search" aria-label=${say("prefix")} placeholder=${say("prefix")} value=${prefix}
        onInput=${(/** @type {InputEvent} */ { target }) => setPrefix(target.value)} ...${VERBATIM} />
      <button class="button square" aria-label=${say("search")}><${Icon} name="search" /></button>
    </form>`;
}
