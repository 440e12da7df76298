"""A bare websocket client that shares no code with Rankwire, so that it tests the wire itself."""

import asyncio
import json
from collections import deque
from itertools import count

import msgpack
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed


class Wire:
    def __init__(self, socket):
        self.socket = socket
        self.binary = socket.subprotocol == "rankwire.v1.msgpack"
        self._unread = deque()
        self._ids = count(1)

    @classmethod
    async def open(cls, url, codec="json", **options):
        subprotocols = [f"rankwire.v1.{codec}"] if codec else None
        url = f"ws{url.removeprefix('http')}/ws"
        return cls(await connect(url, subprotocols=subprotocols, proxy=None, **options))

    async def send(self, message):
        await self.socket.send(msgpack.packb(message) if self.binary else json.dumps(message))

    async def receive(self, wanted=lambda message: True):
        """The first message that `wanted` accepts. The others are kept for later."""
        async with asyncio.timeout(10):
            while (found := next(filter(wanted, self._unread), None)) is None:
                frame = await self.socket.recv()
                assert isinstance(frame, bytes) == self.binary
                decoded = msgpack.unpackb(frame) if self.binary else json.loads(frame)
                self._unread += decoded if isinstance(decoded, list) else [decoded]
        self._unread.remove(found)
        return found

    async def request(self, op, **fields):
        request_id = next(self._ids)
        await self.send({"id": request_id, "op": op, **fields})
        return await self.receive(lambda message: message.get("id") == request_id)

    async def ok(self, op, **fields):
        reply = await self.request(op, **fields)
        assert "ok" in reply, reply
        return reply["ok"]

    async def error(self, op, **fields):
        reply = await self.request(op, **fields)
        assert "error" in reply, reply
        return reply["error"]

    async def push(self, view=None):
        return await self.receive(lambda m: "view" in m and view in (None, m["view"]))

    async def pushes(self):
        """Those that the server had sent before it answered one more request."""
        await self.ok("boards")
        found = [message for message in self._unread if "view" in message]
        self._unread = deque(message for message in self._unread if "view" not in message)
        return found

    async def close_code(self):
        try:
            while True:
                await self.receive()
        except ConnectionClosed as closed:
            return closed.rcvd and closed.rcvd.code
