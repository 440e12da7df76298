"""Holds who is in which division in one season, and works out who goes up and who goes down.

A member is *idle* until they have a score in the season.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from rankwire.protocol import Entry, RankwireError, Zone, quote

from ..contests import Board, BucketSettings, Contest, ListActor
from ..ranking import ByPlayer, Ranking, SortedIndex, id_key
from ..runtime import Actor, LongRead, Replica, ReplicaSpec, Sorter

STEPS: dict[Zone, int] = {"promotion": -1, "stay": 0, "relegation": 1}  # changes of division index

MovePage = tuple[int, int]  # the generation and the page that hold a move


class LeagueMember(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    division: str
    scored: bool = False
    last: tuple[str, str, int | None, int] | None = None  # from, to, rank, and the step between
    moves: tuple[MovePage, ...] = ()


REMOVED = b""  # this row hides the member's entry in the pages

encode_member = msgspec.msgpack.Encoder().encode
decode_member = msgspec.msgpack.Decoder(LeagueMember).decode
decode_page = msgspec.msgpack.Decoder(dict[bytes, bytes]).decode


def rolled_space(members_space: bytes) -> bytes:
    return b"rolled\0" + members_space


class Members:
    """Finds a season's members by id, and by division."""

    def __init__(self, divisions: list[str]) -> None:
        self.members: ByPlayer[bytes] = ByPlayer()
        # Each member is in one of these three. The indexes hold `id_order` keys, by division.
        self.idle = {name: SortedIndex() for name in divisions}
        self.scored = {name: SortedIndex() for name in divisions}
        self.banned: set[bytes] = set()  # these are in no table, and stay in their division
        self._removed: set[bytes] = set()  # neither a page nor `predict` may bring these back
        self._bottom = divisions[-1]

    def entries(self) -> int:
        return len(self.members)

    def knows(self, player: bytes) -> bool:
        """Tell whether memory has the player, as a member or as one who was removed."""
        return self.members.get(player) is not None or player in self._removed

    def take_in(self, player: bytes, stored: bytes) -> None:
        """Add a player to memory only. They must not be there yet."""
        member = self._read(stored)
        self.members.add(player, stored)
        self._enter(player, member, self._is_banned(player, member))

    def take_all(self, other: "Members") -> None:
        self.members, self.idle, self.scored = other.members, other.idle, other.scored
        self._removed = other._removed

    def shed(self) -> bool:
        """Free a bounded part of the memory. Return False when nothing is left."""
        indexes = (*self.idle.values(), *self.scored.values())
        return bool(self.members.shed()) or any(index.shed() for index in indexes)

    def _take_row(self, player: bytes, stored: bytes | None) -> None:
        self._removed.discard(player)
        if (old := self.members.get(player)) is not None:
            self._leave(player, self._read(old))
            self.members.remove(player)
        if stored == REMOVED:
            self._removed.add(player)
        elif stored is not None:
            self.take_in(player, stored)

    def _enter(self, player: bytes, member: LeagueMember, is_banned: bool) -> None:
        if is_banned:
            self.banned.add(player)
        else:
            self._index(member.division, member.scored).insert_one(id_order(player))

    def _leave(self, player: bytes, member: LeagueMember) -> None:
        if player in self.banned:
            self.banned.remove(player)
        else:
            self._index(member.division, member.scored).remove_one(id_order(player))

    def _index(self, division: str, scored: bool) -> SortedIndex:
        return (self.scored if scored else self.idle)[division]

    def _is_banned(self, player: bytes, member: LeagueMember) -> bool:
        return False

    def _read(self, stored: bytes) -> LeagueMember:
        member = decode_member(stored)
        if member.division not in self.idle:  # the division has left the config
            member.division, member.scored = self._bottom, False
        return member


class RosterReplica(Members, Replica):
    kind = "roster"

    def __init__(self, spec: ReplicaSpec) -> None:
        Replica.__init__(self, spec)
        Members.__init__(self, msgspec.msgpack.decode(spec.options))
        self._in_pages: dict[bytes, bytes] = {}  # the ids in each page, joined

    def apply(self, space: bytes, key: bytes, value: bytes | None) -> None:
        if space == self.spec.spaces[0]:
            self._take_row(key, value)
            return
        page = {} if value is None else decode_page(value)
        if key in self._in_pages:  # only an erasure changes a page
            for player in set(self._in_pages[key].split(b"\0")) - page.keys():
                self._take_row(player, None)
        else:
            for player, stored in page.items():
                if not self.knows(player):
                    self.take_in(player, stored)
        self._in_pages[key] = b"\0".join(page)


class LeagueRoster(Members, Actor):
    """A roll stores the members in pages. A member who changes later gets a row of their own.

    If every member had a row, a roll of a million would wait minutes for checkpoints.

    While the roll is under way, memory has only some of the members. `member` asks `predict` for
    the others, and keeps the answer.
    """

    def __init__(self, league: Contest, key: bytes, divisions: list[str], has_pages: bool) -> None:
        Actor.__init__(self, league, key)
        Members.__init__(self, divisions)
        self.long_read = LongRead(league.host.read_quota, is_reusable=True)
        self.predict: Callable[[bytes], LeagueMember | None] | None = None
        self._has_pages = has_pages
        self._league = league.name

    async def load(self) -> None:
        host, sorters = self.group.host, defaultdict[tuple[str, bool], Sorter](Sorter)
        pacer = host.traffic.pacer(rests=3)

        async def take(members: dict[bytes, bytes]) -> None:
            found = defaultdict[tuple[str, bool], list[bytes]](list)
            for player, stored in members.items():
                if stored == REMOVED:
                    self._removed.add(player)
                elif not self.knows(player):
                    self.members.add(player, stored)
                    if self._is_banned(player, member := self._read(stored)):
                        self.banned.add(player)
                    else:
                        found[member.division, member.scored].append(id_order(player))
            for place, keys in found.items():
                sorters[place].add(keys)
            await pacer.rest()

        async for changed in host.reader.scan(self.space, read=self.long_read):
            await take(changed)
        if self._has_pages:
            async for pages in host.reader.scan(rolled_space(self.space), read=self.long_read):
                for page in pages.values():
                    await take(decode_page(page))
        for place, sorter in sorters.items():
            async for run in sorter.runs(pacer):
                self._index(*place).append_run(run)

    @property
    def is_blank(self) -> bool:
        return not self.members

    async def release(self) -> None:
        await self.group.host.traffic.repeat(self.shed)

    def replica_spec(self) -> ReplicaSpec | None:
        """During a roll, the stored rows are only a part of the roster."""
        if self.predict is not None or not (self._has_pages or self.ready):
            return None
        spaces = self.space, rolled_space(self.space)
        return ReplicaSpec(RosterReplica.kind, spaces, msgspec.msgpack.encode([*self.idle]))

    def adopt(self, replica: RosterReplica) -> None:
        self.take_all(replica)

    def member(self, player: bytes) -> LeagueMember | None:
        if (stored := self.members.get(player)) is None:
            if self.predict is None or player in self._removed:
                return None
            if (predicted := self.predict(player)) is None:
                return None
            self.take_in(player, stored := encode_member(predicted))
        return self._read(stored)

    def division_of(self, player: bytes) -> str:
        member = self.member(player)
        return self._bottom if member is None else member.division

    def place(self, player: bytes, division: str, scored: bool) -> None:
        if (old := self.member(player)) is None:
            self.group.index_player(player)
        self._set(player, replace(old or LeagueMember(division), division=division, scored=scored))

    def note_move(self, player: bytes, move: MovePage) -> None:
        """Tell where a player's move is stored, if they were in memory before the roll came by."""
        if (member := self.member(player)) is None or member.last is None:  # removed since
            self._index_move(player, move)
        elif move not in member.moves:
            self._set(player, replace(member, moves=(*member.moves, move)))

    def remove(self, player: bytes) -> bool:
        if (member := self.member(player)) is None:
            return False
        for move in member.moves:
            self._index_move(player, move)
        self._set(player, None)
        return True

    def _index_move(self, player: bytes, move: MovePage) -> None:
        """An erasure must find a move even if no member points to it."""
        self.group.index_player(player, "{} {}".format(*move))

    def screen(self, player: bytes) -> None:
        if (stored := self.members.get(player)) is not None:
            self.set_banned(player, self._is_banned(player, self._read(stored)))

    def set_banned(self, player: bytes, is_banned: bool) -> None:
        if (stored := self.members.get(player)) is not None:
            self._leave(player, member := self._read(stored))
            self._enter(player, member, is_banned)

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        """Remove the members that an erasure has taken out. No edit adds a member."""
        in_page = space != self.space and new is not None
        for player in decode_page(old).keys() - decode_page(new or b"") if in_page else [key]:
            self._take_row(player, None)

    def _set(self, player: bytes, member: LeagueMember | None) -> None:
        stored = REMOVED if member is None else encode_member(member)
        self._take_row(player, stored)
        self.put(self.space, player, stored)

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
        member = self.member(player)
        if member is None or member.division != board.name or (scored and not member.scored):
            self.place(player, board.name, scored)

    def dismiss(self, board: Board, player: bytes) -> bool:
        """Mark the player as idle. They stay a member."""
        if (member := self.member(player)) and member.scored and member.division == board.name:
            self.place(player, board.name, scored=False)
        return False


def id_order(player: bytes) -> bytes:
    """Return the key that sorts members by id."""
    return b"%b\0%b" % (id_key(player.decode()), player)


def player_of(key: bytes) -> bytes:
    """Undo `id_order`."""
    return key.partition(b"\0")[2]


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
                yield player_of(key).decode(), None


class Place(NamedTuple):
    entry: Entry | None  # None for an idle member
    zone: Zone


class DivisionStandings(NamedTuple):
    """Holds a division's tables. With buckets, the idle have no seat, and form their own table."""

    scores: ListActor
    idle: SortedIndex
    buckets: BucketSettings | None
    promote: int
    relegate: int
    relegates_idle: bool

    @property
    def rankings(self) -> Sequence[Ranking]:
        return self.scores.tables()

    def place_of(self, player: bytes) -> Place | None:
        """Return None if the player is in none of the tables. This is O(log n)."""
        ranking, bucket = self.scores.table_of(player)
        if (found := ranking.find(player)) is not None:
            entry, position = found
            return Place(entry, self.table(bucket or 0).zone(position))
        if (key := id_order(player)) in self.idle:
            table = self.table(self.tables - 1)
            return Place(None, table.zone(table.scored + self.idle.bisect_key_left(key)))
        return None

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
