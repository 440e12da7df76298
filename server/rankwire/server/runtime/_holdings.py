"""The partitions whose groups and jobs run here: all of them, unless there are other nodes.

A partition is first claimed in the journal, so that its keys can be read. The features then look
through those for *chores*: work to set off, such as a timer or an unfinished delivery. Taking it up
is one step with no pause. Letting go stops every task that was spawned for it.
"""

from collections.abc import Awaitable, Callable, Iterable, Set
from typing import TYPE_CHECKING

from rankwire.protocol._errors import RankwireError

from ._caller import DEFAULT_TENANT

if TYPE_CHECKING:
    from ._runtime import Runtime

Chore = Callable[[], object]
ChoreFinder = Callable[[Set[int]], Awaitable[Iterable[Chore]]]  # is given partitions


class Holdings:
    def __init__(self, runtime: "Runtime") -> None:
        self.partitions: set[int] = set()
        self.finders: list[ChoreFinder] = []
        self.tenants = {DEFAULT_TENANT}  # those that the config names
        self.greeters: list[Callable[[Set[str]], object]] = []  # are given new ones
        self._runtime = runtime

    def add_tenants(self, tenants: Set[str]) -> None:
        new = tenants - self.tenants
        self.tenants |= new
        for greet in self.greeters:
            greet(new)

    async def find_chores(self, partitions: Set[int]) -> list[Chore]:
        return [chore for find in self.finders for chore in await find(partitions)]

    def take_up(self, partitions: Set[int], chores: Iterable[Chore]) -> None:
        self.partitions |= partitions
        for chore in chores:
            chore()

    def entries(self) -> dict[int, int]:
        """How many are in memory, for each partition."""
        entries = dict.fromkeys(self.partitions, 0)
        for group in self._runtime.groups.values():
            for actor in group.actors.values():
                entries[group.partition] += actor.entries()
        return entries

    def has_calls_in(self, partitions: Set[int]) -> bool:
        groups = self._runtime.groups.values()
        return any(group.pending and group.partition in partitions for group in groups)

    async def let_go(self, partitions: Set[int], reason: str) -> None:
        """What is staged is left to the journal. Calls that have not run yet are refused."""
        self.partitions -= partitions
        self.refuse_waiting(partitions, reason)
        await self._runtime.tasks.stop(lambda partition: partition in partitions)
        self._runtime.timers.forget(partitions)

    def refuse_waiting(self, partitions: Set[int], reason: str) -> None:
        for group in list(self._runtime.groups.values()):
            if group.partition in partitions:
                for call in group.reset():
                    call.session.note_refusal(
                        call.request, error := RankwireError("unavailable", reason)
                    )
                    group.answer(call, error)
