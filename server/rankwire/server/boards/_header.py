"""A board's entry in the catalog, which is also the gate to its lists.

Deleting a board is one small commit that marks this entry. The data is purged afterwards, in
bounded steps that can be repeated. No list loads until the header is ready, and a marked header is
not ready until the purge is over, so a crash halfway shows nothing and loses nothing.
"""

from collections.abc import Iterator

import msgspec

from rankwire.protocol._errors import RankwireError

from ..runtime import Cell, Group, split
from ._policy import Policy
from ._purge import purge_board
from ._spaces import (
    BoardHeader,
    read_header,
)

REPLACED = ", since replaced"  # after the label of a schedule that cannot be taken up again


class Header(Cell):
    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.shown = False
        self.fitting: Policy | None = None  # the last that was checked

    def get(self) -> BoardHeader | None:
        return read_header(self.value)

    def check_fits(self, policy: Policy) -> None:
        """Start-up checks all boards, but another node may have made this one since."""
        if (header := self.get()) is not None and not header.deleted:
            for _, complaint in misreadings(header, policy):
                raise RankwireError("unavailable", f"this node cannot serve {complaint}")
        self.fitting = policy

    def save(self, header: BoardHeader) -> None:
        self.set(msgspec.msgpack.encode(header))

    async def load(self) -> None:
        await super().load()
        if (header := self.get()) is not None and header.deleted:
            await self.group.settled()
            await purge_board(self.group, split(self.name)[1])
            self.set(None)
            await self.group.settled()


def misreadings(header: BoardHeader, policy: Policy) -> Iterator[tuple[str, str]]:
    """Each setting that has changed and must not, with a complaint."""
    for setting, now in policy.signature.items():
        if (was := header.signature[setting]) != now:
            yield (
                setting,
                f'scores stored with {setting} = "{was}", and [boards."{policy.table}"] now '
                f'says "{now}". That would give them another meaning. Put the setting back. To '
                "change it, declare a board with a new name, and copy the scores over with "
                "`rankwire export` and `rankwire import`.",
            )
    if (schedule := policy.schedule) is None or not header.schedules:
        return
    if header.league != policy.league:
        whose = f"in the league {header.league!r}" if header.league else "of its own"
        yield (
            "league",
            f"seasons stored {whose}, and seasons cannot pass into or out of a league. "
            "Put it back, or use a board with a new name.",
        )
    elif (was := header.schedules.get(schedule.keyspace, schedule.label)).endswith(REPLACED):
        yield (
            "season",
            f"seasons stored under the schedule ({was}), whose last was closed then. To go back "
            "to it, give it a `prefix` that the board has not had, and not just by a digit.",
        )
    elif was != schedule.label:
        yield (
            "season",
            f"seasons stored under the schedule ({was}), and the config now says "
            f"({schedule.label}). Old keys would name other seasons. Put the schedule back, or "
            "give the new one a `prefix` that the board has not had, and not just by a digit.",
        )
