"""Declares the league feature, handles its ops, and exports and erases its player data."""

from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

from msgspec import msgpack

from rankwire import protocol as ops
from rankwire.protocol import ListName, RankwireError, Removed, page_size, quote, suggest

from ..boards import BoardRegistry
from ..contests import (
    BOARD_CATALOG,
    Board,
    BoardSettings,
    BucketedList,
    Correction,
    Policy,
    Season,
    Transferable,
    check_traits,
    fetch_player_lists,
    has_unclosed_scores,
    imports_space,
    refs_space,
    season_job,
    stale_roll,
    stored_boards,
)
from ..hooks import Newcomer
from ..ranking import checked
from ..runtime import (
    Address,
    Call,
    Caller,
    Cell,
    DataRef,
    ExportItem,
    Feature,
    Host,
    Limits,
    PlayerData,
    Route,
    Row,
    RowEditor,
    SettingError,
    check_name,
    from_cursor,
    int_key,
    int_of,
    join,
    player_key,
    to_cursor,
)
from ..settings import in_table
from ._export import LeagueExporter
from ._league import (
    BANNED_KEY,
    MOVES_A_PAGE,
    League,
    RollOutcome,
    decode_banned,
    decode_moves,
    members_space,
    moves_cursor,
    moves_space,
    read_state,
)
from ._moves import list_moves
from ._roster import (
    REMOVED,
    STEPS,
    DivisionStandings,
    LeagueMember,
    MemberPosition,
    RosterReplica,
    decode_member,
    decode_page,
    rolled_space,
    walk,
)
from ._settings import LeagueSettings

_ZONE_OF = {step: zone for zone, step in STEPS.items()}


class Leagues(Feature):
    spaces = ("league", "members", "rolled", "moves")
    replicas = (RosterReplica,)

    def __init__(
        self,
        host: Host,
        boards: BoardRegistry,
        tables: Mapping[str, LeagueSettings],
        policies: Mapping[str, Policy],
    ) -> None:
        self._host = host
        self._boards = boards
        self._tables = tables
        self._policies = policies
        self.routes = [
            Route(ops.LeagueMe, me, self._to_own_state),
            Route(ops.AssignDivision, assign, self._to_league),
            Route(ops.RemoveMember, remove, self._to_league),
            Route(ops.PreviewLeague, preview, self._to_league),
            Route(ops.RollLeague, roll, self._to_league),
            Route(ops.ListMoves, self._list_moves, home=self._to_league, only_reads=True),
            Route(ops.ListLeagues, self._list),
        ]
        self.transferable = Transferable(self._to_league, imports_space, LeagueExporter)
        self.timers = {"league": season_job(host, self.find)}
        self.player_data = {"league": LeaguePlayerData(host, self.find)}

    @staticmethod
    def resolve(
        tables: Mapping[str, LeagueSettings],
        find_board: Callable[[str, str], BoardSettings],
        limits: Limits,
    ) -> tuple[dict[str, BoardSettings], dict[str, str]]:
        """Check the `[leagues]` tables. Return the settings and the league of each division."""
        boards, league_of = {}, dict[str, str]()
        for name, league in tables.items():
            with in_table("leagues", name):
                check_name("league", name, limits.board_length)
                league.check(limits)
                for division in league.divisions:
                    board = find_board(division, "divisions")
                    if (other := league_of.setdefault(division, name)) != name:
                        cause = f"{division!r} is in {other!r}"
                        raise SettingError("divisions", f"{cause}; a board has one league")
                    if board.season is not None:
                        cause = f"{division!r} has a `season`"
                        raise SettingError("divisions", f"{cause}; the league's is the only one")
                    boards[division] = league.for_division(board)
        return boards, league_of

    async def check_config(self) -> list[str]:
        """Refuse a config that takes a division out of its league in the middle of a season.

        The league would roll without that division's scores, or the board would take scores that
        nobody counts.
        """
        complaints, reader, leagues = {}, self._host.reader, set[tuple[str, str]]()
        async for tenant, name, header in stored_boards(await reader.across_nodes(BOARD_CATALOG)):
            if (parent := header.parent) is None or parent.kind != "league":
                continue
            policy, has_league = self._boards.policy_for(tenant, name), parent.name in self._tables
            if has_league:
                leagues.add((tenant, parent.name))
            has_left = has_league if policy is None else policy.parent != parent
            if has_left and await has_unclosed_scores(reader, tenant, name, parent):
                complaints[name] = (
                    f"the board {name!r} (tenant {tenant!r}) has scores in a season of {parent} "
                    "that has not closed. "
                ) + (
                    "Put it back in `divisions`, until after a roll or until league.assign has "
                    "emptied it."
                    if has_league
                    else "Put the league back until a roll has closed that season, or take its "
                    "boards out too."
                )
        unfinished = [await self._check_roll(*each) for each in sorted(leagues)]
        return [*complaints.values(), *filter(None, unfinished)]

    async def _check_roll(self, tenant: str, league: str) -> str | None:
        """Members have been told their new divisions, so the rest of a roll must give the same."""
        space, divisions = join("league", tenant, league), self._tables[league].divisions
        roll = (await read_state(await self._host.reader.across_nodes(space), space)).roll
        for name, ranks in () if roll is None else roll.ranks.items():
            if name not in divisions or self._policies[name].settings.ranks != ranks:
                return (
                    f"the league {league!r} (tenant {tenant!r}) is in the middle of a roll, which "
                    f'needs the division {name!r} with ranks = "{ranks}". Keep that until '
                    "the event league.rolled, and change the config then."
                )
        return None

    def differs(self, successor: Self, address: Address) -> bool:
        kind, _, name = address
        return kind == "league" and self._origin(name) != successor._origin(name)

    async def adopt(self, successor: Self) -> None:
        self._tables, self._policies = successor._tables, successor._policies

    def _origin(self, name: str) -> object:
        league = self._tables.get(name)
        return league and (league, [self._policies[each].origin for each in league.divisions])

    def _visible(self, caller: Caller) -> list[str]:
        return sorted(n for n, each in self._tables.items() if caller.may_read(n, each.public))

    def find(self, caller: Caller, name: str) -> League:
        if (settings := self._tables.get(name)) is None:
            remedy = suggest(name, self._visible(caller))
            raise RankwireError("not_found", f"the config has no league {quote(name)}; {remedy}")
        caller.check_read(name, settings.public)
        league: League | None = self._host.groups.get(("league", caller.tenant, name))
        return league or League(self._host, caller.tenant, name, settings, self._policies)

    def _to_league(self, caller: Caller, request: Any) -> League:
        return self.find(caller, request.league)

    def _to_own_state(self, caller: Caller, request: ops.LeagueMe) -> League:
        caller.check_is(request.player, "asks")
        return self.find(caller, request.league)

    async def _list_moves(self, call: Call, request: ops.ListMoves) -> ops.Moves:
        return await list_moves(self._host, self._to_league, call, request)

    async def _list(self, call: Call, request: ops.ListLeagues) -> ops.Leagues:
        found = [await self._describe(call, name) for name in self._visible(call.caller)]
        return ops.Leagues([*filter(None, found)])

    async def _describe(self, call: Call, name: str) -> ops.LeagueInfo | None:
        """Describe a league with the divisions and zones of its current season."""
        space = join("league", call.caller.tenant, name)
        if call.view is not None:
            call.view.depend_on(space)
        state = await read_state(await self._host.reader.across_nodes(space), space)
        if name not in self._tables:  # a reload has removed it meanwhile
            return None
        league, divisions = self._tables[name], []
        ladder = league.ladder(state.ladder)
        for index, division in enumerate(ladder.divisions):
            board = self._policies[division].settings
            size = board.buckets.size if board.buckets else None
            title = board.title or division
            places = ladder.places(index)
            divisions.append(ops.DivisionInfo(division, title, *places, size, board.format))
        return ops.LeagueInfo(
            name,
            league.title or name,
            divisions,
            ladder.inactive,
            league.cron,
            league.timezone,
            league.public,
            league.rewards,
        )


def me(league: League, call: Call, request: ops.LeagueMe) -> ops.Membership:
    player = player_key(call, request.player, league.host.limits)
    standings = league.zones(call, league.roster(call).division_of(player))
    return _membership(league, call, player, standings)


def _membership(
    league: League, call: Call, player: bytes, standings: DivisionStandings
) -> ops.Membership:
    roster, season = league.roster(call), league.current_season(call)
    member, name = roster.member(player), roster.division_of(player)
    ranking, bucket = standings.scores.table_of(player)
    entry, zone = standings.place_of(player) or (None, _ZONE_OF[0])
    last = None
    if member is not None and member.last is not None:
        was, now, rank, step = member.last
        last_season = league.state(call).state.last_season
        last = ops.LeagueResult(last_season, was, now, rank, _ZONE_OF[step])
    rank, ends_at = None if entry is None else entry.rank, season.times[1]
    return ops.Membership(name, season.key, rank, len(ranking), zone, ends_at, last, entry, bucket)


def assign(league: League, call: Call, request: ops.AssignDivision) -> ops.Membership:
    player = player_key(call, request.player, league.host.limits)
    check_traits(request.skill, request.cohort, league.host.limits)
    board, season = league.division(request.division), league.current_season(call)
    roster = league.entry_policy(call, season.key)
    assert roster is not None
    league.division_index(call, board.name)
    for division in (board.name, roster.division_of(player)):
        league.moderation.admit(player, None, division)
    source = league.divisions[roster.division_of(player)]
    has_score = player in source.list_of(call, season.key, None).ranking
    [target] = board.lists(call, [board.space(season.key, None)])
    league.before_first_score(call, season)
    standings = league.zones(call, board.name)
    transfer = None if board is source else _prepare_transfer(call, player, season, source, board)

    has_traits = request.skill is not None or request.cohort is not None
    needs_seat = has_traits and not has_score
    newcomer = Newcomer(player.decode(), request.skill, request.cohort)
    if needs_seat and isinstance(target, BucketedList) and target.hold_seat(newcomer):
        board.register(call, target)
    if transfer is not None:
        _apply_transfer(call, *transfer)
    roster.place(player, board.name, scored=has_score)
    league.note_played(call, season)
    return _membership(league, call, player, standings)


def _prepare_transfer(
    call: Call, player: bytes, season: Season, source: Board, target: Board
) -> tuple[Correction, Correction]:
    """Plan to move a member's records of one season, and their share of the all-time lists."""
    here, there = fetch_player_lists(call, player, source, target)
    leaving, arriving = Correction(source, player, here), Correction(target, player, there)
    leaving.change(season.key, "", None)  # the member may have a seat and no score
    for scope in here.scopes_in(season.key):
        record = here.records[season.key, scope]
        if target.settings.score != source.settings.score:
            record = checked(target.settings, record)
        leaving.change(season.key, scope, None)
        arriving.change(season.key, scope, record, here.reached_ms[season.key, scope])
    for correction in (leaving, arriving):
        correction.carry_to_all_time()
        correction.prepare(call)
    return leaving, arriving


def _apply_transfer(call: Call, leaving: Correction, arriving: Correction) -> None:
    leaving.apply(call)
    target = arriving.board
    for name in arriving.apply(call):  # the recent submissions move too
        for key, submission in leaving.lists.submissions.get(name, {}).items():
            target.group.open_stage().put(refs_space(target.space(*name)), key, submission)


def remove(league: League, call: Call, request: ops.RemoveMember) -> Removed:
    player = player_key(call, request.player, league.host.limits)
    roster, season = league.roster(call), league.current_season(call).key
    board = league.divisions[roster.division_of(player)]
    [lists] = fetch_player_lists(call, player, board)
    leaving = Correction(board, player, lists)
    for scope in ("", *lists.scopes_in(season)):
        leaving.change(season, scope, None)
    leaving.prepare(call)

    changed = [ListName(*key) for key, removed in leaving.apply(call).items() if removed]
    return Removed(season, roster.remove(player) or bool(changed), changed)


def preview(league: League, call: Call, request: ops.PreviewLeague) -> ops.Moves:
    league.settle(call)
    roster, season, ladder = league.roster(call), league.current_season(call), league.ladder(call)
    names, first, last = ladder.divisions, 0, len(ladder.divisions) - 1
    if request.division is not None:
        first = last = league.division_index(call, request.division)
    divisions = [league.standings(call, season.key, roster, ladder, n) for n in range(last + 1)]
    start = MemberPosition(first)
    if request.cursor:
        start = _cursor_position(from_cursor(roster.space, request.cursor))

    movers = walk(divisions, start, movers_only=True)
    moves = [
        ops.Move(player, names[at.division], names[at.division + STEPS[zone]])
        for at, player, _, zone in islice(movers, _page_size(league, request.limit))
    ]
    resume = next((b"".join(map(int_key, at)) for at, *_ in movers), None)
    idle = 0 if request.division is None else len(divisions[last].idle)
    return ops.Moves(season.key, moves, to_cursor(roster.space, resume), inactive=idle)


def roll(league: League, call: Call, request: ops.RollLeague) -> ops.Moves:
    """End the season, and wait for the roll. The handler then runs again, and reads the moves."""
    league.settle(call)
    if request.expected == (current := league.current_season(call)).key and not request.cursor:
        league.roll(call)
        league.settle(call)
    if (closed := league.closed_season(call, request.expected)) is None:
        raise stale_roll(request.expected, current)

    space = league.moves_space(generation := closed[0])
    outcome = msgpack.decode(_stored(league, call, space, b""), type=RollOutcome)
    start = max(0, int_of(from_cursor(space, request.cursor))) if request.cursor else 0
    moves: list[ops.Move | None] = []
    if start < outcome.moves:
        number, offset = divmod(start, MOVES_A_PAGE)
        page = decode_moves(_stored(league, call, space, int_key(number)))
        moves = page[offset : offset + _page_size(league, request.limit)]
    cursor = moves_cursor(league, generation, start + len(moves), outcome.moves)
    return ops.Moves(request.expected, list(filter(None, moves)), cursor, outcome.next_season)


def _stored(league: League, call: Call, space: bytes, key: bytes) -> bytes:
    value = league.need(call, Cell, Cell.key_of(space, key)).value
    assert value is not None
    return value


def _cursor_position(key: bytes) -> MemberPosition:
    if len(key) != 24:
        remedy = "pass `next` from the page before, as it is"
        raise RankwireError("bad_request", f"this is not a cursor of league.preview; {remedy}")
    return MemberPosition(*(max(0, int_of(key[at:])) for at in (0, 8, 16)))


def _page_size(league: League, limit: int) -> int:
    return page_size(limit, min(MOVES_A_PAGE, league.host.limits.top_max), default=MOVES_A_PAGE)


class _StoredMember(NamedTuple):
    member: LeagueMember | None  # None if the player was removed
    own_row: Row
    pages: list[Row]  # the pages from the last roll that have the player


class LeaguePlayerData(PlayerData):
    """Covers a player's entry in the roster, and their past moves.

    The entry says where the moves are. For a removed member, the player index has a ref for each
    move instead, whose scope is the generation and the page.
    """

    def __init__(self, host: Host, find: Callable[[Caller, str], League]) -> None:
        self._host = host
        self._find = find

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem]:
        found = None if ref.scope else await self._look_up(ref)
        member, where = None if found is None else found.member, {"league": ref.name}
        if member is not None:
            last = member.last and dict(zip(("from", "to", "rank"), member.last, strict=False))
            yield "leagues", where | {"division": member.division, "last_result": last}
        for page in filter(None, await self._host.reader.get_each(_move_rows(ref, member))):
            for move in decode_moves(page):
                if move is not None and move.player == ref.player:
                    yield "moves", where | {"from": move.from_, "to": move.to}

    async def erase(self, ref: DataRef) -> None:
        editor = RowEditor(self._host, ref.address, self._find)
        without = partial(_moves_without, ref.player)
        if ref.scope:
            await editor.edit(_move_rows(ref, None), without)
            return
        # A roll may copy the entry meanwhile.
        while (found := await self._look_up(ref)) is not None:
            await editor.edit(_move_rows(ref, found.member), without)
            await editor.edit(found.pages, partial(_page_without, ref.key))
            await editor.delete([found.own_row])
        banned = join("league", ref.tenant, ref.name), BANNED_KEY
        await editor.edit([banned], partial(_banned_without, ref.key))

    async def _generations(self, ref: DataRef) -> list[int]:
        """A league has two rosters if it left the config in the middle of a roll."""
        state = await read_state(self._host.reader, join("league", ref.tenant, ref.name))
        return [state.generation, *([] if state.roll is None else [state.roll.generation])]

    async def _look_up(self, ref: DataRef) -> _StoredMember | None:
        await RowEditor(self._host, ref.address, self._find).wait()
        generations = await self._generations(ref)
        found = [await self._search(ref, generation) for generation in generations]
        if generations != await self._generations(ref):
            return await self._look_up(ref)
        return next(filter(None, found), None)

    async def _search(self, ref: DataRef, generation: int) -> _StoredMember | None:
        """Search a roster's pages for the id, which is much faster than loading the roster."""
        reader = self._host.reader
        space, pages = members_space(ref.tenant, ref.name, generation), []
        [stored] = await reader.get(space, [ref.key])
        async for rows in reader.scan(rolled_space(space)):
            for key, page in rows.items():
                if ref.key in page and (rolled := decode_page(page).get(ref.key)):
                    stored = rolled if stored is None else stored
                    pages.append((rolled_space(space), key))
        if stored is None:
            return None
        member = None if stored == REMOVED else decode_member(stored)
        return _StoredMember(member, (space, ref.key), pages)


def _move_rows(ref: DataRef, member: LeagueMember | None) -> list[Row]:
    tenant, name, moves = ref.tenant, ref.name, () if member is None else member.moves
    if ref.scope:
        number, page = map(int, ref.scope.split())
        moves = ((number, page),)
    return [(moves_space(tenant, name, number), int_key(page)) for number, page in moves]


def _moves_without(player: str, page: bytes) -> bytes:
    """Replace the player's moves with null, so that cursors stay valid."""
    return msgpack.encode([None if m and m.player == player else m for m in decode_moves(page)])


def _banned_without(player: bytes, stored: bytes) -> bytes:
    return msgpack.encode([each for each in decode_banned(stored) if each != player])


def _page_without(player: bytes, page: bytes) -> bytes:
    return msgpack.encode({key: each for key, each in decode_page(page).items() if key != player})
