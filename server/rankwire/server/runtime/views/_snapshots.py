"""The answers of a view, and the pushes that take a watcher from one answer to a later one."""

from collections.abc import Iterable
from typing import Any, Protocol

from msgspec import Struct

from rankwire.protocol import Push, RankwireError, make_diff

from ..calls import Caller


class Update(Struct):
    """A push and its encodings. The first watcher that needs an encoding makes it."""

    push: Push
    encoded: dict[Any, bytes] = {}


class Sink(Protocol):
    """Receives pushes. It gets none while it is `congested`, and afterwards only the latest."""

    congested: bool

    def push(self, update: Update) -> None: ...

    def end_view(self, view_id: str, error: RankwireError) -> None: ...


class Watcher(Protocol):
    """What a view knows of a subscription."""

    sink: Sink
    shown: "Snapshot"
    diff: bool
    count: int  # zero once it has ended

    @property
    def caller(self) -> Caller: ...
    def end(self, error: RankwireError) -> None: ...
    def review(self) -> None: ...


class Snapshot(Struct, eq=False):
    """One answer of a view. `seq` numbers the answers."""

    view_id: str
    seq: int
    data: Any
    _updates: dict[int | None, Update | None] = {}  # by the `seq` of a diff's base; None is whole

    def send_to(self, watchers: Iterable[Watcher], even_if_congested: bool = False) -> None:
        """Push this answer to those who have another one."""
        base, diff, update = self, False, None
        for watcher in watchers:
            # Nearly all watchers need the same update as the one before them.
            if watcher.shown is not base or watcher.diff is not diff:
                base, diff = watcher.shown, watcher.diff
                update = self._update_from(base, diff)
            sink = watcher.sink
            if update is not None and watcher.count and (even_if_congested or not sink.congested):
                watcher.shown = self
                sink.push(update)

    def drop_updates(self) -> None:
        """Free the updates right after sending, which is quicker than freeing them later."""
        self._updates.clear()

    def _update_from(self, base: "Snapshot", diff: bool) -> Update | None:
        if base.seq != self.seq - 1 and (base is self or base.data == self.data):
            return None
        key = base.seq if diff else None
        if (update := self._updates.get(key)) is None:
            if not diff:
                update = Update(Push(self.view_id, self.seq, self.data))
            elif change := make_diff(base.data, self.data):
                update = Update(Push(self.view_id, self.seq, change[0], base.seq, change[1]))
            else:
                update = self._update_from(base, diff=False)
            self._updates[key] = update
        return update
