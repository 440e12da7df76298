"""A pool's settings, and how matches and idle time change a rating. Nothing here does I/O."""

from functools import cached_property
from itertools import chain
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from rankwire.protocol import Algorithm, PlayerRating, PoolInfo, Rating

from ..contests import BoardSettings
from ..hooks import Versioned, hook_failed
from ..runtime import Duration, SettingError
from ._algorithms import ALGORITHMS, Teams
from ._checks import Weights, bad_request, check_weights


class DecaySettings(Struct, frozen=True, forbid_unknown_fields=True):
    after: Duration
    every: Duration | None = None
    amount: Annotated[float, Meta(ge=0, le=1e15)] = 0
    floor: Annotated[float, Meta(ge=-1e15, le=1e15)] | None = None

    @property
    def every_ms(self) -> int:
        return (self.every or self.after).ms


class PoolHooks(Struct, frozen=True, forbid_unknown_fields=True):
    placement: str | None = None
    decay: str | None = None
    rate: str | None = None


class PoolSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[ratings.NAME]` table."""

    algorithm: Algorithm = "elo"
    initial: dict[str, float] = {}
    options: dict[str, float] = {}
    board: str | None = None
    placement_games: Annotated[int, Meta(ge=0, le=2**31)] = 0
    decay: DecaySettings | None = None
    hooks: PoolHooks = PoolHooks()
    public: bool = False
    title: str | None = None

    def for_board(self, board: BoardSettings | None, is_its_own: bool) -> BoardSettings:
        """Returns the pool's board settings. `board` is its own table, or its family's."""
        board = board or BoardSettings(title=self.title)
        if is_its_own and board.submit == "player":
            raise SettingError(
                "board", 'players could overwrite ratings; drop its submit = "player"'
            )
        if board.buckets is not None and board.buckets.assign != "hash":
            raise SettingError("board", 'a pool seats players only in buckets with assign = "hash"')
        if not is_its_own:  # the family may rank times, which would put the weakest first
            board = replace(board, order="desc")
        return replace(
            board, operator="set", submit="server", names=None, public=board.public or self.public
        )


class StoredRating(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A pool stores this for each player. The order of the fields is part of the stored format."""

    numbers: tuple[float, ...] = ()  # empty means the pool's initial rating
    games: int = 0
    changes: int = 0  # how many rows of history they have
    played_at: int = 0
    decayed_at: int | None = None  # the end of the last idle period that `numbers` include
    name: str | None = None


class Participant(Struct, gc=False):
    """One player of a match that is being rated."""

    player: str
    key: bytes
    weight: int | float
    name: str | None
    stored: StoredRating
    prior: StoredRating  # `stored`, with the decay that is due
    state: Any  # the algorithm's form of `prior`
    result: tuple[float, ...] | None = None  # the new numbers, unless the weight is 0


class PoolRules:
    """All pools of one table in the config share these rules."""

    def __init__(self, table: str, settings: PoolSettings, hooks: object) -> None:
        """Raises `SettingError`."""
        self.table = table
        self.settings = settings
        self.algorithm = ALGORITHMS[settings.algorithm](settings.initial, settings.options)
        self._games_to_place = max(1, settings.placement_games)
        self._hooks: dict[str, Versioned] = {}
        for role in settings.hooks.__struct_fields__:
            try:
                if (name := getattr(settings.hooks, role)) is not None:
                    self._hooks[role] = Versioned(hooks, name)
            except ValueError as error:
                raise SettingError(f"hooks.{role}", error) from None

        decay = settings.decay
        if "placement" in self._hooks and not settings.placement_games:
            raise SettingError("hooks.placement", "it runs for `placement_games`; set those")
        if "decay" in self._hooks and (decay is None or decay.amount or decay.floor is not None):
            raise SettingError(
                "hooks.decay", 'give its times alone, as in decay = { after = "14d" }'
            )
        if decay and not decay.amount and settings.algorithm == "elo" and not settings.hooks.decay:
            raise SettingError("decay.amount", "give the points that an idle period costs")
        if settings.board is not None and "*" in table:
            raise SettingError("board", "a board shows one pool, and this is a family of them")

    @cached_property
    def signature(self) -> dict[str, str]:
        """These settings give stored ratings their meaning, so they must not change."""
        hooks = {f"hooks.{role}": hook.label for role, hook in self._hooks.items()}
        return {"algorithm": self.settings.algorithm} | hooks

    @cached_property
    def decay_times(self) -> tuple[int, int] | None:
        decay = self.settings.decay
        return None if decay is None else (decay.after.ms, decay.every_ms)

    @property
    def board_signature(self) -> str | None:
        """If this changes, the pool's board must be filled again."""
        settings, z = self.settings, self.algorithm.options.get("z")
        return settings.board and f"{settings.board}, {self._games_to_place}, {z}"

    def describe(self, pool: str) -> PoolInfo:
        settings = self.settings
        return PoolInfo(
            pool,
            settings.title or pool,
            settings.algorithm,
            self.rating(StoredRating()),
            self.algorithm.options,
            settings.placement_games,
            settings.public,
            settings.board,
        )

    def rating(self, player: StoredRating) -> Rating:
        return self.algorithm.describe(self.state(player), player.games)

    def player_rating(self, player: str, stored: StoredRating) -> PlayerRating:
        return PlayerRating(
            *astuple(self.rating(stored)),
            player=player,
            placed=self.is_placed(stored),
            played_at=stored.played_at if stored.games else None,
            name=stored.name,
        )

    def is_placed(self, player: StoredRating) -> bool:
        return player.games >= self._games_to_place

    # Matches

    def check_lineup(self, weights: Weights) -> None:
        check_weights(weights)
        if not self.algorithm.takes_teams and [list(team) for team in weights] != [[1], [1]]:
            raise bad_request(
                "a Glicko-2 match is between two single players of weight 1; for teams, use a pool "
                'with algorithm = "openskill" or "elo"',
            )

    def rate(self, teams: Teams[Participant], ranks: list[int], weights: Weights) -> None:
        """Give each participant their `result`."""
        states = [[each.state for each in team] for team in teams]
        if "rate" in self._hooks:
            rated = self._rate_by_hook(states, ranks, weights)
        else:
            rated = self.algorithm.rate(states, ranks, weights)
        results = chain.from_iterable(rated)
        for each in chain.from_iterable(teams):
            result = next(results)
            if each.weight:
                if "placement" in self._hooks and not self.is_placed(each.prior):
                    result = self._ask("placement", each.state, result, each.prior.games)
                each.result = self.algorithm.to_numbers(result)

    def _rate_by_hook(self, states: Teams[Any], ranks: list[int], weights: Weights) -> Teams[Any]:
        hook, sizes = self._hooks["rate"], list(map(len, states))
        try:
            rated: Teams[Any] = hook.function(states, list(ranks), list(map(list, weights)))
            if list(map(len, rated)) != sizes:
                raise ValueError("it must return a rating for each player, in the shape of `teams`")
            for state in chain.from_iterable(rated):
                self.algorithm.check(state)
        except Exception as error:
            raise hook_failed(hook.label, error) from None
        return rated

    # Decay

    def next_decay_at(self, player: StoredRating, since_ms: int, now_ms: int) -> int | None:
        """Returns the next end of an idle period after `now_ms`. None ends before `since_ms`."""
        if (decay := self.settings.decay) is None or not player.games:
            return None
        first_ms = self._first_decay_at(player, since_ms)
        return first_ms + max(0, (now_ms - first_ms) // decay.every_ms + 1) * decay.every_ms

    def decayed(self, player: StoredRating, since_ms: int, now_ms: int) -> StoredRating:
        """Apply the idle periods that have ended. Returns the same object if nothing changes."""
        if (decay := self.settings.decay) is None or not player.games:
            return player
        first_ms = self._first_decay_at(player, since_ms)
        if (periods := (now_ms - first_ms) // decay.every_ms + 1) <= 0:
            return player
        if "decay" in self._hooks:
            state = self._ask("decay", self.state(player), periods)
        else:
            state = self.algorithm.idle(self.state(player), periods)
            state = self.algorithm.lowered(state, decay.amount * periods, decay.floor)
        if (numbers := self.algorithm.to_numbers(state)) == player.numbers:
            return player
        decayed_at = first_ms + (periods - 1) * decay.every_ms
        return replace(player, numbers=numbers, decayed_at=decayed_at)

    def _first_decay_at(self, player: StoredRating, since_ms: int) -> int:
        decay = self.settings.decay
        assert decay is not None
        if player.decayed_at is None:
            return max(since_ms, player.played_at + decay.after.ms)
        return max(since_ms, player.decayed_at + decay.every_ms)

    def state(self, player: StoredRating) -> Any:
        numbers = player.numbers
        return self.algorithm.from_numbers(numbers) if numbers else self.algorithm.initial

    def _ask(self, role: str, *args: object) -> Any:
        hook = self._hooks[role]
        try:
            self.algorithm.check(state := hook.function(*args))
        except Exception as error:
            raise hook_failed(hook.label, error) from None
        return state
