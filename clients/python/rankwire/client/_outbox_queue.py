"""Keeps writes on disk until they are answered. docs/offline.md gives the rules.

All calls of the client pass through here, so that none overtakes a write that is being saved. Each
connection gets them from the start, in order. A write has a `key`, so any number of processes may
send it. Its `sent_at` is saved before it is sent from storage. With that, the server can refuse a
repeat whose receipt has expired.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import json
from msgspec.structs import replace

from rankwire.protocol import (
    OPS,
    Codec,
    RankwireError,
    Role,
    Terms,
    cause_of,
    from_problem,
    to_problem,
)

from ._connection import answer_decoder
from ._outbox import Outbox, Outcome, PendingWrite, owner_of
from ._queue import Pending, Queue, someone_else, target_of, with_outcome
from ._saved_writes import CHARACTERS_MAX, Changes, SavedWrite, Stamp
from ._server_clock import ServerClock, wall_ms
from ._storage import FolderStorage

log = logging.getLogger("rankwire.client")

_FRESH_MS = 5000  # a write this young needs no times, and the server's own is the most exact
_RECHECK_S = 10  # for what another process has left, and for a storage that has failed


@dataclass
class _Link:
    has_loaded: bool = False


@dataclass(eq=False)
class _Call:
    message: dict[str, Any]
    done: Callable[[Any], None] | None  # None if nobody waits for it
    write: SavedWrite | None = None
    state: Literal["new", "saved", "unsaved"] = "unsaved"  # a read, or a write that saving failed
    overflows: bool = False  # there was no room to save it
    losses: int | None = None  # the count of lost connections, if it was not made while offline
    pending: Pending | None = None  # while the queue has it
    unsure: bool = False


class OutboxQueue:
    def __init__(
        self, outbox: Outbox, url: str, tenant: str | None, codec: Codec, queue: Queue
    ) -> None:
        storage, address = outbox.storage, urlsplit(url)
        self._outbox = outbox
        self._storage = FolderStorage(storage) if isinstance(storage, str | PathLike) else storage
        self._name = f"rankwire.outbox {tenant or 'default'} {address.netloc}{address.path}"
        self._codec = codec
        self._queue = queue
        self._owner = outbox.owner and json.encode([outbox.owner]).decode()  # "" saves nothing
        self._queued: dict[_Call, None] = {}
        self._waiting: dict[_Call, None] = {}  # these come after the queued ones
        self._refused: dict[_Call, RankwireError] = {}  # to be saved before the program hears
        self._ended: set[str] = set()  # the ids of writes to delete
        self._link: _Link | None = None
        self._server: tuple[str, ServerClock] | None = None  # from the latest `hello`
        self._last_error: RankwireError | None = None  # while it is known to be offline
        self._losses = 0
        self._failure: Exception | None = None  # why the last save failed
        self._last_sync: asyncio.Task[None] | None = None
        self._is_sync_due = False

    @property
    def has_owner(self) -> bool:
        return self._owner is not None

    def identify(self, token: str | None) -> None:
        if self._outbox.owner or (owner := owner_of(token)) == self._owner:
            return
        if self._owner:
            raise someone_else()
        self._owner = owner
        self._sync()

    async def pending(self) -> list[PendingWrite]:
        await asyncio.shield(self._sync())
        saved = (call.write for call in self._line() if call.state == "saved")
        return [_describe(write) for write in saved if write]

    def add(self, message: dict[str, Any], done: Callable[[Any], None], *, writes: bool) -> _Call:
        call = _Call(message, done)
        if writes:
            call.write, call.state = self._new_write(message), "new"
            call.losses = None if self._last_error else self._losses
            call.message = call.write.message  # exactly what a restart would send
            self._sync()
        self._waiting[call] = None
        if not writes or len(self._waiting) == 1:  # or else after saving
            self._release()
        return call

    def _new_write(self, message: dict[str, Any]) -> SavedWrite:
        write_id = secrets.token_urlsafe(16)
        try:
            request = json.encode({"key": write_id} | message).decode()
        except ValueError as cause:  # such as half of a surrogate pair
            complaint = f"the request cannot be encoded: {cause_of(cause)}"
            raise RankwireError("bad_request", complaint) from None
        if self._server is None:
            return SavedWrite(write_id, request, wall_ms())
        caller, clock = self._server
        return SavedWrite(write_id, request, wall_ms(), skew=clock.skew_ms(), caller=caller)

    def abandon(self, call: _Call) -> None:
        """Note that nobody waits for this call. A write that can be saved stays."""
        call.done = None
        if not self._keeps(call):
            self._remove(call)

    def give_up(self, call: _Call, cause: RankwireError) -> None:
        """Fail a call with its last error, or else with `cause`."""
        pending, done = call.pending, call.done
        error = (pending and pending.last_error) or self._last_error or cause
        if self._keeps(call):
            message = f"{error.message} (the write is in the outbox, and will be sent later)"
            error = RankwireError(error.code, message, unsure=True)
            error.retry, error.queued = False, True
        else:
            unsure = call.unsure or bool(pending and (pending.sent or pending.unsure))
            error = with_outcome(error, call.write is not None, unsure)
            if call.write and self._owner is None:
                error.message += "; to save it while there is no token, give the outbox an `owner`"
            elif call.write and (call.overflows or self._failure):
                error.message += f"; the outbox could not save it: {self._failure or 'it is full'}"
        self.abandon(call)
        if done is not None:
            done(error)

    def _keeps(self, call: _Call) -> bool:
        return call.state == "saved" or (call.state == "new" and bool(self._owner))

    # The connection

    def note_hello(self, role: Role, terms: Terms) -> None:
        if role == "spectator" and self._owner:
            remedy = "give it their token, or leave `owner` out"
            raise RankwireError("unauthenticated", f"this client's outbox has an owner; {remedy}")
        self._server = terms.caller, ServerClock(terms.now)

    async def serve_connection(self) -> None:
        self._link, self._last_error = _Link(), None
        while True:
            self._sync()
            await asyncio.sleep(_RECHECK_S)

    def disconnected(self, error: RankwireError) -> None:
        """Take all calls back from the queue. The next connection gets them again."""
        self._queue.disconnected(error)
        self._link, self._last_error = None, error
        self._losses += 1
        for call in self._queued:
            assert call.pending is not None
            call.unsure |= call.pending.unsure
            self._queue.abandon(call.pending)
            call.pending = None
        self._waiting, self._queued = dict.fromkeys(self._line()), {}
        if error.retry:
            self._sync()

    def fail_all(self, error: RankwireError) -> None:
        """Saved writes stay."""
        self.disconnected(error)
        for call in self._line():
            self.give_up(call, error)

    async def finish_saving(self, error: RankwireError) -> None:
        """Call this before `fail_all`, so that the waiting calls learn their true fate."""
        self.disconnected(error)
        while self._last_sync is not None and not self._last_sync.done():
            await asyncio.shield(self._last_sync)

    def _release(self) -> None:
        """Hand the queue the calls that may go now. Only what is not saved passes a saved write."""
        if self._link is None or not self._link.has_loaded or (stamp := self._stamp()) is None:
            return
        held: set[str] = set()  # the targets of the writes that must wait
        for call in list(self._waiting):
            write, target = call.write, target_of(call.message)
            is_unmarked = call.state == "saved" and write is not None and write.sent_at is None
            is_behind = target in held and (write is not None or self._failure is None)
            if not (is_unmarked or is_behind or (held and call.state != "unsaved")):
                self._hand_over(call, stamp)
            elif write is not None:
                held.add(target)

    def _hand_over(self, call: _Call, stamp: Stamp) -> None:
        if call.write is not None:
            call.write = call.write.marked_sent(stamp)
            if call.write.caller != stamp.caller:
                self._finish(call, _made_by_another())
                return
        self._queued[call] = self._waiting.pop(call)
        done, writes = partial(self._finish, call), call.write is not None
        call.pending = self._queue.add(dict(call.message), done, writes=writes)
        call.pending.times = partial(self._times, call)

    def _stamp(self) -> Stamp | None:
        if self._link is None or self._server is None:
            return None
        caller, clock = self._server
        return Stamp(caller, clock.skew_ms(), clock.earliest_ms())

    def _times(self, call: _Call) -> dict[str, int]:
        write = call.write
        assert write is not None
        if call.losses == self._losses and abs(wall_ms() - write.made_at) < _FRESH_MS:
            return {}
        date = {} if write.undated else {"made_at": max(0, write.made_at + (write.skew or 0))}
        return date | {"sent_at": write.sent_at or 0}

    # Answers

    def _finish(self, call: _Call, result: Any) -> None:
        if isinstance(result, RankwireError) and call.state != "unsaved":
            # If the program heard first, it might repeat a write that a restart would send again.
            self._leave_line(call)
            self._refused[call] = result
            self._sync()
        else:
            self._tell(call, result)

    def _tell(self, call: _Call, result: Any) -> None:
        self._remove(call)
        if call.done is not None:
            call.done(result)
        elif call.write is not None:
            try:
                self._report(_describe(call.write), result)
            except Exception:
                log.exception("reporting the outcome of a write from the outbox failed")

    def _report(self, write: PendingWrite, result: Any) -> None:
        if (listener := self._outbox.on_outcome) is None:
            if isinstance(result, RankwireError):
                log.error("a write from the outbox was refused: %s: %r", write.op, str(result))
        elif isinstance(result, RankwireError):
            listener(Outcome(write, error=result))
        else:
            listener(Outcome(write, answer_decoder(self._codec, OPS[write.op].answer)(result)))

    def _remove(self, call: _Call) -> None:
        self._leave_line(call)
        if call.write is not None and call.state != "unsaved":
            self._ended.add(call.write.id)
            self._sync()

    def _leave_line(self, call: _Call) -> None:
        if call.pending is not None:
            self._queue.abandon(call.pending)
        self._queued.pop(call, None)
        self._waiting.pop(call, None)

    def _line(self) -> list[_Call]:
        return [*self._queued, *self._waiting]

    # Saving

    def _sync(self) -> "asyncio.Task[None]":
        """Save and load, once for all that happens before the storage is free."""

        async def after(earlier: asyncio.Task[None] | None) -> None:
            if earlier is not None:
                await earlier
            self._is_sync_due = False
            if self._owner is not None:
                await self._exchange(self._owner)

        if self._last_sync is None or not self._is_sync_due:
            self._is_sync_due = True
            self._last_sync = asyncio.create_task(after(self._last_sync))
        return self._last_sync

    async def _exchange(self, owner: str) -> None:
        link, refused, ended = self._link, dict(self._refused), set(self._ended)
        for call in self._waiting:
            # There may be room now. A write that nobody waits for has been reported as queued.
            if call.overflows or (call.state == "unsaved" and call.done is None):
                call.state = "new"
        added = {call: call.write for call in self._line() if call.write and call.state == "new"}
        problems = {call.write.id: to_problem(each) for call, each in refused.items() if call.write}
        limit = self._outbox.limit
        changes = Changes(owner, limit, [*added.values()], problems, ended, self._stamp())
        saved = await self._save(changes) if owner else None

        ids = {write.id for write in saved or ()}
        for call, write in added.items():
            call.state = "saved" if write.id in ids else "unsaved"
            call.overflows = saved is not None and call.state == "unsaved"
        if self._last_error:  # while the server answers, a write that does not fit is simply sent
            for call in [call for call in self._waiting if call.overflows and not call.unsure]:
                self._tell(call, _full(limit))
        if saved is not None or not owner:
            self._ended -= ended
        if saved is not None:
            self._take_in(saved)
        for call in refused:
            self._tell(call, self._refused.pop(call))
        if link is not None:
            link.has_loaded = True
        self._release()

    async def _save(self, changes: Changes) -> list[SavedWrite] | None:
        """Return the saved writes, or None if the storage has failed."""
        saved = None

        def change(old: str) -> str:
            nonlocal saved
            text, saved = changes.apply(old)
            return text

        try:
            await asyncio.to_thread(self._storage.update, self._name, change)
        except Exception as error:
            if self._failure is None:
                log.warning("the outbox cannot save writes: %r", error)
            self._failure = error
            return None
        self._failure = None
        return saved

    def _take_in(self, saved: list[SavedWrite]) -> None:
        """Make the waiting writes agree with the saved ones, which other processes also change."""
        unseen = {call.write.id: call for call in (*self._line(), *self._refused) if call.write}
        line, earlier = dict[_Call, None](), iter(self._waiting)
        for write in saved:
            if write.id in self._ended:
                continue
            if (call := unseen.pop(write.id, None)) is None:
                line[call := _Call(write.message, None)] = None
            while call in self._waiting and call not in line:
                line[next(earlier)] = None
            call.write, call.state = write, "saved"
        self._waiting = line | self._waiting
        for call in [call for call in self._waiting if call.state == "saved"]:
            assert call.write is not None
            if call.write.refusal is not None:
                self._tell(call, from_problem(call.write.refusal))
            elif call.write.id in unseen and call.done is None:  # another process has sent it
                del self._waiting[call]
            elif call.write.id in unseen:  # at a time that we cannot know
                call.write = replace(call.write, maybe_sent=True)
                call.state, call.unsure = "unsaved", True


def _describe(write: SavedWrite) -> PendingWrite:
    fields = write.message
    return PendingWrite(write.id, fields.pop("op"), fields, write.made_at)


def _full(limit: int) -> RankwireError:
    cause = f"the outbox holds at most {limit} writes and {CHARACTERS_MAX} characters"
    remedy = "wait until they are sent, or raise its `limit`"
    return RankwireError("full", f"{cause}, so this write was not taken; {remedy}")


def _made_by_another() -> RankwireError:
    cause = "this write was made by a caller who is no longer signed in here"
    return RankwireError("forbidden", f"{cause}, so it was not sent", unsure=True)
