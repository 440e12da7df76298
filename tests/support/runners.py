"""Each client behind one interface, for tests/client/test_scenarios.py.

An outcome is `{"ok": answer}` or `{"error": {"code": ..., "unsure": ...}}`, in plain JSON.
"""

import asyncio
import json
import math
from itertools import count

import msgspec

from rankwire.client import Client
from rankwire.protocol import RankwireError, parse

from . import ROOT
from .node import node


def _ok(answer):
    return {"ok": json.loads(msgspec.json.encode(answer))}


def _failed(error):
    return {"error": {"code": error.code, "message": error.message, "unsure": error.unsure}}


class PythonRunner:
    async def __aenter__(self):
        self._clients, self._views = {}, {}
        return self

    async def __aexit__(self, *_):
        for client in self._clients.values():
            await client.close()
        await asyncio.gather(*self._views.values(), return_exceptions=True)

    def open(self, name, url, token, tenant, timeout_s):
        self._clients[name] = Client(url, token=token, tenant=tenant, timeout=timeout_s)

    def call(self, name, op, each_fields):
        async def call(fields):
            try:
                return _ok(await self._clients[name].call(parse({"op": op, **fields})))
            except RankwireError as error:
                return _failed(error)

        return asyncio.gather(*map(call, each_fields))

    def watch(self, name, view, op, fields, on_outcome):
        async def follow():
            try:
                async for answer in self._clients[name].watch(parse({"op": op, **fields})):
                    on_outcome(_ok(answer))
            except RankwireError as error:
                on_outcome(_failed(error))

        self._views[view] = asyncio.create_task(follow())

    def stop(self, view):
        self._views[view].cancel()

    async def close(self, name):
        await self._clients[name].close()


class NodeRunner:
    """Passes each command to tests/client/runner.js, as a line of JSON."""

    async def __aenter__(self):
        pipe = asyncio.subprocess.PIPE
        self._process = await asyncio.create_subprocess_exec(
            node(), ROOT / "tests/client/runner.js", stdin=pipe, stdout=pipe, limit=2**24
        )
        self._ids, self._listeners = count(), {}
        self._reader = asyncio.create_task(self._read())
        return self

    async def __aexit__(self, *_):
        """Node must end by itself: a closed client leaves no timer or socket."""
        self._process.stdin.close()
        try:
            assert await asyncio.wait_for(self._process.wait(), 8) == 0
        finally:
            if self._process.returncode is None:
                self._process.kill()
            await self._reader

    def open(self, name, url, token, tenant, timeout_s):
        options = {"tenant": tenant, "timeout": timeout_s * 1000}
        if callable(token):
            ask = self._listen(lambda _: self._send("token", name=name, token=token()))
            self._send("open", name=name, url=url, options=options, ask=ask)
        else:
            self._send("open", name=name, url=url, options=options | {"token": token})

    def call(self, name, op, each_fields):
        outcomes = asyncio.get_running_loop().create_future()
        self._send("call", name=name, op=op, each=each_fields, to=self._listen(outcomes.set_result))
        return outcomes

    def watch(self, name, view, op, fields, on_outcome):
        self._send("watch", name=name, view=view, op=op, fields=fields, to=self._listen(on_outcome))

    def stop(self, view):
        self._send("stop", view=view)

    async def close(self, name):
        self._send("close", name=name)

    def _listen(self, listener):
        self._listeners[number := next(self._ids)] = listener
        return number

    def _send(self, command, **details):
        self._process.stdin.write(json.dumps([command, _tagged(details)]).encode() + b"\n")

    async def _read(self):
        async for line in self._process.stdout:
            number, value = json.loads(line)
            self._listeners[number](value)


def _tagged(value):
    """Marks the numbers that JSON would not carry to JavaScript."""
    match value:
        case dict():
            return {key: _tagged(item) for key, item in value.items()}
        case list():
            return list(map(_tagged, value))
        case int() if abs(value) >= 2**53:
            return {"$bigint": str(value)}
        case float() if not math.isfinite(value):
            return {"$number": json.dumps(value)}
    return value
