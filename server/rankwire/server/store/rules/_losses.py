"""Notices a database that has gone back in time, records the loss, and writes it off.

Each shard counts each node's commits, and has the number of its latest fold. A node checks its own
two numbers with each call, so nothing builds on an older state. It also remembers the commits that
it has seen of all nodes, alive or not, and compares them at each renewal. The counts are by node
because a node's number is never reused. So new writes cannot make up for lost ones, and hide them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from .._contract import FORMAT, Loss
from .._database import LAST, NEWEST, Cells, Session, Write
from ._cells import (
    ABSENT,
    ALL_LOCKS,
    COMMITS,
    COMMITTED_AT,
    DATA_FORMAT,
    EPOCHS,
    FENCES,
    FIRST,
    FOLDS,
    GAPS,
    HOME,
    INHERITED,
    LOSSES,
    META,
    MOST,
    PRUNINGS,
    RECORDS_LOCK,
    TRIMMED,
    attempts,
    deleted,
    emptied,
    texts,
    try_write,
    unchanged,
)
from ._journals import JOURNAL_KINDS, broken_journals, journal_gap, read_journals, read_remains

LOSS_KINDS = COMMITS, COMMITTED_AT, LOSSES, GAPS

_FORMER_NODES_KEPT = 32  # once there are twice as many


class Tally:
    """What the database has confirmed to one node, by shard."""

    def __init__(self, node: int) -> None:
        self.node = node
        self.name = str(node)
        self.commits = Counter[int]()  # a commit counts once for each of its entries
        self.unwitnessed: set[int] = set()
        self.folds = Counter[int]()
        self.folds_sent = 0
        self.folded_since_trim: set[int] = set()

    def checks(self, shard: int) -> dict[str, dict[str, tuple[int, int]]]:
        counts = (COMMITS, self.commits[shard]), (FOLDS, self.folds[shard])
        return {kind: {self.name: (count, MOST)} for kind, count in counts if count}


class Witness:
    """Remembers the commits that this process has seen, under whatever node numbers it has had."""

    def __init__(self) -> None:
        self._seen = defaultdict[int, dict[str, int]](dict)  # by shard and node
        self._prunings = Counter[int]()

    def note_own(self, tally: Tally) -> None:
        while tally.unwitnessed:
            shard = tally.unwitnessed.pop()
            self._note(shard, tally.name, tally.commits[shard])

    def has_news(self, shards: Sequence[Cells]) -> bool:
        return any(
            int(count) > self._seen[shard].get(node, 0)
            for shard, cells in enumerate(shards)
            for node, count in cells.of(COMMITS).items()
        )

    def compare(self, shards: Sequence[Cells]) -> list[Write]:
        """Returns the writes that record what is lost. The cells must be newer than all notes."""
        writes = []
        for shard, cells in enumerate(shards):
            seen, stored = self._seen[shard], cells.of(COMMITS)
            if (prunings := cells.number(META, PRUNINGS)) > self._prunings[shard]:
                for node in seen.keys() - stored.keys():
                    del seen[node]
            self._prunings[shard] = prunings
            if lost := {
                node: str(count)
                for node, count in seen.items()
                if count > int(stored.get(node, 0)) and count > cells.number(LOSSES, node)
            }:
                checks = {LOSSES: unchanged(cells, LOSSES, lost)}
                writes.append(
                    Write(shard, locks=[RECORDS_LOCK], checks=checks, cells={LOSSES: lost})
                )
            if cells.is_settled:  # otherwise some may not have been acknowledged
                for node, text in stored.items():
                    self._note(shard, node, int(text))
        return writes

    def _note(self, shard: int, node: str, count: int) -> None:
        seen = self._seen[shard]
        seen[node] = max(count, seen.get(node, 0))


def prune(shard: int, cells: Cells, members: Collection[str]) -> Write | None:
    """Returns a write that forgets the counts of old nodes, if there are many."""
    former = {*cells.of(COMMITS), *cells.of(FOLDS)} - {*members, *cells.of(LOSSES), INHERITED}
    if len(former) < 2 * _FORMER_NODES_KEPT:
        return None
    by_age = sorted(former, key=lambda node: (cells.number(COMMITTED_AT, node), int(node)))
    gone = dict.fromkeys((COMMITS, COMMITTED_AT, FOLDS), deleted(by_age[:-_FORMER_NODES_KEPT]))
    return Write(shard, locks=[RECORDS_LOCK], cells=gone, add=(META, PRUNINGS, 1))


def recorded_loss(shards: Sequence[Cells]) -> Loss | None:
    """It needs `LOSS_KINDS` of every shard."""
    lacking = [
        (count, cells.number(COMMITTED_AT, node))
        for cells in shards
        for node, seen in cells.of(LOSSES).items()
        if (count := int(seen) - cells.number(COMMITS, node)) > 0
    ]
    gap = shards[HOME].of(GAPS).get(FIRST)
    if not lacking and gap is None:
        return None
    after_ms = min((at_ms for _, at_ms in lacking), default=0)
    missing = gap and bytes.fromhex(gap).decode()
    return Loss(sum(count for count, _ in lacking), after_ms or None, missing)


async def record_gap(session: Session, missing: str) -> None:
    """Only the first gap is kept."""
    cells = {GAPS: {FIRST: missing.encode().hex(), "found": "1"}}
    await try_write(
        session, Write(locks=[RECORDS_LOCK], checks={GAPS: {"found": ABSENT}}, cells=cells)
    )


async def find_gaps(session: Session, shards: Sequence[int]) -> list[str]:
    """Counts all keys and entries, and describes those that are missing."""
    gaps = [gap] if (gap := journal_gap(await read_journals(session, shards))) else []
    miscounted = {each for shard in shards for each in await session.miscounted(shard)}
    return gaps + sorted(miscounted, key=lambda each: each.partition("'")[2])  # by space


async def write_off(session: Session, store: object, shards: Sequence[int]) -> None:
    """Makes what is left count as complete. The record of the loss goes last.

    Entries may get new numbers, so this removes the fences, and every node must claim again.
    """
    kinds = {*JOURNAL_KINDS, *LOSS_KINDS, FOLDS}
    before = await session.read(shards, kinds)
    epochs = before[HOME].numbers(EPOCHS)
    for cells in before:
        used = dict.fromkeys([*cells.numbers(LAST), *cells.numbers(NEWEST)], 1)
        for partition, epoch in [*used.items(), *cells.numbers(FENCES).items()]:
            epochs[partition] = max(epoch, epochs.get(partition, 0))
    raised = {p: epoch for p, epoch in epochs.items() if epoch > before[HOME].number(EPOCHS, p)}
    formats = [each for cells in before if (each := cells.number(META, DATA_FORMAT))]
    await try_write(session, Write(locks=ALL_LOCKS, cells={EPOCHS: texts(raised)}))
    await try_write(
        session,
        *(Write(s, locks=ALL_LOCKS, cells=emptied(before[s], FENCES, FOLDS)) for s in shards),
    )
    for shard in reversed(shards):
        await session.recount(shard)
        for _ in attempts(store):
            [cells] = await session.read([shard], kinds)
            data_format = cells.number(META, DATA_FORMAT) or max(formats, default=FORMAT)
            if await try_write(session, await _repair(session, shard, cells, data_format)):
                break


async def _repair(session: Session, shard: int, cells: Cells, data_format: int) -> Write:
    entries: list[tuple[int, int, bytes]] = []
    last = {}
    for partition in (broken := broken_journals(cells)):
        trimmed = cells.number(TRIMMED, partition)
        remains = await read_remains(session, shard, partition, cells)
        entries += [(partition, *each) for each in enumerate(remains, trimmed + 1)]
        last[partition] = trimmed + len(remains)
    commits = {
        node: max(seen, cells.number(COMMITS, node)) for node, seen in cells.numbers(LOSSES).items()
    }
    return Write(
        shard,
        locks=ALL_LOCKS,
        checks={LAST: unchanged(cells, LAST, broken)},
        drops=dict.fromkeys(broken, MOST),
        entries=entries,
        cells=emptied(cells, FENCES, LOSSES, GAPS)
        | {LAST: texts(last), COMMITS: texts(commits), META: {DATA_FORMAT: str(data_format)}},
    )
