"""The Python client, steered by lines of JSON. The other end is tests/support/runners.py."""

import asyncio
import json
import os
import signal
import sys

import msgspec

from rankwire.client import Client, Outbox, RankwireError
from rankwire.client._storage import FolderStorage
from rankwire.protocol import parse

clients, views, token_waiters, tasks = {}, {}, {}, set()


def send(to, value=None):
    print(msgspec.json.encode([to, value]).decode(), flush=True)


def failed(error):
    return {
        "error": {name: getattr(error, name) for name in ("code", "message", "unsure", "queued")}
    }


class MortalStorage(FolderStorage):
    """Kills the process at a set step: before the first update, after it, and so on."""

    def __init__(self, folder, die_at):
        super().__init__(folder)
        self.steps_left = die_at

    def update(self, name, change):
        self.step()
        super().update(name, change)
        self.step()

    def step(self):
        self.steps_left -= 1
        if not self.steps_left:
            os.kill(os.getpid(), signal.SIGKILL)


def make_outbox(folder, to, die_at=0, **options):
    def on_outcome(outcome):
        told = failed(outcome.error) if outcome.error else {"ok": outcome.answer}
        send(to, told | {"fields": outcome.write.fields})

    return Outbox(MortalStorage(folder, die_at), on_outcome=on_outcome, **options)


async def open_(name, url, ask=None, outbox=None, **options):
    async def get_token():
        token_waiters[name] = asyncio.get_running_loop().create_future()
        send(ask)
        if (token := await token_waiters[name]) is None:
            raise OSError("the login service is down")
        return token

    options = {"token": get_token} | options
    client = clients[name] = Client(url, outbox=outbox and make_outbox(**outbox), **options)
    if outbox and ask is None:
        await client.pending()


async def token(name, token):
    if not token_waiters[name].done():
        token_waiters[name].set_result(token)


async def call(name, op, each, to):
    async def one(fields):
        try:
            return {"ok": await clients[name].call(parse({"op": op, **fields}))}
        except RankwireError as error:
            return failed(error)

    send(to, await asyncio.gather(*map(one, each)))


async def watch(name, view, op, fields, to):
    views[view] = asyncio.current_task()
    try:
        async for answer in clients[name].watch(parse({"op": op, **fields})):
            send(to, {"ok": answer})
    except RankwireError as error:
        send(to, failed(error))


async def pending(name, to):
    send(to, [write.fields for write in await clients[name].pending()])


async def stop(view):
    views[view].cancel()


async def close(name, to):
    await clients[name].close()
    send(to)


def untag(value):
    if "$bigint" in value:
        return int(value["$bigint"])
    return float(value["$number"]) if "$number" in value else value


async def main():
    commands = {
        each.__name__.rstrip("_"): each
        for each in (open_, token, call, watch, pending, stop, close)
    }
    while line := await asyncio.to_thread(sys.stdin.readline):
        command, details = json.loads(line, object_hook=untag)
        tasks.add(asyncio.create_task(commands[command](**details)))
    for client in clients.values():
        await client.close()


asyncio.run(main())
