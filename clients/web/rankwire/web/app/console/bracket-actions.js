// The dialogs that make a bracket, choose its entrants, and start and end it.

import { go, href } from "../router.js";
import { championOf } from "../ui/bracket.js";
import { html, UserText } from "../ui/html.js";
import { useClient } from "../ui/live.js";
import { useState } from "../vendor/hooks.js";
import { Dialog } from "./parts/dialog.js";
import { SelectField, TextField, Tick, useForm, VERBATIM } from "./parts/fields.js";
import { Facts } from "./parts/layout.js";
import { PlayerField, PlayerFinder } from "./parts/player-picker.js";
import { ifFound, Refusal } from "./parts/problem.js";
import { Named } from "./parts/values.js";
import { say } from "./words.js";

/** @import { Client } from "../../js/rankwire.js" */
/** @import { BracketState } from "../../js/types.js" */
/** @import { Fact } from "./parts/layout.js" */
/** @import { Who } from "./parts/values.js" */

const FORMATS = /** @type {const} */ (["single", "double", "round_robin", "swiss"]);
const LOOKUPS_AT_ONCE = 64;

export function NewBracket() {
  const client = useClient();
  const [hasStrangers, setHasStrangers] = useState(false);
  const { values, bind } = useForm({
    id: "",
    title: "",
    format: /** @type {BracketState["format"]} */ ("single"),
    entrants: "",
    takesStrangers: false,
    lowerWins: false,
    pauses: false,
    isPublic: false,
  });
  const bracket = values.id.trim();
  const ids = values.entrants.split("\n").flatMap((line) => line.trim() || []);
  const enter = (/** @type {Who} */ { player }) =>
    bind("entrants").onChange([...new Set([...ids, player])].join("\n"));

  async function run() {
    // `bracket.create` takes a repeat with the same settings for a retry, and would succeed.
    const { brackets } = await client.call("bracket.list", { prefix: bracket, limit: 1 });
    if (brackets[0]?.bracket === bracket) throw new Refusal("bracket.taken");
    const profiles = await profilesOf(client, ids);
    const strangers = ids.filter((_, index) => !profiles[index]);
    if (strangers.length && !values.takesStrangers) {
      setHasStrangers(true);
      throw new Refusal("entrants.unknown", html`<bdi>${strangers.join(", ")}</bdi>`);
    }
    const entrants = ids.map((player, index) => ({ player, name: profiles[index]?.name }));
    await client.call("bracket.create", {
      bracket,
      format: values.format,
      title: values.title || undefined,
      entrants: entrants.length ? entrants : undefined,
      public: values.isPublic,
      order: values.lowerWins ? "asc" : "desc",
      on_dispute: values.pauses ? "pause" : "hold",
    });
    return { text: say("bracket.created") };
  }

  return html`
    <${Dialog} title=${say("bracket.new")} text=${say("bracket.new.text")}
      confirm=${say("bracket.create")} run=${run} onDone=${() => go(href(["brackets", bracket]))}
      causes=${{ conflict: "bracket.taken", bad_request: "bracket.invalid" }}>
      <div class="pairs">
        <${TextField} label=${say("id")} required ...${VERBATIM} ...${bind("id")} />
        <${TextField} label=${say("title")} ...${bind("title")} />
      </div>
      <${SelectField} label=${say("bracket.format")} ...${bind("format")}
        options=${FORMATS.map((format) => [format, say(`bracket.${format}`)])} />
      <${PlayerFinder} label=${say("entrants.find")} onPick=${enter} />
      <${TextField} label=${say("entrants.label")} as="textarea" rows="4" dir="ltr" ...${VERBATIM}
        ...${bind("entrants")} />
      <${Tick} label=${say("bracket.lower_wins")} ...${bind("lowerWins")} />
      <${Tick} label=${say("bracket.pauses")} ...${bind("pauses")} />
      <${Tick} label=${say("public.label")} ...${bind("isPublic")} />
      ${hasStrangers && html`<${Tick} label=${say("entrants.take_unknown")} ...${bind("takesStrangers")} />`}
    <//>`;
}

/** @param {{ state: BracketState }} props */
export function AddEntrant({ state: { bracket, title, standings } }) {
  const client = useClient();
  const [who, setWho] = useState(/** @type {Who | null} */ (null));
  const { values, bind } = useForm({ name: who?.name ?? "" });
  async function run() {
    if (!who) throw new Refusal("player.choose");
    if (standings.some(({ player }) => player === who.player)) throw new Refusal("entrant.entered");
    await client.call("bracket.register", {
      bracket,
      player: who.player,
      name: values.name || null,
    });
    return { text: say("saved") };
  }
  return html`
    <${Dialog} title=${say("entrant.add")}
      subject=${html`<${Named} id=${bracket} title=${title} />`}
      confirm=${say("entrant.confirm")} run=${run}
      causes=${{ closed: "entrant.too_late", too_large: "name.too_long" }}>
      <${PlayerField} label=${say("player")} value=${who} onChange=${setWho} />
      <${TextField} label=${say("entrant.name")} ...${bind("name")} />
    <//>`;
}

/** @param {{ state: BracketState, who: Who }} props */
export function RemoveEntrant({ state, who: { player, name } }) {
  const client = useClient();
  async function run() {
    await client.call("bracket.withdraw", { bracket: state.bracket, player });
    return { text: say("entrant.remove.done") };
  }
  return html`
    <${Dialog} title=${say("entrant.remove.title")} text=${say("entrant.remove.text")}
      subject=${subject(state, ["player", html`<${Named} id=${player} title=${name} />`])}
      confirm=${say("entrant.remove")} run=${run} causes=${{ closed: "entrant.sealed" }} />`;
}

/** @param {{ state: BracketState }} props */
export function Seal({ state }) {
  const client = useClient();
  /** @param {string} reason */
  async function run(reason) {
    const { phase } = await client.call("bracket.seal", { bracket: state.bracket, reason });
    return { text: say(phase === "cancelled" ? "call_off.done" : "seal.done") };
  }
  return html`
    <${Dialog} title=${say("seal.title")} subject=${subject(state, ["entrants", state.entrants])}
      text=${say("seal.text")} confirm=${say("seal")} weight="logged" run=${run} />`;
}

/**
 * It names the settlement that was shown, so it is refused if a correction has come between.
 * @param {{ state: BracketState }} props
 */
export function Settle({ state }) {
  const client = useClient();
  const { bracket, settlement: request } = state;
  const [ref, setRef] = useState("");
  const champion = html`<${UserText} text=${championOf(state) ?? say("none")} />`;
  /** @param {string} reason */
  async function run(reason) {
    await client.call("bracket.settle", { bracket, request, ref: ref || null, reason });
    return { text: say("settle.done") };
  }
  return html`
    <${Dialog} title=${say("settle.title")} subject=${subject(state, ["champion", champion])}
      text=${say("settle.text")} confirm=${say("settle")} weight="logged" run=${run}
      causes=${{ conflict: "settle.outdated" }}>
      <${TextField} label=${say("settle.ref")} value=${ref} onChange=${setRef} />
    <//>`;
}

/** @param {{ state: BracketState }} props */
export function CallOff({ state: { bracket, title } }) {
  const client = useClient();
  /** @param {string} reason */
  async function run(reason) {
    await client.call("bracket.cancel", { bracket, reason });
    return { text: say("call_off.done") };
  }
  return html`
    <${Dialog} title=${say("call_off.title")}
      subject=${html`<${Named} id=${bracket} title=${title} />`}
      text=${say("call_off.text")} confirm=${say("call_off")} weight="final" run=${run} />`;
}

/** @param {{ state: BracketState }} props */
export function DeleteBracket({ state: { bracket, title } }) {
  const client = useClient();
  /** @param {string} reason */
  async function run(reason) {
    await client.call("bracket.delete", { bracket, reason });
    return { text: say("bracket.delete.done") };
  }
  return html`
    <${Dialog} title=${say("bracket.delete.title")}
      subject=${html`<${Named} id=${bracket} title=${title} />`}
      text=${say("bracket.delete.text")} confirm=${say("bracket.delete")} weight="final" run=${run}
      causes=${{ conflict: "bracket.delete.unrated" }} onDone=${() => go(href(["brackets"]))} />`;
}

/**
 * @param {BracketState} state
 * @param {Fact} fact
 */
function subject({ bracket, title }, fact) {
  return html`<${Facts} of=${[["bracket", html`<${Named} id=${bracket} title=${title} />`], fact]} />`;
}

/**
 * The profile of each id, or undefined for one that nobody has used.
 * @param {Client} client
 * @param {string[]} ids
 */
async function profilesOf(client, ids) {
  const profiles = [];
  for (let start = 0; start < ids.length; start += LOOKUPS_AT_ONCE) {
    const batch = ids.slice(start, start + LOOKUPS_AT_ONCE);
    const calls = batch.map((player) => ifFound(client.call("player.get", { player })));
    profiles.push(...(await Promise.all(calls)));
  }
  return profiles;
}
