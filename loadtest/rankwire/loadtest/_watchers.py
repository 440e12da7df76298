"""Workloads that subscribe: watchers of a view, and players in a reconnect storm."""

import asyncio
from functools import partial
from itertools import cycle
from time import monotonic
from typing import Any

import msgpack
import msgspec

from ._plan import SCORE_MAX, LoadTestError, ReconnectStorm, Senders, Watchers
from ._senders import Sender, WorkloadRunner, on_schedule, open_all
from ._socket import Socket, player_token
from ._tally import Meter

_CONVERGE_S = 15
_STORM_TIMEOUT_S = 60


class _Entry(msgspec.Struct, gc=False):
    subscore: int


class _Data(msgspec.Struct, gc=False):
    entry: _Entry | None = None
    entries: list[_Entry] = []


class _Push(msgspec.Struct, gc=False):
    data: _Data | None = None


_decode_push = msgspec.msgpack.Decoder(_Push).decode


class _Probe(Sender):
    """Writes to each watched record in turn. The subscore holds the planned time of the write."""

    def aim(self, at_the_top: bool) -> None:
        self._turns = cycle(self.slots)
        self._at_the_top = at_the_top

    def compose(self, op: str, when: float) -> tuple[dict[str, Any], int, int]:
        slot, layout = next(self._turns), self.layout
        score = SCORE_MAX if self._at_the_top else layout.first_score(slot)
        message = {"op": op, "board": layout.board(slot), "player": layout.player(slot)}
        return message | {"score": score, "subscore": round(when * 1e6)}, slot, score


class _Watcher:
    __slots__ = ("question", "shown", "socket", "stamp_us")

    def __init__(self, socket: Socket, question: dict[str, Any]) -> None:
        self.socket = socket
        self.question = question
        self.shown = b""
        self.stamp_us = 0


class WatcherRunner(WorkloadRunner[Watchers]):
    """Counts pushes.

    A push's latency is the age of the oldest probe that first appears in it, so it includes the
    time that the server waits to combine changes.
    """

    async def connect(self) -> None:
        workload = self.workload
        self._probe: _Probe | None = None
        # Between two probes of the same view:
        self._period_s = (
            1 if workload.view == "top" else workload.connections
        ) / workload.probe_rate
        self._started_s = float("inf")
        self._last_push = b""
        self._last_stamp_us = 0
        self._watchers = await open_all(partial(self._open, number) for number in self.mine)
        if 0 in self.mine and workload.probes:
            socket = await Socket.open(self.target, self.target.api_key)
            as_server = Senders("probes", "server", 1)
            self._probe = _Probe(socket, as_server, self.layout, self.slots, Meter(), self.acked)
            self._probe.aim(at_the_top=self.workload.view == "top")

    async def _open(self, number: int) -> _Watcher:
        slot = self.slots[0 if self.workload.view == "top" else number]
        player = self.layout.player(slot)
        token = None if self.workload.view == "top" else player_token(self.target, player)
        watcher = _Watcher(
            await Socket.open(self.target, token), {"board": self.layout.board(slot)}
        )
        watcher.socket.on_message = partial(self._receive, watcher)
        watcher.socket.on_lost = lambda: self.meter.errors.update(["disconnected"])
        answer = await watcher.socket.request(
            op="subscribe", to=self.workload.view, **watcher.question
        )
        watcher.shown = watcher.shown or msgpack.packb(answer)
        return watcher

    def _receive(self, watcher: _Watcher, payload: bytes) -> None:
        if payload != self._last_push:  # spectators all get the same bytes
            if (data := _decode_push(payload).data) is None:
                self.meter.errors["view_ended"] += 1
                return
            entries = [data.entry] if data.entry else data.entries
            self._last_push = payload
            self._last_stamp_us = max([entry.subscore for entry in entries], default=0)
        self.meter.count += 1
        watcher.shown = self._last_push
        # Stamps from before the start are left over from an earlier run on these boards.
        if self._last_stamp_us > max(watcher.stamp_us, 1e6 * self._started_s):
            if watcher.stamp_us:
                written_s = min(self._last_stamp_us / 1e6, watcher.stamp_us / 1e6 + self._period_s)
            else:
                written_s = self._last_stamp_us / 1e6
            self.meter.latencies_s.append(monotonic() - written_s)
            watcher.stamp_us = self._last_stamp_us

    async def run(self) -> None:
        self._started_s = monotonic()
        if self._probe is not None:
            await on_schedule(self.workload.probe_rate, self.meter, self._probe.send)

    async def quiesce(self) -> None:
        if self._probe is not None:
            await self._probe.finish()

    async def check(self) -> None:
        """Now that all writing has stopped, each watcher's last push must equal a fresh read."""
        deadline = monotonic() + _CONVERGE_S

        async def converges(watcher: _Watcher) -> bool:
            fresh = await watcher.socket.request(op=self.workload.view, **watcher.question)
            while msgpack.unpackb(watcher.shown)["data"] != fresh:
                if monotonic() > deadline:
                    return False
                await asyncio.sleep(0.05)
            return True

        live = [each for each in self._watchers if not each.socket.transport.is_closing()]
        if stale := (await open_all(partial(converges, each) for each in live)).count(False):
            self.acked.faults.append(f"{stale:,} views ended on a state that a read does not give")
        for watcher in self._watchers:
            watcher.socket.drop()


class StormRunner(WorkloadRunner[ReconnectStorm]):
    """Measures the time from the start of a storm to the first answer of each player's view."""

    async def connect(self) -> None:
        target, layout, slots, mine = self.target, self.layout, self.slots, self.mine
        self._players = [
            (layout.board(slots[n]), player_token(target, layout.player(slots[n]))) for n in mine
        ]
        self._sockets: list[Socket] = []
        await open_all(partial(self._join, *player) for player in self._players)

    async def _join(self, board: str, token: str) -> None:
        socket = await Socket.open(self.target, token)
        self._sockets.append(socket)
        await socket.request(op="subscribe", to="rank", board=board)

    async def run(self) -> None:
        while True:
            await self.quiesce()
            started = monotonic()
            await asyncio.gather(*(self._rejoin(started, *player) for player in self._players))

    async def _rejoin(self, started: float, board: str, token: str) -> None:
        try:
            async with asyncio.timeout(_STORM_TIMEOUT_S):
                await self._join(board, token)
        except (LoadTestError, TimeoutError):
            self.meter.errors["not_connected"] += 1
        else:
            self.meter.count += 1
            self.meter.latencies_s.append(monotonic() - started)

    async def quiesce(self) -> None:
        while self._sockets:
            self._sockets.pop().drop()
