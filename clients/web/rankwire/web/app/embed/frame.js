// What surrounds every embedded view: its heading, the state of play, and what has gone wrong.

import { language } from "../i18n.js";
import { html, UserText } from "../ui/html.js";
import { useClient, useConnection } from "../ui/live.js";
import { PhaseBadge, When } from "../ui/phase.js";
import { ConnectionBadge, Failure, Loading, StaleNotice } from "../ui/states.js";
import { useContext, useLayoutEffect } from "../vendor/hooks.js";
import { createContext } from "../vendor/preact.js";

/** @import { Children } from "../ui/html.js" */
/** @import { Live } from "../ui/live.js" */
/** @import { Timing } from "../ui/phase.js" */

/** `name` stands in for a title that is not known. `heading` replaces either. */
export const FrameContext = createContext({
  name: "",
  heading: /** @type {string | undefined} */ (undefined),
  isSilent: false,
  isStyled: false,
});

/**
 * A silent frame is for an audience that can do nothing about an error. It shows either data or
 * nothing at all, and leaves the error in the browser's log.
 * @param {object} props
 * @param {Live<unknown>[]} props.lives all that the view needs. It is drawn once each has data.
 * @param {string} [props.title]
 * @param {string} [props.phase]
 * @param {Timing} [props.timing]
 * @param {Children} [props.children]
 */
export function Frame({ lives, title, phase, timing, children }) {
  const { name, heading, isSilent, isStyled } = useContext(FrameContext);
  const connection = useConnection(useClient());
  const { error, retry } = lives.find((live) => live.error) ?? {};
  const isReady = lives.every((live) => live.data !== undefined);
  useLayoutEffect(() => {
    if (error && isSilent) console.warn(`<rankwire-board>: ${error.message}`);
  }, [error?.message, isSilent]);
  if (isSilent && !isReady) return null;

  const waiting = error ? html`<${Failure} error=${error} retry=${retry} />` : html`<${Loading} />`;
  return html`
    <section class="frame" part="frame" lang=${language()} hidden=${!isStyled}>
      <header part="header">
        <h2 part="heading"><${UserText} text=${heading ?? title ?? name} /></h2>
        <p class="status">
          ${phase && html`<${PhaseBadge} phase=${phase} />`}
          <${When} timing=${timing} />
          ${!isSilent && html`<${ConnectionBadge} connection=${connection} />`}
        </p>
      </header>
      <div class="body ${connection.lostAt ? "stale" : ""}">
        <div class="live">${isReady ? children : waiting}</div>
      </div>
      ${!isSilent && html`<${StaleNotice} connection=${connection} />`}
    </section>`;
}
