// The inside of <rankwire-board>: its styles, its socket, and the view that its attributes ask for.

import { Client } from "../../js/rankwire.js";
import { serverUrl } from "../router.js";
import { html } from "../ui/html.js";
import { ClientContext } from "../ui/live.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { BracketEmbed } from "./bracket.js";
import { Frame, FrameContext } from "./frame.js";
import { limitOf } from "./limit.js";
import { BoardEmbed, LeagueEmbed, MetricEmbed, TournamentEmbed } from "./rankings.js";

const STYLES = ["base.css", "ranking.css", "bracket.css", "embed.css"];
/** The first of these attributes that is set decides the view. */
const VIEWS = {
  bracket: BracketEmbed,
  metric: MetricEmbed,
  tournament: TournamentEmbed,
  league: LeagueEmbed,
  board: BoardEmbed,
};
const NO_SUBJECT = {
  code: "bad_request",
  message: "name a board, tournament, league, metric or bracket",
};

/** @type {Map<string, { client: Client, users: number }>} by tenant and token */
const clients = new Map();

/** @param {{ options: Record<string, string>, isSilent: boolean }} props */
export function Embed({ options, isSilent }) {
  const { tenant, token, heading, limit } = options;
  const client = useSharedClient(tenant, token);
  const [stylesDue, setStylesDue] = useState(STYLES.length);
  const count = () => setStylesDue((due) => due - 1);
  const styles = STYLES.map((name) => {
    const href = new URL(`../${name}`, import.meta.url).href;
    return html`<link rel="stylesheet" href=${href} onLoad=${count} onError=${count} />`;
  });

  const [subject, View] = Object.entries(VIEWS).find(([name]) => options[name]) ?? [];
  const view = View
    ? html`<${View} options=${options} limit=${limitOf(limit)} />`
    : html`<${Frame} lives=${[{ error: NO_SUBJECT }]} />`;
  const name = subject ? options[subject] : "Rankwire";
  return html`
    ${styles}
    <${ClientContext.Provider} value=${client}>
      <${FrameContext.Provider} value=${{ name, heading, isSilent, isStyled: stylesDue <= 0 }}>
        ${client && view}
      <//>
    <//>`;
}

/**
 * Elements with the same rights share a socket, which closes when the last of them has gone.
 * @param {string | undefined} tenant
 * @param {string | undefined} token
 */
function useSharedClient(tenant, token) {
  const key = JSON.stringify([tenant, token]);
  const [held, hold] = useState(/** @type {{ key: string, client: Client } | null} */ (null));
  useLayoutEffect(() => {
    const shared = clients.get(key) ?? {
      client: new Client(serverUrl(), { tenant, token, outbox: false }),
      users: 0,
    };
    clients.set(key, shared);
    shared.users++;
    hold({ key, client: shared.client });
    return () => {
      if (--shared.users > 0) return;
      clients.delete(key);
      shared.client.close();
    };
  }, [key]);
  return held?.key === key ? held.client : null;
}
