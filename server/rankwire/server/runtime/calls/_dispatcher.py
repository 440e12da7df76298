"""The dispatcher takes every call to its group, to another node, or to a coroutine."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

from rankwire.protocol import RankwireError, Request

from ...store import Damaged, StoreError
from ..basics import Clock, Limits, Tasks, Traffic
from ._call import Call, Caller, Destination, Route, Session, Step, wrong_role
from ._moderation import ModerationByTenant
from ._nodes import NodeState
from ._quotas import ReadQuota, ReadScheduler, StorageQuota

log = logging.getLogger("rankwire")

A = TypeVar("A")
G = TypeVar("G", bound=Destination)

_UNFINISHED = "this is saved, and will be finished in the background; repeat it to wait for that"


class Dispatcher:
    def __init__(self, node: NodeState, clock: Clock, limits: Limits, tasks: Tasks) -> None:
        self.node = node
        self.clock = clock
        self.limits = limits
        self.tasks = tasks
        self.routes: dict[type[Request[Any]], Route] = {}
        self.traffic = Traffic()
        self.read_quota = ReadQuota(limits)
        self.read_scheduler = ReadScheduler(limits.concurrent_loads, self.read_quota)
        self.storage_quota = StorageQuota(limits, clock)
        self.waiting_reads = WaitingReads()
        self.moderation = ModerationByTenant()
        self.is_draining = False  # true while it is out of service but finishing accepted calls
        self.coroutines = 0  # counts the calls that are running outside any group
        self.follow_ups = Counter[int]()  # by partition, those of them that run a route's `then`
        self.holds: Callable[[Call, Destination], bool] | None = None  # see `Pause`

    def follow_limits(self) -> None:
        self.read_quota.follow(self.limits)
        self.storage_quota.follow(self.limits)
        self.read_scheduler.resize(self.limits.concurrent_loads)

    def dispatch(self, call: Call, inner: bool = False) -> Destination | None:
        """Send a call on its way. Returns the group, if one on this node has accepted the call.

        An `inner` call is part of an accepted call, so it may finish during a shutdown.
        """
        route, node = call.route, self.node
        try:
            if node.out_of_service is not None and not (
                route.restores_service or (inner and self.is_draining)
            ):
                node.check_in_service()
            if call.caller.level < route.level:
                raise wrong_role(call.caller, route)
            call.now_ms = self.clock.now_ms()
            if route.locate is None:
                self._start_coroutine(call)
                return None
            if not inner and route.request is not Step:  # a job must not slow itself down
                self.traffic.calls += 1
            group = route.locate(call.caller, call.request)
            if self.holds is not None and self.holds(call, group):
                return None
            if node.cluster is None or not node.cluster.diverts(call, group):
                self.traffic.by_partition[group.partition] += 1
                if route.then is not None:
                    call.done = partial(self._hold_answer, group.partition, call.done)
                group.receive(call)
                return group
        except RankwireError as error:
            call.refuse(error)
        return None

    def dispatch_run(self, calls: list[Call]) -> None:
        """Dispatch a *run*: writes of one op, whose callers have the same tenant and role.

        Consecutive calls with the same `run_key` share their checks, their time and their group.
        """
        for _, alike in groupby(calls, calls[0].route.run_key):
            first, *rest = alike
            if (group := self.dispatch_unless_fenced(first)) is not None and rest:
                for call in rest:
                    call.now_ms = first.now_ms
                self.traffic.by_partition[group.partition] += len(rest)
                rest = group.receive_run(rest)
            for call in rest:
                self.dispatch_unless_fenced(call)

    def dispatch_unless_fenced(self, call: Call, inner: bool = False) -> Destination | None:
        """An earlier call of the session may have been refused since this one was taken."""
        if call.session.fence:
            try:
                call.session.check_fence(call.request)
            except RankwireError as error:
                call.refuse(error)
                return None
        return self.dispatch(call, inner)

    def dispatch_read(self, call: Call, even_if_small: bool = False) -> None:
        """Dispatch a read, unless its caller has used up the read quota."""
        try:
            self.read_quota.meter(call, even_if_small)
        except RankwireError as error:
            call.done(call, error)
        else:
            self.dispatch(call)

    def ask(
        self,
        session: Session,
        request: Request[A],
        within: Call | None = None,
        route: Route | None = None,
    ) -> "asyncio.Future[A]":
        """Dispatch a request now, and await its answer later.

        A coroutine handler passes its own call as `within`, and may give a `route` of its own.
        """
        future: asyncio.Future[A] = asyncio.get_running_loop().create_future()

        def done(call: Call, result: Any) -> None:
            if future.cancelled():
                return
            if isinstance(result, RankwireError):
                future.set_exception(result)
            else:
                future.set_result(result)

        route, view = route or self.routes[type(request)], within.view if within else None
        call = Call(session, session.caller, request, route, done, view)
        if within is None and route.op.reads:
            self.read_quota.meter(call)
        self.dispatch(call, inner=within is not None)
        return future

    def look(
        self, call: Call, locate: Callable[[Caller, Any], G], handle: Callable[[G, Call], A]
    ) -> "asyncio.Future[A]":
        """Run `handle` in a group for a coroutine handler, after the caller's earlier requests.

        When the result arrives, all that `handle` saw is durable, so the store shows it too.
        """
        route = Route(
            type(call.request),
            lambda group, call, _: handle(group, call),
            locate,
            stays_here=True,
            only_reads=call.route.only_reads,
        )
        return self.ask(call.session, call.request, call, route)

    def _start_coroutine(self, call: Call) -> None:
        partition = None
        if self.node.cluster is not None and call.route.home is not None:
            group = call.route.home(call.caller, call.request)
            if (self.holds and self.holds(call, group)) or self.node.cluster.diverts(call, group):
                return
            partition = group.partition
        if self.coroutines >= self.limits.mailbox * (2 if call.caller.trusted else 1):
            raise RankwireError("overloaded", "too many requests are waiting; try again")
        self.coroutines += 1
        task = self.tasks.spawn(self._run_coroutine(call), partition)
        if call.route.only_reads:
            self.waiting_reads.note(call.session, call, task.cancel)

    async def _run_coroutine(self, call: Call) -> None:
        handle: Callable[..., Any] = call.route.handle
        result: Any = dropped()
        try:
            self.moderation.of(call.caller.tenant).check_call(call)
            async with nullcontext() if call.view is None else call.view.turn:
                result = await handle(call, call.request)
        except Exception as error:
            result = explain(error)
        finally:
            self.coroutines -= 1
            self.waiting_reads.forget(call.session, call)
            call.done(call, result)

    def _hold_answer(
        self, partition: int, done: Callable[[Call, Any], None], call: Call, answer: Any
    ) -> None:
        async def follow_up(then: Callable[[Call], Awaitable[None]]) -> None:
            result = RankwireError("unavailable", _UNFINISHED, unsure=True)
            try:
                await then(call)
                result = answer
            except Exception as error:
                explain(error)  # this logs the error
            finally:
                self.coroutines -= 1
                self.follow_ups[partition] -= 1
                done(call, result)

        if call.route.then is None or isinstance(answer, RankwireError):
            done(call, answer)
        else:
            self.coroutines += 1
            self.follow_ups[partition] += 1
            self.tasks.spawn(follow_up(call.route.then), partition)


def dropped() -> RankwireError:
    return RankwireError("unavailable", "this server has stopped serving that; try again")


class WaitingReads:
    def __init__(self) -> None:
        self._drops: dict[Session, dict[Hashable, Callable[[], object]]] = {}

    def note(self, session: Session, place: Hashable, drop: Callable[[], object]) -> None:
        """Record that reads wait in `place`, such as a group. `drop` must answer them at once."""
        self._drops.setdefault(session, {})[place] = drop

    def forget(self, session: Session, place: Hashable) -> None:
        if (drops := self._drops.get(session)) and drops.pop(place, None) and not drops:
            del self._drops[session]

    def abandon(self, session: Session) -> None:
        """Drop the reads of a session whose caller has left."""
        session.is_gone = True
        self.drop(session)

    def drop(self, session: Session) -> None:
        """Drop a session's reads in the loop's next turn, because one may be running now."""
        for drop in self._drops.pop(session, {}).values():
            asyncio.get_running_loop().call_soon(drop)

    def drop_all(self) -> None:
        for session in list(self._drops):
            self.drop(session)


def explain(cause: Exception) -> RankwireError:
    """Return the error to show a caller for a failure of the server, and log the details."""
    if isinstance(cause, RankwireError):
        return cause
    if isinstance(cause, Damaged):
        log.error("%s", cause)
        return RankwireError("unavailable", "the stored data is damaged; the log has the remedy")
    if isinstance(cause, StoreError):
        log.error("reading from the store failed: %s", cause)
        return RankwireError("unavailable", "the store cannot be read just now; try again")
    log.error("a request failed", exc_info=cause)
    return RankwireError("internal", "the server failed, and changed nothing; its log says why")
