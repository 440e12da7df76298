"""Workloads that send requests, either as fast as they are answered or on a schedule."""

import asyncio
import random
import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from time import monotonic
from typing import Any, Generic, TypeVar

from ._plan import SCORE_MAX, Layout, Senders, Target
from ._socket import Reply, Socket, decode_replies, encode, frame, player_token
from ._tally import AckedWrites, Meter

C = TypeVar("C")
T = TypeVar("T")

_CONNECTING_MAX = 100
_UNANSWERED_MAX = 20_000  # on one connection; past that, a request on a schedule is an error
_FRAME_REQUESTS = 256
_DRAIN_S = 15


async def open_all(openings: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    gate = asyncio.Semaphore(_CONNECTING_MAX)

    async def one(opening: Callable[[], Awaitable[T]]) -> T:
        async with gate:
            return await opening()

    return await asyncio.gather(*map(one, openings))


def part(whole: range, index: int, parts: int) -> range:
    return whole[len(whole) * index // parts : len(whole) * (index + 1) // parts]


async def on_schedule(rate: float, meter: Meter, send: Callable[[list[float]], None]) -> None:
    """Call `send` with the planned time of each request that is due, even if it is late."""
    started, sent = monotonic(), 0
    while True:
        now = monotonic()
        if (due := int((now - started) * rate) + 1) > sent:
            meter.late_s = max(meter.late_s, now - started - sent / rate)
            send([started + n / rate for n in range(sent, due)])
            sent = due
        await asyncio.sleep(max(0.001, started + sent / rate - monotonic()))


@dataclass
class WorkloadRunner(Generic[C]):
    """Runs one process's part of a workload. A worker calls these methods in the order shown."""

    workload: C
    target: Target
    layout: Layout
    slots: range  # of the whole workload
    mine: range  # the numbers of its connections
    acked: AckedWrites
    meter: Meter = field(default_factory=Meter)

    async def connect(self) -> None:
        raise NotImplementedError

    async def run(self) -> None:
        raise NotImplementedError

    async def quiesce(self) -> None:
        """Stop writing, and wait for what is unanswered."""

    async def check(self) -> None:
        """After all writing has stopped, add any problems to `acked.faults`."""


class Sender:
    """One connection."""

    def __init__(
        self,
        socket: Socket,
        workload: Senders,
        layout: Layout,
        slots: range,
        meter: Meter,
        acked: AckedWrites,
    ) -> None:
        self.socket = socket
        self.refilling = False  # each answer is followed by a new request
        self.unanswered: dict[int, tuple[float, int, int]] = {}  # when, slot (or -1), score
        self.layout = layout
        self.slots = slots
        self._workload = workload
        self._meter = meter
        self._acked = acked
        self._ops = cycle(random.sample(workload.mix, len(workload.mix)))
        self._key_prefix = secrets.token_hex(8)
        self._last_id = 0
        self._fenced = False
        socket.on_message, socket.on_lost = self._receive, self.give_up

    def compose(self, op: str, when: float) -> tuple[dict[str, Any], int, int]:
        """A request, and for a write its slot and score."""
        layout, slots = self.layout, self.slots
        slot = slots[int(random.random() * len(slots))]
        if op == "metric.record":
            value, player = int(random.random() * SCORE_MAX), layout.player(slot)
            return {"op": op, "metric": layout.name, "player": player, "value": value}, slot, value
        if op == "rating.match":
            return self._match(), -1, 0
        message: dict[str, Any] = {"op": op, "board": layout.board(slot)}
        if self._workload.role == "server" and op != "top":
            player = message["player"] = layout.player(slot)
            if self._workload.names:
                message["name"] = player.upper()
        if op != "submit":
            return message, -1, 0
        # On a board of equals, the writes too must mostly land among equals.
        score = message["score"] = int(random.random() * (2 if layout.equal_scores else SCORE_MAX))
        return message, slot, score

    def _match(self) -> dict[str, Any]:
        size, match = self._workload.team_size, f"{self._key_prefix}-{self._last_id}"
        players = list(map(self.layout.player, random.sample(self.slots, 2 * size)))
        result = {"teams": [players[:size], players[size:]], "ranks": [1, 2]}
        return {"op": "rating.match", "pool": self.layout.name, "match": match, **result}

    def send(self, intended: list[float]) -> None:
        unanswered, keys = self.unanswered, self._workload.keys
        if len(unanswered) > _UNANSWERED_MAX or self.socket.transport.is_closing():
            self._meter.errors["not_sent"] += len(intended)
            return
        ack = next(iter(unanswered), self._last_id + 1) - 1 if keys == "numbered" else 0
        messages = []
        for when in intended:
            message, slot, score = self.compose(next(self._ops), when)
            request_id = message["id"] = self._last_id = self._last_id + 1
            if keys == "numbered" and slot >= 0:
                message["seq"], message["ack"] = request_id, ack
            elif keys == "arbitrary" and slot >= 0:
                message["key"] = f"{self._key_prefix}-{request_id}"
            unanswered[request_id] = (when, slot, score)
            messages.append(message)
        if self._fenced:  # refused writes are counted, not retried
            self._fenced = False
            messages.insert(0, {"id": -1, "op": "resume"})
        if len(messages) == 1 or not self._workload.batched:
            payloads = list(map(encode, messages))
        else:
            starts = range(0, len(messages), _FRAME_REQUESTS)
            payloads = [encode(messages[start : start + _FRAME_REQUESTS]) for start in starts]
        self.socket.transport.write(b"".join(map(frame, payloads)))

    def _receive(self, payload: bytes) -> None:
        now, meter, acked = monotonic(), self._meter, self._acked
        decoded = decode_replies(payload)
        answered = 0
        for reply in [decoded] if isinstance(decoded, Reply) else decoded:
            if (sent := self.unanswered.pop(reply.id or 0, None)) is None:
                continue
            when, slot, score = sent
            answered += 1
            if reply.error is None:
                meter.count += 1
                meter.latencies_s.append(now - when)
                if slot >= 0:
                    acked.scores[slot] = score
                    acked.submits[slot] += 1
                continue
            meter.errors[reply.error.code] += 1
            self._fenced = self._workload.keys == "numbered"
            if reply.error.unsure:
                acked.unsure[slot] += 1
            if reply.error.retry and self.refilling:  # as a real client would, wait a little
                answered -= 1
                asyncio.get_running_loop().call_later(0.05, self._refill, 1)
        if answered:
            self._refill(answered)

    def _refill(self, count: int) -> None:
        if self.refilling:
            self.send([monotonic()] * count)

    def give_up(self) -> None:
        self._acked.unsure.update(slot for _, slot, _ in self.unanswered.values() if slot >= 0)
        if self.unanswered:
            self._meter.errors["no_answer"] += len(self.unanswered)
        self.unanswered.clear()

    async def finish(self) -> None:
        self.refilling = False
        deadline = monotonic() + _DRAIN_S
        while self.unanswered and monotonic() < deadline:
            await asyncio.sleep(0.01)
        self.give_up()
        self.socket.drop()


class SenderRunner(WorkloadRunner[Senders]):
    async def connect(self) -> None:
        owned = [part(self.slots, number, self.workload.connections) for number in self.mine]
        self._senders = await open_all(partial(self._open, slots) for slots in owned)

    async def _open(self, slots: range) -> Sender:
        workload, target = self.workload, self.target
        is_server = workload.role == "server"
        token = target.api_key if is_server else player_token(target, self.layout.player(slots[0]))
        socket = await Socket.open(target, token, secrets.token_hex(8))
        return Sender(socket, workload, self.layout, slots, self.meter, self.acked)

    async def run(self) -> None:
        workload, senders = self.workload, self._senders
        if workload.rate is None:
            for sender in senders:
                sender.refilling = True
                sender.send([monotonic()] * workload.in_flight)
            return
        turns = cycle(senders)

        def deal(intended: list[float]) -> None:
            for first in range(min(len(senders), len(intended))):
                next(turns).send(intended[first :: len(senders)])

        await on_schedule(workload.rate * len(senders) / workload.connections, self.meter, deal)

    async def quiesce(self) -> None:
        await asyncio.gather(*(sender.finish() for sender in self._senders))
