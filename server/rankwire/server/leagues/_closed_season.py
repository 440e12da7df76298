"""Answers for a league's new roster while the roll is still writing it.

A member's new division follows from their place in the closed season, which takes O(log n) to find.
The answer must never change, not even across a crash. The season's lists are sealed, and edits wait
for the roll, so only a ban could change it. The roll therefore stores who was banned when it began,
and the closed season keeps to that until the roll has ended.
"""

from collections.abc import Iterator
from heapq import merge
from itertools import chain

from rankwire.protocol import Zone

from ..contests import ListActor
from ..runtime import Actor
from ._roster import (
    STEPS,
    DivisionStandings,
    LeagueMember,
    LeagueRoster,
    MemberPosition,
    id_order,
    player_of,
    walk,
)

_HELD = -1  # no revision of the bans has this number, so each use of the actor checks them


class ClosedSeason:
    """Holds the roster and the lists of the season that is being rolled, and keeps them still."""

    def __init__(
        self,
        roster: LeagueRoster,
        divisions: dict[str, DivisionStandings],
        banned: list[bytes],
        deleted: int,
    ) -> None:
        """The actors must be up to date with the bans. `deleted` is as in `CalendarState`."""
        self.roster = roster
        self.names = list(divisions)
        self.divisions = list(divisions.values())
        # An erasure that is under way can leave a hidden record of someone who is no member.
        self.banned = [each for each in banned if roster.members.get(each) is not None]
        self._banned = set(banned)
        self._deleted = deleted
        self._moderation = roster.group.moderation
        self._revision = self._moderation.revision
        self._held: list[LeagueRoster | ListActor] = [roster, *(d.scores for d in self.divisions)]
        self._rejudged = self._banned ^ banned_in(roster, self.divisions)  # since the roll began
        for actor in self._held:
            actor.revision = _HELD
            for player in self._rejudged:
                actor.set_banned(player, player in self._banned)

    @property
    def has_only_members(self) -> bool:
        """False if a board had scores before it joined the league. `candidates` misses those."""
        lists = zip(self.names, self.divisions, strict=True)
        return all(len(each.scores.ranking) == len(self.roster.scored[n]) for n, each in lists)

    def holds(self, actor: Actor) -> bool:
        return actor in self._held

    def is_behind_the_bans(self) -> bool:
        """Tell whether the bans of any of the season's players have changed since it closed."""
        changed = self._moderation.changed_since(self._revision)
        self._rejudged.update(filter(self._has_played, changed))
        self._revision = self._moderation.revision
        return bool(self._rejudged)

    def release(self) -> None:
        """Let the actors follow the bans again."""
        for actor in self._held:
            for player in self._rejudged:
                actor.screen(player)
            actor.revision = self._revision

    def predict(self, player: bytes) -> LeagueMember | None:
        """Return a player's entry in the new roster, as `carry` does when the roll gets to them."""
        if player in self._banned:
            return None if self.roster.member(player) is None else self.carry_banned(player)
        for index, division in enumerate(self.divisions):
            if (place := division.place_of(player)) is not None:
                rank = None if place.entry is None else place.entry.rank
                return self.carry(player, index, rank, place.zone)
        return None

    def carry(self, player: bytes, index: int, rank: int | None, zone: Zone) -> LeagueMember:
        """Return a member's entry in the new roster. It does not point to this season's move."""
        earlier, step = self.roster.member(player), STEPS[zone]
        moves = tuple(m for m in earlier.moves if m[0] > self._deleted) if earlier else ()
        now = self.names[index + step]
        return LeagueMember(now, False, (self.names[index], now, rank, step), moves)

    def carry_banned(self, player: bytes) -> LeagueMember:
        return self.carry(player, self.names.index(self.roster.division_of(player)), None, "stay")

    def candidates(self, name: str) -> Iterator[tuple[bytes, bool]]:
        """Yield everyone who may be in a division after the roll, and some who are not.

        Each player comes with a flag. If it is set, all who follow have lower ids.
        """
        if name not in self.names:  # the division is new
            return iter(())
        index, many = self.names.index(name), [name]
        few: list[Iterator[bytes]] = [iter(self.banned)]
        for other, division in enumerate(self.divisions):
            is_sending_down = other == index - 1 and (division.relegate or division.relegates_idle)
            if is_sending_down or (other == index + 1 and division.promote):
                if division.buckets is None:
                    movers = walk([division], MemberPosition(), movers_only=True)
                    few.append(player.encode() for _, player, _, _ in movers)
                else:  # a share of every bucket moves, so a search by id soon meets enough
                    many.append(self.names[other])
        indexes = [by[each] for each in many for by in (self.roster.idle, self.roster.scored)]
        by_id = map(player_of, merge(*map(reversed, indexes), reverse=True))
        return chain(((each, False) for each in chain(*few)), ((each, True) for each in by_id))

    def _has_played(self, player: bytes) -> bool:
        return player in self._banned or self.predict(player) is not None


def banned_in(roster: LeagueRoster, divisions: list[DivisionStandings]) -> set[bytes]:
    return roster.banned.union(*(each.scores.banned for each in divisions))


class LastIdle:
    """Brings the idle members with the highest ids into a new roster's memory, ahead of the roll.

    Without buckets, they fill a division's relegation zone from the bottom. Once memory has more of
    them than the zone takes, every zone in the division is right, whoever else is still missing.
    """

    def __init__(self, closed: ClosedSeason, roster: LeagueRoster, division: str) -> None:
        self._roster = roster
        self._idle = roster.idle[division]
        self._candidates = closed.candidates(division)
        self._complete_from: bytes | None = None  # memory has every member with a higher key

    def has_more_than(self, count: int) -> bool:
        """Tell whether memory has more than `count` of the last idle members, or all of them."""
        if (key := self._complete_from) is None:
            return False
        return not key or len(self._idle) - self._idle.bisect_key_left(key) > count

    def advance(self, count: int) -> bool:
        """Look at one more player, unless that is needless. Return False when it is."""
        if self._roster.predict is None or self.has_more_than(count):
            return False
        if (found := next(self._candidates, None)) is None:
            self._complete_from = b""
            return False
        player, is_in_order = found
        self._roster.member(player)
        if is_in_order:
            self._complete_from = id_order(player)
        return True
