"""The ops that find, moderate, export and erase a player. They apply in every feature."""

from typing import Any, ClassVar, Literal

from ._boards import Entry, Score
from ._metrics import Aggregate, MetricTies, Span, WindowName
from ._requests import (
    AdminWrite,
    Answer,
    Done,
    Instant,
    PlayerId,
    Read,
    Reason,
    Request,
    Role,
    page_size,
)

NameMatch = Literal["id", "name", "word"]


class FoundPlayer(Answer, frozen=True):
    """A player whom a search has found.

    `match` says whether the text is their `id`, their whole `name`, or the start of a `word` in it.
    `entry` is their entry in the ranking that was searched, and `board` their division in a league.
    Only servers see `banned`, and `alias`, which is set if the text matches another of their names.
    """

    player: str
    name: str | None
    match: NameMatch
    entry: Entry | None = None
    board: str | None = None
    alias: str | None = None
    banned: bool = False


class FoundPlayers(Answer, frozen=True):
    players: list[FoundPlayer]


class SearchPlayers(Request[FoundPlayers], tag="player.search"):
    """Find players by their id, or by the start of any word of their name.

    Case and accents do not matter. An exact id comes first, then exact names, then the rest. Name a
    ranking as for `top` or `metric.top`, or by its `pool`. A `league` without `board` means all its
    divisions. Servers search the whole tenant, and need no ranking. Everyone else finds only the
    players on the ranking.
    """

    text: str
    board: str = ""
    limit: int = 0
    tournament: str | None = None
    league: str | None = None
    metric: str | None = None
    pool: str | None = None
    season: str | None = None
    scope: str | None = None
    window: WindowName | Span = "all-time"
    aggregate: Aggregate = "sum"
    ties: MetricTies | None = None
    now: Instant | None = None


class Ban(Answer, frozen=True):
    """A ban. Without `board`, it applies everywhere. Without `until`, it never ends."""

    player: str
    board: str | None
    until: int | None
    at: int
    reason: str | None = None


class Profile(Answer, frozen=True):
    """Who a player is.

    `aliases` are their other names that some list still shows. `name_locked` means that an admin
    has set the name. `last_seen` can be up to an hour before their latest score. Both times are
    null if the player has been banned or renamed, but has never played.
    """

    player: str
    name: str | None
    bans: list[Ban]
    first_seen: int | None
    last_seen: int | None
    aliases: list[str] = []
    name_locked: bool = False


class GetPlayer(Request[Profile], tag="player.get"):
    """Get a player's name, their bans, and when they were seen. A stranger is `not_found`."""

    role: ClassVar[Role] = "server"

    player: PlayerId


class Banned(Ban, frozen=True):
    """The new ban.

    `known` is false if nobody with that id has played in the tenant, so the id may be mistyped.
    """

    known: bool | None = None


class Applied(Done, frozen=True):
    """`known` is false if nobody with that id has played in the tenant. It may be mistyped."""

    known: bool | None = None


class BanPlayer(AdminWrite[Banned], tag="player.ban"):
    """Hide a player, and refuse their scores.

    The ban applies to one `board`, or otherwise everywhere. It ends at `until`, or otherwise never.
    It replaces an earlier ban from the same board, or from everywhere.
    """

    player: PlayerId
    board: str | None = None
    until: Instant | None = None


class Unbanned(Answer, frozen=True):
    """`lifted` counts the bans that were ended. `known` means the same as for `player.ban`."""

    lifted: int
    known: bool | None = None


class UnbanPlayer(AdminWrite[Unbanned], tag="player.unban"):
    """End a player's ban from one `board`, or otherwise all their bans. Their scores come back."""

    player: PlayerId
    board: str | None = None


class Bans(Answer, frozen=True):
    bans: list[Ban]
    next: str | None


class ListBans(Read[Bans], tag="player.bans"):
    """List the current bans, ordered by player. With `player`, list only that player's bans."""

    role: ClassVar[Role] = "admin"

    player: PlayerId | None = None
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class RenamePlayer(AdminWrite[Applied], tag="player.rename"):
    """Change a player's name everywhere, and lock it against later writes.

    A `name` of null unlocks it.
    """

    player: PlayerId
    name: str | None


class Submitting(Answer, frozen=True):
    """One accepted write, as it was sent."""

    board: str
    season: str
    scope: str
    ref: str | None
    score: Score
    subscore: int
    at: int
    tournament: str | None = None


class Submissions(Answer, frozen=True):
    submissions: list[Submitting]


class ListSubmissions(Request[Submissions], tag="player.submissions"):
    """List a player's recent submissions to all boards or to one `board`, newest first."""

    role: ClassVar[Role] = "server"

    player: PlayerId
    board: str | None = None
    limit: int = 0


class PlayerData(Answer, frozen=True):
    """One page of a player's data.

    `data` has a list of objects for each kind of data, such as `records`. Further pages add to
    those lists. `known` is false if nobody with that id has played in the tenant, so the id may be
    mistyped.
    """

    player: str
    erased: bool
    data: dict[str, list[dict[str, Any]]]
    next: str | None
    known: bool | None = None


class ExportPlayer(Request[PlayerData], tag="player.export"):
    """Get all the stored data about a player, and nothing about anyone else."""

    role: ClassVar[Role] = "admin"

    player: PlayerId
    cursor: str | None = None
    reason: Reason | None = None


class ErasePlayer(AdminWrite[Applied], tag="player.erase"):
    """Permanently remove a player from everything. The answer comes when their data is gone."""

    player: PlayerId


class AuditEntry(Answer, frozen=True):
    """One action in the audit log.

    `by` is the name of the API key, and `details` has the request's other fields. Erasing a player
    empties the entries about them, and sets `redacted`.
    """

    id: int
    at: int
    by: str
    op: str
    player: str | None = None
    board: str | None = None
    reason: str | None = None
    details: dict[str, Any] = {}
    redacted: bool = False


class AuditPage(Answer, frozen=True):
    entries: list[AuditEntry]
    next: str | None


class ListAudit(Read[AuditPage], tag="audit.list"):
    """List what admins have done, newest first. With `player`, list only what concerns them."""

    role: ClassVar[Role] = "admin"

    player: PlayerId | None = None
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)
