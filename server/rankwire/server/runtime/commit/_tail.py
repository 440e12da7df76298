"""The tail holds the committed effects that the store's keys do not show yet.

The tail is a chain of layers, and commits go into the newest. A checkpoint starts a new layer and
*folds* the older ones: it writes them to the keys, a few rows at a time. Then it trims the journal
and frees those layers. Folding can be repeated safely after a crash. But once trimming has begun, a
layer is never folded again, because it could clear a space whose later rows have left the journal.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count

import msgspec

from ...memory import return_free_memory
from ...store import Claim, Damaged, Fenced, Row, Store, StoreError
from ..basics import KIB, MIB, Limits, Pacer, Traffic, sorted_runs

log = logging.getLogger("rankwire")

_CHECKPOINT_AFTER_S = 30  # a quiet server also takes a checkpoint this often
_CHECKPOINTS_BEHIND_MAX = 4  # beyond this, commits wait
# This limits a layer's memory, and how long one of its dicts stops the event loop when it grows.
_CHECKPOINT_KEYS = 120_000
# A store rewrites whole pages, so a row costs less when more of its space changes with it. A layer
# may therefore have `_CHECKPOINT_KEYS` for each of a few large spaces.
_LARGE_SPACE_KEYS = 10_000
_LARGE_SPACES_MAX = 3
_HURRY_AT = 0.25  # when the newest layer is this full, the checkpoint stops giving way
_FOLD_ROWS = 1024
_FOLD_ROWS_GENTLY = 64  # a commit may have to wait for one fold
_FOLD_BYTES = 256 * KIB

Changes = dict[bytes, bytes | None]  # None deletes the key


class Effects(msgspec.Struct, array_like=True, omit_defaults=True):
    """A journal entry: empty the spaces in `cleared`, then make the changes in `spaces`.

    It holds only changes to keys, so replaying it runs no rule and no hook.
    """

    spaces: dict[bytes, Changes] = {}
    cleared: set[bytes] = set()
    padding: bytes = b""  # lets a probe find out whether the disk has room

    def clear(self, space: bytes) -> None:
        self.spaces.pop(space, None)
        self.cleared.add(space)

    def absorb(self, later: "Effects") -> int:
        """Merge in `later`, which must not be used again. Returns how many keys were new here."""
        added = 0
        for space in later.cleared:
            self.clear(space)
        for space, changes in later.spaces.items():
            if (earlier := self.spaces.setdefault(space, changes)) is not changes:
                added -= len(earlier)
                earlier.update(changes)
            added += len(earlier)
        return added

    def over(self, space: bytes, key: bytes, value: bytes | None) -> bytes | None:
        """Return the value that a key has after these effects, if it had `value` before."""
        changes = self.spaces.get(space)
        if changes is not None and key in changes:
            return changes[key]
        return None if space in self.cleared else value


encode_effects = msgspec.msgpack.Encoder().encode
_decode_effects = msgspec.msgpack.Decoder(Effects).decode


def decode_entry(partition: int, entry: bytes) -> Effects:
    try:
        return _decode_effects(entry)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Damaged(
            f"the store is damaged: a journal entry of partition {partition} does not decode "
            f"({error}). Move it aside, and run `rankwire restore` with your latest backup"
        ) from None


class Layer:
    _numbers = count()

    def __init__(self) -> None:
        self.number = next(self._numbers)
        self.effects = Effects()
        self.seqs: dict[int, int] = {}
        self.size_bytes = 0
        self.keys = 0
        self.large_spaces: dict[bytes, int] = {}  # how many keys each has here
        self.is_folded = False
        self.next: Layer | None = None

    def absorb(self, effects: Effects, size_bytes: int) -> int:
        """Returns how many keys were new here."""
        self.keys += (added := self.effects.absorb(effects))
        self.size_bytes += size_bytes
        spaces = self.effects.spaces
        for space in effects.spaces:
            if len(spaces[space]) >= _LARGE_SPACE_KEYS:
                self.large_spaces[space] = len(spaces[space])
        return added

    @property
    def fullness_by_keys(self) -> float:
        large = self.large_spaces.values()
        share = self.keys / max(1, min(len(large), _LARGE_SPACES_MAX))
        return max(share, len(self.effects.spaces), *large) / _CHECKPOINT_KEYS

    def __iter__(self) -> Iterator["Layer"]:
        """Yield this layer and all later ones, even if they have been folded since."""
        layer: Layer | None = self
        while layer is not None:
            yield layer
            layer = layer.next


class Tail:
    def __init__(
        self, store: Store, limits: Limits, traffic: Traffic, on_fenced: Callable[[Fenced], None]
    ) -> None:
        self._on_fenced = on_fenced
        self._store = store
        self._limits = limits
        self._traffic = traffic
        self.oldest = self._newest = Layer()
        self.epochs: dict[int, int] = {}
        self.size_bytes = 0
        self.checkpoints = 0
        self.failure: StoreError | None = None  # why the last checkpoint failed
        # It gets the last `seq` of each partition, and may wait for standbys to read that far.
        self.before_trim: Callable[[Mapping[int, int]], Awaitable[None]] | None = None
        self._due = asyncio.Event()
        self._folding = asyncio.Lock()
        self._rows_owed: int | None = None  # None between checkpoints
        self._progress = asyncio.Event()

    async def restore(self, claims: dict[int, Claim]) -> None:
        """Start again from what the store's journal holds."""
        layer = await _replay(claims)
        async with self._folding:
            self._newest.next = layer
            self.oldest = self._newest = layer
            self.size_bytes = layer.size_bytes
            self.epochs = {partition: claim.epoch for partition, claim in claims.items()}
        if self._fullness() >= 1:
            self._due.set()

    async def adopt(self, claims: dict[int, Claim]) -> None:
        """Add the journals of further partitions."""
        layer = await _replay(claims)
        self.append(layer.effects, layer.seqs, layer.size_bytes)
        self.epochs |= {partition: claim.epoch for partition, claim in claims.items()}

    async def shed(self, partitions: Iterable[int]) -> None:
        """Checkpoint and then forget partitions that take no more commits."""
        if not await self.checkpoint():
            raise StoreError(f"the journal cannot be folded: {self.failure}")
        async with self._folding:
            for partition in partitions:
                del self.epochs[partition]

    def append(self, effects: Effects, seqs: dict[int, int], size_bytes: int) -> None:
        layer = self._newest
        added = layer.absorb(effects, size_bytes)
        layer.seqs |= seqs
        self.size_bytes += size_bytes
        if (fullness := self._fullness()) >= 1:
            self._due.set()
        if fullness >= _HURRY_AT and self._rows_owed is not None:
            self._rows_owed += 2 * added

    def _fullness(self) -> float:
        layer = self._newest
        return max(layer.size_bytes / self._limits.checkpoint_bytes, layer.fullness_by_keys)

    async def make_room(self) -> None:
        """Make a commit wait for checkpoints. Raises if they are far behind and failing.

        While a checkpoint hurries, each new key waits until two older keys are folded or trimmed.
        This slows every commit a little, so that commits seldom have to stop completely.
        """
        while self._rows_owed is not None and self._rows_owed > _FOLD_ROWS:
            self._progress.clear()
            await self._progress.wait()
        while self._is_far_behind():
            async with self._folding:
                if self._is_far_behind():
                    await self._fold_oldest()

    def _is_far_behind(self) -> bool:
        return (
            self.size_bytes >= _CHECKPOINTS_BEHIND_MAX * self._limits.checkpoint_bytes
            or self._newest.fullness_by_keys >= 1.5
        )

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CHECKPOINT_AFTER_S):
                    await self._due.wait()
            self._due.clear()
            if not await self.checkpoint():
                await asyncio.sleep(self._limits.store_retry)

    async def checkpoint(self) -> bool:
        """Fold all that has been committed so far. Returns False if the store fails."""
        goal, large = self._newest.number, self.size_bytes > MIB
        try:
            async with self._folding:
                while self.oldest.number <= goal and self.oldest.seqs:
                    await self._fold_oldest()
        except StoreError:
            return False
        if large:
            await asyncio.to_thread(return_free_memory)
        return True

    async def _fold_oldest(self) -> None:
        if self.oldest.next is None:
            self.oldest.next = self._newest = Layer()
        self._rows_owed = 0
        try:
            await self._fold(self.oldest)
        except StoreError as error:
            if self.failure is None:
                log.warning("checkpoint failed, and will be tried again: %s", error)
            self.failure = error
            if isinstance(error, Fenced):  # in an idle partition, no commit would notice that
                self._on_fenced(error)
            raise
        finally:
            self._rows_owed = None
            self._progress.set()
        self.failure = None
        self.checkpoints += 1
        self.size_bytes -= self.oldest.size_bytes
        # These references outlive the layer, so that its spaces are freed one at a time.
        folded, self.oldest = [*self.oldest.effects.spaces.values()], self.oldest.next
        pacer = Pacer()
        while folded:
            folded.pop()
            if pacer.due:
                await pacer.rest()

    async def _fold(self, layer: Layer) -> None:
        store, epochs, pacer = self._store, self.epochs, self._traffic.pacer()
        if not layer.is_folded:
            for space in layer.effects.cleared:
                while not await store.clear(epochs, space, limit := 2 * self._rows_a_fold()):
                    self._note_progress(limit)
                    await pacer.rest()
            await self._fold_rows(layer.effects)
            layer.is_folded = True
        if self.before_trim is not None:
            await self.before_trim(layer.seqs)
        while not await store.trim(epochs, layer.seqs):
            self._note_progress(_FOLD_ROWS)
            await asyncio.sleep(0)

    async def _fold_rows(self, effects: Effects) -> None:
        """Write the rows to the store. The next rows are sorted while the store writes these."""
        steps = self._rows(effects)

        async def next_rows() -> list[Row]:
            return await anext(steps, [])

        upcoming = asyncio.create_task(next_rows())
        try:
            while rows := await upcoming:
                upcoming = asyncio.create_task(next_rows())
                await self._store.fold(self.epochs, rows)
                self._note_progress(len(rows))
        finally:
            upcoming.cancel()

    def _note_progress(self, rows: int) -> None:
        self._rows_owed = max(0, (self._rows_owed or 0) - rows)
        self._progress.set()

    async def _rows(self, effects: Effects) -> AsyncIterator[list[Row]]:
        """Yield the rows in key order, so that the store rewrites each of its pages once."""
        rows: list[Row] = []
        room, room_bytes, pacer = self._rows_a_fold(), _FOLD_BYTES, self._traffic.pacer()
        async for spaces in sorted_runs(effects.spaces, pacer):
            for space in spaces:
                changes = effects.spaces[space]
                async for keys in sorted_runs(changes, pacer):
                    for key in keys:
                        value = changes[key]
                        rows.append((space, key, value))
                        room_bytes -= len(value or key)
                        if len(rows) == room or room_bytes < 0:
                            yield rows
                            rows, room, room_bytes = [], self._rows_a_fold(), _FOLD_BYTES
        if rows:
            yield rows

    def _rows_a_fold(self) -> int:
        """Fold few rows at a time while requests arrive, unless the next layer is filling up."""
        is_gentle = self._traffic.busy and self._fullness() < _HURRY_AT
        return _FOLD_ROWS_GENTLY if is_gentle else _FOLD_ROWS


async def _replay(claims: dict[int, Claim]) -> Layer:
    layer, pacer = Layer(), Pacer()
    for partition, claim in claims.items():
        for entry in claim.journal:
            layer.absorb(decode_entry(partition, entry), len(entry))
            layer.seqs[partition] = claim.seq
            if pacer.due:
                await pacer.rest()
    return layer
