"""Converts the rows of format 1, which Rankwire 0.1.0 wrote, to format 2.

Format 1 left some facts to the config: which settings of a definition come from its family, and
what shape a running season has. The config of the first start decides them, and this stores them.
"""

from functools import partial
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol._errors import RankwireError

from .._config import Config
from .._config_shape import spelled
from ..boards._calendar import CalendarState
from ..boards._definitions import encode_definition
from ..boards._directory import Directory
from ..boards._format_1 import given_settings
from ..boards._policy import Policy
from ..boards._settings import BoardSettings
from ..boards._shape import Shape
from ..boards._spaces import CATALOG, DEFINITIONS, read_header
from ..leagues._league import LeagueState
from ..runtime import Trace, join, partition_of, split, stored_name
from ..tournaments._tournament import CATALOG as TOURNAMENTS
from ..tournaments._tournament import DELETED, in_todays_format, read_terms
from ._rows import Conversion, StoredRows


async def _definitions(rows: StoredRows, config: Config, boards: Directory) -> None:
    """A definition held a copy of its family's settings. Now it holds only those it was given."""
    async for key, stored in rows.scan(DEFINITIONS):
        (tenant, name), copy = split(key), msgpack.decode(stored)
        family, given = boards.configured(tenant, name), _with_defaults(copy)
        if not boards.is_declared(name):  # or the config hides it, and its family is unknown
            header = read_header(await rows.get(CATALOG, key))
            try:
                given = given_settings(
                    copy, partial(boards.definitions.policy, name), family, header
                )
            except RankwireError:  # the check of the config will say what is wrong
                given = copy
        partition = partition_of(("board", tenant, name))
        rows.put(partition, DEFINITIONS, key, encode_definition(given, family))


async def _tournaments(rows: StoredRows, config: Config, boards: Directory) -> None:
    """A tournament on a defined board held the same kind of copy."""
    async for key, stored in rows.scan(TOURNAMENTS):
        if stored == DELETED or (terms := read_terms(stored)).definition is None:
            continue
        tenant, name = split(key)
        try:
            terms = in_todays_format(boards, tenant, terms)
        except RankwireError:  # it needs a hook that the config lacks, so it keeps every setting
            unused = dict.fromkeys(("season", "buckets", "all_time", "rewards"), False)
            definition = _with_defaults(terms.definition or {}) | unused
            terms = replace(terms, definition=definition, follows_family=True)
        rows.put(
            partition_of(("tournament", tenant, name)), TOURNAMENTS, key, msgpack.encode(terms)
        )


async def _seasons(rows: StoredRows, config: Config, boards: Directory) -> None:
    """Each running season that has scores gets the shape that the config gives it."""
    async for key, stored in rows.scan(CATALOG):
        (tenant, name), header = split(key), read_header(stored)
        if header is None or header.deleted:
            continue
        if (named := Trace(tenant, "", name)).kind == "tournament":
            if (terms := config.tournaments.get(named.name)) is None:
                continue  # only the rewards of a declared tournament can change
            shape, kind, contest = Shape(rewards=terms.rewards), "tournament", named.name
        elif header.schedules and (policy := await _policy(rows, boards, tenant, name)):
            shape, contest = policy.shape, policy.league or name
            kind = "board" if policy.league is None else "league"
        else:
            continue
        put = partial(rows.put, partition_of((kind, tenant, contest)))
        header.rewards_crc, header.all_time_in_format_1 = shape.rewards_crc, shape.all_time
        put(CATALOG, key, msgpack.encode(header))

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


async def _policy(rows: StoredRows, boards: Directory, tenant: str, name: str) -> Policy | None:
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
CONVERSIONS: list[Conversion] = [_definitions, _tournaments, _seasons]
