// The dialogs that make, change, empty and delete a board.

import { go, href } from "../router.js";
import { html } from "../ui/html.js";
import { useAnswer, useClient } from "../ui/live.js";
import { useState } from "../vendor/hooks.js";
import {
  SettingsFields,
  settingsChanged,
  settingsToSend,
  useSettingsForm,
} from "./board-settings.js";
import { Dialog } from "./parts/dialog.js";
import { TextField, VERBATIM } from "./parts/fields.js";
import { Facts } from "./parts/layout.js";
import { ifFound, Refusal } from "./parts/problem.js";
import { Named } from "./parts/values.js";
import { say } from "./words.js";

/** @import { BoardInfo } from "../../js/types.js" */

const AT_CREATION = [
  "title",
  "order",
  "operator",
  "score_type",
  "format",
  "ties",
  "ranks",
  "submit",
  "seasons",
  "timezone",
  "public",
];
/** These can change while the board holds scores. */
const EDITABLE = ["title", "format", "ranks", "submit", "min_score", "max_score", "public"];

export function NewBoard() {
  const client = useClient();
  const [typed, setTyped] = useState("");
  const board = typed.trim();
  // For an id that is free, `boards` gives the settings of its family.
  const described = useAnswer("boards", board ? { board } : null);
  const listed = useAnswer("boards", board ? { prefix: board, limit: 1 } : null);
  const isTaken = (listed.data ?? listed.earlier)?.boards[0]?.board === board;
  const family = isTaken ? undefined : (described.data ?? described.earlier)?.boards[0];
  const form = useSettingsForm(family);

  /** @param {string} reason */
  async function run(reason) {
    // `board.define` would change a board that exists.
    const { boards } = await client.call("boards", { prefix: board, limit: 1 });
    if (boards[0]?.board === board) throw new Refusal("board.taken");
    const base = (await ifFound(client.call("boards", { board })))?.boards[0];
    const settings = settingsToSend(base, form.edits);
    await client.call("board.define", { board, settings, version: base?.version, reason });
    return { text: say("board.created") };
  }

  return html`
    <${Dialog} title=${say("board.new")} text=${say("board.new.text")} confirm=${say("board.create")}
      weight="logged" run=${run} causes=${{ bad_request: "board.invalid", conflict: "board.taken" }}
      onDone=${() => go(href(["boards", board]))}>
      <div class="pairs">
        <${TextField} label=${say("id")} value=${typed} onChange=${setTyped} required ...${VERBATIM} />
        <${SettingsFields} form=${form} names=${AT_CREATION} />
      </div>
      ${family && html`<p class="muted">${say("board.new.family")}</p>`}
    <//>`;
}

/**
 * If someone else has changed the board meanwhile, this shows how. It then starts from their
 * version, and keeps what the admin has entered.
 * @param {{ info: BoardInfo }} props
 */
export function EditBoard({ info }) {
  const client = useClient();
  const [base, setBase] = useState(info);
  const form = useSettingsForm(base);
  const { board, version } = base;

  /** @param {string} reason */
  async function run(reason) {
    const settings = settingsToSend(base, form.edits);
    if (!Object.keys(settings).length) return { text: say("unchanged") };
    try {
      await client.call("board.define", { board, settings, version, reason });
      return { text: say("saved") };
    } catch (/** @type {any} */ error) {
      if (error.code !== "conflict") throw error;
      const [now] = (await client.call("boards", { board })).boards;
      if (!now || now.version === version) throw error;
      setBase(now);
      throw new Refusal("board.outdated", html`<${Facts} of=${settingsChanged(base, now)} />`);
    }
  }

  return html`
    <${Dialog} title=${say("board.edit")}
      subject=${html`<${Named} id=${board} title=${base.title} />`}
      text=${say("board.edit.text")} confirm=${say("save")} weight="logged" run=${run}
      causes=${{ bad_request: "board.edit.invalid", not_found: "board.gone" }}>
      <div class="pairs"><${SettingsFields} form=${form} names=${EDITABLE} /></div>
    <//>`;
}

/** @param {{ info: BoardInfo }} props */
export function ResetBoard({ info: { board, title } }) {
  const client = useClient();
  /** @param {string} reason */
  async function run(reason) {
    await client.call("board.reset", { board, reason });
    return { text: say("board.reset.done") };
  }
  return html`
    <${Dialog} title=${say("board.reset.title")}
      subject=${html`<${Named} id=${board} title=${title} />`}
      text=${say("board.reset.text")} confirm=${say("board.reset")} weight="final" run=${run}
      causes=${{ not_found: "board.gone" }} />`;
}

/** @param {{ info: BoardInfo }} props */
export function DeleteBoard({ info: { board, title } }) {
  const client = useClient();
  /** @param {string} reason */
  async function run(reason) {
    await client.call("board.delete", { board, reason });
    return { text: say("board.delete.done") };
  }
  return html`
    <${Dialog} title=${say("board.delete.title")}
      subject=${html`<${Named} id=${board} title=${title} />`}
      text=${say("board.delete.text")} confirm=${say("board.delete")} weight="final" run=${run}
      causes=${{ not_found: "board.gone" }} onDone=${() => go(href(["boards"]))} />`;
}
