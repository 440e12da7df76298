// The client's `guest` option. tests/web/test_game.py has it with a browser's own storage.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../../clients/js/src/rankwire.js";
import { RANKWIRE_URL, until, world } from "./support.js";

const board = "arcade";

/** A device, whose storage is async as in React Native. */
function device(t) {
  const { connect } = world(t);
  const kept = new Map();
  const storage = {
    getItem: async (key) => kept.get(key) ?? null,
    setItem: async (key, value) => kept.set(key, value),
  };
  const open = (name, tenant = "lobby") =>
    connect({ token: undefined, guest: { name, storage }, tenant });
  return { kept, open, connect };
}

async function playerOf(client) {
  await client.connect();
  return client.identity.player;
}

async function play(client) {
  await client.call("submit", { board, score: 1 });
  return (await client.call("rank", { board })).entry;
}

test("a device is one player in each tenant, under the name last given", async (t) => {
  const { open } = device(t);
  const { player, name } = await play(open("Ada"));
  assert.equal(name, "Ada");
  assert.notEqual(await playerOf(open("Ada", "default")), player);
  const [again, renamed] = [await play(open()), await play(open("Countess"))];
  assert.deepEqual([again.player, again.name], [player, "Ada"]);
  assert.deepEqual([renamed.player, renamed.name], [player, "Countess"]);
});

test("a client keeps its guest with no storage, and when another tab overwrites it", async (t) => {
  const { open, connect } = device(t);
  const tabs = [open(), open(), connect({ token: undefined, guest: true, tenant: "lobby" })];
  const players = await Promise.all(tabs.map(playerOf));
  for (const tab of tabs) tab.cut();
  await until(() => tabs.every((tab) => tab.status === "reconnecting"));
  for (const tab of tabs) tab.mend();
  const entries = await Promise.all(tabs.map(play));
  assert.deepEqual(
    entries.map((entry) => entry.player),
    players,
  );
});

test("a guest whom the server has erased, or never knew, makes way for a new one", async (t) => {
  const { open, connect, kept } = device(t);
  const erased = await playerOf(open());
  await connect({ tenant: "lobby" }).call("player.erase", { player: erased });
  const second = await playerOf(open());
  for (const key of kept.keys()) kept.set(key, "of.another.server");
  const third = await playerOf(open());
  assert.equal(new Set([erased, second, third]).size, 3);
  assert.equal(await playerOf(open()), third);
});

test("any other refusal is told, and the guest is not lost", async (t) => {
  const { open } = device(t);
  const player = await playerOf(open());
  await assert.rejects(open("x".repeat(200)).connect(), { code: "bad_request", message: /name/ });
  await assert.rejects(open("Ada", "closed").connect(), { message: /auth.guest_tenants/ });
  assert.equal(await playerOf(open()), player);

  assert.throws(() => new Client(RANKWIRE_URL, { guest: true, token: "t" }), /not both/);
  for (const guest of ["Ada", 1, { nickname: "Ada" }]) {
    assert.throws(() => new Client(RANKWIRE_URL, { guest }), /{ name, storage }/);
  }
});
