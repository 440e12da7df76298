"""Group commit: the only way from memory to the store.

1. Effects are staged in the open batch. One commit runs at a time, and the next batch fills
   meanwhile. So the busier the server is, the more writes share one fsync.
2. Whoever staged effects is a participant, and holds its answers until the batch is settled.
3. If a commit fails, the open batch fails too, because it was built on that commit. All their
   participants discard their state. Writes are refused until a test commit, the *probe*, succeeds.
4. If it is unknown whether the commit happened, nothing is read from the store until the epochs
   have been raised. After that, the commit can no longer arrive late. It may have happened in only
   some of its partitions, so no change may rely on sharing a batch with another partition's.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

from rankwire.protocol import RankwireError

from ...store import Claim, Fenced, JournalEntry, NotWritten, Store, StoreError
from ..basics import MIB, Limits, Traffic
from ._tail import Effects, Tail, encode_effects

log = logging.getLogger("rankwire")

_UNSURE = "this write may have been saved, so repeat it only with the same key"


class Participant(Protocol):
    def seal(self) -> None:
        """The batch is closing. This is the last chance to add effects to it."""

    def discard(self) -> None:
        """The batch has failed. Forget any state that it produced."""

    def settle(self, error: RankwireError | None) -> None:
        """Release the answers."""


class Batch:
    def __init__(self) -> None:
        self.effects: dict[int, Effects] = {}
        self.participants: list[Participant] = []
        self.flushes: list[asyncio.Future[RankwireError | None]] = []  # they wait for the outcome
        self.size_bytes = 0
        self.spoiled = False  # a handler failed halfway, so the batch must not be committed

    def settle(self, error: RankwireError | None) -> None:
        for participant in self.participants:
            participant.settle(error)
        for outcome in self.flushes:
            if not outcome.cancelled():
                outcome.set_result(error)


class Journal:
    def __init__(
        self,
        store: Store,
        limits: Limits,
        traffic: Traffic,
        on_change: Callable[[Effects, bool], None],
        on_fenced: Callable[[], None],
    ) -> None:
        """`on_change` gets the effects of each commit, and whether that commit succeeded."""
        self.tail = Tail(store, limits, traffic, self._note_fenced_fold)
        self.batch = Batch()
        self.seqs: dict[int, int] = {}  # of the last entry that the store has confirmed
        self.commits = 0
        self.failures = 0
        self.read_only = False  # true while the store is failing, or is unsafe to write to
        self.certain = True  # whether the tail is known to agree with the store's journal
        self.verdict = asyncio.Event()  # clear during the first attempt to recover
        self.verdict.set()
        self.claimant: Callable[[Iterable[int]], Awaitable[dict[int, Claim]]] = store.claim
        self._claiming = asyncio.Lock()
        self._store = store
        self._limits = limits
        self._on_change = on_change
        self._on_fenced = on_fenced
        self._fenced = False
        self._is_failing = False
        self._unfitness: str | None = None
        self._in_flight = Batch()
        self._due = asyncio.Event()

    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        """Become the writer of those of the partitions that `claimant` can get."""
        async with self._claiming:
            claims = await self.claimant(partitions)
            self.seqs |= {partition: claim.seq for partition, claim in claims.items()}
            await self.tail.adopt(claims)
            return claims

    async def give_up(self, partitions: Iterable[int]) -> None:
        """Checkpoint these partitions and stop writing them. Stage nothing more in them."""
        await self.flush()
        async with self._claiming:
            if self._is_failing:  # a probe may be writing to one of these partitions
                self.check_writable()
            await self.tail.shed(partitions)

    async def flush(self) -> None:
        """Wait until all that is staged is durable."""
        for batch in (self.batch, self._in_flight):
            if batch.effects:
                batch.flushes.append(outcome := asyncio.Future[RankwireError | None]())
                if (error := await outcome) is not None:
                    raise error
                return

    async def reset(self) -> None:
        """Start again with no partitions, after losing them. Cancel `run` first."""
        self.abandon()
        self._due.clear()
        self.certain = False
        await self.tail.restore({})
        self.certain, self._fenced = True, False
        self._set_failing(False)

    def set_unfit(self, reason: str | None) -> None:
        """Refuse new writes for this reason, even if the store takes them. None ends that."""
        self._unfitness = reason
        self._set_failing(self._is_failing)

    def check_writable(self) -> None:
        if self.read_only:
            cause = self._unfitness or "the store takes no writes (is its disk full?)"
            message = f"{cause}; nothing was changed, try again"
            raise RankwireError("unavailable", message, self._limits.store_retry.ms)
        if self.batch.size_bytes > self._limits.batch_bytes:
            raise RankwireError("overloaded", "the store is behind; nothing was changed, try again")

    def effects(self, partition: int) -> Effects:
        """Return the effects of the open batch, in which to stage a partition's changes."""
        effects = self.batch.effects.get(partition)
        if effects is None:
            effects = self.batch.effects[partition] = Effects()
            self._due.set()
        return effects

    def staged(self, partition: int) -> list[Effects]:
        """Return a partition's effects that are not committed yet, oldest first."""
        batches = (self._in_flight, self.batch)
        return [batch.effects[partition] for batch in batches if partition in batch.effects]

    async def run(self) -> None:
        while not self._fenced:
            await self._due.wait()
            try:
                await self.tail.make_room()
                await self._commit_batch()
            except Exception as error:
                await self._fail(error)

    def abandon(self) -> None:
        """Refuse all the calls that still wait for a commit. Cancel `run` first."""
        message = f"the server stopped; {_UNSURE}"
        for batch in (self._in_flight, self.batch):
            batch.settle(RankwireError("unavailable", message, unsure=True))
        self._in_flight, self.batch = Batch(), Batch()

    async def _commit_batch(self) -> None:
        batch = self.batch
        if batch.spoiled:
            raise NotWritten("a request failed halfway")
        for participant in batch.participants:
            participant.seal()
        self._due.clear()
        self._in_flight, self.batch = batch, Batch()
        await self._commit(batch.effects)
        self._in_flight = Batch()
        batch.settle(None)

    async def _commit(self, effects: dict[int, Effects]) -> None:
        epochs, seqs = self.tail.epochs, self.seqs
        entries = [
            JournalEntry(p, epochs[p], seqs[p] + 1, encode_effects(effects[p])) for p in effects
        ]
        await self._store.commit(entries)
        self.commits += 1
        for partition, _, seq, encoded in entries:
            seqs[partition] = seq
            self._on_change(effects[partition], True)
            self.tail.append(effects[partition], {partition: seq}, len(encoded))

    async def _fail(self, cause: Exception) -> None:
        log.error("a commit failed: %s", cause, exc_info=not isinstance(cause, StoreError))
        failed = (self._in_flight, self.batch)
        self._in_flight, self.batch = Batch(), Batch()
        self._due.clear()
        self._set_failing(True)
        self.failures += 1
        self._note(cause)
        for participant in failed[0].participants + failed[1].participants:
            participant.discard()

        # Most failures are brief. Try to recover before answering, so that a retry can succeed.
        probe_bytes, suspects = max(MIB, failed[0].size_bytes), {*failed[0].effects}
        unsure = not self.certain
        message = f"the store failed; {_UNSURE if unsure else 'nothing was changed, try again'}"
        self.verdict.clear()
        try:
            await self._recover(probe_bytes, suspects)
        finally:
            self.verdict.set()
            for batch in failed:
                batch.settle(RankwireError("unavailable", message, unsure=unsure))
        for batch in failed:  # the commit may have happened, so views must read again
            for effects in batch.effects.values():
                self._on_change(effects, False)

        while self._is_failing and not self._fenced:
            await asyncio.sleep(self._limits.store_retry)
            await self._recover(probe_bytes, suspects)

    async def _recover(self, probe_bytes: int, suspects: set[int]) -> None:
        if self._fenced:
            return
        try:
            if not self.certain:
                await self._claim_again()
            await self.tail.make_room()
            await self._probe(probe_bytes, suspects)
        except Exception as error:
            self._note(error)
        else:
            log.warning("the store is taking writes again")
            self._set_failing(False)

    async def _probe(self, size_bytes: int, suspects: set[int]) -> None:
        """A store with shards can fail in some partitions only, so this tries all the suspects.

        They take turns, because a commit that lands in part would need new epochs each time.
        """
        held = self.tail.epochs.keys()
        partitions = sorted(suspects & held) or sorted(held)[:1]
        for partition in partitions:
            padding = bytes(size_bytes if partition == partitions[-1] else 0)
            await self._commit({partition: Effects(padding=padding)})
            suspects.discard(partition)

    def _set_failing(self, is_failing: bool) -> None:
        self._is_failing = is_failing
        self.read_only = is_failing or self._unfitness is not None

    async def _claim_again(self) -> None:
        async with self._claiming:
            claims = await self.claimant(owned := list(self.tail.epochs))
            if len(claims) < len(owned):
                raise Fenced("another node has claimed this data")
            await self.tail.restore(claims)
            self.seqs = {partition: claim.seq for partition, claim in claims.items()}
            self.certain = True

    def _note_fenced_fold(self, refusal: Fenced) -> None:
        if self.certain:  # otherwise this node is raising the epochs itself
            self._note(refusal)

    def _note(self, failure: Exception) -> None:
        if isinstance(failure, Fenced):
            self._fenced, self.certain = True, False
            self._on_fenced()
        elif not isinstance(failure, NotWritten):
            self.certain = False
