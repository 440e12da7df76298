"""Stores who a tenant's players are, with an index of their names.

Other groups report what they see with `Group.see`: a player's first record on a list, or a change
of name. One group for each tenant applies those sightings, so a score never waits for it.

A player can have a different name on each list. A listing counts the places that show each name,
and drops a name when the last of them has replaced it. Deleting a record does not lower the count,
so the index is a superset of the names on any one list.

| Space | Key | Value |
|---|---|---|
| directory, tenant | player | `Listing` |
| names, tenant, shard | the start of a term, player | nothing |
| directory fills | tenant | the next shard of the player index to read, until all are read |
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from msgspec import Struct, msgpack

from rankwire.protocol import RankwireError

from ..runtime import (
    Call,
    Caller,
    Cell,
    DataRef,
    ExportItem,
    Group,
    MessageBatch,
    PlayerData,
    Receiver,
    Runtime,
    Sighting,
    Sightings,
    StepRunner,
    after,
    applied_once,
    directory_address,
    join,
    partition_of,
    past,
)
from ..store import StoreError
from ._names import terms

FILLS = b"directory fills"
NAMES_MAX = 16  # of one player; the oldest is dropped
_TERM_BYTES_MAX = 64
_NAME_SHARDS = 64  # so that a search passes over a small part of the journal's tail
_PATIENCE_S = 1
_LINGER_MS = 1000  # so that a trickle of new players costs few commits


class Listing(Struct, array_like=True, omit_defaults=True):
    first_seen: int | None = None
    last_seen: int | None = None
    names: dict[str, int] = {}  # how many places show each; the current name is the last
    named_at: int | None = None
    terms: list[bytes] = []  # as they were indexed, because a newer Unicode may give others

    @property
    def name(self) -> str | None:
        return next(reversed(self.names), None)

    def note_time(self, at: int | None) -> None:
        if at is not None:
            self.first_seen = at if self.first_seen is None else min(at, self.first_seen)
            self.last_seen = at if self.last_seen is None else max(at, self.last_seen)

    def add_name(self, name: str, at: int | None) -> None:
        if self.named_at is None or (at is not None and at >= self.named_at):
            self.names[name], self.named_at = self.names.pop(name, 0) + 1, at
        elif name in self.names:
            self.names[name] += 1
        else:
            self.names = {name: 1} | self.names
        if len(self.names) > NAMES_MAX:
            del self.names[next(iter(self.names))]

    def drop_name(self, name: str) -> None:
        if self.names.get(name, 0) > 1:
            self.names[name] -= 1
        else:
            self.names.pop(name, None)


_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Listing).decode


def indexed(term: bytes) -> bytes:
    """Return a term as the index has it."""
    return term[:-2][:_TERM_BYTES_MAX] + term[-2:]


def listings_space(tenant: str) -> bytes:
    return join("directory", tenant)


def _names_space(tenant: str, term: bytes) -> bytes:
    return b"names\0%b\0%d" % (tenant.encode(), term[0] % _NAME_SHARDS)


def _partition(tenant: str, *_: object) -> int:
    return partition_of(directory_address(tenant))


class DirectoryGroup(Group):
    def fill_cell(self, call: Call) -> Cell:
        return self.need(call, Cell, Cell.key_of(FILLS, self.tenant.encode()))

    def listings(self, call: Call, players: Iterable[str]) -> dict[str, Listing]:
        """This waits as `fetch` does. Change the listings, and `save` them."""
        unique, space = list(dict.fromkeys(players)), listings_space(self.tenant)
        keys = [player.encode() for player in unique]
        rows = self.fetch(call, partial(self.host.reader.get, space, keys, self.partition))
        return {p: _decode(row) if row else Listing() for p, row in zip(unique, rows, strict=True)}

    def save(self, player: str, listing: Listing) -> None:
        stage, key, before = self.open_stage(), player.encode(), set(listing.terms)
        now = {indexed(term) for name in listing.names for term in terms(name)}
        for term in before ^ now:
            stage.put(_names_space(self.tenant, term), term + key, b"" if term in now else None)
        listing.terms = sorted(now)
        is_empty = not listing.names and listing.first_seen is None
        stage.put(listings_space(self.tenant), key, None if is_empty else _encode(listing))

    def apply(self, call: Call, sightings: list[Sighting]) -> None:
        # Until the fill has counted every place, a count of 1 does not mean the last place.
        has_all_counts, moderation = self.fill_cell(call).value is None, self.moderation
        listings = self.listings(call, (each.player for each in sightings))
        if moderation.erased:  # only now, since a player can be erased during that read
            listings = {p: it for p, it in listings.items() if not moderation.is_erased(p.encode())}
            sightings = [each for each in sightings if each.player in listings]
        for each in sightings:
            (listing := listings[each.player]).note_time(each.at)
            if each.replaces and has_all_counts:
                listing.drop_name(each.replaces)
            if each.name:  # an admin may have renamed the player since
                listing.add_name(moderation.names.get(each.player.encode(), each.name), each.at)
        for player, listing in listings.items():
            self.save(player, listing)


class PlayerDirectory(PlayerData):
    """Any node may call its coroutines."""

    def __init__(self, runtime: Runtime) -> None:
        self._host = host = runtime.host
        self._apply_once = applied_once(host, self._group, _apply_messages)
        self._turn = asyncio.Lock()  # all 64 outboxes at once would stall the event loop
        self.receiver = Receiver(Sightings, self._receive, linger_ms=_LINGER_MS)
        at_owner = runtime.procedures.at_owner
        self.look_up = at_owner("look up listings", self._look_up, _partition)
        self.rename_everywhere = at_owner("rename a listing", self._rename, _partition)
        self.is_filled = at_owner("check the directory's fill", self._is_filled, _partition)
        self._index_page = at_owner("read the index of names", self._read_index, _partition)
        self._flush_all = runtime.procedures.at_each_owner("flush sightings", self._flush)

    def step(self, tenant: str) -> StepRunner[DirectoryGroup]:
        return StepRunner(self._host, tenant, self._group)

    async def catch_up(self, tenant: str) -> None:
        """Wait briefly for the sightings that have been committed so far."""
        with suppress(RankwireError, StoreError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                await self._flush_all(tenant)

    async def candidates(
        self, tenant: str, folded: bytes, page_rows: int
    ) -> AsyncIterator[list[tuple[bytes, bytes]]]:
        """Yield pages of the `indexed` terms that a folded text may find, each with its player."""
        start = prefix = folded[:_TERM_BYTES_MAX]
        while prefix and (keys := await self._index_page(tenant, start, past(prefix), page_rows)):
            yield [(key[: (end := key.index(0) + 2)], key[end:]) for key in keys]
            if len(keys) < page_rows:
                return
            start = after(keys[-1])

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem]:
        for listing in filter(None, await self._look_up(ref.tenant, [ref.key])):
            times = {"first_seen": listing.first_seen, "last_seen": listing.last_seen}
            yield "directory", {"names": list(listing.names)} | times

    async def erase(self, ref: DataRef) -> None:
        def erase(group: DirectoryGroup, call: Call) -> None:
            if (listing := group.listings(call, [ref.player])[ref.player]) != Listing():
                group.save(ref.player, Listing(terms=listing.terms))

        await self.step(ref.tenant)(erase)

    def _group(self, caller: Caller, _: object = None) -> DirectoryGroup:
        address = directory_address(caller.tenant)
        return self._host.groups.get(address) or DirectoryGroup(self._host, address)

    async def _receive(self, batch: MessageBatch[Sightings]) -> None:
        for messages in _in_steps(batch.messages):
            async with self._turn:
                await self._apply_once(batch._replace(messages=messages))
                await self._host.traffic.pacer(rests=2).rest()

    async def _flush(self, tenant: str) -> None:
        await self._host.outbox.flush(tenant, Sightings.kind)

    async def _look_up(self, tenant: str, players: list[bytes]) -> list[Listing | None]:
        rows = await self._host.reader.get(listings_space(tenant), players)
        return [None if row is None else _decode(row) for row in rows]

    async def _is_filled(self, tenant: str) -> bool:
        return await self._host.reader.get(FILLS, [tenant.encode()]) == [None]

    async def _read_index(self, tenant: str, start: bytes, end: bytes, rows: int) -> list[bytes]:
        keys: list[bytes] = []
        async for page in self._host.reader.pages(_names_space(tenant, start), start, end, rows):
            keys += page
            if len(keys) >= rows:
                break
        return keys

    async def _rename(self, tenant: str, player: str, name: str, places: int) -> None:
        """Replace all the player's names with one that so many places are about to show."""

        def rename(group: DirectoryGroup, call: Call) -> None:
            if (listing := group.listings(call, [player])[player]) != Listing() or places:
                listing.names, listing.named_at = {name: max(places, 1)}, call.now_ms
                group.save(player, listing)

        await self.step(tenant)(rename)


def _apply_messages(group: DirectoryGroup, call: Call, messages: list[Sightings]) -> None:
    group.apply(call, [each for message in messages for each in message.sightings])


def _in_steps(messages: Mapping[bytes, Sightings]) -> Iterator[dict[bytes, Sightings]]:
    """Put small messages together, so that a step is about as large as one full message."""
    step, count = {}, 0
    for message_id, message in messages.items():
        step[message_id] = message
        if (count := count + len(message.sightings)) >= Sightings.most:
            yield step
            step, count = {}, 0
    if step:
        yield step
