"""Claims, commits, folds and trims, as conditional writes.

**Fencing.** A claim sets the partition's fence in every shard before it reads the journal. Every
change by an owner checks its fences.

**Late calls.** A call that timed out may still arrive, at any later time. Fences stop a late
commit, because its owner claims again. But a fold is repeated under the same epochs, so a late one
could overwrite newer values. Therefore a node numbers its folds, and a shard refuses a fold unless
its number is higher than that of the last one.
"""

import asyncio
from collections import defaultdict
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from itertools import groupby
from operator import itemgetter
from time import monotonic

from msgspec.structs import replace

from .._contract import (
    FORMAT,
    Claim,
    DumpPage,
    Epochs,
    Fenced,
    Incomplete,
    JournalEntry,
    Loss,
    NoStore,
    NotWritten,
    Outdated,
    Row,
    Store,
    StoreError,
    describe_gaps,
    half_loaded,
    in_use,
    outdated,
    too_new,
)
from .._database import LAST, OLDEST, CellChanges, Cells, Checks, Database, Lookup, Session, Write
from ._cells import (
    ABSENT,
    ALL_LOCKS,
    COMMITS,
    COMMITTED_AT,
    DATA_FORMAT,
    ENDS,
    EPOCHS,
    FENCES,
    FOLDS,
    HOME,
    LAST_PIN,
    LOADING,
    META,
    MOST,
    OWNERS,
    PAUSED_UNTIL,
    PINS,
    STAGED,
    TRIMMED,
    attempts,
    deleted,
    exactly,
    folds_lock,
    new_token,
    shard_of_space,
    texts,
    try_write,
    unchanged,
)
from ._copying import Dump, Load, check_loadable, data_format_of
from ._journals import (
    JOURNAL_KINDS,
    entry_gone,
    is_pinned,
    is_used,
    journal_gap,
    next_drops,
    positions,
    read_journals,
    read_pages,
)
from ._losses import LOSS_KINDS, Tally, find_gaps, record_gap, recorded_loss, write_off

_TIMEOUT_MIN_S = 5
_PAUSE_POLL_S = 0.01
_TRIM_KINDS = META, PINS, TRIMMED, LAST, OLDEST


class DatabaseStore(Store):
    """A whole store for one node, built on a `Database`."""

    patience_s: float = 4

    def __init__(self, database: Database) -> None:
        self._database = database
        self._shards = range(database.shards)
        self._own = Tally(_stand_in_node())
        self._clock_offset_ms = 0.0  # from `monotonic` to the database's clock
        self._is_open = False
        self._sessions: dict[str, Session] = {}
        self._cleanup = AsyncExitStack()

    def __str__(self) -> str:
        return str(self._database)

    async def open(self, migrate: bool = False) -> None:
        await self.close()
        async with self._session(1) as session:
            await session.begin_snapshot()
            if layout := await self._readable_layout(session):
                data_format = data_format_of(await self._check_loaded(session))
                if data_format < FORMAT and not migrate:
                    raise outdated(self, data_format)
        async with self._session(1) as session:
            await self._set_up(session, layout)
        self._keep_sessions(changes=3, reads=4, leases=1)
        self._is_open = True

    async def open_read_only(self) -> dict[int, Claim]:
        await self.close()
        self._keep_sessions(reads=1)
        await (session := self._reads).begin_snapshot()
        await self._check_whole(session)
        claims = {}
        for p, at in positions(await session.read(self._shards, JOURNAL_KINDS)).items():
            done = at.trimmed
            while done + len(journal := await self._journal(p, done, at.last)) < at.last:
                # If its owner has folded those entries meanwhile, the keys show them.
                [cells] = await session.read([p % len(self._shards)], [TRIMMED])
                if cells.number(TRIMMED, p) <= done + len(journal):
                    raise entry_gone(self, p, done + len(journal) + 1)
                done = cells.number(TRIMMED, p)
            claims[p] = Claim(at.epoch, at.last, journal)
        return claims

    async def data_format(self) -> int:
        return data_format_of(*await self._reads.read([HOME], [META]))

    async def close(self) -> None:
        self._is_open, self._own, self._sessions = False, Tally(_stand_in_node()), {}
        await self._cleanup.aclose()

    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        wanted = sorted({*partitions})
        async with self._recording_gaps():
            for _ in attempts(self):
                shards = await self._read_before_claim()
                if (claims := await self._try_claim(shards, wanted, owner=None)) is not None:
                    break
        assert claims is not None
        return claims

    async def commit(self, entries: Sequence[JournalEntry]) -> None:
        by_shard = defaultdict[int, list[JournalEntry]](list)
        for entry in entries:
            by_shard[entry.partition % len(self._shards)].append(entry)
        await self._write_as_owner([self._appending(*each) for each in by_shard.items()])

    async def commit_format(self, data_format: int, entries: Sequence[JournalEntry]) -> None:
        """Entries for other shards are staged at home, where the next claim would find them."""
        here = [each for each in entries if each.partition % len(self._shards) == HOME]
        away = {each.partition: each for each in entries if each not in here}
        write = self._appending(HOME, here)
        staged = {str(p): f"{each.seq} {each.effects.hex()}" for p, each in away.items()}
        epochs = {each.partition: each.epoch for each in entries}
        write = replace(
            write,
            shared_locks=sorted(epochs),
            checks={**write.checks, FENCES: exactly(epochs)},
            cells={**write.cells, META: {DATA_FORMAT: str(data_format)}, STAGED: staged},
        )
        await self._write_as_owner([write])
        try:
            await self._append_staged(staged)
        except NotWritten as error:
            raise StoreError(*error.args) from None

    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        own, by_shard = self._own, defaultdict[int, list[Row]](list)
        for space, run in groupby(rows, itemgetter(0)):
            by_shard[shard_of_space(space, len(self._shards))] += run
        own.folds_sent = number = own.folds_sent + 1
        shared_locks, fences = sorted(epochs), exactly(epochs)
        writes = [
            Write(
                shard,
                shared_locks,
                [folds_lock(own.node)],
                checks=own.checks(shard)
                | {FENCES: fences, FOLDS: {own.name: (own.folds[shard], number - 1)}},
                rows=by_shard[shard],
                cells={FOLDS: {own.name: str(number)}},
            )
            for shard in [*by_shard] or [HOME]
        ]
        async with self._recording_gaps():
            await self._write_as_owner(writes)
        for write in writes:
            own.folds[write.shard] = max(number, own.folds[write.shard])
            own.folded_since_trim.add(write.shard)

    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        keys = await self.range(space, b"", None, limit)
        await self.fold(epochs, [(space, key, None) for key in keys])
        return len(keys) < limit

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        own, count, fences = self._own, len(self._shards), exactly(epochs)
        if count > 1:
            await self._count_folds_as_commits()
        shards = sorted({partition % count for partition in through}) or [HOME]
        for _ in attempts(self):
            writes, is_done = [], True
            for shard, cells in zip(
                shards, await self._changes.read(shards, _TRIM_KINDS), strict=True
            ):
                trimmed = {p: cells.number(TRIMMED, p) for p in epochs}
                raised = {
                    p: goal
                    for p, seq in through.items()
                    if (goal := min(seq, cells.number(LAST, p))) > cells.number(TRIMMED, p)
                }
                drops, is_all = next_drops(cells, trimmed | raised)
                if is_pinned(cells):
                    drops, is_all = {}, True
                is_done &= is_all
                checks = own.checks(shard) | {
                    FENCES: fences,
                    TRIMMED: unchanged(cells, TRIMMED, raised),
                    META: unchanged(cells, META, [LAST_PIN]),
                }
                changes = {TRIMMED: texts(raised)}
                writes.append(Write(shard, sorted(epochs), (), checks, drops, cells=changes))
            if await try_write(self._changes, *writes):
                break
            await self._explain_refusals(writes)
        return is_done

    async def scrub(self) -> bool:
        """First drops the entries that a dump has kept."""
        while True:
            writes = []
            for shard, cells in enumerate(await self._changes.read(self._shards, _TRIM_KINDS)):
                if is_pinned(cells):
                    return False
                if drops := next_drops(cells, cells.numbers(TRIMMED))[0]:
                    checks = {META: unchanged(cells, META, [LAST_PIN])}
                    writes.append(Write(shard, sorted(drops), (), checks, drops))
            if not writes:
                break
            await try_write(self._changes, *writes)
        async with self._session(1) as session:
            return await session.scrub()

    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        count, places = len(self._shards), defaultdict[int, list[int]](list)
        for n, (space, _) in enumerate(keys):
            places[shard_of_space(space, count)].append(n)
        lookups = [
            Lookup(s, self._own.checks(s), [keys[n] for n in at]) for s, at in places.items()
        ]
        async with self._recording_gaps():
            answers = await self._reads.get(lookups)
        values: list[bytes | None] = [None] * len(keys)
        for at, answer in zip(places.values(), answers, strict=True):
            if answer is None:
                raise self._rewound()
            for n, value in zip(at, answer, strict=True):
                values[n] = value
        return values

    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        shard = shard_of_space(space, len(self._shards))
        async with self._recording_gaps():
            rows = await self._reads.range(shard, self._own.checks(shard), space, start, end, limit)
        if rows is None:
            raise self._rewound()
        return rows

    async def verify(self, spaces: Sequence[bytes], limit: int | None) -> None:
        by_shard = defaultdict[int, list[bytes]](list)
        for space in spaces:
            by_shard[shard_of_space(space, len(self._shards))].append(space)
        async with self._recording_gaps():
            for shard, some in by_shard.items():
                await self._reads.verify(shard, some, limit)

    async def accept_loss(self) -> Loss | None:
        async with self._session(1) as session:
            if gaps := describe_gaps(await find_gaps(session, self._shards)):
                await record_gap(session, gaps)
            if (loss := recorded_loss(await session.read(self._shards, LOSS_KINDS))) is None:
                return None
            await write_off(session, self, self._shards)
        return replace(loss, missing=gaps or loss.missing)

    async def dump(self) -> AsyncGenerator[DumpPage, None]:
        async with self._session(1) as session:
            has_snapshot = await session.begin_snapshot()
            await self._check_whole(session)
            async with aclosing(Dump(self, session, self._shards, has_snapshot).pages()) as pages:
                async for page in pages:
                    yield page

    async def load(self, pages: AsyncIterable[DumpPage]) -> None:
        if self._is_open:
            raise in_use(self)
        async with self._session(1) as session:
            await session.begin_snapshot()
            if layout := await self._readable_layout(session):  # refuse before changing the layout
                shards = await session.read(self._shards, [META, ENDS, TRIMMED, LAST])
                await check_loadable(self, session, shards)
        async with self._session(1) as session:
            await self._set_up(session, layout)
            await Load(self, session, self._shards).run(pages)

    # Claiming

    async def _read_before_claim(self, *kinds: str) -> list[Cells]:
        shards = await read_journals(self._changes, self._shards, *kinds)
        if shards[HOME].number(META, LOADING):
            raise half_loaded(self)
        if gap := journal_gap(shards):
            raise Incomplete(self, gap)
        if not all(cells.number(META, DATA_FORMAT) for cells in shards):  # it has been emptied
            await self._set_up(self._changes, await self._changes.layout())
        self._set_clock(shards[HOME])
        return shards

    async def _try_claim(
        self, before: Sequence[Cells], partitions: Sequence[int], owner: int | None
    ) -> dict[int, Claim] | None:
        """Returns None if another claim has come first, or the owner's lease has ended."""
        if not partitions:
            return {}
        session, home = self._changes, before[HOME]
        epochs = {
            p: 1 + max(home.number(EPOCHS, p), *(cells.number(FENCES, p) for cells in before))
            for p in partitions
        }
        fences = texts(epochs)
        checks: Checks = {
            EPOCHS: unchanged(home, EPOCHS, partitions),
            META: {LOADING: ABSENT},
            ENDS: {} if owner is None else {str(owner): (1, MOST)},
        }
        owners = dict.fromkeys(fences, None if owner is None else str(owner))
        changes: CellChanges = {EPOCHS: fences, FENCES: fences, OWNERS: owners}
        if not await try_write(session, Write(locks=partitions, checks=checks, cells=changes)):
            return None
        try:
            lower = {FENCES: {str(p): (0, epoch - 1) for p, epoch in epochs.items()}}
            others = (
                Write(s, (), partitions, lower, cells={FENCES: fences}) for s in self._shards[1:]
            )
            if not await try_write(session, *others):
                raise _fenced()
            return await self._read_claimed(epochs)
        except NotWritten as error:  # the claim itself was written
            raise error if isinstance(error, Fenced) else StoreError(*error.args) from None

    async def _read_claimed(self, epochs: Epochs) -> dict[int, Claim]:
        session, count = self._changes, len(self._shards)
        shards = await session.read(self._shards, [STAGED, TRIMMED, LAST])
        if staged := shards[HOME].of(STAGED):
            await self._append_staged(staged)
            shards = await session.read(self._shards, [TRIMMED, LAST])
        claims = {}
        for p, epoch in epochs.items():
            trimmed, last = (shards[p % count].number(kind, p) for kind in (TRIMMED, LAST))
            if trimmed + len(journal := await self._journal(p, trimmed, last)) < last:
                [now] = await session.read([p % count], [FENCES])
                is_own = now.number(FENCES, p) == epoch  # a new owner may have trimmed it
                raise entry_gone(self, p, trimmed + len(journal) + 1) if is_own else _fenced()
            claims[p] = Claim(epoch, last, journal)
        return claims

    async def _journal(self, partition: int, after: int, last: int) -> list[bytes]:
        pages = read_pages(self._reads, partition % len(self._shards), partition, after, last)
        return [entry async for page in pages for entry in page]

    # Changes by an owner

    def _appending(self, shard: int, entries: Sequence[JournalEntry]) -> Write:
        own = self._own
        checks = own.checks(shard)
        checks[FENCES] = {str(p): (epoch, epoch) for p, epoch, _, _ in entries}
        checks[LAST] = {str(p): (seq - 1, seq - 1) for p, _, seq, _ in entries}
        if len(self._shards) > 1:
            checks[META] = {PAUSED_UNTIL: ABSENT}
        now_ms = int(1000 * monotonic() + self._clock_offset_ms)
        return Write(
            shard,
            sorted(entry.partition for entry in entries),
            checks=checks,
            entries=[(p, seq, effects) for p, _, seq, effects in entries],
            cells={
                LAST: {str(p): str(seq) for p, _, seq, _ in entries},
                COMMITTED_AT: {own.name: str(now_ms)},
            },
            add=(COMMITS, own.name, len(entries)),
            is_new_data=True,
        )

    async def _append_staged(self, staged: Mapping[str, str]) -> None:
        """Any node may do this, any number of times, because each entry fits only once."""
        for name, text in staged.items():
            digits, _, effects = text.partition(" ")
            p, seq = int(name), int(digits)
            write = Write(
                p % len(self._shards),
                locks=[p],
                checks={LAST: exactly({p: seq - 1})},
                entries=[(p, seq, bytes.fromhex(effects))],
                cells={LAST: {name: digits}},
            )
            await try_write(self._changes, write)
        if staged:
            await try_write(self._changes, Write(cells={STAGED: deleted(staged)}))

    async def _count_folds_as_commits(self) -> None:
        """A shard that loses a fold loses data, once another shard has trimmed its journal."""
        own, shards = self._own, [*self._own.folded_since_trim]
        counting = (Write(s, checks=own.checks(s), add=(COMMITS, own.name, 1)) for s in shards)
        await self._write_as_owner([*counting])
        own.folded_since_trim.difference_update(shards)

    async def _write_as_owner(self, writes: Sequence[Write]) -> None:
        own, has_written = self._own, False
        try:
            for _ in attempts(self) if writes else ():
                refused = []
                for write, total in zip(writes, await self._changes.write(writes), strict=True):
                    if total is None:
                        refused.append(write)
                    elif write.add is not None:
                        own.commits[write.shard] = max(total, own.commits[write.shard])
                        own.unwitnessed.add(write.shard)
                if not refused:
                    return
                has_written |= len(refused) < len(writes)
                await self._explain_refusals(writes := refused)
        except NotWritten as error:
            is_partial = has_written and not isinstance(error, Fenced)
            raise StoreError(*error.args) if is_partial else error from None

    async def _explain_refusals(self, writes: Sequence[Write]) -> None:
        """Raises the reason why a check failed, or returns if the writes may be tried again."""
        session, own, lapsed_pauses = self._changes, self._own, []
        kinds = [META, COMMITS, FOLDS, FENCES, LAST]
        found = await session.read([write.shard for write in writes], kinds)
        for write, cells in zip(writes, found, strict=True):
            for kind in (COMMITS, FOLDS):
                least, most = write.checks.get(kind, {}).get(own.name, (0, MOST))
                if cells.number(kind, own.name) < least:
                    raise self._rewound()
            if not cells.passes({kind: write.checks.get(kind, {}) for kind in (FENCES, LAST)}):
                raise _fenced()
            if cells.number(FOLDS, own.name) > most:
                raise NotWritten("a later change has overtaken this one")
            if 0 < cells.number(META, PAUSED_UNTIL) <= cells.now_ms:
                lapsed_pauses.append(Write(write.shard, cells={META: {PAUSED_UNTIL: None}}))
        await try_write(session, *lapsed_pauses)
        await asyncio.sleep(_PAUSE_POLL_S)

    def _rewound(self) -> Fenced:
        return Fenced(f"{self} has gone back in time, and lacks changes that this node made")

    def _set_clock(self, home: Cells) -> None:
        self._clock_offset_ms = home.now_ms - 1000 * monotonic()

    # Opening

    async def _set_up(self, session: Session, layout: int) -> None:
        await session.set_up(layout)
        shards = await session.read(self._shards, [META, EPOCHS, FENCES, LAST])
        if not is_used(shards):  # otherwise a shard without a format has lost its data
            checks, meta = {META: {DATA_FORMAT: ABSENT}}, {META: {DATA_FORMAT: str(FORMAT)}}
            new = [s for s in self._shards if shards[s].passes(checks)]
            await try_write(session, *(Write(s, (), ALL_LOCKS, checks, cells=meta) for s in new))

    async def _readable_layout(self, session: Session) -> int:
        if (layout := await session.layout()) > FORMAT:
            raise too_new(self, layout)
        return layout

    async def _check_loaded(self, session: Session) -> Cells:
        [home] = await session.read([HOME], [META, STAGED])
        if home.number(META, LOADING):
            raise half_loaded(self)
        return home

    async def _check_whole(self, session: Session) -> None:
        """Refuses a store that is missing, too new or half loaded, or that has lost data."""
        if not await self._readable_layout(session):
            raise NoStore(f"{self} holds no Rankwire data; check the URL")
        if (await self._check_loaded(session)).of(STAGED):
            raise Outdated(f"an upgrade of {self} has not finished; start a server on it")
        gaps = describe_gaps(await find_gaps(session, self._shards))
        loss = recorded_loss(await session.read(self._shards, LOSS_KINDS))
        if gaps:
            loss = replace(loss or Loss(), missing=gaps)
        if loss is not None:
            raise Incomplete(self, loss.describe(in_detail=True))

    @asynccontextmanager
    async def _recording_gaps(self) -> AsyncIterator[None]:
        """Records a gap that a call finds, so that every node learns of it."""
        try:
            yield
        except Incomplete as error:
            if self._is_open:
                with suppress(StoreError):  # a later call will find the gap again
                    await record_gap(self._changes, error.missing)
            raise

    def _session(self, connections: int) -> Session:
        return self._database.session(connections, max(_TIMEOUT_MIN_S, 2 * self.patience_s))

    def _keep_sessions(self, **connections: int) -> None:
        """Each purpose has connections of its own, so that it never waits behind another."""
        self._sessions = {purpose: self._session(count) for purpose, count in connections.items()}
        for session in self._sessions.values():
            self._cleanup.push_async_callback(session.close)

    def _session_for(self, purpose: str) -> Session:
        if purpose not in self._sessions:
            raise NotWritten(f"{self} is not open")
        return self._sessions[purpose]

    @property
    def _changes(self) -> Session:
        return self._session_for("changes")

    @property
    def _reads(self) -> Session:
        return self._session_for("reads")


def _stand_in_node() -> int:
    """Returns a number under which to count changes that are made without a lease."""
    return -1 - new_token()


def _fenced() -> Fenced:
    return Fenced("another server has claimed this data")
