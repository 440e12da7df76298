"""Requests, answers, errors and codecs: what the server and its clients have in common.

Programs may rely only on the names that the manual shows. See docs/compatibility.md.
"""

# `make docs` generates this file. It exports each name of a module that has no leading underscore.
# ruff: noqa: I001, RUF022
# fmt: off
from ._boards import (
    Around, BoardInfo, BoardRead, BoardWrite, Boards, Catalog, DefineBoard, DeleteBoard,
    DeleteRecord, Entry, Format, Increment, ListChange, ListChanges, ListName, ListScopes,
    Neighbours, Operator, Order, Page, Placement, Placements, PlayerRecords, PlayerRefs,
    PreviewRecord, Rank, Ranks, Referenced, Removed, ResetBoard, Reward, ScheduleForm, Scopes,
    Score, ScoreType, Seed, SeedBuckets, Seeded, Selection, SetRecord, Standing, Submit, Submitted,
    Subset, Ties, Top, Trail, Within, contest_named,
)
from ._brackets import (
    AssignRoom, BracketFormat, BracketInfo, BracketMatch, BracketPhase, BracketPlace, BracketState,
    Brackets, CancelBracket, CheckIn, CreateBracket, CutShort, DeleteBracket, Dispute, DisputeMatch,
    ENTRANTS_MAX, Entrant, Forfeit, GetBracket, ListBrackets, MatchStatus, MyBracket, Number,
    OnDispute, OwnBracket, OwnMatch, Register, Registration, Report, ReportMatch, ResolveMatch,
    SWISS_ROUNDS_MAX, ScoreMatch, Scores, SealBracket, Seeding, SettleBracket, Settlement, Side,
    TablePoints, Withdraw,
)
from ._codec import (
    CODECS, Codec, JSON, MSGPACK, NotText, Unparsed, check_json, find_op, parse, to_message,
)
from ._diff import (
    Run, apply_diff, make_diff,
)
from ._errors import (
    CloseCode, Code, HTTP_STATUS, Problem, RankwireError, cause_of, from_problem, lacking, quote,
    suggest, to_problem,
)
from ._events import (
    Deliveries, Delivery, Event, EventPage, ListDeliveries, ListEvents, ListWebhooks, Redeliver,
    Redelivering, WebhookInfo, Webhooks,
)
from ._latest import (
    Latest,
)
from ._leagues import (
    AssignDivision, DivisionInfo, Inactive, LeagueInfo, LeagueMe, LeagueResult, Leagues,
    ListLeagues, ListMoves, Membership, Move, Moves, PreviewLeague, RemoveMember, RollLeague, Zone,
)
from ._methods import (
    Methods,
)
from ._metrics import (
    Aggregate, DeleteMetric, GetRollup, ImportMetric, ListMetrics, METRIC_IMPORT_ROWS_MAX,
    MetricAround, MetricCatalog, MetricInfo, MetricNeighbours, MetricPage, MetricRank,
    MetricStanding, MetricTies, MetricTop, RecordMetric, Recorded, RollUpMetric, RolledUp,
    RollupPage, Span, WindowName,
)
from ._mistakes import (
    explain_mistake,
)
from ._people import (
    can_name_players, named_in, redacted,
)
from ._players import (
    Applied, AuditEntry, AuditPage, Ban, BanPlayer, Banned, Bans, ErasePlayer, ExportPlayer,
    FoundPlayer, FoundPlayers, GetPlayer, ListAudit, ListBans, ListSubmissions, NameMatch,
    PlayerData, Profile, RenamePlayer, SearchPlayers, Submissions, Submitting, UnbanPlayer,
    Unbanned,
)
from ._ratings import (
    Algorithm, ApplyMatch, CancelMatch, Cancelled, GetRating, ImportMatches, ListPools,
    MATCH_ROWS_MAX, MatchId, MatchRow, PendingMatches, PlayerRating, PoolInfo, Pools, PrepareMatch,
    PreparedMatch, PreparedMatches, RateMatch, RatedMatch, RatedPlayer, Rating, RatingChange,
    RatingChanges, RatingHistory, RatingRow, RestoreRatings, SetRating, TEAMS_MAX, TEAM_SIZE_MAX,
    Teammate, Teams,
)
from ._requests import (
    AdminWrite, Answer, Control, Counter, Done, ENVELOPE, Instant, LOAD_TEST_TENANTS, PlayerId,
    ROLES, Read, Reason, Request, Role, Write, page_size,
)
from ._seasons import (
    HISTORY_DEFAULT, History, RollSeason, Rolled, Season, SeasonInfo, Summaries, Summary,
)
from ._session import (
    AcceptLoss, AcceptedLoss, ConfigChange, Durability, Failure, Guest, GuestToken, Hello,
    NodeStatus, Overview, Push, Queues, ReloadConfig, Reloaded, Resume, SetClock, Status, Subscribe,
    Subscribed, Success, Terms, Time, Traffic, Unsubscribe, ViewEnded, Vitals, Waiting, Welcome,
)
from ._snapshots import (
    BanInForce, ListRecord, ListSeat, Member, SeasonState, Snapshot, SnapshotPage, StoredEvent,
)
from ._table import (
    OPS, OP_OF, Op, describe,
)
from ._time import (
    to_datetime, to_iso, to_ms, to_seconds,
)
from ._tournaments import (
    Attempts, CloseTournament, CreateTournament, DeleteTournament, ENTRIES_MAX, Entries,
    JoinTournament, ListTournaments, Phase, TournamentInfo, TournamentState, TournamentStatus,
    Tournaments,
)
from ._transfer import (
    BUCKETS_MAX, Export, ExportRow, Exported, IMPORT_ROWS_MAX, Import, ImportFile, ImportHistory,
    ImportMarks, ImportRead, ImportRow, Imported, MarkedRows, PastImport, PastImports, Refusal,
    Restore, RestoreRow, Restored, Source,
)

__all__ = [
    "AcceptLoss", "AcceptedLoss", "AdminWrite", "Aggregate", "Algorithm", "Answer", "Applied",
    "ApplyMatch", "Around", "AssignDivision", "AssignRoom", "Attempts", "AuditEntry", "AuditPage",
    "BUCKETS_MAX", "Ban", "BanInForce", "BanPlayer", "Banned", "Bans", "BoardInfo", "BoardRead",
    "BoardWrite", "Boards", "BracketFormat", "BracketInfo", "BracketMatch", "BracketPhase",
    "BracketPlace", "BracketState", "Brackets", "CODECS", "CancelBracket", "CancelMatch",
    "Cancelled", "Catalog", "CheckIn", "CloseCode", "CloseTournament", "Code", "Codec",
    "ConfigChange", "Control", "Counter", "CreateBracket", "CreateTournament", "CutShort",
    "DefineBoard", "DeleteBoard", "DeleteBracket", "DeleteMetric", "DeleteRecord",
    "DeleteTournament", "Deliveries", "Delivery", "Dispute", "DisputeMatch", "DivisionInfo", "Done",
    "Durability", "ENTRANTS_MAX", "ENTRIES_MAX", "ENVELOPE", "Entrant", "Entries", "Entry",
    "ErasePlayer", "Event", "EventPage", "Export", "ExportPlayer", "ExportRow", "Exported",
    "Failure", "Forfeit", "Format", "FoundPlayer", "FoundPlayers", "GetBracket", "GetPlayer",
    "GetRating", "GetRollup", "Guest", "GuestToken", "HISTORY_DEFAULT", "HTTP_STATUS", "Hello",
    "History", "IMPORT_ROWS_MAX", "Import", "ImportFile", "ImportHistory", "ImportMarks",
    "ImportMatches", "ImportMetric", "ImportRead", "ImportRow", "Imported", "Inactive", "Increment",
    "Instant", "JSON", "JoinTournament", "LOAD_TEST_TENANTS", "Latest", "LeagueInfo", "LeagueMe",
    "LeagueResult", "Leagues", "ListAudit", "ListBans", "ListBrackets", "ListChange", "ListChanges",
    "ListDeliveries", "ListEvents", "ListLeagues", "ListMetrics", "ListMoves", "ListName",
    "ListPools", "ListRecord", "ListScopes", "ListSeat", "ListSubmissions", "ListTournaments",
    "ListWebhooks", "MATCH_ROWS_MAX", "METRIC_IMPORT_ROWS_MAX", "MSGPACK", "MarkedRows", "MatchId",
    "MatchRow", "MatchStatus", "Member", "Membership", "Methods", "MetricAround", "MetricCatalog",
    "MetricInfo", "MetricNeighbours", "MetricPage", "MetricRank", "MetricStanding", "MetricTies",
    "MetricTop", "Move", "Moves", "MyBracket", "NameMatch", "Neighbours", "NodeStatus", "NotText",
    "Number", "OPS", "OP_OF", "OnDispute", "Op", "Operator", "Order", "Overview", "OwnBracket",
    "OwnMatch", "Page", "PastImport", "PastImports", "PendingMatches", "Phase", "Placement",
    "Placements", "PlayerData", "PlayerId", "PlayerRating", "PlayerRecords", "PlayerRefs",
    "PoolInfo", "Pools", "PrepareMatch", "PreparedMatch", "PreparedMatches", "PreviewLeague",
    "PreviewRecord", "Problem", "Profile", "Push", "Queues", "ROLES", "Rank", "Ranks",
    "RankwireError", "RateMatch", "RatedMatch", "RatedPlayer", "Rating", "RatingChange",
    "RatingChanges", "RatingHistory", "RatingRow", "Read", "Reason", "RecordMetric", "Recorded",
    "Redeliver", "Redelivering", "Referenced", "Refusal", "Register", "Registration",
    "ReloadConfig", "Reloaded", "RemoveMember", "Removed", "RenamePlayer", "Report", "ReportMatch",
    "Request", "ResetBoard", "ResolveMatch", "Restore", "RestoreRatings", "RestoreRow", "Restored",
    "Resume", "Reward", "Role", "RollLeague", "RollSeason", "RollUpMetric", "Rolled", "RolledUp",
    "RollupPage", "Run", "SWISS_ROUNDS_MAX", "ScheduleForm", "Scopes", "Score", "ScoreMatch",
    "ScoreType", "Scores", "SealBracket", "SearchPlayers", "Season", "SeasonInfo", "SeasonState",
    "Seed", "SeedBuckets", "Seeded", "Seeding", "Selection", "SetClock", "SetRating", "SetRecord",
    "SettleBracket", "Settlement", "Side", "Snapshot", "SnapshotPage", "Source", "Span", "Standing",
    "Status", "StoredEvent", "Submissions", "Submit", "Submitted", "Submitting", "Subscribe",
    "Subscribed", "Subset", "Success", "Summaries", "Summary", "TEAMS_MAX", "TEAM_SIZE_MAX",
    "TablePoints", "Teammate", "Teams", "Terms", "Ties", "Time", "Top", "TournamentInfo",
    "TournamentState", "TournamentStatus", "Tournaments", "Traffic", "Trail", "UnbanPlayer",
    "Unbanned", "Unparsed", "Unsubscribe", "ViewEnded", "Vitals", "Waiting", "WebhookInfo",
    "Webhooks", "Welcome", "WindowName", "Withdraw", "Within", "Write", "Zone", "apply_diff",
    "can_name_players", "cause_of", "check_json", "contest_named", "describe", "explain_mistake",
    "find_op", "from_problem", "lacking", "make_diff", "named_in", "page_size", "parse", "quote",
    "redacted", "suggest", "to_datetime", "to_iso", "to_message", "to_ms", "to_problem",
    "to_seconds",
]
