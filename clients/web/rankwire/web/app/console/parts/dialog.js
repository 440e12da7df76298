// Every change is made in a dialog, which names the thing, and stays open until it has worked.

import { html } from "../../ui/html.js";
import { useLayoutEffect, useRef, useState } from "../../vendor/hooks.js";
import { say } from "../words.js";
import { TextField, Tick, useForm } from "./fields.js";
import { Problem, titleOf } from "./problem.js";
import { useStage } from "./stage.js";

/** @import { Children } from "../../ui/html.js" */
/** @import { Causes } from "./problem.js" */
/** @import { Toast } from "./stage.js" */

const PATIENCE_MS = 1500;

/**
 * @param {object} props
 * @param {string} props.title
 * @param {Children} [props.subject] what it acts on
 * @param {string} [props.text] what will happen
 * @param {string} props.confirm
 * @param {"logged" | "harsh" | "final"} [props.weight] each takes a reason for the audit log. From
 *   "harsh" on it is red, and what is "final" also needs a tick
 * @param {(reason: string) => Promise<Toast | undefined>} props.run makes the change
 * @param {Causes} [props.causes]
 * @param {() => void} [props.onDone] called after `run`, unless the reader has left the page
 * @param {Children} [props.children] the fields
 */
export function Dialog({ title, subject, text, confirm, weight, run, causes, onDone, children }) {
  const stage = useStage();
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const alert = useRef(/** @type {HTMLElement | null} */ (null));
  const { values, bind } = useForm({ reason: "", isSure: false });
  const [progress, setProgress] = useState(/** @type {"idle" | "sent" | "slow"} */ ("idle"));
  const [error, setError] = useState(null);
  const isBusy = progress !== "idle";
  useLayoutEffect(() => dialog.current?.showModal(), []);
  useLayoutEffect(() => {
    if (error) alert.current?.scrollIntoView({ block: "nearest" });
  }, [error]);

  /** @param {Event} event */
  async function onSubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    const page = location.hash;
    const patience = setTimeout(() => setProgress("slow"), PATIENCE_MS);
    setProgress("sent");
    setError(null);
    try {
      const toast = await run(values.reason.trim());
      dialog.current?.close();
      stage.toast(toast ?? null);
      if (location.hash === page) onDone?.();
    } catch (/** @type {any} */ error) {
      if (dialog.current?.open) setError(error);
      else stage.toast({ symbol: "alert", text: titleOf(error, causes), detail: subject });
    }
    clearTimeout(patience);
    setProgress("idle");
  }

  const danger = weight === "harsh" || weight === "final" ? "danger" : "";
  return html`
    <dialog ref=${dialog} aria-labelledby="dialog-title" aria-describedby="dialog-text"
      onClose=${stage.close}>
      <form class="stack" onSubmit=${onSubmit}>
        <h2 id="dialog-title">${title}</h2>
        <div id="dialog-text" class="stack">
          ${subject && html`<div class="subject">${subject}</div>`}
          ${text && html`<p class="muted">${text}</p>`}
        </div>
        ${children}
        ${weight && html`<${TextField} label=${say("reason.label")} maxlength="1000" ...${bind("reason")} />`}
        ${weight === "final" && html`<${Tick} label=${say("final")} required ...${bind("isSure")} />`}
        <div ref=${alert} role="alert">
          ${error && html`<${Problem} error=${error} causes=${causes} />`}
          ${progress === "slow" && html`<p class="problem waiting">${say("waiting.answer")}</p>`}
        </div>
        <div class="dialog-actions">
          <button type="button" class="button" onClick=${() => dialog.current?.close()}>
            ${say(isBusy ? "close" : "cancel")}
          </button>
          <button class="button primary ${danger}" aria-disabled=${isBusy}>${confirm}</button>
        </div>
      </form>
    </dialog>`;
}
