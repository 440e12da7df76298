// Choosing a player by name or id.

import { t } from "../../i18n.js";
import { html, UserText } from "../../ui/html.js";
import { Icon } from "../../ui/icons.js";
import { useAnswer } from "../../ui/live.js";
import { PlayerSearch } from "../../ui/player-search.js";
import { useId, useState } from "../../vendor/hooks.js";
import { say } from "../words.js";
import { Badge } from "./layout.js";
import { Named, useName } from "./values.js";

/** @import { FoundPlayer, SearchPlayers } from "../../../js/types.js" */
/** @import { FieldProps } from "./fields.js" */
/** @import { Who } from "./values.js" */

const TYPING_PAUSE_MS = 150;

/**
 * Names are not unique, so each suggestion shows its id.
 * @param {{ onPick: (who: Who) => void, within?: Omit<SearchPlayers, "text">, label?: string }} props
 */
export function PlayerFinder(props) {
  return html`<${PlayerSearch} detail=${detailOf} ...${props} />`;
}

/**
 * A `PlayerFinder` that also takes an id which nobody has used, if the admin says so.
 * @param {{ onPick: (who: Who) => void, label?: string }} props
 */
export function PlayerPicker({ onPick, label = t("search.label") }) {
  const id = useId();
  const [player, setPlayer] = useState("");
  const [resets, setResets] = useState(0);
  const known = useAnswer("player.get", player ? { player } : null, { afterMs: TYPING_PAUSE_MS });
  const pickNew = () => {
    setPlayer("");
    setResets(resets + 1);
    onPick({ player });
  };
  // The button stands above the box, because the suggestions cover what is below.
  return html`
    <div class="field player-picker">
      <div class="row spread">
        <label for=${id}>${label}</label>
        ${
          known.error?.code === "not_found" &&
          html`<button type="button" class="link" onClick=${pickNew}>${say("player.use_new")}</button>`
        }
      </div>
      <${PlayerFinder} key=${resets} id=${id} label=${label} placeholder=${say("player.search")}
        onPick=${onPick} onText=${setPlayer} />
    </div>`;
}

/** @param {FieldProps<Who | null>} props */
export function PlayerField({ label, value, onChange }) {
  return html`
    <${PlayerPicker} label=${label} onPick=${onChange} />
    <div aria-live="polite">
      ${value && html`<${ChosenPlayer} player=${value.player} onClear=${() => onChange(null)} />`}
    </div>`;
}

/** @param {{ player: string, onClear: () => void }} props */
export function ChosenPlayer({ player, onClear }) {
  return html`
    <div class="chosen">
      <${Named} id=${player} title=${useName(player)} />
      <button type="button" class="button quiet small square" title=${say("player.clear")}
        aria-label=${say("player.clear")} onClick=${onClear}><${Icon} name="close" /></button>
    </div>`;
}

/** @param {FoundPlayer} found */
function detailOf({ player, name, alias, banned, entry }) {
  return html`
    <span class="found muted small">
      ${alias && html`<span>${say("player.alias")} <${UserText} text=${alias} /></span>`}
      ${name && name !== player && html`<code><${UserText} text=${player} /></code>`}
      ${entry && html`<span>${say("rank.number", { rank: entry.rank })}</span>`}
      ${banned && html`<${Badge} text=${say("banned")} tone="bad" />`}
    </span>`;
}
