"""Each op as a typed method, shared by the async client, the blocking one and the engine."""

import inspect
from collections.abc import Callable, Coroutine
from types import MethodType
from typing import Any, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from . import (
    _boards,
    _brackets,
    _events,
    _leagues,
    _metrics,
    _players,
    _ratings,
    _seasons,
    _session,
    _snapshots,
    _tournaments,
    _transfer,
)
from ._requests import Request

A = TypeVar("A")
P = ParamSpec("P")


class _Async(Protocol):
    def call(self, request: Request[A], /) -> Coroutine[Any, Any, A]: ...


class _Blocking(Protocol):
    def call(self, request: Request[A], /) -> A: ...


class _Method(Generic[P, A]):
    """`api.top(...)` is `api.call(Top(...))`, and keeps the signature of `Top`."""

    def __init__(self, request: Callable[P, Request[A]]) -> None:
        self._request = request
        self.__doc__ = request.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self.__name__ = self.__qualname__ = name

    @property
    def __signature__(self) -> inspect.Signature:
        """For `help` and the REPL. Type checkers go by `__get__`."""
        api = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        return inspect.Signature([api, *inspect.signature(self._request).parameters.values()])

    def __call__(self, api: Any, /, *args: Any, **fields: Any) -> Any:
        return api.call(self._request(*args, **fields))

    @overload
    def __get__(self, api: None, owner: type) -> Self: ...
    @overload
    def __get__(self, api: _Async, owner: type) -> Callable[P, Coroutine[Any, Any, A]]: ...
    @overload
    def __get__(self, api: _Blocking, owner: type) -> Callable[P, A]: ...
    def __get__(self, api: Any, owner: type) -> Any:
        return self if api is None else MethodType(self, api)


class Methods:
    """Gives one method for each op to a subclass that has `call`."""

    # `make docs` generates the rest of this file.
    submit = _Method(_boards.Submit)
    increment = _Method(_boards.Increment)
    top = _Method(_boards.Top)
    rank = _Method(_boards.Rank)
    around = _Method(_boards.Around)
    subset = _Method(_boards.Subset)
    player_records = _Method(_boards.PlayerRecords)
    player_refs = _Method(_boards.PlayerRefs)
    boards = _Method(_boards.Boards)
    scope_list = _Method(_boards.ListScopes)
    board_define = _Method(_boards.DefineBoard)
    board_reset = _Method(_boards.ResetBoard)
    board_delete = _Method(_boards.DeleteBoard)
    record_set = _Method(_boards.SetRecord)
    record_delete = _Method(_boards.DeleteRecord)
    record_preview = _Method(_boards.PreviewRecord)
    bucket_seed = _Method(_boards.SeedBuckets)
    bracket_create = _Method(_brackets.CreateBracket)
    bracket_get = _Method(_brackets.GetBracket)
    bracket_mine = _Method(_brackets.MyBracket)
    bracket_register = _Method(_brackets.Register)
    bracket_check_in = _Method(_brackets.CheckIn)
    bracket_withdraw = _Method(_brackets.Withdraw)
    bracket_seal = _Method(_brackets.SealBracket)
    bracket_cancel = _Method(_brackets.CancelBracket)
    bracket_score = _Method(_brackets.ScoreMatch)
    bracket_report = _Method(_brackets.ReportMatch)
    bracket_room = _Method(_brackets.AssignRoom)
    bracket_dispute = _Method(_brackets.DisputeMatch)
    bracket_resolve = _Method(_brackets.ResolveMatch)
    bracket_settle = _Method(_brackets.SettleBracket)
    bracket_delete = _Method(_brackets.DeleteBracket)
    bracket_list = _Method(_brackets.ListBrackets)
    events_list = _Method(_events.ListEvents)
    webhook_list = _Method(_events.ListWebhooks)
    webhook_deliveries = _Method(_events.ListDeliveries)
    webhook_redeliver = _Method(_events.Redeliver)
    league_me = _Method(_leagues.LeagueMe)
    league_assign = _Method(_leagues.AssignDivision)
    league_remove = _Method(_leagues.RemoveMember)
    league_preview = _Method(_leagues.PreviewLeague)
    league_roll = _Method(_leagues.RollLeague)
    league_moves = _Method(_leagues.ListMoves)
    league_list = _Method(_leagues.ListLeagues)
    metric_record = _Method(_metrics.RecordMetric)
    metric_top = _Method(_metrics.MetricTop)
    metric_rank = _Method(_metrics.MetricRank)
    metric_around = _Method(_metrics.MetricAround)
    metric_rollup = _Method(_metrics.RollUpMetric)
    metric_get_rollup = _Method(_metrics.GetRollup)
    metric_delete = _Method(_metrics.DeleteMetric)
    metric_list = _Method(_metrics.ListMetrics)
    metric_import = _Method(_metrics.ImportMetric)
    player_search = _Method(_players.SearchPlayers)
    player_get = _Method(_players.GetPlayer)
    player_ban = _Method(_players.BanPlayer)
    player_unban = _Method(_players.UnbanPlayer)
    player_bans = _Method(_players.ListBans)
    player_rename = _Method(_players.RenamePlayer)
    player_submissions = _Method(_players.ListSubmissions)
    player_export = _Method(_players.ExportPlayer)
    player_erase = _Method(_players.ErasePlayer)
    audit_list = _Method(_players.ListAudit)
    rating_get = _Method(_ratings.GetRating)
    rating_set = _Method(_ratings.SetRating)
    rating_restore = _Method(_ratings.RestoreRatings)
    rating_import = _Method(_ratings.ImportMatches)
    rating_match = _Method(_ratings.RateMatch)
    rating_prepare = _Method(_ratings.PrepareMatch)
    rating_apply = _Method(_ratings.ApplyMatch)
    rating_cancel = _Method(_ratings.CancelMatch)
    rating_pending = _Method(_ratings.PendingMatches)
    rating_history = _Method(_ratings.RatingHistory)
    rating_list = _Method(_ratings.ListPools)
    season = _Method(_seasons.Season)
    season_roll = _Method(_seasons.RollSeason)
    history = _Method(_seasons.History)
    guest = _Method(_session.Guest)
    clock_set = _Method(_session.SetClock)
    store_accept_loss = _Method(_session.AcceptLoss)
    config_reload = _Method(_session.ReloadConfig)
    status = _Method(_session.Status)
    snapshot = _Method(_snapshots.Snapshot)
    tournament_create = _Method(_tournaments.CreateTournament)
    tournament_join = _Method(_tournaments.JoinTournament)
    tournament_status = _Method(_tournaments.TournamentStatus)
    tournament_close = _Method(_tournaments.CloseTournament)
    tournament_delete = _Method(_tournaments.DeleteTournament)
    tournament_list = _Method(_tournaments.ListTournaments)
    import_ = _Method(_transfer.Import)
    import_history = _Method(_transfer.ImportHistory)
    import_marks = _Method(_transfer.ImportMarks)
    restore = _Method(_transfer.Restore)
    export = _Method(_transfer.Export)
