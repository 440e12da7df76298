// Compiled in a fresh project against the packed tarball. Each `@ts-expect-error` must be an error.

import { Client, type ConnectionStatus, RankwireError } from "rankwire";
import { type Live, RankwireProvider, useBracketDispute, useLive, useTop } from "rankwire/react";
import type { Entry, Page } from "rankwire/types";
import WebSocket from "ws";

const client = new Client("http://127.0.0.1:7400", { token: async () => "…", WebSocket });
export const inBrowser = new Client(location.origin, { WebSocket: window.WebSocket });
export const status: ConnectionStatus = client.status;

export const rank: number = (await client.call("submit", { board: "b", score: 2n ** 62n })).rank;
export const boards = (await client.call("boards")).boards.map(({ title }) => title.trim());
export const stop: () => void = client.watch("top", { board: "b" }, (page) => page satisfies Page);
export const isUnsure = (error: unknown) => error instanceof RankwireError && error.unsure;

// @ts-expect-error: no such op
client.call("tpo", {});
// @ts-expect-error: no such field
client.call("top", { bord: "b" });
// @ts-expect-error: a submit needs a score
client.call("submit", { board: "b" });
// @ts-expect-error: it needs fields
client.call("tournament.join");
// @ts-expect-error: a write cannot be watched
client.watch("submit", { score: 1 }, () => {});
// @ts-expect-error: an int64 score is a string
(await client.call("top", { board: "b" })).entries[0]?.score.toFixed();

function Top() {
  const top: Live<Page> = useTop({ board: "b" });
  const entry: Entry | null | undefined = useLive("rank", { board: "b" }).data?.entry;
  const dispute = useBracketDispute({ bracket: "cup" });
  // @ts-expect-error: there is no data while it loads
  top.data.total;
  // @ts-expect-error: a match's id is text
  dispute.run({ match: 1 });
  return (
    <button type="button" disabled={dispute.loading} onClick={() => dispute.run({ match: "W1-1" })}>
      {top.error?.message ?? entry?.rank}
    </button>
  );
}

export const app = (
  <RankwireProvider client={client}>
    <Top />
  </RankwireProvider>
);
