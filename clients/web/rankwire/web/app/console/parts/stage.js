// Shows the open dialog and the latest toast. They stand outside the page, so they stay even if
// the row that opened them has gone.

import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icons.js";
import { useClient } from "../../ui/live.js";
import { useContext, useLayoutEffect, useMemo, useState } from "../../vendor/hooks.js";
import { createContext, Fragment } from "../../vendor/preact.js";
import { say } from "../words.js";

/** @import { Client } from "../../../js/rankwire.js" */
/** @import { Children } from "../../ui/html.js" */

/**
 * One with a `detail` takes some reading, and so stays until it is closed.
 * @typedef {{ text: string, symbol?: "check" | "alert", detail?: Children }} Toast
 */

/**
 * @typedef {object} Controls
 * @property {(dialog: Children) => void} open
 * @property {() => void} close
 * @property {(toast: Toast | null) => void} toast
 */

/** @typedef {{ client: Client, serial: number, dialog?: Children, toast?: Toast | null }} Shown */

const TOAST_MS = 5000;

const StageContext = createContext(/** @type {Controls | null} */ (null));

export function useStage() {
  return /** @type {Controls} */ (useContext(StageContext));
}

/** @param {{ children: Children }} props */
export function Stage({ children }) {
  const client = useClient();
  const [shown, setShown] = useState(/** @type {Shown} */ ({ client, serial: 0 }));
  // What is shown belongs to one client, so it goes when the session or the tenant changes.
  const { dialog, toast, serial } = shown.client === client ? shown : /** @type {Shown} */ ({});
  /** @type {Controls} */
  const controls = useMemo(
    () => ({
      // The toast goes, since it could be taken for this change's.
      open: (dialog) => setShown(({ serial }) => ({ client, dialog, serial: serial + 1 })),
      close: () => setShown((now) => ({ ...now, dialog: null })),
      toast: (toast) => setShown((now) => (now.client === client ? { ...now, toast } : now)),
    }),
    [client],
  );

  // A dialog belongs to the page that it was opened on.
  useLayoutEffect(() => {
    addEventListener("hashchange", controls.close);
    return () => removeEventListener("hashchange", controls.close);
  }, [controls]);
  useLayoutEffect(() => {
    if (!toast || toast.detail) return;
    const timer = setTimeout(() => controls.toast(null), TOAST_MS);
    return () => clearTimeout(timer);
  }, [toast]);

  // The status region is always in the page, or it would not be read out.
  return html`
    <${StageContext.Provider} value=${controls}>
      ${children}
      <div class="toasts" role="status">
        ${toast && html`<${ToastView} ...${toast} onClose=${() => controls.toast(null)} />`}
      </div>
      <${Fragment} key=${serial}>${dialog}<//>
    <//>`;
}

/**
 * A button that opens its child, a dialog. The dialog keeps the props that it had at the click.
 * @param {object} props
 * @param {string} props.label
 * @param {string} [props.about] tells a screen reader which of several such buttons this is
 * @param {string} [props.look]
 * @param {Children} props.children
 */
export function Action({ label, about, look = "", children: dialog }) {
  const { open } = useStage();
  return html`
    <button type="button" class="button ${look}" aria-haspopup="dialog"
      aria-label=${about && `${label}: ${about}`} onClick=${() => open(dialog)}>${label}</button>`;
}

/** @param {Toast & { onClose: () => void }} props */
function ToastView({ text, symbol = "check", detail, onClose }) {
  const icon = html`<${Icon} name=${symbol} />`;
  if (!detail) return html`<p class=${symbol}>${icon}${text}</p>`;
  return html`
    <div class="notice ${symbol}">
      ${icon}
      <div>${text}${detail}</div>
      <button type="button" class="close" aria-label=${say("close")} onClick=${onClose}>
        <${Icon} name="close" />
      </button>
    </div>`;
}
