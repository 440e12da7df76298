"""A pause keeps some groups from changing, while all the others go on.

Calls for those groups wait here, in order. When the pause ends, each is dispatched again, so it
finds its group under the settings that are then in force.
"""

import asyncio
from collections.abc import Callable
from time import monotonic

from rankwire.protocol import RankwireError

from ._runtime import Runtime
from .basics import Address
from .calls import Call, Destination, Step
from .groups import Group

_GRACE_S = 1  # for running jobs, and then for waiting calls
_POLL_S = 0.002


class Pause:
    def __init__(self, runtime: Runtime, is_meant: Callable[[Address], bool]) -> None:
        self._runtime = runtime
        self._is_meant = is_meant
        self._paused: set[Address] = set()
        self._held: list[Call] = []
        self._holds_own_calls = self._holds_steps = self._is_overdue = False

    async def begin(self) -> None:
        """Stop the groups' jobs, and forward no more calls for them to other nodes.

        Do this on every node before `complete` on any, so that no call waits behind a later one.
        """
        await self._runtime.jobs.suspend(self._covers_job, _GRACE_S)
        self._runtime.dispatcher.holds = self._hold

    async def complete(self) -> None:
        """Return when the groups are idle, and all their changes are durable."""
        self._holds_own_calls, deadline = True, monotonic() + _GRACE_S
        while any(map(_is_busy, self.groups())) and monotonic() < deadline:
            await asyncio.sleep(_POLL_S)
        self._holds_steps = True  # long tasks have needed them until now
        for group in filter(_is_busy, self.groups()):
            self.unload(group)
        await self._runtime.journal.flush()

    def groups(self) -> list[Group]:
        groups = self._runtime.host.groups
        return [group for address, group in groups.items() if self._covers(address)]

    def unload(self, group: Group) -> None:
        """Drop a group from memory. The calls that waited in it have not run, so they are held."""
        waiting = group.reset()
        self._runtime.host.groups.pop(group.address, None)
        group.pending -= len(waiting)
        for call in waiting:
            call.pins = None
            if call.route.request is Step:  # its job may have been interrupted
                call.refuse(_reloading())
        self._held[:0] = [call for call in waiting if call.route.request is not Step]

    def stop_holding(self) -> None:
        """Refuse the calls from now on, because nobody knows when the pause will end."""
        self._is_overdue = True
        held, self._held = self._held, []
        for call in held:
            call.refuse(_reloading())

    def end(self) -> None:
        dispatcher = self._runtime.dispatcher
        dispatcher.holds = None
        self._runtime.jobs.resume()
        held, self._held = self._held, []
        for call in held:
            dispatcher.dispatch_unless_fenced(call, inner=True)

    def _covers(self, address: Address) -> bool:
        if address not in self._paused and self._is_meant(address):
            self._paused.add(address)
        return address in self._paused

    def _covers_job(self, name: tuple[str, ...]) -> bool:
        """The name of a group's job starts with the group's address."""
        return len(name) >= 3 and self._covers((name[0], name[1], name[2]))

    def _hold(self, call: Call, group: Destination) -> bool:
        if call.route.request is Step:
            is_due = self._holds_steps
        else:
            is_due = self._holds_own_calls or group.partition not in self._runtime.node.partitions
        if not (is_due and self._covers(group.address)):
            return False
        if self._is_overdue or len(self._held) >= self._runtime.limits.mailbox:
            raise _reloading()
        self._held.append(call)
        return True


def _is_busy(group: Group) -> bool:
    return bool(group.lanes or group.long_tasks)


def _reloading() -> RankwireError:
    return RankwireError("unavailable", "the settings of this are being reloaded; try again")
