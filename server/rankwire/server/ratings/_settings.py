"""A pool's settings, as the config gives them."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from rankwire.protocol import Algorithm

from ..contests import BoardSettings
from ..runtime import Duration, SettingError


class DecaySettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `decay` of a pool."""

    after: Duration
    every: Duration | None = None
    amount: Annotated[float, Meta(ge=0, le=1e15)] = 0
    floor: Annotated[float, Meta(ge=-1e15, le=1e15)] | None = None

    @property
    def every_ms(self) -> int:
        return (self.every or self.after).ms


class PoolHooks(Struct, frozen=True, forbid_unknown_fields=True):
    """The `hooks` of a pool, by their names."""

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
        """The board that shows the pool, given its own table, or its family's, if any."""
        board = board or BoardSettings(title=self.title)
        if is_its_own and board.submit == "player":
            raise SettingError(
                "board", 'players could overwrite ratings; drop its submit = "player"'
            )
        if board.buckets is not None and board.buckets.assign != "hash":
            raise SettingError("board", 'a pool seats players only in buckets with assign = "hash"')
        if not is_its_own:  # a family of times would put the weakest first
            board = replace(board, order="desc")
        return replace(
            board, operator="set", submit="server", names=None, public=board.public or self.public
        )
