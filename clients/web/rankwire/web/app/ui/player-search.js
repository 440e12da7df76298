// A box that suggests players while the reader types a name or an id.

import { addMessages, t } from "../i18n.js";
import { useId, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { explain } from "./errors.js";
import { html, UserText } from "./html.js";
import { useAnswer } from "./live.js";

/** @import { FoundPlayer, SearchPlayers } from "../../js/types.js" */
/** @import { Children } from "./html.js" */

addMessages({
  en: {
    "search.label": "Find a player",
    "search.busy": "Searching…",
    "search.none": "Nobody has that name or id",
    "search.found": { one: "{count} player found", other: "{count} players found" },
    "search.more": "There may be more. Type more of the name.",
  },
  de: {
    "search.label": "Person suchen",
    "search.busy": "Suche läuft …",
    "search.none": "Niemand hat diesen Namen oder diese ID",
    "search.found": { one: "{count} Person gefunden", other: "{count} Personen gefunden" },
    "search.more": "Vielleicht gibt es weitere. Bitte mehr vom Namen eingeben.",
  },
});

const TYPING_PAUSE_MS = 150;
const SHOWN_MAX = 10;

/**
 * Enter takes the marked suggestion. With none marked, it takes the only player who was found, or
 * the only exact match. It never guesses between several.
 * @param {object} props
 * @param {Omit<SearchPlayers, "text">} [props.within] a ranking; without it, the whole tenant
 * @param {(found: FoundPlayer) => void} props.onPick
 * @param {(found: FoundPlayer) => boolean} [props.accepts]
 * @param {(found: FoundPlayer) => Children} [props.detail] shown after each name
 * @param {(text: string) => void} [props.onText] gets what is typed, without spaces around it
 * @param {string} [props.label]
 * @param {string} [props.placeholder] by default, the label
 * @param {string} [props.id]
 */
export function PlayerSearch({ within, onPick, accepts, detail, onText, label, placeholder, id }) {
  const listId = useId();
  const [typed, setTyped] = useState("");
  const [marked, setMarked] = useState(-1);
  const [isOpen, setOpen] = useState(false);
  const [isEntered, setEntered] = useState(false); // Enter may come before the answer
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const text = typed.trim();
  const { data, error, earlier } = useAnswer(
    "player.search",
    text && isOpen ? { ...within, text, limit: SHOWN_MAX } : null,
    { afterMs: TYPING_PAUSE_MS },
  );
  const found = (data ?? earlier)?.players.filter(accepts ?? Boolean) ?? [];

  const type = (/** @type {string} */ value) => {
    setTyped(value);
    setMarked(-1);
    setOpen(true);
    setEntered(false);
    onText?.(value.trim());
  };
  const close = () => {
    setOpen(false);
    setEntered(false);
  };
  const pick = (/** @type {FoundPlayer} */ player) => {
    type("");
    onPick(player);
  };
  useLayoutEffect(() => {
    if (error) setEntered(false); // or a retry would take the reader away, long after
    if (!isEntered || !data) return;
    const exact = found.filter(({ match }) => match !== "word");
    const [only, rival] = exact.length ? exact : found;
    setEntered(false);
    if (only && !rival) pick(only);
  }, [isEntered, data, error]);
  useLayoutEffect(() => {
    list.current?.children[marked]?.scrollIntoView({ block: "nearest" });
  }, [marked]);

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = found[marked];
    if (step) setMarked(Math.max(-1, Math.min(marked + step, found.length - 1)));
    else if (event.key === "Enter" && chosen) pick(chosen);
    else if (event.key === "Enter" && text) setEntered(true);
    else if (event.key !== "Escape" || !isOpen || !text) return;
    setOpen(event.key !== "Escape");
    event.preventDefault();
  }

  const options = found.map(
    (each, index) => html`
      <li key=${each.player} id=${`${listId}-${index}`} role="option"
        aria-selected=${index === marked} onClick=${() => pick(each)}>
        <${UserText} text=${each.name || each.player} />
        ${detail?.(each)}
      </li>`,
  );
  const note = noteFor(data && found.length, error, data?.players.length === SHOWN_MAX);
  const isShown = isOpen && text !== "";
  const name = label ?? t("search.label");
  const keepFocus = (/** @type {Event} */ event) => event.preventDefault();
  return html`
    <div class="player-search">
      <input id=${id} type="search" role="combobox" value=${typed} placeholder=${placeholder ?? name}
        aria-label=${name} aria-autocomplete="list" aria-controls=${listId}
        aria-expanded=${found.length > 0}
        aria-activedescendant=${found[marked] && `${listId}-${marked}`}
        autocomplete="off" autocapitalize="none" spellcheck=${false} enterkeyhint="search"
        onInput=${(/** @type {{ target: HTMLInputElement }} */ { target }) => type(target.value)}
        onKeyDown=${onKeyDown} onFocus=${() => setOpen(true)} onBlur=${close} />
      <div class="suggestions" hidden=${!isShown} onMouseDown=${keepFocus}>
        <ul id=${listId} ref=${list} role="listbox" aria-label=${name} hidden=${!found.length}>
          ${options}
        </ul>
        <p role="status" class="muted small">${isShown && note}</p>
      </div>
    </div>`;
}

/**
 * @param {number | undefined} count
 * @param {{ code: string } | undefined} error
 * @param {boolean} isFull
 */
function noteFor(count, error, isFull) {
  if (error?.code === "bad_request") return t("search.none"); // the text is longer than any name
  if (error) return explain(error).title;
  if (count === undefined) return t("search.busy");
  if (count === 0) return t("search.none");
  return isFull ? t("search.more") : t("search.found", { count });
}
