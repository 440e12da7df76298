"""The op that `rankwire export` uses to read a board, a metric or a pool as of one instant."""

from typing import ClassVar

from ._ratings import PlayerRating
from ._requests import Answer, Request, Role
from ._transfer import ExportRow


class ListRecord(Answer, frozen=True):
    """A player's `record` on one list. It is null if the record has been removed."""

    board: str
    season: str
    scope: str
    player: str
    record: ExportRow | None


class ListSeat(Answer, frozen=True):
    """A player's seat in a tournament's run, or in a `bucket`. `held` is false if it was freed.

    `bucket_group` says which newcomers may join the bucket.
    """

    board: str
    season: str
    player: str
    held: bool
    bucket: int | None = None
    bucket_group: str = ""


class Member(Answer, frozen=True):
    """A league's member in the current season. `division` is null if they have been removed."""

    player: str
    division: str | None


class StoredEvent(Answer, frozen=True):
    """An event in one scope of a metric. Sorting by `order`, as text, gives the order of time."""

    order: str
    scope: str
    player: str
    value: int | float
    at: int
    name: str | None = None


class SeasonState(Answer, frozen=True):
    """A time is null if the season has none. `number` orders the closed seasons."""

    season: str
    starts_at: int | None
    ends_at: int | None
    number: int | None = None
    current: bool = False


class BanInForce(Answer, frozen=True):
    """Without `board`, the ban applies everywhere. Without `until`, it never ends."""

    player: str
    board: str | None
    until: int | None


class SnapshotPage(Answer, frozen=True):
    """One page of a snapshot. An item replaces an earlier one about the same thing.

    For a snapshot of one list, `other_lists` counts the lists that were left out.
    """

    next: str | None
    records: list[ListRecord] = []
    seats: list[ListSeat] = []
    members: list[Member] = []
    events: list[StoredEvent] = []
    ratings: list[PlayerRating] = []
    seasons: list[SeasonState] = []
    bans: list[BanInForce] = []
    other_lists: int = 0


class Snapshot(Request[SnapshotPage], tag="snapshot"):
    """Read all of a board, tournament, league, metric or pool, with its banned players.

    Together, the pages show one instant, even while scores arrive. Ask for each `next` page within
    a minute, with the same fields. With `one_list`, read only the list of `season` and `scope`.
    The answer is `conflict` if data is deleted meanwhile. Start again then.
    """

    role: ClassVar[Role] = "server"

    board: str = ""
    cursor: str | None = None
    tournament: str | None = None
    league: str | None = None
    metric: str | None = None
    pool: str | None = None
    one_list: bool = False
    season: str | None = None
    scope: str | None = None
