"""Tracks the client's live views, and subscribes to them again after a reconnection."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec import Raw, Struct

from rankwire.protocol import Latest, RankwireError, apply_diff, from_problem

from ._connection import Incoming
from ._queue import Queue


class _Subscribed(Struct):
    view: str
    data: Raw


@dataclass(eq=False)
class Watch:
    message: dict[str, Any]
    decode: Callable[[Raw], Any]
    latest: Latest[Any] = field(default_factory=Latest)
    view_id: str | None = None
    data: Any = None

    def show(self, data: Any) -> None:
        if data != self.data:  # after a reconnection it is often the same
            self.latest.set(data)
        self.data = data


class Watches:
    def __init__(self, queue: Queue, decoder: Callable[[Any], Any]) -> None:
        self._queue = queue
        self._decode_subscribed = decoder(_Subscribed).decode
        self._all: dict[Watch, None] = {}
        self._by_view: dict[str, list[Watch]] = {}  # watches of one question share a view
        self._connected = False

    def start(self, watch: Watch) -> None:
        self._all[watch] = None
        if self._connected:
            self._subscribe(watch)

    def stop(self, watch: Watch) -> None:
        self._all.pop(watch, None)
        if watch.view_id is not None:
            self._by_view[watch.view_id].remove(watch)
            if not self._by_view[watch.view_id]:
                del self._by_view[watch.view_id]
            self._unsubscribe(watch.view_id)
            watch.view_id = None

    def connected(self) -> None:
        self._connected = True
        for watch in self._all:
            self._subscribe(watch)

    def disconnected(self) -> None:
        self._connected = False
        self._by_view.clear()
        for watch in self._all:
            watch.view_id = None

    def end_all(self, error: RankwireError | None) -> None:
        self.disconnected()
        for watch in self._all:
            watch.latest.end(error)
        self._all.clear()

    def receive(self, view_id: str, message: Incoming) -> None:
        if message.error is not None:
            for watch in self._by_view.pop(view_id, ()):
                watch.view_id = None
                self._end(watch, from_problem(message.error))
            return
        for watch in self._by_view.get(view_id, ()):
            data = watch.decode(message.data)
            if message.base_seq is not None:
                data = apply_diff(watch.data, data, message.keep or [])
            watch.show(data)

    def _subscribe(self, watch: Watch) -> None:
        self._queue.add(dict(watch.message), partial(self._subscribed, watch), local=True)

    def _subscribed(self, watch: Watch, result: Any) -> None:
        if isinstance(result, RankwireError):
            self._end(watch, result)
            return
        answer = self._decode_subscribed(result)
        if watch not in self._all:
            self._unsubscribe(answer.view)
            return
        watch.view_id = answer.view
        self._by_view.setdefault(answer.view, []).append(watch)
        watch.show(watch.decode(answer.data))

    def _unsubscribe(self, view_id: str) -> None:
        self._queue.add({"op": "unsubscribe", "view": view_id}, lambda _: None, local=True)

    def _end(self, watch: Watch, error: RankwireError) -> None:
        self._all.pop(watch, None)
        watch.latest.end(error)
