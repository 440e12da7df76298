"""Holds who is in which division in one season, and works out who goes up and who goes down.

A member is *idle* until they have a score in the season.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from rankwire.protocol import RankwireError, Zone, quote

from ..contests import Board, BucketSettings, Contest
from ..ranking import ByPlayer, Ranking, SortedIndex, id_key
from ..runtime import Actor, LongRead, Sorter

STEPS: dict[Zone, int] = {"promotion": -1, "stay": 0, "relegation": 1}  # changes of division index


class LeagueMember(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    division: str
    scored: bool = False
    last: tuple[str, str, int | None, int] | None = None  # from, to, rank, and the step between
    moves: tuple[tuple[int, int], ...] = ()  # the generation and page of each past move


REMOVED = b""  # this row hides the member's entry in the pages

encode_member = msgspec.msgpack.Encoder().encode
decode_member = msgspec.msgpack.Decoder(LeagueMember).decode
decode_page = msgspec.msgpack.Decoder(dict[bytes, bytes]).decode


def rolled_space(members_space: bytes) -> bytes:
    return b"rolled\0" + members_space


class LeagueRoster(Actor):
    """A roll stores the members in pages. A member who changes later gets a row of their own.

    If every member had a row, a roll of a million would wait minutes for checkpoints.
    """

    def __init__(self, league: Contest, key: bytes, divisions: list[str]) -> None:
        super().__init__(league, key)
        self.long_read = LongRead(league.host.read_quota, is_reusable=True)
        self.members: ByPlayer[bytes] = ByPlayer()
        self.idle = {name: SortedIndex() for name in divisions}  # of `idle_key`s
        self.banned: set[bytes] = set()  # these are in no table, and stay in their division
        self._league = league.name
        self._bottom = divisions[-1]

    async def load(self) -> None:
        host, sorters = self.group.host, defaultdict[str, Sorter](Sorter)
        pacer, removed = host.traffic.pacer(rests=3), set[bytes]()

        async def take(members: dict[bytes, bytes]) -> None:
            idle = defaultdict[str, list[bytes]](list)
            for player, stored in members.items():
                if stored == REMOVED:
                    removed.add(player)
                elif self.members.get(player) is None and player not in removed:
                    self.members.add(player, stored)
                    if self._is_banned(player, member := self._read(stored)):
                        self.banned.add(player)
                    elif not member.scored:
                        idle[member.division].append(idle_key(player.decode()))
            for division, keys in idle.items():
                sorters[division].add(keys)
            await pacer.rest()

        async for changed in host.reader.scan(self.space, read=self.long_read):
            await take(changed)
        async for pages in host.reader.scan(rolled_space(self.space), read=self.long_read):
            for page in pages.values():
                await take(decode_page(page))
        for division, sorter in sorters.items():
            async for run in sorter.runs(pacer):
                self.idle[division].append_run(run)

    @property
    def is_blank(self) -> bool:
        return not self.members

    async def release(self) -> None:
        traffic = self.group.host.traffic
        await traffic.repeat(self.members.shed)
        for idle in self.idle.values():
            await traffic.repeat(idle.shed)

    def entries(self) -> int:
        return len(self.members)

    def member(self, player: bytes) -> LeagueMember | None:
        stored = self.members.get(player)
        return None if stored is None else self._read(stored)

    def division_of(self, player: bytes) -> str:
        member = self.member(player)
        return self._bottom if member is None else member.division

    def place(self, player: bytes, division: str, scored: bool) -> None:
        if (old := self.member(player)) is None:
            self.group.index_player(player)
        member = replace(old or LeagueMember(division), division=division, scored=scored)
        self._set_in_memory(player, member)
        self.put(self.space, player, encode_member(member))

    def remove(self, player: bytes) -> bool:
        if (member := self.member(player)) is None:
            return False
        for generation, page in member.moves:  # an erasure must still find these
            self.group.index_player(player, f"{generation} {page}")
        self._set_in_memory(player, None)
        self.put(self.space, player, REMOVED)
        return True

    def screen(self, player: bytes) -> None:
        self._set_in_memory(player, self.member(player))

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        """Remove the members that an erasure has taken out. No edit adds a member."""
        in_page = space != self.space and new is not None
        for player in decode_page(old).keys() - decode_page(new or b"") if in_page else [key]:
            self._set_in_memory(player, None)

    def _set_in_memory(self, player: bytes, member: LeagueMember | None) -> None:
        key = idle_key(player.decode())
        if (old := self.member(player)) is not None:
            if not old.scored and player not in self.banned:
                self.idle[old.division].remove_one(key)
            self.banned.discard(player)
            self.members.remove(player)
        if member is not None:
            self.members.add(player, encode_member(member))
            if self._is_banned(player, member):
                self.banned.add(player)
            elif not member.scored:
                self.idle[member.division].insert_one(key)

    def _is_banned(self, player: bytes, member: LeagueMember) -> bool:
        return self.group.moderation.is_banned(player, member.division)

    def check(self, board: Board, player: bytes, submits: int) -> None:
        if (division := self.division_of(player)) != board.name:
            raise RankwireError(
                "conflict",
                f"{quote(player.decode())} is in {division}, not {board.name}; give "
                f'league = "{self._league}" in place of `board`, or move them with league.assign',
            )

    def admit(self, board: Board, player: bytes, scored: bool) -> None:
        if (member := self.member(player)) is None or (scored and not member.scored):
            self.place(player, board.name, scored)

    def dismiss(self, board: Board, player: bytes) -> bool:
        """Mark the player as idle. They stay a member."""
        if (member := self.member(player)) and member.scored and member.division == board.name:
            self.place(player, board.name, scored=False)
        return False

    def _read(self, stored: bytes) -> LeagueMember:
        member = decode_member(stored)
        if member.division not in self.idle:  # the division has left the config
            member.division, member.scored = self._bottom, False
        return member


def idle_key(player: str) -> bytes:
    """Return the key that sorts idle members by id."""
    return b"%b\0%b" % (id_key(player), player.encode())


def scaled_zones(promote: int, relegate: int, scorers: int, seats: int) -> tuple[int, int]:
    """Return how many go up and down from a bucket, in proportion to how full it is.

    Promotion is rounded up, so that every bucket can win it. Relegation is rounded to the nearest
    number. The spectator's league page uses the same formula.
    """
    filled = min(scorers, seats)
    return (promote * filled + seats - 1) // seats, (relegate * filled + seats // 2) // seats


class ZoneTable(NamedTuple):
    """Orders members who compete for the same zones: those with a score, and then the idle.

    A *position* counts from 0 in that order, which has no ties.
    """

    ranking: Ranking | None
    idle: SortedIndex | None
    promote: int
    relegate: int

    @property
    def scored(self) -> int:
        return 0 if self.ranking is None else len(self.ranking)

    @property
    def size(self) -> int:
        return self.scored + (0 if self.idle is None else len(self.idle))

    @property
    def staying(self) -> range:
        """Return the positions between the zones. Leaders and promoted members never go down."""
        first = min(self.promote, self.scored)
        leaders = 0 if self.ranking is None else self.ranking.leaders()
        return range(first, max(first, leaders, self.size - self.relegate))

    def zone(self, position: int) -> Zone:
        return _zone(position, self.staying)

    def members(self, start: int, stop: int) -> Iterator[tuple[str, int | None]]:
        """Yield the id and the rank of the members in these positions."""
        scored = self.scored
        if self.ranking is not None and start < scored:
            for stored, rank in islice(self.ranking.ranked(start), stop - start):
                yield stored.record.player, rank
        if self.idle is not None and stop > scored:
            for key in self.idle.islice(max(start - scored, 0), stop - scored):
                yield key.partition(b"\0")[2].decode(), None


class DivisionStandings(NamedTuple):
    """Holds a division's tables. With buckets, the idle have no seat, and form their own table."""

    rankings: Sequence[Ranking]
    idle: SortedIndex
    buckets: BucketSettings | None
    promote: int
    relegate: int
    relegates_idle: bool

    def table(self, index: int) -> ZoneTable:
        if self.buckets is None:
            return ZoneTable(self.rankings[0], self.idle, self.promote, self.relegate)
        if index < len(self.rankings):
            bucket = self.rankings[index]
            zones = scaled_zones(self.promote, self.relegate, len(bucket), self.buckets.size)
            return ZoneTable(bucket, None, *zones)
        return ZoneTable(None, self.idle, 0, len(self.idle) if self.relegates_idle else 0)

    @property
    def tables(self) -> int:
        return len(self.rankings) + (self.buckets is not None)


class MemberPosition(NamedTuple):
    division: int = 0
    table: int = 0
    position: int = 0


def walk(
    divisions: Sequence[DivisionStandings], start: MemberPosition, movers_only: bool
) -> Iterator[tuple[MemberPosition, str, int | None, Zone]]:
    """Yield each member from `start` on, with their rank and zone. Nothing may change meanwhile."""
    first_table, first = start.table, start.position
    for number in range(start.division, len(divisions)):
        division = divisions[number]
        if movers_only and not (division.promote or division.relegate):
            first_table = max(first_table, len(division.rankings))  # only the idle can move
        for index in range(first_table, division.tables):
            table = division.table(index)
            staying, size = table.staying, table.size
            spans = [(0, staying.start), (staying.stop, size)] if movers_only else [(0, size)]
            for low, high in ((max(low, first), high) for low, high in spans):
                members = table.members(low, high) if low < high else ()
                for position, member in enumerate(members, low):
                    yield MemberPosition(number, index, position), *member, _zone(position, staying)
            first = 0
        first_table = first = 0


def _zone(position: int, staying: range) -> Zone:
    if position < staying.start:
        return "promotion"
    return "stay" if position < staying.stop else "relegation"
