"""Converts the rows of format 1, which Rankwire 0.1.0 wrote, to format 2.

Format 1 left some facts to the config: which settings of a definition come from its family, and
which rules a running season has. The config of the first start decides them, and this stores them.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Raw, msgpack
from msgspec.structs import replace

from rankwire.protocol import RankwireError

from ..boards import BoardRegistry, encode_definition
from ..brackets import MatchDetails, read_bracket_header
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
from ..players import FILLS, Enforce, Scrub
from ..ratings import (
    Glicko,
    PoolHeader,
    PoolRules,
    StoredRating,
    board_score,
    read_rating,
    score_message,
)
from ..runtime import (
    OUTBOX_SPACES,
    TIMER_SPACES,
    Families,
    NewAuditEntry,
    NewEvent,
    directory_address,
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

# The layout of a double elimination was not stored. It was this, by the rounds of the main side.
_CROSSINGS = {
    1: [0],
    2: [0, 0],
    3: [0, 1, 0],
    4: [0, 3, 1, 0],
    5: [0, 7, 2, 1, 0],
    6: [0, 15, 4, 1, 1, 0],
    7: [0, 31, 8, 3, 3, 1, 0],
    8: [0, 63, 16, 7, 6, 3, 1, 0],
    9: [0, 127, 32, 15, 12, 5, 3, 1, 0],
    10: [0, 255, 64, 31, 24, 11, 2, 3, 1, 0],
}


async def _definitions(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """A definition held a copy of its family's settings. Now it holds only those it was given."""
    async for key, stored in rows.scan(DEFINITIONS):
        (tenant, name), copy = split(key), msgpack.decode(stored)
        family, given = boards.configured(tenant, name), _with_defaults(copy)
        if not boards.is_declared(name):  # a declared board hides its definition
            header = read_board_header(await rows.get(BOARD_CATALOG, key))
            resolve = partial(boards.definitions.policy, name)
            try:
                given = _given_settings(copy, resolve, family, header)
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
        partition = partition_of(("tournament", tenant, name))
        rows.put(partition, TOURNAMENT_CATALOG, key, msgpack.encode(terms))


async def _seasons(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """A running season had no rules of its own. If it has scores, it gets those of the config."""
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
            rules, kind, contest = SeasonRules(rewards=terms.rewards), "tournament", named.name
        elif header.schedules and (policy := await _policy(rows, boards, tenant, name)):
            rules, (kind, contest) = policy.season_rules, policy.parent or ("board", name)
        else:
            continue
        put = partial(rows.put, partition_of((kind, tenant, contest)))
        header.rewards_crc, header.default_all_time = rules.rewards_crc, rules.all_time
        put(BOARD_CATALOG, key, msgpack.encode(header))

        own = contest if kind == "board" else stored_name(kind, contest)
        calendar = await rows.get(join("calendar", tenant, own), b"")
        unclosed = msgpack.decode(calendar, type=CalendarState).unclosed if calendar else {}
        played = [season for season, each in unclosed.items() if each.counts]
        for season in played:
            put(join("shapes", tenant, name), season.encode(), msgpack.encode(rules))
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
            message: NewEvent | NewAuditEntry
            if kind == "audit":
                log, catalog = "audit", b"audit logs"
                message = NewAuditEntry(at, **msgpack.decode(data))
            else:
                log, catalog, message = "events", b"event logs", NewEvent(kind, at, data)
            extent = await rows.get(catalog, tenant.encode())
            if extent is None or key > msgpack.decode(extent)["taken"].get(partition, b""):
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
                stored = await rows.get(b"rulings", join(tenant, "") + player)
                status = msgpack.decode(stored) if stored else {}
                work = status.get("is_renaming", False), status.get("is_erasing", False)
                rows.send(partition, address, Enforce(player, *work) if player else Scrub())


async def _ratings(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """A pool marked the ratings that its board did not have yet. Now it sends them as messages.

    Glicko-2 also had no bounds. A player whose rating grew out of control starts again.
    """
    tables = Families(dict.fromkeys(config.pools))
    async for key, stored in rows.scan(b"pools"):
        (tenant, name), header = split(key), msgpack.decode(stored, type=PoolHeader)
        partition, space = partition_of(("pool", tenant, name)), join("ratings", tenant, name)
        rules = config.pools.get(tables.table_for(name) or "")
        if rules is not None and any(header.conflicts(rules)):
            rules = None  # the check of the config will say what is wrong
        unsent = set()
        async for player, _ in rows.scan(marks := join("unpublished", tenant, name)):
            rows.put(partition, marks, player, None)
            unsent.add(player)
        if header.signature.get("algorithm") == "glicko2" and "hooks.rate" not in header.signature:
            async for player, row in rows.scan(space):
                if _is_out_of_control(rating := read_rating(row), rules):
                    rows.put(partition, space, player, msgpack.encode(replace(rating, numbers=())))
                    unsent.add(player)
        if rules is None or (board := rules.settings.board) is None:
            header.published_as = None  # so a board that it gets later is filled from the start
            rows.put(partition, b"pools", key, msgpack.encode(header))
            continue
        for player in sorted(unsent):
            if (found := await rows.get(space, player)) is not None:
                message = score_message(name, [board_score(rules, player, read_rating(found))])
                rows.send(partition, ("board", tenant, board), message)


def _is_out_of_control(stored: StoredRating, rules: PoolRules | None) -> bool:
    """At a volatility of 2, one idle period adds the whole deviation of a new player."""
    rating, deviation, volatility = Glicko(*stored.numbers)
    is_erratic = volatility > max(2, rules.algorithm.initial.volatility if rules else 0)
    return is_erratic and max(abs(rating), deviation) > 10_000


async def _metrics(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """Sums were added in binary, where 0.1 + 0.7 is not 0.8. Each metric adds them up again."""
    async for key, stored in rows.scan(b"metrics"):
        (tenant, name), header = split(key), msgpack.decode(stored) | {"outdated": ["sum"]}
        rows.put(partition_of(("metric", tenant, name)), b"metrics", key, msgpack.encode(header))


async def _brackets(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """A bracket that has started keeps its layout, and a Swiss that has ended keeps its standings.

    A header also had no count of disputes. But every dispute paused its bracket.
    """
    async for key, stored in rows.scan(b"brackets"):
        (tenant, name), header = split(key), read_bracket_header(stored)
        if header.stage in ("entry", "sealed") or header.entrants < 2:
            continue
        if header.terms.format == "double":
            header.crossings = _CROSSINGS[(header.entrants - 1).bit_length()]
        header.counts_unplayed = header.stage == "running"
        if header.is_paused:
            async for row, details in rows.scan(join("bracket", tenant, name)):
                if row.startswith(b"r") and len(row) > 3:  # "r", a round and a match
                    header.disputed_matches += msgpack.decode(
                        details, type=MatchDetails
                    ).is_disputed
        rows.put(partition_of(("bracket", tenant, name)), b"brackets", key, msgpack.encode(header))


async def _directories(rows: StoredRows, config: Config, boards: BoardRegistry) -> None:
    """There was no directory of players. A job fills each tenant's, while the server serves."""
    catalogs = BOARD_CATALOG, b"metrics", b"pools", b"brackets"
    for tenant in {split(key)[0] for each in catalogs async for key, _ in rows.scan(each)}:
        rows.put(partition_of(directory_address(tenant)), FILLS, tenant.encode(), b"0")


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
    family = boards.configured(tenant, name)
    stored = await rows.get(DEFINITIONS, join(tenant, name))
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
    _metrics,
    _brackets,
    _directories,
]
