// The sign-in form, and what the frame says of who is signed in.

import { formatDate } from "../i18n.js";
import { currentRoute, go, href } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { Title } from "../ui/shell.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { Dialog } from "./parts/dialog.js";
import { Field, selectAll, TextField, VERBATIM } from "./parts/fields.js";
import { Problem } from "./parts/problem.js";
import { useStage } from "./parts/stage.js";
import { say } from "./words.js";

/** @import { Session, Trouble } from "./session.js" */
/** @import { Word } from "./words.js" */

/** @type {Record<string, Word>} */
const REFUSALS = { forbidden: "key.not_admin", unauthenticated: "key.unknown" };

/** @param {{ trouble?: Trouble, onSignIn: (key: string) => Promise<void> }} props */
export function SignIn({ trouble, onSignIn }) {
  const key = useRef(/** @type {HTMLInputElement | null} */ (null));
  const [refusal, setRefusal] = useState(/** @type {Trouble | undefined} */ (undefined));
  useLayoutEffect(() => {
    const main = key.current?.closest("main");
    key.current?.focus();
    // The page that takes the form's place starts at its top.
    return () => {
      scrollTo(0, 0);
      main?.focus({ preventScroll: true });
    };
  }, []);

  /** @param {Event} event */
  async function onSubmit(event) {
    event.preventDefault();
    try {
      await onSignIn(key.current?.value.trim() ?? "");
    } catch (/** @type {any} */ error) {
      setRefusal({ title: REFUSALS[error.code] ?? "key.unchecked", error });
      key.current?.select();
    }
  }

  const shown = refusal ?? trouble;
  return html`
    <form class="card sign-in stack" onSubmit=${onSubmit}>
      <${Icon} name="lock" />
      <${Title} text=${say("sign_in.title")} />
      <p class="muted">${say("sign_in.text")}</p>
      <div role="alert">
        ${shown && html`<${Problem} title=${say(shown.title)} error=${shown.error} />`}
      </div>
      <${Field} label=${say("key")}>
        <input ref=${key} type="password" required autocomplete="current-password" />
      <//>
      <button class="button primary">${say("sign_in")}</button>
      <p class="muted small">${say("sign_in.link")}</p>
      <pre>rankwire token --console</pre>
    </form>`;
}

/** @param {{ session: Session, tenant: string, onSignOut: () => void }} props */
export function AccountTools({ session, tenant, onSignOut }) {
  const { open } = useStage();
  const chooser = html`
    <button id="tenant" type="button" class="button quiet tenant" aria-haspopup="dialog"
      aria-label="${say("tenant")}: ${tenant}"
      onClick=${() => open(html`<${ChooseTenant} current=${tenant} />`)}>
      <${Icon} name="layers" /><${UserText} text=${tenant} />
    </button>`;
  return html`
    ${session.tenant === null && chooser}
    <button id="sign-out" type="button" class="button quiet square" title=${say("sign_out")}
      aria-label=${say("sign_out")} onClick=${onSignOut}><${Icon} name="exit" /></button>`;
}

/** @param {{ session: Session, tenant: string }} props */
export function AccountFooter({ session, tenant }) {
  const until = formatDate(session.expires_at, { timeStyle: "short" });
  return html`
    <span>${say("signed_in", { until })} <${UserText} text=${session.by} /></span>
    <span>${say("tenant")}: <${UserText} text=${tenant} /></span>
    <a href=${spectatorHref([], tenant)}>${say("spectator_pages")}</a>`;
}

/**
 * @param {string[]} path
 * @param {string} tenant
 */
export function spectatorHref(path, tenant) {
  return `./${tenantHref(path, tenant)}`;
}

/** @param {{ current: string }} props */
function ChooseTenant({ current }) {
  const [name, setName] = useState(current);
  const run = async () => go(tenantHref(currentRoute().path.slice(0, 1), name.trim()));
  return html`
    <${Dialog} title=${say("tenant.title")} text=${say("tenant.text")}
      confirm=${say("tenant.confirm")} run=${run}>
      <${TextField} label=${say("tenant")} value=${name} onChange=${setName} onFocus=${selectAll}
        required maxlength="64" ...${VERBATIM} />
    <//>`;
}

/**
 * @param {string[]} path
 * @param {string} tenant
 */
function tenantHref(path, tenant) {
  return href(path, { tenant: tenant === "default" ? null : tenant });
}
