// What is particular to the JavaScript client. The protocol is in tests/client/scenarios.toml.

import assert from "node:assert/strict";
import { test } from "node:test";
import { websocketUrl } from "../../clients/js/src/link.js";
import { explain } from "../../clients/js/src/queue.js";
import { Client, RankwireError } from "../../clients/js/src/rankwire.js";
import { RANKWIRE_API_KEY, RANKWIRE_URL, until, world } from "./support.js";

const board = "arcade";
const fill = (client, count) =>
  Promise.all(
    Array.from({ length: count }, (_, n) => client.call("submit", { board, player: n, score: n })),
  );

test("URLs keep their prefix, and bad settings are named", () => {
  assert.equal(websocketUrl("https://a.example/ranks/#x"), "wss://a.example/ranks/ws");
  assert.equal(websocketUrl(new URL("ws://[::1]:81/ws?a=1")), "ws://[::1]:81/ws?a=1");
  for (const url of ["ftp://a", "a.example", "http://", "http://a:b", "/ws", undefined]) {
    assert.throws(() => new Client(url), { code: "bad_request", message: /is not a URL/ });
  }
  assert.throws(() => new Client(RANKWIRE_URL, { tokn: "" }), /no option `tokn`/);
  assert.throws(() => new Client(RANKWIRE_URL, { timeout: "5s" }), /milliseconds/);
  assert.throws(
    () => new Client(RANKWIRE_URL, "secret"),
    ({ message }) => message.startsWith("the options are"),
  );
});

test("with no WebSocket, the error says where to get one", async (t) => {
  const { WebSocket } = globalThis;
  globalThis.WebSocket = undefined;
  t.after(() => Object.assign(globalThis, { WebSocket }));
  await assert.rejects(new Client(RANKWIRE_URL).call("boards"), /import WebSocket from "ws"/);
});

test("status and identity follow the connection", async (t) => {
  const { connect, token, tenant } = world(t);
  const client = connect({ token: token("ada") });
  const seen = [];
  client.onStatus((status) => seen.push(status));
  client.onStatus(() => seen.push("a listener that was stopped"))();
  assert.deepEqual([client.status, client.identity, client.wire.sockets], ["idle", null, []]);
  await Promise.all([client.connect(), client.connect()]);
  assert.deepEqual(client.identity, { role: "player", player: "ada", tenant });
  client.cut();
  await until(() => client.wire.sockets.length > 2);
  client.mend();
  await client.call("boards");
  client.close();
  client.close();
  assert.deepEqual(seen, ["connecting", "connected", "reconnecting", "connected", "closed"]);
});

test("a connect that fails says why, and leaves the client ready to try again", async (t) => {
  const { root, connect } = world(t);
  root.cut();
  await assert.rejects(root.connect(), { code: "unavailable", message: /cannot connect/ });
  assert.equal(root.status, "idle");
  root.mend();
  await root.connect();

  const tokens = [RANKWIRE_API_KEY, "wrong"];
  const client = connect({ token: () => tokens.pop() });
  await assert.rejects(client.connect(), { name: "RankwireError", code: "unauthenticated" });
  await client.connect();
});

test("a token function that fails is asked again, unless it says not to", async (t) => {
  const { connect } = world(t);
  const turns = [() => RANKWIRE_API_KEY, () => new Promise(() => {}), () => Promise.reject("down")];
  const pages = [];
  connect({ token: () => turns.pop()(), timeout: 1000 }).watch("top", { board }, (page) =>
    pages.push(page),
  );
  await until(() => pages.length);

  const signedOut = new RankwireError("unauthenticated", "signed out");
  await assert.rejects(
    connect({ token: () => Promise.reject(signedOut) }).call("boards"),
    signedOut,
  );
});

test("a write that is given up still says when to retry", () => {
  const refusal = new RankwireError("rate_limited", "too fast", { retry_after_ms: 900 });
  const { code, retry, retry_after_ms, unsure } = explain({ writes: true }, refusal);
  assert.deepEqual([code, retry, retry_after_ms, unsure], ["rate_limited", true, 900, false]);
});

test("nothing is quietly changed on its way to JSON", async (t) => {
  const { root } = world(t);
  const circle = {};
  circle.next = circle;
  const submit = (metadata) => root.call("submit", { board, player: "ada", score: 1, metadata });
  for (const [value, message] of [
    [Number.NaN, /`metadata.a` is NaN/],
    [[1, undefined], /`metadata.a.1` is of type Undefined/],
    [new Map([[1, 2]]), /of type Map/],
    [new Uint8Array(1), /of type Uint8Array/],
    [() => 1, /of type Function/],
    [new Date("never"), /invalid Date/],
    [circle, /circular/],
    ["\ud800", /surrogate/],
  ]) {
    await assert.rejects(submit({ a: value }), { code: "bad_request", message });
  }
  await assert.rejects(root.call("top", "arcade"), /fields are an object/);
  await assert.rejects(root.call("submit", { board, score: 1, seq: 1 }), /sets `seq` itself/);
  await assert.rejects(root.call("resume"), /sends resume itself/);

  const metadata = { at: new Date(0), absent: undefined, laps: [1n] };
  const written = submit(metadata);
  metadata.laps.push("too late");
  await written;
  const { entry } = await root.call("rank", { board, player: "ada" });
  assert.deepEqual(entry.metadata, { at: "1970-01-01T00:00:00.000Z", laps: [1] });
});

test("calls made together share frames, and acknowledge what is done", async (t) => {
  const { root } = world(t);
  await fill(root, 50);
  await fill(root, 2);
  assert.deepEqual(
    root.wire.frames.map((frame) => frame.length),
    [1, 50, 2],
  );
  const { seq, ack } = root.sent("submit").at(-1);
  assert.deepEqual({ seq, ack }, { seq: 52, ack: 50 });
});

test("a listener that throws, or changes its data, harms nobody", async (t) => {
  const { root } = world(t);
  const logged = t.mock.method(console, "error", () => {});
  let players;
  let other;
  root.onStatus(() => assert.fail("from a status listener"));
  await fill(root, 20);
  root.watch("top", { board }, ({ entries }) => {
    players = entries.map((entry) => entry.player).join();
    entries.reverse()[0].player = "spoilt";
    throw new Error("from a view");
  });
  root.watch("top", { board }, (page) => {
    other = page;
  });
  await until(() => other);
  await root.call("submit", { board, player: "ada", score: 99 });
  await until(() => other.total === 21);
  assert.equal(players, "ada,19,18,17,16,15,14,13,12,11");
  assert.ok(root.wire.received.some((message) => message.keep));
  assert.equal(logged.mock.callCount(), 4);
  assert.equal(root.wire.sockets.length, 1);
  root.close();
});

test("a view that is stopped at any moment is silent, and unsubscribed", async (t) => {
  const { root } = world(t);
  const heard = [];
  const hear = (value) => heard.push(value);
  root.watch("top", { board, limit: Number.NaN }, hear, hear)();
  root.watch("top", { board }, hear, hear)();
  await root.connect();
  root.watch("top", { board }, hear, hear)();
  let calls = 0;
  const stop = root.watch("top", { board }, () => {
    calls++;
    stop();
    stop();
  });
  await until(() => calls);
  await fill(root, 3);
  await root.call("top", { board });
  assert.deepEqual([heard, calls], [[], 1]);
  assert.deepEqual([root.sent("subscribe").length, root.sent("unsubscribe").length], [2, 2]);
  assert.ok(!root.wire.received.some((message) => message.error || message.view));
});

test("closing fails what waits, and says what is known of each write", async (t) => {
  const { root } = world(t);
  await root.connect();
  root.wire.sockets[0].pause();
  const sent = root.call("submit", { board, player: "ada", score: 1 });
  await until(() => root.sent("submit").length);
  const unsent = root.call("submit", { board, player: "ada", score: 2 });
  root.close();
  await assert.rejects(sent, { unsure: true, retry: false, message: /may or may not/ });
  await assert.rejects(unsent, { unsure: false, message: /was not applied/ });
  const error = await new Promise((resolve) => root.watch("top", { board }, assert.fail, resolve));
  assert.match(error.message, /has been closed/);
});

test("a quiet link is kept, and a dead one replaced", async (t) => {
  const { root, connect } = world(t);
  const client = connect({ timeout: 1000 });
  const totals = [];
  client.watch("top", { board }, (page) => totals.push(page.total));
  await until(() => client.wire.received.filter((message) => message.id === 0).length === 2);
  assert.equal(client.wire.sockets.length, 1);

  client.wire.sockets[0].pause();
  await assert.rejects(client.call("increment", { board, player: "ada", delta: 1 }), {
    message: "no answer in 1000 ms (the write may or may not have been applied)",
    unsure: true,
  });
  await until(() => totals.length === 2);
  assert.deepEqual([totals, client.wire.sockets.length], [[0, 1], 2]);
  assert.equal((await root.call("rank", { board, player: "ada" })).entry.score, 1);
});
