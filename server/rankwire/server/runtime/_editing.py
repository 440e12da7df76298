"""Changing a few stored rows of a group, without loading the actors that own them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from rankwire.protocol._errors import RankwireError

from ._actor import Cell
from ._call import Call
from ._caller import Caller
from ._group import Group, partition_of
from ._jobs import Stepper
from ._slices import chunks

if TYPE_CHECKING:
    from ._runtime import Runtime

_ROWS_A_COMMIT = 128

Change = Callable[[bytes], bytes | None]  # from a row's value to its new one, or None to delete it
Row = tuple[bytes, bytes]  # a space and a key


class Editor(Stepper[Group]):
    def __init__(
        self, runtime: "Runtime", address: tuple[str, str, str], locate: Callable[[Caller], Group]
    ) -> None:
        """`address` is the group's, in case the config has dropped it and `locate` fails."""

        def locate_or_stand_in(caller: Caller) -> Group:
            try:
                return locate(caller)
            except RankwireError:  # so nobody else will touch its rows
                partition = partition_of(address)
                attic = "attic", caller.tenant, str(partition)
                group: Group = runtime.groups.get(attic) or Group(runtime, attic)
                group.partition = partition
                return group

        super().__init__(runtime, address[1], locate_or_stand_in)

    async def wait(self) -> None:
        """Until the group has finished any long step that it has begun."""
        await self(lambda group, call: group.before_edit(call))

    async def delete(self, rows: Iterable[Row]) -> None:
        await self.edit(rows, lambda _: None)

    async def add(self, space: bytes, key: bytes, value: bytes) -> None:
        def add(group: Group, call: Call) -> None:
            if (owner := group.owner_of(space)) is not None:
                group.need(call, type(owner), owner.key).note_edit(space, key, b"", value)
            group.stage_for_loads().put(space, key, value)

        await self(add)

    async def edit(self, rows: Iterable[Row], change: Change) -> None:
        """Those of the rows that exist."""
        for some in chunks(rows, _ROWS_A_COMMIT):
            is_done = False
            while not is_done:
                partition = self._locate(Caller("admin", self.tenant)).partition
                values = await self.runtime.reader.get_each(some, partition)
                is_done = not any(each is not None for each in values) or await self(
                    partial(_edit, some, values, change)
                )


def _edit(
    rows: list[Row], values: list[bytes | None], change: Change, group: Group, call: Call
) -> bool:
    """The values are exact only if this runs on the spot. False if it has had to wait."""
    group.before_edit(call)
    owners = [
        group.owner_of(space) or group.actors.get(Cell.key_of(space, key)) for space, key in rows
    ]
    for owner in filter(None, owners):
        group.need(call, type(owner), owner.key)
    if call.pins is not None:
        return False
    for (space, key), owner, old in zip(rows, owners, values, strict=True):
        if old is not None and (new := change(old)) != old:
            group.stage_for_loads().put(space, key, new)
            if owner is not None:
                owner.note_edit(space, key, old, new)
    group.after_edit()
    return True
