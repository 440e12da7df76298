"""Converts the rows of format 1, which Rankwire 0.1.0 wrote, to format 2.

Format 1 left some facts to the config: which settings of a definition come from its family, and
what shape a running season has. The config of the first start decides them, and this stores them.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Raw, msgpack
from msgspec.structs import replace

from rankwire.protocol import RankwireError

from ..boards import BoardRegistry, encode_definition
from ..config import Config
from ..contests import (
    BOARD_CATALOG,
    DEFINITIONS,
    FIXED,
    BoardHeader,
    BoardSettings,
    CalendarState,
    Owner,
    Policy,
    SeasonRules,
    read_board_header,
)
from ..leagues import LeagueState
from ..players import Enforce, Scrub
from ..ratings import read_player, score_message
from ..runtime import (
    OUTBOX_SPACES,
    TIMER_SPACES,
    Families,
    NewAuditEntry,
    NewEvent,
    join,
    kind_and_name,
    moderation_address,
    partition_of,
    split,
    stored_name,
)
from ..settings import spelled
from ..tournaments import DELETED, TOURNAMENT_CATALOG, read_spec, with_definition
from ._rows import Conversion, StoredRows


async def _definitions(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """A definition held a copy of its family's settings. Now it holds only those it was given."""
    async for key, stored in rows.scan(DEFINITIONS):
        (tenant, name), copy = split(key), msgpack.decode(stored)
        family, given = boards.configured(tenant, name), _with_defaults(copy)
        if not boards.is_declared(name):  # or the config hides it, and its family is unknown
            header = read_board_header(await rows.get(BOARD_CATALOG, key))
            try:
                given = _given_settings(
                    copy, partial(boards.definitions.policy, name), family, header
                )
            except RankwireError:  # the check of the config will say what is wrong
                given = copy
        partition = partition_of(("board", tenant, name))
        rows.put(partition, DEFINITIONS, key, encode_definition(given, family))


async def _tournaments(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """A tournament on a defined board held the same kind of copy."""
    async for key, stored in rows.scan(TOURNAMENT_CATALOG):
        if stored == DELETED or (terms := read_spec(stored)).definition is None:
            continue
        tenant, name = split(key)
        try:
            resolve, copy = partial(boards.definitions.policy, terms.board), terms.definition
            given = _given_settings(copy, resolve, boards.configured(tenant, terms.board), None)
            terms = with_definition(terms, given, resolve(copy, None))
        except RankwireError:  # it needs a hook that the config lacks, so it keeps every setting
            unused = dict.fromkeys(("season", "buckets", "all_time", "rewards"), False)
            definition = _with_defaults(terms.definition or {}) | unused
            terms = replace(terms, definition=definition)
        rows.put(
            partition_of(("tournament", tenant, name)),
            TOURNAMENT_CATALOG,
            key,
            msgpack.encode(terms),
        )


async def _seasons(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """Each running season that has scores gets the shape that the config gives it."""
    async for key, stored in rows.scan(BOARD_CATALOG):
        (tenant, name), header = split(key), read_board_header(stored)
        assert header is not None
        if (league := msgpack.decode(stored).get("league")) is not None:
            header.parent = Owner("league", league)
            rows.put(boards.partition_of(tenant, name), BOARD_CATALOG, key, msgpack.encode(header))
        if header.deleted:
            continue
        if (named := Owner(*kind_and_name(name))).kind == "tournament":
            if (terms := config.tournaments.get(named.name)) is None:
                continue  # only the rewards of a declared tournament can change
            shape, kind, contest = SeasonRules(rewards=terms.rewards), "tournament", named.name
        elif header.schedules and (policy := await _policy(rows, boards, tenant, name)):
            shape, (kind, contest) = policy.season_rules, policy.parent or ("board", name)
        else:
            continue
        put = partial(rows.put, partition_of((kind, tenant, contest)))
        header.rewards_crc, header.default_all_time = shape.rewards_crc, shape.all_time
        put(BOARD_CATALOG, key, msgpack.encode(header))

        own = contest if kind == "board" else stored_name(kind, contest)
        calendar = await rows.get(join("calendar", tenant, own), b"")
        unclosed = msgpack.decode(calendar, type=CalendarState).unclosed if calendar else {}
        played = [season for season, each in unclosed.items() if each.counts]
        for season in played:
            put(join("shapes", tenant, name), season.encode(), msgpack.encode(shape))
        if kind == "league" and played:
            league = await rows.get(space := join("league", tenant, contest), b"")
            state = msgpack.decode(league, type=LeagueState) if league else LeagueState()
            state.ladder = state.ladder or config.settings.leagues[contest].ladder()
            put(space, b"", msgpack.encode(state))


async def _outboxes(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """An outbox held only entries for the two logs, and each log remembered which it had taken."""
    for partition, space in enumerate(OUTBOX_SPACES):
        async for key, stored in rows.scan(space):
            rows.put(partition, space, key, None)
            tenant, kind, at, data = msgpack.decode(stored, type=tuple[str, str, int, Raw])
            log, catalog = (
                ("audit", b"audit logs") if kind == "audit" else ("events", b"event logs")
            )
            extent = await rows.get(catalog, tenant.encode())
            if extent is None or key > msgpack.decode(extent)["taken"].get(partition, b""):
                message = (
                    NewAuditEntry(at, **msgpack.decode(data))
                    if kind == "audit"
                    else NewEvent(kind, at, data)
                )
                new_key = join(message.kind, log, tenant, "", "") + key
                rows.put(partition, space, new_key, msgpack.encode(message))


async def _moderation_tasks(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """Bans, renames and erasures that were not yet carried out had a space of their own."""
    for partition, space in enumerate(TIMER_SPACES):
        async for key, _ in rows.scan(space):  # the timer was due as long as there was a task
            if (address := moderation_address(tenant := split(key)[1])) != tuple(split(key)):
                continue
            async for player, _ in rows.scan(tasks := join("tasks", tenant)):
                rows.put(partition, tasks, player, None)
                status = msgpack.decode(
                    await rows.get(b"rulings", join(tenant, "") + player) or b"\x80"
                )
                work = status.get("is_renaming", False), status.get("is_erasing", False)
                rows.send(partition, address, Enforce(player, *work) if player else Scrub())


async def _ratings(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """A pool marked the ratings that its board lacked. Ratings also had no bounds, so a board may
    show one that has run away."""
    tables = Families(dict.fromkeys(config.pools))
    async for key, _ in rows.scan(b"pools"):
        (tenant, name), marked = split(key), set()
        partition = partition_of(("pool", tenant, name))
        async for player, _ in rows.scan(marks := join("unpublished", tenant, name)):
            rows.put(partition, marks, player, None)
            marked.add(player)
        table = tables.table_for(name)
        if table is None or (board := (rules := config.pools[table]).settings.board) is None:
            header = msgpack.decode(await rows.get(b"pools", key) or b"\x80")
            rows.put(partition, b"pools", key, msgpack.encode(header | {"published_as": None}))
            continue  # a board that it gets later is filled from the start
        async for player, stored in rows.scan(join("ratings", tenant, name)):
            if rules.has_run_away(state := read_player(stored)) or player in marked:
                rows.send(
                    partition, ("board", tenant, board), score_message(name, rules, player, state)
                )


def _given_settings(
    copy: dict[str, Any],
    resolve: Callable[[dict[str, Any], Policy | None], Policy],
    family: Policy | None,
    header: BoardHeader | None,
) -> dict[str, Any]:
    """A setting that is equal to the family's, or that the copy lacks, counts as not given.

    There are two exceptions, where following the family would do harm: the board is not opened to
    more people, and if it has scores, they keep their meaning.
    """
    if family is None:
        return copy
    own, theirs = resolve(copy, None).settings, family.settings
    differing = {
        key: False if value is None else value
        for key, value in spelled(own).items()
        if key != "names" and getattr(own, key) != getattr(theirs, key)
    }
    kept = set(copy) | {"public"} if theirs.public else set(copy)
    kept |= {"submit"} if theirs.submit == "player" else set()
    kept |= {*FIXED, "season", "all_time"} if header is not None else set()
    given = {key: value for key, value in differing.items() if key in kept}
    with suppress(RankwireError):
        resolve(given, family)
        return given
    return differing  # the family has settings that do not go with the board's


async def _policy(rows: StoredRows, boards: BoardRegistry, tenant: str, name: str) -> Policy | None:
    """Returns a board's policy, from the config or from its converted definition."""
    family, stored = (
        boards.configured(tenant, name),
        await rows.get(DEFINITIONS, join(tenant, name)),
    )
    if stored is None or boards.is_declared(name):
        return family
    try:
        return boards.definitions.policy(name, msgpack.decode(stored)[0], family)
    except RankwireError:  # the check of the config will say what is wrong
        return None


def _with_defaults(copy: dict[str, Any]) -> dict[str, Any]:
    """Returns a definition that gives every setting, so that no family can change it."""
    defaults = spelled(BoardSettings())
    return {k: False if v is None else v for k, v in defaults.items() if k != "names"} | copy


# They run in this order, and each sees the changes of those before it.
CONVERSIONS: list[Conversion] = [
    _definitions,
    _tournaments,
    _seasons,
    _outboxes,
    _moderation_tasks,
    _ratings,
]
