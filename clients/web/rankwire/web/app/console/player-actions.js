// The dialogs that ban, rename, export and erase a player.

import { formatDate } from "../i18n.js";
import { href } from "../router.js";
import { html, UserText } from "../ui/html.js";
import { useClient, useLive } from "../ui/live.js";
import { useState } from "../vendor/hooks.js";
import { Dialog } from "./parts/dialog.js";
import { SelectField, selectAll, TextField, useForm } from "./parts/fields.js";
import { Facts } from "./parts/layout.js";
import { ALL } from "./parts/table.js";
import { isolated, Named, TIME_ZONE, useName } from "./parts/values.js";
import { say } from "./words.js";

/** @import { Client } from "../../js/rankwire.js" */
/** @import { Ban } from "../../js/types.js" */
/** @import { Fact } from "./parts/layout.js" */
/** @import { Toast } from "./parts/stage.js" */
/** @import { Who } from "./parts/values.js" */
/** @import { Word } from "./words.js" */

const DOWNLOAD_MS = 60_000;

/**
 * `isInAdvance` means that the admin knows that the id has not played.
 * @param {{ who: Who, isInAdvance?: boolean, onDone?: () => void }} props
 */
export function BanPlayer({ who: { player, name }, isInAdvance, onDone }) {
  const client = useClient();
  const boards = useLive("boards", ALL).data?.boards ?? [];
  const { values, bind } = useForm({ board: "", until: "" });
  const until = new Date(values.until).getTime() || null;
  // The browser, and not the page's language, decides how the field looks.
  const end = until && say("ban.ends", { time: formatDate(until), zone: TIME_ZONE });
  const places = boards.map(({ board, title }) => [
    board,
    title === board ? board : `${isolated(title)} (${board})`,
  ]);

  /** @param {string} reason */
  async function run(reason) {
    const ban = await client.call("player.ban", {
      player,
      board: values.board || null,
      until,
      reason,
    });
    return isInAdvance ? { text: say("ban.advance.done") } : ifKnown(player, ban, "ban.done");
  }

  return html`
    <${Dialog} title=${say(isInAdvance ? "ban.advance.title" : "ban.title")}
      subject=${html`<${Named} id=${player} title=${name} />`}
      text=${say(isInAdvance ? "ban.advance.text" : "ban.text")} confirm=${say("ban")} weight="harsh"
      run=${run} causes=${{ bad_request: "ban.passed", full: "ban.too_many" }} onDone=${onDone}>
      <div class="pairs">
        <${SelectField} label=${say("ban.where")} options=${[["", say("ban.everywhere")], ...places]}
          ...${bind("board")} />
        <${TextField} label=${say("ban.until.label")} type="datetime-local" ...${bind("until")} />
      </div>
      ${end && html`<p class="muted">${end}</p>`}
    <//>`;
}

/** @param {Ban} props */
export function Unban({ player, board }) {
  const client = useClient();
  /** @type {Fact[]} */
  const facts = [
    ["player", html`<${Named} id=${player} title=${useName(player)} />`],
    ["ban.where", html`<${UserText} text=${board ?? say("ban.everywhere")} />`],
  ];
  /** @param {string} reason */
  async function run(reason) {
    const { lifted } = await client.call("player.unban", { player, board, reason });
    return { text: say(lifted ? "unban.done" : "unban.none") };
  }
  return html`
    <${Dialog} title=${say("unban.title")} subject=${html`<${Facts} of=${facts} />`}
      text=${say(board === null ? "unban.all" : "unban.text")} confirm=${say("unban")}
      weight="logged" run=${run} causes=${{ conflict: "unban.everywhere" }} />`;
}

/** @param {{ who: Who, onDone: () => void }} props */
export function RenamePlayer({ who: { player, name }, onDone }) {
  const client = useClient();
  const [typed, setTyped] = useState(name ?? "");
  /** @param {string} reason */
  async function run(reason) {
    const answer = await client.call("player.rename", {
      player,
      name: typed.trim() || null,
      reason,
    });
    return ifKnown(player, answer, "saved");
  }
  return html`
    <${Dialog} title=${say("rename.title")} subject=${html`<${Named} id=${player} title=${name} />`}
      text=${say("rename.text")} confirm=${say("rename")} weight="logged" run=${run}
      causes=${{ too_large: "name.too_long" }} onDone=${onDone}>
      <${TextField} label=${say("rename.label")} value=${typed} onChange=${setTyped}
        onFocus=${selectAll} />
    <//>`;
}

/** @param {{ who: Who }} props */
export function ExportPlayer({ who: { player, name } }) {
  const client = useClient();
  /** @param {string} reason */
  async function run(reason) {
    const exported = await allPages(client, player, reason);
    download(`player-${player.replace(/[^\w-]+/g, "_").slice(0, 64)}.json`, exported);
    return ifKnown(player, exported, "export.done");
  }
  return html`
    <${Dialog} title=${say("export.title")} subject=${html`<${Named} id=${player} title=${name} />`}
      text=${say("export.text")} confirm=${say("export.confirm")} weight="logged" run=${run} />`;
}

/** @param {{ who: Who }} props */
export function ErasePlayer({ who: { player, name } }) {
  const client = useClient();
  const run = async (/** @type {string} */ reason) =>
    ifKnown(player, await client.call("player.erase", { player, reason }), "erase.done");
  // In place of their page, so that going back does not bring their id up again.
  const leave = () => location.replace(href(["players"]));
  return html`
    <${Dialog} title=${say("erase.title")} subject=${html`<${Named} id=${player} title=${name} />`}
      text=${say("erase.text")} confirm=${say("erase")} weight="final" run=${run} onDone=${leave} />`;
}

/**
 * The quotes show a space that was pasted with the id.
 * @param {{ player: string }} props
 */
export function QuotedId({ player }) {
  return html`<code class="quoted">"<bdi>${player}</bdi>"</code>`;
}

/**
 * Says `done`, or else that the id has only been banned or renamed, and may be mistyped.
 * @param {string} player
 * @param {{ known?: boolean | undefined }} answer
 * @param {Word} done
 * @returns {Toast}
 */
function ifKnown(player, { known }, done) {
  if (known !== false) return { text: say(done) };
  return {
    symbol: "alert",
    text: say("player.unknown"),
    detail: html`<${QuotedId} player=${player} />`,
  };
}

/**
 * @param {string} name
 * @param {object} data
 */
function download(name, data) {
  const file = new Blob([JSON.stringify(data, null, 2)], { type: "application/json" });
  const url = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_MS);
}

/**
 * @param {Client} client
 * @param {string} player
 * @param {string} reason
 */
async function allPages(client, player, reason) {
  /** @type {Record<string, unknown[]>} */
  const data = {};
  /** @type {string | null} */
  let cursor = null;
  for (;;) {
    /** @type {import("../../js/types.js").PlayerData} */
    const page = await client.call("player.export", { player, cursor, reason });
    for (const [kind, items] of Object.entries(page.data)) {
      data[kind] = (data[kind] ?? []).concat(items);
    }
    if (!page.next) return { player, known: page.known, erased: page.erased, data };
    cursor = page.next;
  }
}
