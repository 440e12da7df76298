"""Who is in which division, in one season."""

from collections import defaultdict

import msgspec
from msgspec.structs import replace

from rankwire.protocol import RankwireError, quote

from ..contests import Board, Contest
from ..ranking import ByPlayer, SortedIndex
from ..runtime import Actor, LongRead, Sorter
from ._zones import idle_key


class Member(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    division: str
    scored: bool = False
    last: tuple[str, str, int | None, int] | None = None  # from, to, rank, and the step between
    moves: tuple[tuple[int, int], ...] = ()  # the generation and page of each of theirs


REMOVED = b""  # in place of a `Member`, it hides the one in the pages

encode_member = msgspec.msgpack.Encoder().encode
decode_member = msgspec.msgpack.Decoder(Member).decode
decode_page = msgspec.msgpack.Decoder(dict[bytes, bytes]).decode


def rolled_space(members_space: bytes) -> bytes:
    return b"rolled\0" + members_space


class Roster(Actor):
    """Stored as the roll left it, in pages, under a row for each member who has changed since.

    A row for every member would make a roll of a million wait minutes for checkpoints.
    """

    def __init__(self, league: Contest, key: bytes, divisions: list[str]) -> None:
        super().__init__(league, key)
        self.long_read = LongRead(league.host.read_quota, is_reusable=True)
        self.members: ByPlayer[bytes] = ByPlayer()
        self.idle = {name: SortedIndex() for name in divisions}  # of `idle_key`s
        self.benched: set[bytes] = set()  # the banned, who are in no table and stay where they are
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
                        self.benched.add(player)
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

    def member(self, player: bytes) -> Member | None:
        stored = self.members.get(player)
        return None if stored is None else self._read(stored)

    def division_of(self, player: bytes) -> str:
        member = self.member(player)
        return self._bottom if member is None else member.division

    def place(self, player: bytes, division: str, scored: bool) -> None:
        if (old := self.member(player)) is None:
            self.group.index_player(player)
        member = replace(old or Member(division), division=division, scored=scored)
        self._hold(player, member)
        self.put(self.space, player, encode_member(member))

    def remove(self, player: bytes) -> bool:
        if (member := self.member(player)) is None:
            return False
        for generation, page in member.moves:  # an erasure must still find these
            self.group.index_player(player, f"{generation} {page}")
        self._hold(player, None)
        self.put(self.space, player, REMOVED)
        return True

    def screen(self, player: bytes) -> None:
        self._hold(player, self.member(player))

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        """Members can only be taken out."""
        in_page = space != self.space and new is not None
        for player in decode_page(old).keys() - decode_page(new or b"") if in_page else [key]:
            self._hold(player, None)

    def _hold(self, player: bytes, member: Member | None) -> None:
        key = idle_key(player.decode())
        if (old := self.member(player)) is not None:
            if not old.scored and player not in self.benched:
                self.idle[old.division].remove_one(key)
            self.benched.discard(player)
            self.members.remove(player)
        if member is not None:
            self.members.add(player, encode_member(member))
            if self._is_banned(player, member):
                self.benched.add(player)
            elif not member.scored:
                self.idle[member.division].insert_one(key)

    def _is_banned(self, player: bytes, member: Member) -> bool:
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
        """They stay a member."""
        if (member := self.member(player)) and member.scored and member.division == board.name:
            self.place(player, board.name, scored=False)
        return False

    def _read(self, stored: bytes) -> Member:
        member = decode_member(stored)
        if member.division not in self.idle:  # it has been taken out of the config
            member.division, member.scored = self._bottom, False
        return member
