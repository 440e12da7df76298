"""A workload of players who submit over HTTP, with a client as minimal as the websocket's."""

import asyncio
import random
from functools import partial
from time import monotonic
from typing import cast
from urllib.parse import urlsplit

import httptools

from ._plan import SCORE_MAX, HttpPlayers
from ._senders import WorkloadRunner, open_all
from ._socket import player_token

_DRAIN_S = 15


class _Player(asyncio.Protocol):
    """Has one submit in flight on a connection that it keeps alive."""

    def __init__(self, runner: "HttpPlayerRunner", slot: int) -> None:
        self.is_waiting = False
        self._runner = runner
        self._slot = slot
        self._parser = httptools.HttpResponseParser(self)
        target, layout = runner.target, runner.layout
        self._board = layout.board(slot).encode()
        self._head = (
            f"POST /v1/submit HTTP/1.1\r\nHost: {urlsplit(target.url).netloc}\r\n"
            "User-Agent: rankwire-loadtest\r\nAccept: */*\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {player_token(target, layout.player(slot))}\r\n"
        ).encode()

    def submit(self) -> None:
        self.is_waiting, self._sent_s = True, monotonic()
        self._score = int(random.random() * SCORE_MAX)
        body = b'{"board":"%b","score":%d}' % (self._board, self._score)
        self.transport.write(b"%bContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        runner, self.is_waiting = self._runner, False
        if (status := self._parser.get_status_code()) == 200:
            runner.meter.count += 1
            runner.meter.latencies_s.append(monotonic() - self._sent_s)
            runner.acked.scores[self._slot] = self._score
            runner.acked.submits[self._slot] += 1
        else:
            runner.meter.errors[f"status {status}"] += 1
        if runner.is_running:
            self.submit()


class HttpPlayerRunner(WorkloadRunner[HttpPlayers]):
    is_running = False

    async def connect(self) -> None:
        self._players = await open_all(partial(self._open, self.slots[n]) for n in self.mine)

    async def _open(self, slot: int) -> _Player:
        url, loop = urlsplit(self.target.url), asyncio.get_running_loop()
        player = _Player(self, slot)
        await loop.create_connection(lambda: player, url.hostname or "", url.port or 80)
        return player

    async def run(self) -> None:
        self.is_running = True
        for player in self._players:
            player.submit()

    async def quiesce(self) -> None:
        self.is_running, deadline = False, monotonic() + _DRAIN_S
        for player in self._players:
            while player.is_waiting and monotonic() < deadline:
                await asyncio.sleep(0.01)
            if player.is_waiting:
                self.meter.errors["no_answer"] += 1
            player.transport.close()
