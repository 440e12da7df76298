"""Holds the requests that have no final answer yet, and decides when each may be sent.

Every write has a number, `seq`, that the server remembers. So sending a write again is always safe.

Writes also keep their order. After the server tells one write to retry, it refuses all later ones.
The queue then waits for their answers, backs off, sends `resume`, and sends them again from the
first. Reads of the same target wait too, unless the store is failing. That can last a long time,
and the server still answers reads meanwhile.
"""

import asyncio
import random
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from rankwire.protocol import Codec, RankwireError, Terms, cause_of, from_problem, to_problem

C = TypeVar("C")

_BACKOFF_FIRST_S = 0.05
_BACKOFF_MAX_S = 5
_FRAME_OVERHEAD_BYTES = 8
_TARGET_FIELDS = ("tournament", "league", "metric", "bracket", "pool", "board")


def backoff_s(failures: int) -> float:
    """Return a wait that doubles with each failure.

    It is partly random, so that clients that failed together do not return together.
    """
    return random.uniform(0.5, 1) * min(_BACKOFF_MAX_S, _BACKOFF_FIRST_S * 2.0 ** min(failures, 20))


def target_of(message: dict[str, Any]) -> str:
    """Name the board or other thing on which requests keep their order."""
    return repr(next(filter(None, map(message.get, _TARGET_FIELDS)), None))


class Calls(Protocol[C]):
    """Where a client puts its calls: the queue, or an outbox in front of it."""

    def add(self, message: dict[str, Any], done: Callable[[Any], None], *, writes: bool) -> C: ...

    def abandon(self, call: C, /) -> None: ...

    def give_up(self, call: C, cause: RankwireError, /) -> None: ...

    def disconnected(self, error: RankwireError) -> None: ...

    def fail_all(self, error: RankwireError) -> None: ...


@dataclass(slots=True, eq=False)
class Pending:
    id: int
    message: dict[str, Any]
    writes: bool
    done: Callable[[Any], None]  # gets the undecoded answer or a RankwireError, once
    local: bool = False  # means nothing on another connection, so it is dropped with this one
    times: Callable[[], dict[str, int]] | None = None  # more fields, as of the moment of sending
    sent: bool = False  # and not answered
    unsure: bool = False  # may have been applied
    abandoned: bool = False
    failures: int = 0
    last_error: RankwireError | None = None

    @property
    def target(self) -> str:
        return target_of(self.message)

    def explain(self, error: RankwireError) -> RankwireError:
        return with_outcome(error, self.writes, self.sent or self.unsure)


class Queue:
    def __init__(self, codec: Codec) -> None:
        self.sendable = asyncio.Event()
        self._codec = codec
        self._ids = count(1)
        self._pending: OrderedDict[int, Pending] = OrderedDict()
        self._ready: deque[Pending] = deque()
        self._in_flight = 0
        self._writes_in_flight = 0
        self._waiting = 0  # those in flight that wait for another node, and so do not count
        self._halt: Pending | None = None  # the refusal that has stopped writes
        self._stalled: dict[str, int] = {}  # by target, the first write that reads wait for
        self._resumption: asyncio.TimerHandle | None = None

    def add(
        self,
        message: dict[str, Any],
        done: Callable[[Any], None],
        *,
        writes: bool = False,
        local: bool = False,
    ) -> Pending:
        pending = Pending(next(self._ids), message, writes, done, local)
        message["id"] = pending.id
        if writes:
            message["seq"] = pending.id
        self._pending[pending.id] = pending
        self._make_ready(pending)
        return pending

    def abandon(self, pending: Pending) -> None:
        """Note that nobody waits for this request.

        If it was sent, it counts until it is answered.
        """
        pending.abandoned = True
        if not pending.sent:
            self._pending.pop(pending.id, None)

    def give_up(self, pending: Pending, cause: RankwireError) -> None:
        """Fail a request with its last error, or else with `cause`."""
        pending.done(pending.explain(pending.last_error or cause))
        self.abandon(pending)

    def take_frame(self, terms: Terms) -> list[bytes]:
        """Encode and return as many requests as may be sent now in one frame."""
        frame: list[bytes] = []
        room_bytes = terms.frame_bytes - _FRAME_OVERHEAD_BYTES
        room = min(terms.frame_requests, terms.in_flight + self._waiting - self._in_flight)
        ack = next(iter(self._pending), 1) - 1
        while self._ready and len(frame) < room:
            pending = self._ready[0]
            if self._is_due(pending) and (encoded := self._encode(pending, ack, terms)):
                if len(encoded) >= room_bytes:
                    break
                room_bytes -= len(encoded) + 1
                frame.append(encoded)
                pending.sent = True
                self._in_flight += 1
                self._writes_in_flight += pending.writes
            self._ready.popleft()
        return frame

    def answer(self, request_id: int, result: Any) -> None:
        pending = self._pending.get(request_id)
        if pending is None or not pending.sent:
            return
        pending.sent = False
        self._in_flight -= 1
        self._writes_in_flight -= pending.writes
        if isinstance(result, RankwireError) and result.retry:
            self._retry(pending, result)
        elif pending.local or pending.writes or pending.abandoned:
            self._finish(pending, result)  # a `subscribe` too: a second would leave one behind
        elif not self._is_behind_a_write(pending):
            self._finish(pending, result)
        if self._halt is not None and not self._writes_in_flight and self._resumption is None:
            self._resumption = _after_backoff(self._halt, self._resume)
        if self._ready:
            self.sendable.set()

    def note_waiting(self, requests: int) -> None:
        self._waiting = requests
        self.sendable.set()

    def disconnected(self, error: RankwireError) -> None:
        """Prepare to send all unanswered requests again on the next connection."""
        if self._resumption is not None:
            self._resumption.cancel()
        self._halt = self._resumption = None
        self._stalled.clear()
        self._in_flight = self._writes_in_flight = self._waiting = 0
        for pending in list(self._pending.values()):
            pending.unsure |= pending.sent
            pending.sent = False
            pending.last_error = error
            if pending.local or pending.abandoned:
                del self._pending[pending.id]
        self._ready = deque(self._pending.values())

    def fail_all(self, error: RankwireError) -> None:
        self.disconnected(error)
        for pending in list(self._pending.values()):
            self._finish(pending, pending.explain(error))
        self._ready.clear()

    def _is_due(self, pending: Pending) -> bool:
        if pending.sent or pending.id not in self._pending:
            return False
        if self._halt is None:
            return True
        if pending.writes:
            self._stall(pending)
        return not pending.writes and not self._is_behind_a_write(pending)

    def _stall(self, write: Pending) -> None:
        if self._halt and self._halt.last_error and self._halt.last_error.code != "unavailable":
            target = write.target
            self._stalled[target] = min(self._stalled.get(target, write.id), write.id)

    def _is_behind_a_write(self, read: Pending) -> bool:
        return bool(self._stalled) and self._stalled.get(read.target, read.id) < read.id

    def _encode(self, pending: Pending, ack: int, terms: Terms) -> bytes | None:
        if pending.writes:
            pending.message["ack"] = ack
            if pending.times is not None:
                pending.message |= pending.times()
        try:
            encoded = self._codec.encode(pending.message)
        except OverflowError:
            error = RankwireError("overflow", "the request holds an integer of more than 64 bits")
        except (TypeError, ValueError, RecursionError) as cause:
            error = RankwireError(
                "bad_request", f"the request cannot be encoded: {cause_of(cause)}"
            )
        else:
            if len(encoded) < terms.frame_bytes - _FRAME_OVERHEAD_BYTES:
                return encoded
            limit = f"a request takes at most {terms.frame_bytes} bytes"
            error = RankwireError("too_large", f"{limit}; send less, or raise limits.frame_bytes")
        self._finish(pending, error)
        return None

    def _finish(self, pending: Pending, result: Any) -> None:
        del self._pending[pending.id]
        if not pending.abandoned:
            pending.done(result)

    def _retry(self, pending: Pending, error: RankwireError) -> None:
        pending.last_error = error
        pending.unsure |= error.unsure
        if pending.abandoned:
            del self._pending[pending.id]
        if not pending.writes:
            _after_backoff(pending, lambda: self._make_ready(pending))
            return
        if self._halt is None or pending.id < self._halt.id:
            self._halt = pending
        self._stall(pending)

    def _resume(self) -> None:
        def release_writes(_: object) -> None:
            self._halt = self._resumption = None
            self._stalled.clear()
            self._ready = deque(self._pending.values())

        self.add({"op": "resume"}, release_writes, local=True)

    def _make_ready(self, pending: Pending) -> None:
        self._ready.append(pending)
        self.sendable.set()


def with_outcome(error: RankwireError, writes: bool, unsure: bool) -> RankwireError:
    """Return a copy of `error`. For a write, add whether it may have been applied."""
    fate = "may or may not have been applied" if unsure else "was not applied"
    message = f"{error.message} (the write {fate})" if writes else error.message
    return from_problem(replace(to_problem(error), message=message, unsure=writes and unsure))


def someone_else() -> RankwireError:
    """Writes that were made with the old token would count as new, or for the wrong player."""
    return RankwireError("forbidden", "the new token is someone else's; use a new client")


def _after_backoff(pending: Pending, action: Callable[[], None]) -> asyncio.TimerHandle:
    asked_ms = pending.last_error.retry_after_ms if pending.last_error else None
    delay_s = max(backoff_s(pending.failures), (asked_ms or 0) / 1000)
    pending.failures += 1
    return asyncio.get_running_loop().call_later(delay_s, action)
