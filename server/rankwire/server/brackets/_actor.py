"""The actor that owns one bracket. Its methods change memory and stage the same change."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol import BracketMatch, Report

from ..runtime import Actor, Group, LongRead, Sighting, int_key, int_of
from ..schedules import ENDLESS
from ._bracket import Bracket, Match, Place, Result
from ._elimination import latest_rematches
from ._pairing import Pairing, Pairs
from ._stored import CATALOG, BracketHeader, MatchDetails, Seat, read_bracket_header
from ._tables import RoundRobin, SteppedSwiss

_NO_DETAILS = MatchDetails(0)
_NEXT_REVISION = b"d"
_SHOWN_MAX = 8192
_FREED_AT_ONCE = 1000

_encode = msgpack.Encoder().encode
_decode_details = msgpack.Decoder(MatchDetails).decode


class BracketActor(Actor):
    header: BracketHeader  # set only if `exists`
    bracket: Bracket  # set only once there are `seeds`

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.long_read = LongRead(group.host.read_quota, is_reusable=True)
        self.name = group.address[2]
        self.exists = False
        self.first_revision = 1  # higher than any revision of a deleted bracket of this name
        self.seats: dict[str, Seat] = {}  # by player, in the order of registration
        self.seeds: dict[int, Seat] = {}
        self.unannounced: dict[Match, None] = {}
        self.disputed: dict[Match, None] = {}
        self.banned: set[int] = set()  # the seeds that are banned now, for `header.left_out`
        self.walkovers: dict[Match, None] = {}  # ready matches in which someone cannot play
        self._details: dict[str, MatchDetails] = {}  # by the match's id
        self._dependents: dict[Match, Match] | None = None
        self._shown: dict[str, BracketMatch] = {}
        self._standings: list[Place] = []
        self._catalog_key = key.partition(b"\0")[2]

    async def load(self) -> None:
        host = self.group.host
        [left] = await host.reader.get(self.space, [_NEXT_REVISION])
        self.first_revision = 1 if left is None else int_of(left)
        [stored] = await host.reader.get(CATALOG, [self._catalog_key])
        if stored is None:
            return
        self.exists, self.header = True, read_bracket_header(stored)
        async for rows in host.reader.scan(self.space, b"e", b"f", self.long_read):
            seats = (msgpack.decode(stored, type=Seat) for stored in rows.values())
            self.seats |= {seat.player: seat for seat in seats}
        if not any(seat.seed for seat in self.seats.values()):
            return
        self._lay_out()
        pacer = host.traffic.pacer()
        while self.header.rounds_begun and self.round_robin.rounds_begun < self.header.rounds_begun:
            self.round_robin.begin_next_round()
            if pacer.due:
                await pacer.rest()
        reserves: dict[bytes, list[Pairs]] = {}
        async for rows in host.reader.scan(self.space, b"p", b"s", self.long_read):
            for key, stored in rows.items():
                kind, round, match = key[:1], key[1:3], key[3:].decode()
                if kind == b"p":
                    reserves[round] = msgpack.decode(stored, type=list[Pairs])
                elif match:
                    self._replay(self.bracket.match(match), _decode_details(stored))
                else:
                    pairs = msgpack.decode(stored, type=Pairs)
                    self.swiss.begin_round(Pairing(pairs, reserves.get(round, [])))
                if pacer.due:
                    await pacer.rest()
        ready = self.bracket.ready()
        self.unannounced = {match: None for match in ready if not self.details(match).revision}
        self.find_walkovers()

    @property
    def is_blank(self) -> bool:
        return not self.exists

    def _replay(self, match: Match, details: MatchDetails) -> None:
        self._details[match.id] = details
        self.bracket.keep(match)
        if details.result is not None:
            self.bracket.replay(match, details.result, details.is_walkover)
        if details.is_disputed:
            self.disputed[match] = None

    async def release(self) -> None:
        def free_some() -> bool:
            for _ in range(min(_FREED_AT_ONCE, len(self._details))):
                self._details.popitem()
            return bool(self._details)

        await self.group.host.traffic.repeat(free_some)

    def entries(self) -> int:
        return len(self.seats) + len(self._details)

    # The header and the roster

    def create(self, header: BracketHeader) -> None:
        self.exists, self.header = True, header
        header.revision = self.first_revision

    def delete(self) -> None:
        """Do not use this actor afterwards. A new one loads what is left."""
        group, stage = self.group, self.group.stage_for_loads()
        for player in self.seats:
            group.unindex_player(player.encode())
        group.clear(self.space)
        stage.put(self.space, _NEXT_REVISION, int_key(self.header.revision + 1))
        stage.put(CATALOG, self._catalog_key, None)
        group.forget(self)

    def save(self) -> None:
        if not self.header.is_sealed:
            self.header.entrants = len(self.seats)
        self.header.is_paused, self.header.disputed_matches = self.is_paused, len(self.disputed)
        if self.seeds and isinstance(self.bracket, RoundRobin):
            self.header.rounds_begun = self.bracket.rounds_begun
        self.put(CATALOG, self._catalog_key, _encode(self.header))
        self.put(self.space, b"", b"")

    def seat(self, player: str, name: str | None) -> None:
        last = next(reversed(self.seats.values()), None)
        self.seats[player] = seat = Seat(last.number + 1 if last else 0, player, name)
        self.save_seat(seat)
        self.group.index_player(player.encode())
        self.group.see(Sighting(player, self.group.host.clock.now_ms(), name))

    def revise_seat(self, player: str, seat: Seat) -> None:
        """Replace a player's seat with one that has another name or another id."""
        seats = (seat if each.player == player else each for each in self.seats.values())
        self.seats = {each.player: each for each in seats}
        if seat.seed:
            self.seeds[seat.seed] = seat
        self._shown.clear()
        self.save_seat(seat)

    def save_seat(self, seat: Seat) -> None:
        self.put(self.space, seat.key, _encode(seat))

    def unseat(self, seat: Seat) -> None:
        del self.seats[seat.player]
        self.put(self.space, seat.key, None)

    def has_shown_up(self, seat: Seat) -> bool:
        return seat.checked_in or self.header.terms.check_in_opens_at is None

    def is_no_show(self, seat: Seat) -> bool:
        return self.header.is_sealed and not self.has_shown_up(seat)

    def no_shows(self) -> list[str]:
        return [player for player, seat in self.seats.items() if self.is_no_show(seat)]

    def seed(self, order: list[str]) -> None:
        for seed, player in enumerate(order, 1):
            self.seats[player].seed = seed
            self.save_seat(self.seats[player])
        if self.header.terms.format == "double":
            self.header.crossings = latest_rematches(len(order))
        self._lay_out()
        self.unannounced = dict.fromkeys(self.bracket.ready())
        self.find_walkovers()

    def screen(self, player: bytes) -> None:
        if (seat := self.seats.get(player.decode())) is not None and seat.seed:
            (self.banned.add if self._is_banned(seat) else self.banned.discard)(seat.seed)

    def _is_banned(self, seat: Seat) -> bool:
        """An erasure counts as a ban elsewhere. Here it must not change who has won."""
        moderation, player = self.group.moderation, seat.player.encode()
        if seat.is_erased or moderation.is_erased(player):
            return seat.seed in self.header.left_out
        return moderation.is_banned(player)

    def absent(self, match: Match) -> tuple[int, ...]:
        seeds, left_out = filter(None, match.seeds), self.header.left_out
        return tuple(seed for seed in seeds if seed in left_out or self.seeds[seed].is_erased)

    def find_walkovers(self) -> None:
        self._standings = []
        self.walkovers = dict.fromkeys(filter(self.absent, self.bracket.ready()))

    def _lay_out(self) -> None:
        self.seeds = {seat.seed: seat for seat in self.seats.values() if seat.seed}
        self.banned = {seed for seed, seat in self.seeds.items() if self._is_banned(seat)}
        self.bracket = self.header.terms.bracket(len(self.seeds), self.header.crossings)
        if isinstance(self.bracket, SteppedSwiss):
            self.bracket.cut_short = self.header.cut_short
            self.bracket.counts_unplayed = self.header.counts_unplayed

    # Matches

    @property
    def swiss(self) -> SteppedSwiss:
        assert isinstance(self.bracket, SteppedSwiss)
        return self.bracket

    @property
    def round_robin(self) -> RoundRobin:
        assert isinstance(self.bracket, RoundRobin)
        return self.bracket

    def details(self, match: Match) -> MatchDetails:
        """Do not change the result in place. Give a new one to `write`."""
        return self._details.get(match.id, _NO_DETAILS)

    def write(self, match: Match, details: MatchDetails | None) -> None:
        key = b"r" + match.round.to_bytes(2) + match.id.encode()
        self._shown.pop(match.id, None)
        self._dependents = None
        if details is None or details.revision or details.result is not None:
            self.unannounced.pop(match, None)
        if details is not None and details.is_disputed:
            self.disputed[match] = None
        else:
            self.disputed.pop(match, None)
        if details is not None:
            self._details[match.id] = details
            self.bracket.keep(match)
            self.put(self.space, key, _encode(details))
        elif self._details.pop(match.id, None) is not None:
            self.put(self.space, key, None)

    def note_changed(self, matches: Iterable[Match]) -> None:
        """These matches have begun or have other players. New players start with no details."""
        self._standings, keeps_players = [], self.header.terms.format == "round_robin"
        for match in matches:
            self.write(match, self._details.get(match.id) if keeps_players else None)
            self.walkovers.pop(match, None)
            if match.status == "ready":
                self.unannounced[match] = None
                if self.absent(match):
                    self.walkovers[match] = None

    def record(self, match: Match, result: Result, is_walkover: bool = False) -> None:
        """The result must have passed the bracket's `check`."""
        is_ahead_of_its_round = match.status == "pending"
        self.note_changed(self.bracket.replay(match, result, is_walkover))
        # Each early result begins one more round. So few rounds can be completed in advance,
        # and one report never has to begin many rounds at once.
        if is_ahead_of_its_round:
            self.note_changed(self.round_robin.move_on())
        self.walkovers.pop(match, None)
        self.header.results += 1
        details = replace(self.details(match), running_scores=None, reported_as=self.header.results)
        self.write(match, replace(details, result=result, is_walkover=is_walkover))
        self.note_ratable()

    def note_ratable(self) -> None:
        if self.header.terms.rated and self.header.rate_at is None:
            self.header.rate_at = -ENDLESS

    def write_pairing(self, round: int, pairing: Pairing | None) -> None:
        self.put(self.space, b"r" + round.to_bytes(2), pairing and _encode(pairing.pairs))
        reserve = _encode(pairing.reserve) if pairing and pairing.reserve else None
        self.put(self.space, b"p" + round.to_bytes(2), reserve)

    # What disputes hold up

    @property
    def dependents(self) -> dict[Match, Match]:
        """Maps each ready match that a dispute could change to the disputed match."""
        if self._dependents is None:
            self._dependents = self.bracket.dependents(self.disputed)
        return self._dependents

    def held_by(self, match: Match) -> Match | None:
        """Returns the disputed match that must be resolved before this one can be played."""
        if not self.disputed or self.header.is_over or not self.bracket.can_report(match):
            return None
        if match in self.disputed:
            return match
        if self.header.terms.on_dispute == "pause":
            return next(iter(self.disputed))
        return self.dependents.get(match)

    def unheld(self, matches: Iterable[Match]) -> Iterator[Match]:
        return (match for match in matches if self.held_by(match) is None)

    @property
    def is_round_due(self) -> bool:
        """Tells whether the next round of a Swiss or a round robin should begin now."""
        terms, bracket = self.header.terms, self.bracket
        if self.disputed and terms.on_dispute == "pause":
            return False
        if isinstance(bracket, SteppedSwiss):  # its pairs depend on every result that can change
            return bracket.is_pairing_due and all(map(bracket.is_final, self.disputed))
        if isinstance(bracket, RoundRobin) and self.disputed:
            is_stuck = not any(self.unheld(bracket.left_in_round()))
            return is_stuck and bracket.rounds_begun < bracket.rounds
        return False

    @property
    def is_paused(self) -> bool:
        """A bracket is paused if a dispute leaves nothing to play."""
        if not self.disputed or self.header.is_over:
            return False
        if self.header.terms.on_dispute == "pause":
            return True
        return not (self.is_round_due or any(self.unheld(self.bracket.ready())))

    # For answers

    def standings(self) -> list[Place]:
        if not self._standings:
            self._standings = _without(self.header.left_out, self.bracket.standings())
        return self._standings

    def request_id(self, match: Match | None = None) -> str:
        """Returns the id of the request for a match's room, or with no match, the settlement."""
        if match is None:
            return f"{self.name}/settlement/{self.header.revision}"
        return f"{self.name}/{match.id}/{self.details(match).revision}"

    def player(self, seed: int | None) -> str | None:
        return None if seed is None else self.seeds[seed].player

    def show(self, match: Match) -> BracketMatch:
        """Describes a match without its room. It is cached, because views ask after each change."""
        if (shown := self._shown.get(match.id)) is None:
            if len(self._shown) == _SHOWN_MAX:
                self._shown.clear()
            shown = self._shown[match.id] = self._describe(match)
        return shown if self.held_by(match) is None else replace(shown, held=True)

    def report(self, result: Result) -> Report:
        scores = None if result.scores is None else list(result.scores)
        forfeit = [self.seeds[seed].player for seed in result.forfeits]
        return Report(self.player(result.winner), scores, not (result.winner or forfeit), forfeit)

    def _describe(self, match: Match) -> BracketMatch:
        details = self.details(match)
        running = None if details.running_scores is None else list(details.running_scores)
        report = self.report(match.result) if match.result else Report(None, running)
        return BracketMatch(
            match.id,
            match.round,
            match.side,
            match.status,
            list(map(self.player, match.seeds)),
            report.scores,
            self.player(match.winner),
            report.draw,
            report.forfeit,
            details.is_disputed,
            None if details.original is None else self.report(details.original),
        )


def _without(seeds: set[int], places: list[Place]) -> list[Place]:
    """Remove some seeds from the standings. The entrants behind them move up."""
    gone = [place.rank for place in places if place.seed in seeds]
    kept = [place for place in places if place.seed not in seeds]
    for place in kept if gone else ():
        place.rank -= bisect_left(gone, place.rank)
    return kept
