"""Leases and owners, for a database that several nodes use.

A lease has ended for good once its cell is deleted, and only then are its partitions free. Any node
that finds a lease expired deletes it, on the condition that it has not been renewed meanwhile.
"""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext

from .._contract import (
    Claim,
    Fenced,
    Incomplete,
    JournalPage,
    Membership,
    SharedStore,
    UnsafeSetting,
    half_loaded,
)
from .._database import LAST, CellChanges, Cells, Database, Session, Write
from ._cells import (
    ABOUTS,
    ABSENT,
    COMMITS,
    COMMITTED_AT,
    ENDS,
    EPOCHS,
    FOLDS,
    GAPS,
    HOME,
    LAST_JOIN,
    LOADING,
    LOSSES,
    META,
    OWNERS,
    RECORDS_LOCK,
    TRIMMED,
    attempts,
    deleted,
    new_token,
    try_write,
    unchanged,
)
from ._journals import journal_gap, read_journals, read_page
from ._losses import LOSS_KINDS, Tally, Witness, prune, recorded_loss
from ._store import DatabaseStore

_RENEWAL_KINDS = META, ENDS, ABOUTS, OWNERS, COMMITS, FOLDS, LOSSES, GAPS


class SharedDatabaseStore(DatabaseStore, SharedStore):
    """A whole store for several nodes, built on a `Database`."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._witness = Witness()

    async def close(self) -> None:
        self._witness = Witness()
        await super().close()

    async def unsafe_settings(self) -> list[UnsafeSetting]:
        async with nullcontext(self._reads) if self._is_open else self._session(1) as session:
            return await session.unsafe_settings()

    async def patrol(self, after: bytes) -> bytes:
        """The first byte of the position is a shard."""
        async with self._recording_gaps():
            if gap := journal_gap(await read_journals(self._reads, self._shards)):
                raise Incomplete(self, gap)
            first, within = after[0] if after else HOME, after[1:]
            for shard in self._shards[first:]:
                if within := await self._reads.patrol(shard, within):
                    return bytes([shard]) + within
        return b""

    async def join(self, node: int, about: bytes, ttl_ms: int) -> None:
        session = self._leases
        self._witness.note_own(self._own)
        self._own = Tally(node)
        if not await session.layout():  # everything is lost, and that must be recorded
            await self._set_up(session, 0)
        for _ in attempts(self):
            shards = await session.read(self._shards, [META, ENDS, FOLDS, *LOSS_KINDS])
            if (home := shards[HOME]).number(META, LOADING):
                raise half_loaded(self)
            cells = {
                **_lease(node, about, home.now_ms + ttl_ms),
                META: {LAST_JOIN: str(new_token())},
            }
            write = Write(locks=[RECORDS_LOCK], checks={META: {LOADING: ABSENT}}, cells=cells)
            if await try_write(session, write):
                break
        prunings = (prune(shard, cells, home.of(ENDS)) for shard, cells in enumerate(shards))
        await try_write(session, *filter(None, prunings))

    async def renew(self, node: int, about: bytes, ttl_ms: int) -> Membership:
        session, own = self._leases, self._own if self._own.node == node else Tally(node)
        for _ in attempts(self):
            [home] = await session.read([HOME], [ENDS])
            await self._end_expired(session, home)
            if home.number(ENDS, node) <= home.now_ms:
                break
            write = Write(
                locks=[RECORDS_LOCK],
                checks={ENDS: unchanged(home, ENDS, [node])},
                cells=_lease(node, about, home.now_ms + ttl_ms),
                may_be_lost=True,  # then the lease ends early, and the fences still hold
            )
            if await try_write(session, write):
                break
        expected = [own.checks(shard) for shard in self._shards]
        shards = await self._read_and_record_losses(session)
        if not all(map(Cells.passes, shards, expected)):
            raise self._rewound()
        members = {int(name): bytes.fromhex(text) for name, text in shards[HOME].of(ABOUTS).items()}
        if node not in members or home.number(ENDS, node) <= home.now_ms:
            raise _lapsed()
        self._set_clock(shards[HOME])
        owners = {p: each for p, each in shards[HOME].numbers(OWNERS).items() if each in members}
        return Membership(members, owners, recorded_loss(shards))

    async def claim_as(self, node: int, partitions: Iterable[int]) -> dict[int, Claim]:
        wanted = sorted({*partitions})
        async with self._recording_gaps():
            for _ in attempts(self):
                shards = await self._read_before_claim(ENDS, OWNERS)
                if await self._end_expired(self._changes, home := shards[HOME]):
                    continue
                if node not in (members := home.numbers(ENDS)):
                    raise _lapsed()
                others, owners = members.keys() - {node}, home.numbers(OWNERS)
                free = [partition for partition in wanted if owners.get(partition) not in others]
                if (claims := await self._try_claim(shards, free, node)) is not None:
                    break
        assert claims is not None
        return claims

    async def follow(self, after: Mapping[int, int]) -> dict[int, JournalPage]:
        session, count = self._reads, len(self._shards)
        shards = sorted({partition % count for partition in after})
        found = dict(zip(shards, await session.read(shards, [TRIMMED, LAST]), strict=True))
        unsettled = {
            p % count
            for p, seq in after.items()
            if not (cells := found[p % count]).is_settled and cells.number(LAST, p) > seq
        }
        if again := sorted(unsettled):
            found |= zip(
                again, await session.read(again, [TRIMMED, LAST], settle=True), strict=True
            )
        pages = {}
        for p, seq in after.items():
            cells = found[p % count]
            done, last = max(seq, cells.number(TRIMMED, p)), cells.number(LAST, p)
            is_due = done < last and cells.is_settled  # or a failover could replace the entries
            entries = await read_page(session, p % count, p, done, last) if is_due else []
            pages[p] = JournalPage(done, entries, last)
        return pages

    async def release(self, node: int, partitions: Iterable[int]) -> None:
        wanted = sorted({*partitions})
        for _ in attempts(self):
            [home] = await self._changes.read([HOME], [EPOCHS, OWNERS])
            owned = [partition for partition in wanted if home.number(OWNERS, partition) == node]
            checks = {EPOCHS: unchanged(home, EPOCHS, owned)}  # a new owner would have raised them
            write = Write(locks=owned, checks=checks, cells={OWNERS: deleted(owned)})
            if not owned or await try_write(self._changes, write):
                break

    async def leave(self, node: int) -> None:
        await try_write(self._leases, Write(locks=[RECORDS_LOCK], cells=_no_leases([node])))

    async def _end_expired(self, session: Session, home: Cells) -> bool:
        """Returns whether any lease had expired."""
        expired = [node for node, ends_ms in home.numbers(ENDS).items() if ends_ms <= home.now_ms]
        if expired:
            checks, cells = {ENDS: unchanged(home, ENDS, expired)}, _no_leases(expired)
            await try_write(
                session, Write(locks=[RECORDS_LOCK], checks=checks, cells=cells, may_be_lost=True)
            )
        return bool(expired)

    async def _read_and_record_losses(self, session: Session) -> list[Cells]:
        witness = self._witness
        witness.note_own(self._own)
        shards = await session.read(self._shards, _RENEWAL_KINDS)
        if not all(cells.is_settled for cells in shards) and witness.has_news(shards):
            shards = await session.read(self._shards, _RENEWAL_KINDS, settle=True)
        for _ in attempts(self):
            if not (records := witness.compare(shards)):
                break
            await try_write(session, *records)
            shards = await session.read(self._shards, _RENEWAL_KINDS)
        if any(cells.of(LOSSES) for cells in shards):
            shards = await session.read(self._shards, [*_RENEWAL_KINDS, COMMITTED_AT])
        return shards

    @property
    def _leases(self) -> Session:
        return self._session_for("leases")


def _lease(node: int, about: bytes, ends_ms: int) -> CellChanges:
    return {ENDS: {str(node): str(ends_ms)}, ABOUTS: {str(node): about.hex()}}


def _no_leases(nodes: Iterable[int]) -> CellChanges:
    return dict.fromkeys((ENDS, ABOUTS), deleted(nodes))


def _lapsed() -> Fenced:
    return Fenced("this node's lease has ended")
