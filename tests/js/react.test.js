// Every hook, rendered by React under StrictMode, against a real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { JSDOM } from "jsdom";
import { createElement as h, StrictMode } from "react";
import { renderToString } from "react-dom/server";
import * as hooks from "../../clients/js/src/react/index.js";
import { until, world } from "./support.js";

globalThis.window = new JSDOM().window;
globalThis.document = window.document;
globalThis.navigator ??= window.navigator;
const { createRoot, hydrateRoot } = await import("react-dom/client");

const board = "arcade";
const provided = (client, child) =>
  h(StrictMode, null, h(hooks.RankwireProvider, { client }, child));

function Probe({ view, useHook, fields }) {
  view.now = useHook(fields && { ...fields }); // a new object in each render, as when inline
  view.all.push({ fields, ...view.now });
  return h("button", { type: "button", onClick: view.now.run });
}

function Total() {
  const { data, loading } = hooks.useLive("top", { board });
  return h("p", null, `${hooks.useStatus()}: ${loading ? "loading" : data.total}`);
}

/** `now` is what the hook gave last, and `all` what it has given in each render. */
async function mount(t, client, useHook, fields) {
  const logged = t.mock.method(console, "error");
  const container = document.createElement("div");
  const root = createRoot(container);
  const view = {
    all: [],
    show: (fields, from = client) =>
      root.render(provided(from, h(Probe, { view, useHook, fields }))),
    click: () => container.firstChild.click(),
    unmount: () => root.unmount(),
    sees: (holds) => until(() => view.now.data && holds(view.now.data)),
  };
  t.after(() => {
    root.unmount();
    assert.deepEqual(logged.mock.calls, [], "React has a complaint");
  });
  view.show(fields);
  await until(() => container.firstChild);
  return view;
}

function cast(t) {
  const { root, connect, token } = world(t);
  const submit = (player, score, where = { board }) =>
    root.call("submit", { ...where, player, score });
  return { root, submit, ada: connect({ token: token("ada") }), connect, token };
}

const players = ({ entries }) => entries.map((entry) => entry.player).join();
const flags = ({ loading, stale, error }) => [loading, stale, error?.code ?? null];

test("top, my rank, around and friends follow a board", async (t) => {
  const { ada, submit } = cast(t);
  const top = await mount(t, ada, hooks.useTop, { board, limit: 2 });
  const mine = await mount(t, ada, hooks.useRank, { board });
  const around = await mount(t, ada, hooks.useAround, { board, radius: 1 });
  const friends = await mount(t, ada, hooks.useSubset, { board, players: ["ada", "di"] });
  const send = await mount(t, ada, hooks.useSubmit, { board });
  await mine.sees(({ entry }) => entry === null);
  assert.equal((await send.now.run({ score: 5 })).rank, 1);
  await Promise.all([submit("bo", 6), submit("cy", 7), submit("di", 1)]);
  await top.sees((page) => players(page) === "cy,bo");
  await mine.sees(({ entry }) => entry?.rank === 3);
  await around.sees((page) => players(page) === "bo,ada,di");
  await friends.sees((page) => players(page) === "ada,di");
  assert.deepEqual(flags(top.all[0]), [true, false, null]);
  assert.deepEqual(flags(top.now), [false, false, null]);
});

test("season and history follow a roll", async (t) => {
  const { ada, root, submit } = cast(t);
  const where = { board: "seasonal" };
  const season = await mount(t, ada, hooks.useSeason, where);
  const history = await mount(t, ada, hooks.useHistory, where);
  await submit("bo", 1, where);
  await season.sees(({ season }) => season === "s1");
  await root.call("season.roll", { ...where, expected: "s1" });
  await season.sees(({ season }) => season === "s2");
  await history.sees(({ seasons }) => seasons.map(players).join() === "bo");
});

test("league and rating follow the player", async (t) => {
  const { ada, root, submit } = cast(t);
  const league = await mount(t, ada, hooks.useLeagueMe, { league: "ladder" });
  const rating = await mount(t, ada, hooks.useRatingGet, { pool: "duel" });
  await rating.sees(({ games }) => games === 0);
  const before = rating.now.data.rating;
  await submit("ada", 1, { league: "ladder" });
  await root.call("rating.match", {
    pool: "duel",
    match: 1,
    teams: [["ada"], ["bo"]],
    ranks: [1, 2],
  });
  await league.sees(({ division, zone }) => division === "silver" && zone === "promotion");
  await rating.sees(({ rating }) => rating > before);
});

test("a tournament is missing, then made, then joined with a click", async (t) => {
  const { ada, root } = cast(t);
  const cup = { tournament: "cup" };
  const status = await mount(t, ada, hooks.useTournamentStatus, cup);
  const join = await mount(t, ada, hooks.useTournamentJoin, cup);
  assert.equal(await join.now.run(), undefined);
  await until(() => status.now.error && join.now.error);
  assert.deepEqual(flags(status.now), [false, false, "not_found"]);
  assert.equal(join.now.error.code, "not_found");

  const times = { starts_at: new Date(0), ends_at: new Date("2200-01-01") };
  await root.call("tournament.create", { ...cup, ...times, board });
  status.now.retry();
  await status.sees(({ joined }) => !joined);
  join.all.length = 0;
  join.click();
  await status.sees(({ joined }) => joined);
  await join.sees(({ joined }) => joined);
  assert.deepEqual([join.all[0].loading, join.all[0].error, join.now.loading], [true, null, false]);
  assert.equal(status.now.error, null);
  join.now.reset();
  await until(() => join.now.data === undefined);
});

test("a player registers, checks in, plays and disputes", async (t) => {
  const { ada, root } = cast(t);
  const open = { bracket: "open" };
  const times = { check_in_opens_at: Date.now() - 1000, starts_at: new Date("2200-01-01") };
  await root.call("bracket.create", { ...open, ...times });
  const mine = await mount(t, ada, hooks.useBracketMine, open);
  const bracket = await mount(t, ada, hooks.useBracketGet, open);
  const register = await mount(t, ada, hooks.useBracketRegister, open);
  const withdraw = await mount(t, ada, hooks.useBracketWithdraw, open);
  const checkIn = await mount(t, ada, hooks.useBracketCheckIn, open);
  const dispute = await mount(t, ada, hooks.useBracketDispute, open);
  await checkIn.now.run();
  await until(() => checkIn.now.error);
  await register.now.run();
  await mine.sees(({ registered }) => registered);
  await withdraw.now.run();
  await mine.sees(({ registered }) => !registered);
  await register.now.run();
  await checkIn.now.run();
  await mine.sees(({ checked_in }) => checked_in);

  await root.call("bracket.register", { ...open, player: "bo" });
  await root.call("bracket.check_in", { ...open, player: "bo" });
  await root.call("bracket.seal", open);
  await mine.sees(({ opponent }) => opponent === "bo");
  const { match } = mine.now.data;
  await root.call("bracket.report", { ...open, match, winner: "bo" });
  await mine.sees(({ last }) => last?.result === "loss");
  await dispute.now.run({ match, reason: "lag" });
  await dispute.sees(({ reason }) => reason === "lag");
  await bracket.sees(({ phase }) => phase === "paused");
});

test("data is kept and marked stale while the connection is down", async (t) => {
  const { ada, submit } = cast(t);
  const top = await mount(t, ada, hooks.useTop, { board });
  const status = await mount(t, ada, () => ({ data: hooks.useStatus() }));
  await top.sees(({ total }) => total === 0);
  ada.cut();
  await status.sees((status) => status === "reconnecting");
  await submit("bo", 1);
  assert.deepEqual([top.now.data.total, ...flags(top.now)], [0, false, true, null]);
  ada.mend();
  await top.sees(({ total }) => total === 1);
  assert.deepEqual(flags(top.now), [false, false, null]);
  ada.close();
  await until(() => top.now.error);
  assert.deepEqual([top.now.data.total, ...flags(top.now)], [1, false, true, "unavailable"]);
});

test("new fields or a new client never show the old answer, and nothing leaks", async (t) => {
  const { ada, submit, connect, token } = cast(t);
  await Promise.all([submit("ada", 1), submit("ada", 2, { board: "maze" })]);
  const mine = await mount(t, ada, hooks.useRank, null);
  assert.deepEqual([ada.status, ...flags(mine.now)], ["idle", false, false, null]);
  mine.show({ board });
  await mine.sees(({ entry }) => entry.score === 1);
  const subscriptions = ada.sent("subscribe").length;
  await submit("bo", 9);
  await mine.sees(({ entry }) => entry.rank === 2);
  assert.equal(ada.sent("subscribe").length, subscriptions);

  mine.show({ board: "maze" });
  await mine.sees(({ entry }) => entry.score === 2);
  const scores = mine.all.filter(({ fields }) => fields?.board === "maze").map(({ data }) => data);
  assert.deepEqual(new Set(scores.map((data) => data?.entry.score)), new Set([undefined, 2]));
  mine.show({ board: Number.NaN });
  await until(() => mine.now.error?.code === "bad_request");
  const bo = connect({ token: token("bo") });
  mine.show({ board }, bo);
  await mine.sees(({ entry }) => entry.player === "bo");
  mine.unmount();
  for (const client of [ada, bo]) {
    await until(() => client.sent("subscribe").length === client.sent("unsubscribe").length);
  }
});

test("an action shows its latest run, for its present fields", async (t) => {
  const { ada, root } = cast(t);
  const send = await mount(t, ada, (fields) => hooks.useAction("submit", fields), { board });
  const runs = [send.now.run({ score: 1 }), send.now.run({ score: Number.NaN })];
  assert.equal((await Promise.all(runs))[0].score, 1);
  await until(() => send.now.error);
  assert.equal(send.now.data, undefined);

  ada.cut();
  const slow = send.now.run({ score: 2 });
  await until(() => send.now.loading);
  send.show({ board: "maze" });
  await until(() => !send.now.loading);
  ada.mend();
  await slow;
  assert.equal((await root.call("rank", { board, player: "ada" })).entry.submits, 2);
  assert.equal(send.now.data, undefined);
});

test("server rendering connects to nothing, and hydrates", async (t) => {
  const { ada } = cast(t);
  assert.throws(() => renderToString(h(Total)), /need a <RankwireProvider/);
  const container = document.createElement("div");
  container.innerHTML = renderToString(provided(ada, h(Total)));
  assert.deepEqual([container.textContent, ada.status], ["idle: loading", "idle"]);

  await ada.connect();
  const errors = [];
  const onRecoverableError = (error) => errors.push(error);
  const root = hydrateRoot(container, provided(ada, h(Total)), { onRecoverableError });
  await until(() => container.textContent === "connected: 0");
  root.unmount();
  assert.deepEqual(errors, []);
});

test("usePending follows the outbox", async (t) => {
  const { connect, token } = cast(t);
  let text = "";
  const storage = {
    update(_, change) {
      text = change(text);
    },
  };
  let signIn;
  const signedIn = new Promise((resolve) => {
    signIn = resolve;
  });
  const ada = connect({ token: () => signedIn, outbox: { storage, owner: "ada" } });
  const view = await mount(t, ada, () => ({ data: hooks.usePending() }));
  const submitted = ada.call("submit", { board, score: 5 });
  await view.sees((pending) => pending[0]?.fields.score === 5);
  signIn(token("ada"));
  await submitted;
  await view.sees((pending) => pending.length === 0);
});
