"""A TCP relay on loopback, as the stretch of network that a test can break."""

import asyncio
from contextlib import suppress


class Relay:
    def __init__(self, target, server_begins=False):
        self.server_begins = server_begins  # as in MySQL's protocol
        self.target = target  # gives the port, when a connection comes
        self.is_cut = lambda first_bytes: False  # then nothing passes, and nothing is closed
        self.is_down = False  # then new connections are closed at once
        self.lose_reply_to = self.stall_within = self.slow_down = None  # bytes in a request
        self.stalled, self.go_on = asyncio.Event(), asyncio.Event()
        self.replies_lost = self.connections_made = self.connections_refused = 0
        self.overheard = None  # a bytearray, to keep all that passes
        self._tasks = set()

    @classmethod
    def before(cls, database):
        return cls(lambda: database.port, server_begins=database.kind in ("mysql", "mariadb"))

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self.drop_connections()

    async def drop_connections(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, client_reader, client_writer):
        if self.is_down:
            self.connections_refused += 1
            client_writer.close()
            return
        self._tasks.add(task := asyncio.current_task())
        self.connections_made += 1
        writers, pumps = [client_writer], []
        with suppress(OSError, asyncio.CancelledError):
            first = b"" if self.server_begins else await client_reader.read(2**20)
            await self._while_cut(first)
            reader, writer = await asyncio.open_connection("127.0.0.1", self.target())
            writers.append(writer)
            fate = {}
            pumps = [
                asyncio.create_task(self._requests(first, client_reader, writer, fate)),
                asyncio.create_task(self._replies(first, reader, client_writer, fate)),
            ]
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for each in pumps:
            each.cancel()
        for each in writers:
            each.close()
        with suppress(asyncio.CancelledError):
            await asyncio.gather(*pumps, return_exceptions=True)
        self._tasks.discard(task)

    async def _requests(self, first, reader, writer, fate):
        data = await reader.read(2**20) if self.server_begins else first
        while data:
            if self.lose_reply_to is not None and self.lose_reply_to in data:
                self.lose_reply_to, fate["lost"] = None, True
            if self.slow_down and self.slow_down in data:
                await asyncio.sleep(0.3)
            if self.stall_within and self.stall_within in data:
                # PostgreSQL has then run the statement, and waits for the word to commit it.
                writer.write(data[:-5])
                self.stall_within, data = None, data[-5:]
                self.stalled.set()
                await self.go_on.wait()
            self._pass_on(data, writer)
            data = await reader.read(2**20)
            await self._while_cut(first)

    async def _replies(self, first, reader, writer, fate):
        while data := await reader.read(2**20):
            if fate.get("lost"):
                self.replies_lost += 1
                return
            await self._while_cut(first)
            self._pass_on(data, writer)
        await self._while_cut(first)

    def _pass_on(self, data, writer):
        if self.overheard is not None:
            self.overheard += data
        writer.write(data)

    async def _while_cut(self, first):
        while self.is_cut(first):
            await asyncio.sleep(0.01)
