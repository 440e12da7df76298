"""Handles `snapshot`, which shows a group's rows as of one instant without stopping its writes.

A snapshot first reads the stored rows, which takes a while. Meanwhile it records every change that
is committed to them. Then it stops recording, and sends those changes too. So it shows the instant
at which it stopped, and holds in memory only the rows that have changed.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError

from ..contests import Exporter, Transferable
from ..runtime import FOR_GOOD, Call, Effects, Group, Host, Runtime, Session, explain, sorted_runs

_RUNNING_MAX = 16  # on one node
_IDLE_MS = 60_000
_ITEMS_A_PAGE = 512
_FIELD_OF = {
    ops.ListRecord: "records",
    ops.ListSeat: "seats",
    ops.Member: "members",
    ops.StoredEvent: "events",
    ops.PlayerRating: "ratings",
    ops.SeasonState: "seasons",
    ops.BanInForce: "bans",
}


class Snapshots:
    def __init__(self, runtime: Runtime) -> None:
        self._host = runtime.host
        self._tasks = runtime.tasks
        self._open: dict[str, _Snapshot] = {}
        runtime.observers.append(self._note_changes)

    async def page(self, call: Call, kind: Transferable) -> ops.SnapshotPage:
        request: ops.Snapshot = call.request
        asked = call.caller.identity, replace(request, id=None, cursor=None)
        self._drop_idle()
        name, _, number = (request.cursor or "").partition(".")
        if request.cursor is None:
            name, number = await self._begin(call, kind, asked), "0"
        if (snapshot := self._open.get(name)) is None or snapshot.asked != asked:
            cause = "this snapshot has ended, or was of something else"
            raise RankwireError("conflict", f"{cause}; start again without `cursor`")
        snapshot.used_at_ms = self._host.clock.now_ms()
        if number == str(snapshot.number + 1):
            snapshot.number += 1
            # A task of its own makes the page, so that a caller who is cut off can ask again.
            snapshot.latest = self._tasks.spawn(snapshot.next_page(name), snapshot.partition)
        elif number != str(snapshot.number):
            raise RankwireError("bad_request", "pass `next` from the page before, as it is")
        if isinstance(page := await asyncio.shield(snapshot.latest), RankwireError):
            self._open.pop(name, None)
            raise page
        return page

    async def _begin(self, call: Call, kind: Transferable, asked: object) -> str:
        if sum(not each.is_over for each in self._open.values()) >= _RUNNING_MAX:
            raise RankwireError("overloaded", f"{_RUNNING_MAX} snapshots are being read; try again")
        for name in [name for name, each in self._open.items() if each.is_over][:-_RUNNING_MAX]:
            del self._open[name]  # the others stay in case their last page is asked for again
        group, exporter = await self._host.dispatcher.look(
            call, kind.locate, lambda group, call: (group, kind.exporter(group, call))
        )
        self._open[name := secrets.token_hex(8)] = _Snapshot(call, kind, asked, group, exporter)
        return name

    def _drop_idle(self) -> None:
        since_ms = self._host.clock.now_ms() - _IDLE_MS
        self._open = {name: s for name, s in self._open.items() if s.used_at_ms >= since_ms}

    def _note_changes(self, effects: Effects, is_committed: bool) -> None:
        if self._open:
            self._drop_idle()
            for snapshot in self._open.values():
                snapshot.note_changes(effects, is_committed)


class _Snapshot:
    latest: "asyncio.Task[ops.SnapshotPage | RankwireError]"

    def __init__(
        self, call: Call, kind: Transferable, asked: object, group: Group, exporter: Exporter
    ) -> None:
        self.asked = asked
        self.partition = group.partition
        self.number = -1  # of the `latest` page
        self.used_at_ms = call.now_ms
        self.is_over = False
        self._host: Host = group.host
        self._call = replace(call, session=Session(call.caller))  # it outlasts its connection
        self._kind = kind
        self._exporter = exporter
        self._moderation = group.moderation
        self._began_with = self._landmarks()
        self._changes: defaultdict[bytes, dict[bytes, bytes | None]] | None = defaultdict(dict)
        self._is_spoiled = False
        self._bans: list[ops.BanInForce] = []
        self._items = self._read()

    def note_changes(self, effects: Effects, is_committed: bool) -> None:
        if self._changes is not None:
            holds = self._exporter.holds
            self._is_spoiled |= any(map(holds, effects.cleared))
            for space in filter(holds, effects.spaces):
                self._changes[space].update(effects.spaces[space])
                self._is_spoiled |= not is_committed

    async def next_page(self, name: str) -> ops.SnapshotPage | RankwireError:
        fields: dict[str, Any] = defaultdict(list)
        count, room_bytes = 0, self._host.limits.page_bytes // 2
        try:
            self._check_whole()
            async for item in self._items:
                if isinstance(item, int):
                    fields["other_lists"] = item
                    continue
                fields[_FIELD_OF[type(item)]].append(item)
                count, room_bytes = count + 1, room_bytes - len(msgpack.encode(item))
                if count == _ITEMS_A_PAGE or room_bytes <= 0:
                    return ops.SnapshotPage(f"{name}.{self.number + 1}", **fields)
        except Exception as error:
            return explain(error)
        self.is_over = True
        return ops.SnapshotPage(None, **fields)

    def _landmarks(self) -> object:
        """These change if a player is erased, or if commits may have passed unseen."""
        return len(self._moderation.erased), self._host.journal.tail.epochs.get(self.partition)

    def _check_whole(self) -> None:
        if self._is_spoiled or self._landmarks() != self._began_with:
            cause = "data has been deleted, or the store has failed, while this snapshot was read"
            raise RankwireError("conflict", f"{cause}; start again")

    async def _read(self) -> AsyncIterator[ops.Answer | int]:
        exporter, pacer = self._exporter, self._host.traffic.pacer()
        async for space, rows in self._rows():
            for key, value in rows:
                for item in exporter.items(space, key, value):
                    yield item
                if pacer.due:
                    await pacer.rest()
        for last in [*self._bans, *await exporter.last_items(self._look)]:
            yield last

    async def _rows(self) -> AsyncIterator[tuple[bytes, Iterable[tuple[bytes, bytes | None]]]]:
        reader = await self._host.reader.of_checkpoint(b"", is_new=True)
        async for space in self._exporter.spaces():
            async for page in reader.pages(space, page_rows=_ITEMS_A_PAGE):
                yield space, page.items()
        await self._look(self._exporter.note_instant)
        changes, self._changes = self._changes, None
        assert changes is not None
        self._check_whole()
        self._bans = self._bans_now()
        for space, rows in changes.items():
            async for keys in sorted_runs(rows, self._host.traffic.pacer()):
                yield space, [(key, rows[key]) for key in keys]

    def _bans_now(self) -> list[ops.BanInForce]:
        now_ms = self._host.clock.now_ms()
        return [
            ops.BanInForce(player.decode(), board or None, None if until == FOR_GOOD else until)
            for player, bans in self._moderation.bans.items()
            for board, until in bans.items()
            if board in self._exporter.boards and until > now_ms
        ]

    def _look(self, handle: Any) -> Any:
        return self._host.dispatcher.look(self._call, self._kind.locate, handle)
