// The JavaScript client, steered by lines of JSON. The other end is tests/support/runners.py.

import { createInterface } from "node:readline";
import WebSocket from "ws";
import { folderStorage } from "../../clients/js/src/node.js";
import { Client } from "../../clients/js/src/rankwire.js";

const clients = new Map();
const views = new Map();
const tokenWaiters = new Map();

const exactly = (_, value) => (typeof value === "bigint" ? String(value) : value);
const send = (to, value = null) =>
  process.stdout.write(`${JSON.stringify([to, value], exactly)}\n`);
const succeeded = (ok) => ({ ok });
const failed = ({ code, message, unsure, queued }) => ({
  error: { code, message, unsure, queued },
});

/** Kills the process at a set step: before the first update, after it, and so on. */
function mortal(storage, stepsLeft = 0) {
  const step = () => --stepsLeft || process.kill(process.pid, "SIGKILL");
  return {
    async update(name, change) {
      step();
      await storage.update(name, change);
      step();
    },
  };
}

function guestStorage(storage) {
  async function update(name, change) {
    let text;
    await storage.update(name, (old) => {
      text = change(old);
      return text;
    });
    return text || null;
  }
  return { getItem: (key) => update(key, String), setItem: (key, text) => update(key, () => text) };
}

const commands = {
  open({ name, url, ask, timeout, guest, outbox, ...options }) {
    if (ask !== undefined) {
      options.token = () =>
        new Promise((resolve, reject) => {
          tokenWaiters.set(name, (token) => (token === null ? reject("down") : resolve(token)));
          send(ask);
        });
    }
    const { folder, die_at, to, ...settings } = outbox ?? {};
    if (outbox) options.outbox = { storage: mortal(folderStorage(folder), die_at), ...settings };
    if (guest) options.guest = { name: guest, storage: guestStorage(folderStorage(folder)) };
    const client = new Client(url, { WebSocket, timeout: timeout * 1000, ...options });
    client.onOutcome(({ write: { fields }, answer, error }) => {
      send(to, { ...(error ? failed(error) : succeeded(answer)), fields });
    });
    clients.set(name, client);
  },
  token: ({ name, token }) => tokenWaiters.get(name)(token),
  async call({ name, op, each, to }) {
    const calls = each.map((fields) => clients.get(name).call(op, fields).then(succeeded, failed));
    send(to, await Promise.all(calls));
  },
  watch({ name, view, op, fields, to }) {
    const onData = (data) => send(to, succeeded(data));
    const onError = (error) => send(to, failed(error));
    views.set(view, clients.get(name).watch(op, fields, onData, onError));
  },
  pending({ name, to }) {
    const { pending } = clients.get(name);
    send(
      to,
      pending.map((write) => write.fields),
    );
  },
  stop: ({ view }) => views.get(view)(),
  close: ({ name, to }) => send(to, clients.get(name).close()),
};

function untag(_, value) {
  if (value?.$bigint) return BigInt(value.$bigint);
  return value?.$number ? Number(value.$number) : value;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [command, details] = JSON.parse(line, untag);
  commands[command](details);
}
for (const client of clients.values()) client.close();
