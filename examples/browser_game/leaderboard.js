import { byId, element } from "./dom.js";
import { friends, invitation } from "./friends.js";

/** @import { PendingWrite, RankwireError } from "rankwire" */
/** @import { Entry, SeasonInfo, Standing, Summaries } from "../../clients/js/src/types.js" */

// With its own copy of the client, the game saves scores even if it starts while the server is away.
const { Client } = await import("./client/rankwire.js").catch(() => import("rankwire"));
const SERVER = new URL("..", import.meta.resolve("rankwire"));
const board = "orbit";

const nameInput = /** @type {HTMLInputElement} */ (byId("name"));
nameInput.value ||= localStorage.getItem("orbit.name") ?? "";

let name = "";
let stopFriends = () => {};
let client = connect();
addEventListener("hashchange", watchFriends);

/** @param {number} score */
export async function submit(score) {
  if (name !== nameInput.value.trim()) {
    client.close(); // a player's name is in their token, so a new name takes a new client
    client = connect();
  }
  byId("refused").textContent = "";
  await client.call("submit", { board, score }).catch((error) => {
    if (!error.queued) showRefusal(score, error); // otherwise the outbox will send it
  });
}

/** No view names a season, so each moves on when the week turns. */
function connect() {
  showPending([]);
  name = nameInput.value.trim();
  localStorage.setItem("orbit.name", name);
  const client = new Client(SERVER, { guest: { name } });
  client.onPending(showPending);
  client.onOutcome(({ write, error }) => error && showRefusal(write.fields.score, error));
  client.watch("rank", { board }, showRank, showError);
  client.watch("top", { board, limit: 5 }, ({ entries }) => showList("top", entries), showError);
  client.watch("season", { board }, showWeek, showError);
  client.watch("history", { board, limit: 1 }, showChampion, showError);
  client.onStatus((status) => {
    document.querySelector("aside")?.classList.toggle("stale", status !== "connected");
    if (status === "reconnecting") notify("Reconnecting… Is `rankwire serve` running?");
    if (status === "connected") {
      notify("");
      watchFriends();
    }
  });
  return client;
}

/** It waits for a connection, which tells a guest their own id. */
function watchFriends() {
  const me = client.identity?.player;
  if (!me) return;
  byId("invite").setAttribute("href", invitation(me));
  stopFriends();
  const fields = { board, players: [me, ...friends()] };
  stopFriends = client.watch("subset", fields, (s) => showList("friends", s.entries), showError);
}

/** @param {readonly PendingWrite[]} pending */
function showPending(pending) {
  const scores = pending.map(({ fields }) => fields.score).join(", ");
  byId("pending").textContent = scores && `Saved, and waiting to be sent: ${scores}`;
}

/**
 * @param {unknown} score
 * @param {RankwireError} error
 */
function showRefusal(score, { code, message, unsure }) {
  const why = code === "closed" ? "its week is over" : message;
  byId("refused").textContent =
    `Your score of ${score} ${unsure ? "may" : "does"} not count: ${why}`;
}

/** @param {Standing} standing */
function showRank({ entry, total }) {
  byId("rank").textContent = entry ? `#${entry.rank} of ${total}` : "Unranked";
}

/**
 * Among friends, `position` counts only them, and `rank` everyone.
 * @param {string} id
 * @param {Entry[]} entries
 */
function showList(id, entries) {
  const rows = entries.map((entry) => {
    const place = element("span", `${entry.position ?? entry.rank}`);
    const row = element("li", place, nameOf(entry), element("b", `${entry.score}`));
    row.classList.toggle("mine", entry.player === client.identity?.player);
    return row;
  });
  byId(id).replaceChildren(...rows);
}

/** @param {SeasonInfo} week */
function showWeek({ ends_at }) {
  const end = new Date(ends_at).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  byId("week").textContent = `Until ${end}`;
}

/** @param {Summaries} history */
function showChampion({ seasons }) {
  const winner = seasons[0]?.entries[0];
  const parts = winner ? ["Last champion: ", nameOf(winner), `, with ${winner.score}`] : [];
  byId("champion").replaceChildren(...parts);
}

/** @param {Entry} entry */
function nameOf({ name, player }) {
  return element("bdi", name || `Guest ${player.slice(-4)}`);
}

/** @param {Error} error */
function showError(error) {
  notify(error.message);
}

/** @param {string} text */
function notify(text) {
  byId("notice").textContent = text;
}
