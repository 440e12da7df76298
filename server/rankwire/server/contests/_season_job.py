"""A contest's timer runs this job. It adopts new settings, closes seasons and deletes old ones."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from rankwire.protocol import RankwireError

from ..runtime import Call, Caller, Host, StepRunner, TimerJob, chunks, int_key, join
from ..schedules import ENDLESS
from ._all_time import keep_records
from ._calendar import Calendar, Season, season_rules_cell
from ._catalog import REPLACED
from ._closing import CLOSING, board_named, board_names, close_due, scopes_of
from ._contest import Contest
from ._spaces import history_space, list_space, player_index_row, players_on, spaces_of

_PLAYERS_A_COMMIT = 512


def season_job(host: Host, find: Callable[[Caller, str], Contest]) -> TimerJob:
    """Return the job for the timers of one kind of contest."""

    async def run(tenant: str, name: str) -> None:
        step = StepRunner(host, tenant, lambda caller: find(caller, name))
        await _adopt_settings(step)
        has_set_timer = await close_due(step)
        retention = find(Caller("admin", tenant), name).season.delete_after  # it may be new
        if retention is not None or not has_set_timer:
            await _delete_due(step)

    return run


def close_ended(contest: Contest, call: Call) -> None:
    """Wait until every season that is over has been closed, and its rewards have been granted."""
    if ended := contest.calendar(call).state.ended(contest.host.clock.now_ms()):
        ends_at = max(each.ends_at for each in ended)
        contest.wait_for(call, CLOSING, partial(close_due, contest.steps(), ends_at))
    if _rescheduled_boards(contest, call):  # adopting the new schedule may end a manual season
        contest.wait_for(call, CLOSING, partial(_adopt_settings, contest.steps()))


def check_nothing_owed(contest: Contest, call: Call, calendar: Calendar) -> None:
    """Refuse if rewards are due in a contest that the config has dropped: nothing can close it."""
    for season in calendar.state.ended(contest.host.clock.now_ms()):
        rules = season_rules_cell(contest, call, contest.stored_name, season.key).rules
        if rules is not None and rules.rewards:
            raise RankwireError(
                "conflict",
                f"{contest.name} has yet to grant the rewards of {season.key}; load a "
                "config that has it, so that they are granted, and delete it then",
            )


# New settings: other rewards, another schedule, or no schedule


async def _adopt_settings(step: StepRunner[Contest]) -> None:
    rescheduled, current = await step(_survey)
    for name in rescheduled:
        played = None  # callers may have named that season before the schedule existed
        if current is not None:
            scopes = await anext(scopes_of(step.host.reader, step.tenant, name, current.key), None)
            played = current if scopes else None
        await step(partial(_adopt, name, played))


def _rescheduled_boards(contest: Contest, call: Call) -> list[str]:
    return [
        board.name
        for board in contest.boards(call)
        if (header := board.header(call).get()) and header.schedule != board.policy.schedule_label
    ]


def _survey(contest: Contest, call: Call) -> tuple[list[str], Season | None]:
    contest.offer_rewards(call, contest.host.started_at_ms)
    rescheduled = _rescheduled_boards(contest, call)
    current = contest.current_season(call) if rescheduled and contest.has_seasons else None
    return rescheduled, current


def _adopt(name: str, played: Season | None, contest: Contest, call: Call) -> None:
    contest.settle(call)
    calendar, cells = contest.calendar(call), {b.name: b.header(call) for b in contest.boards(call)}
    if (header := cells[name].get()) is None:
        return
    current = contest.current_season(call) if contest.has_seasons else None
    if played is not None:
        contest.before_first_score(call, played)
    for unclosed in calendar.state.unclosed.values():
        if unclosed.season.ends_at == ENDLESS and unclosed.season != current:
            unclosed.season = replace(unclosed.season, ends_at=call.now_ms)  # no roll can end it
            calendar.save()
    board = board_named(contest, call, name)
    for keyspace, label in header.schedules.items():
        is_ended = label == header.schedule and header.parent == board.policy.parent
        if is_ended and label.startswith("manual"):  # going back to it would reopen its season
            header.schedules[keyspace] = label + REPLACED
    header.schedule = None if contest.schedule is None else contest.schedule.label
    cells[name].save(header)
    if played is not None and played == current:
        contest.note_played(call, played)
        if (kept := season_rules_cell(contest, call, name, played.key)).rules is None:
            contest.keep_season_rules(call, played.key, board)
            kept.keep(replace(board.policy.season_rules, has_earlier_scores=True))


# Retention: deleting the seasons that are older than `delete_after`, oldest first


async def _delete_due(step: StepRunner[Contest]) -> None:
    """This is the job's last part, so it also sets the timer for the next run."""
    host, tenant = step.host, step.tenant
    while (season := await step(_next_to_delete)) is not None:
        for name in await step(board_names):
            async for scopes in scopes_of(host.reader, tenant, name, season.key):
                for scope in scopes:
                    space = list_space(tenant, name, season.key, scope)
                    async for page in players_on(host.reader, space):
                        for players in chunks(page, _PLAYERS_A_COMMIT):
                            await step(partial(_unindex_players, season, name, scope, players))
                    await step(partial(_delete_list, season, name, scope))
        await step(partial(_finish_deletion, season))


def _oldest_deletable(contest: Contest, call: Call) -> Season | None:
    """Return the oldest closed season, unless the settings keep it."""
    state, settings = contest.calendar(call).state, contest.season
    number = state.deleted + 1
    if settings.delete_after is None or number > state.sealed - (settings.keep or 0):
        return None
    season = contest.closed_season_numbered(call, number)
    return None if season is None or season.key in state.unclosed else season


def _next_to_delete(contest: Contest, call: Call) -> Season | None:
    """Return the season to delete now, if any, and store when the next one is due."""
    calendar, season = contest.calendar(call), _oldest_deletable(contest, call)
    if calendar.value is None:  # the board has been deleted
        contest.set_timer(None)
        return None
    after, due_ms = contest.season.delete_after, None
    if season is not None and after is not None:
        due_ms = season.ends_at + after.ms
    calendar.state.delete_at = due_ms
    calendar.save()
    return season if due_ms is not None and due_ms <= call.now_ms else None


def _unindex_players(
    season: Season, name: str, scope: str, players: list[bytes], contest: Contest, call: Call
) -> None:
    if _oldest_deletable(contest, call) == season:
        board = board_named(contest, call, name)
        keep_records(board, call, season.key, scope, players)
        space = board.space(season.key, scope)
        for player in players:
            contest.open_stage().put(*player_index_row(space, player), None)


def _delete_list(season: Season, board: str, scope: str, contest: Contest, call: Call) -> None:
    if _oldest_deletable(contest, call) == season:
        space = list_space(contest.tenant, board, season.key, scope)
        if (loaded := contest.actors.get(space)) is not None:
            contest.forget(loaded)
        contest.clear(*spaces_of(space))
        lists = join("lists", contest.tenant, board)
        contest.stage_for_loads().put(lists, join(season.key, scope), None)
        _delete_summary(board, scope, contest, call)


def _finish_deletion(season: Season, contest: Contest, call: Call) -> None:
    if _oldest_deletable(contest, call) == season:
        calendar, names = contest.calendar(call), board_names(contest, call)
        number = calendar.state.deleted + 1
        cells = [season_rules_cell(contest, call, name, season.key) for name in names]
        contest.note_closed(call, number, season, is_kept=False)
        for name, cell in zip(names, cells, strict=True):
            cell.keep(None)
            _delete_summary(name, "", contest, call)  # an empty season has a summary but no list
        contest.forget_season(number)
        calendar.state.deleted = number
        calendar.save()


def _delete_summary(board: str, scope: str, contest: Contest, call: Call) -> None:
    number = contest.calendar(call).state.deleted + 1
    contest.open_stage().put(history_space(contest.tenant, board, scope), int_key(-number), None)
