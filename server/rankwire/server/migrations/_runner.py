"""Runs the steps that a store still needs."""

import asyncio
import logging

from rankwire.protocol import RankwireError

from ..boards import BoardRegistry
from ..config import Config
from ..runtime import ALL_PARTITIONS, Host
from ..store import FORMAT, Claim, Fenced, JournalEntry, Store, StoreError
from . import _format_2
from ._receipts_2 import move_keyed_receipts
from ._rows import StoredRows

log = logging.getLogger("rankwire")

STEPS = {2: _format_2.CONVERSIONS}  # by the format that they lead to
MOVES = {2: [move_keyed_receipts]}  # the same, for rows that are too many for one commit


class Migrator:
    """It must be the first of the runtime's mirrors, so that no feature ever loads an old row."""

    def __init__(self, host: Host, store: Store, config: Config, boards: BoardRegistry) -> None:
        self._config = config
        self._boards = boards
        self._store = store
        self._host = host
        self._journal = host.journal
        self._is_preview = False

    async def preview(self) -> None:
        """Opens the store read-only. The runtime then reads it as if it had been migrated."""
        self._is_preview = True
        claims = await self._store.open_read_only()
        await self._journal.tail.adopt(claims)
        for target in await self._targets():
            changes = await self._convert(target, claims)
            added = {p: Claim(0, 0, [entry]) for p, entry in changes.items()}
            await self._journal.tail.adopt(added)
            for partition, entry in changes.items():
                claims.setdefault(partition, Claim(0, 0, [])).journal.append(entry)

    async def load(self) -> None:
        """Commits the steps. Only the first node finds any, and it owns every partition."""
        journal, partitions = self._journal, sorted(ALL_PARTITIONS)
        for target in () if self._is_preview else await self._targets():
            await self._move(target)
            # Journals are replayed one by one, so an older entry could undo a converted row.
            if not await journal.tail.checkpoint():
                raise StoreError(f"cannot upgrade {self._store}: {journal.tail.failure}")
            claims = await journal.claimant(partitions)
            if len(claims) < len(partitions):
                raise Fenced("another node has claimed this data")
            changes = await self._convert(target, claims)
            entries = [
                JournalEntry(p, claims[p].epoch, claims[p].seq + 1, changes[p]) for p in changes
            ]
            await self._store.commit_format(target, entries)
            await journal.claim(partitions)  # which reads the new entries back
            log.info("upgraded %s to format %d", self._store, target, extra={"event": "upgraded"})

    def review(self) -> None:
        """The format never changes while a node serves, so there is nothing to read again."""

    async def _targets(self) -> range:
        return range(await self._store.data_format() + 1, FORMAT + 1)

    async def _move(self, target: int) -> None:
        """The runtime has not started yet, so the journal runs only for as long as this takes."""
        committing = asyncio.create_task(self._journal.run())
        try:
            for move in MOVES.get(target, ()):
                await move(self._host)
        except RankwireError as error:
            raise StoreError(f"cannot upgrade {self._store}: {error.message}") from None
        finally:
            committing.cancel()
            await asyncio.wait([committing])

    async def _convert(self, target: int, claims: dict[int, Claim]) -> dict[int, bytes]:
        rows = StoredRows(self._store, claims)
        for conversion in STEPS[target]:
            await conversion(rows, self._config, self._boards)
        return rows.entries()
