"""This module holds a board's row in the catalog, and purges the data of a deleted board.

Deleting a board is one small commit that marks this row. A long task then purges the data, in steps
that can be repeated. Every use of the board waits for that task, so a crash half way shows nothing.
"""

from collections.abc import AsyncIterator, Iterator

from msgspec import Struct, msgpack

from rankwire.protocol import RankwireError

from ..runtime import Cell, Group, Reader, catalog_rows, join, split, stored_name
from ..schedules import Schedule
from ._calendar import CalendarState
from ._policy import Policy
from ._settings import Owner
from ._spaces import history_space, list_space, player_index_row, players_on, spaces_of

BOARD_CATALOG = b"boards"
RETIRED = b"retired"
REPLACED = ", since replaced"  # ends the label of a schedule that must not be used again
_BOARD_SPACES = ("lists", "imports", "calendar", "shapes", "closed in order")
_NEW_PREFIX = "a `prefix` that the board has not had, and not just by a digit"


class BoardHeader(Struct):
    signature: dict[str, str]
    deleted: bool = False  # True until its data has been purged
    schedules: dict[str, str] = {}  # by keyspace, the label of each schedule that has made keys
    schedule: str | None = None  # the label of the schedule that its calendar follows
    parent: Owner | None = None  # the contest that set those schedules
    rules_of: str | None = None  # the board whose rules it borrows, if it has a `stored_name`
    is_defined: bool = False  # its settings come from `board.define`
    rewards_crc: int | None = None  # the checksum of the rewards that its season was offered
    default_all_time: bool | None = None  # for closed seasons that stored no rules of their own
    founder: str | None = None  # the player who made it, while nobody else has played
    may_have_scopes: bool = True  # False saves a close from searching for scoped lists


# These schedules closed seasons before the board was emptied. The key is a keyspace, and the value
# is the schedule's label and the board's parent at that time.
Retired = dict[str, tuple[str, Owner | None]]


def read_board_header(stored: bytes | None) -> BoardHeader | None:
    return None if stored is None else msgpack.decode(stored, type=BoardHeader)


def read_retired(stored: bytes | None) -> Retired:
    return {} if stored is None else msgpack.decode(stored, type=Retired)


class BoardHeaderCell(Cell):
    is_named_by_callers = False

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.shown = False
        self.checked_policy: Policy | None = None
        self.retired: Retired = {}
        self.is_deleted = False  # stays True until the purge is durable

    def get(self) -> BoardHeader | None:
        return read_board_header(self.value)

    @property
    def has_had_seasons(self) -> bool:
        return bool(self.retired or ((header := self.get()) and header.schedules))

    @property
    def parent(self) -> Owner | None:
        """Return the contest of several boards that this board is in, or once was in."""
        earlier = (parent for _, parent in self.retired.values())
        return ((header := self.get()) and header.parent) or next(filter(None, earlier), None)

    def check_policy(self, policy: Policy) -> None:
        """Start-up checks all boards, but another node may have made this one since then."""
        if (header := self.get()) is not None and not header.deleted:
            for _, complaint in conflicting_settings(header, policy):
                raise RankwireError("unavailable", f"this node cannot serve {complaint}")
        self.checked_policy = policy

    def save(self, header: BoardHeader) -> None:
        self.set(msgpack.encode(header))
        self.is_deleted = header.deleted

    def retire_schedules(self, but: Schedule | None) -> None:
        """Mark the other schedules as replaced. Going back to one would reopen a rolled season."""
        if (header := self.get()) is not None:
            for keyspace, label in header.schedules.items():
                if but is None or keyspace != but.keyspace:
                    header.schedules[keyspace] = label.removesuffix(REPLACED) + REPLACED
            self.save(header)

    async def load(self) -> None:
        rows = [(BOARD_CATALOG, self.name), (RETIRED, self.name)]
        self.value, retired = await self.group.host.reader.get_each(rows, self.group.partition)
        self.retired = read_retired(retired)
        self.is_deleted = (header := self.get()) is not None and header.deleted

    async def purge(self) -> None:
        """Delete the data. Keep only what stops a closed season's key from being used again."""
        header = self.get()
        assert header is not None
        group, (tenant, board) = self.group, split(self.name)
        calendar = join("calendar", tenant, board)
        [stored] = await group.host.reader.get(calendar, [b""])
        state = msgpack.decode(stored, type=CalendarState) if stored else CalendarState()
        await purge_board(group, board)
        if header.founder is not None:  # the founder has an index row even without a record
            main = list_space(tenant, board, "", "")
            self.put(*player_index_row(main, header.founder.encode()), None)
        if (remainder := state.emptied()) != CalendarState():
            self.put(calendar, b"", msgpack.encode(remainder))
        if state.sealed or header.parent:
            self.retired = self.retired | {
                keyspace: (label, header.parent) for keyspace, label in header.schedules.items()
            }
            self.put(RETIRED, self.name, msgpack.encode(self.retired))
        self.set(None)
        await group.settled()
        self.is_deleted = False


def reuse_of_keys(retired: Retired, policy: Policy) -> str | None:
    """Return a complaint if the schedule could repeat a key from before the board was emptied."""
    if (schedule := policy.schedule) is None or schedule.keyspace not in retired:
        return None
    label, parent = retired[schedule.keyspace]
    if (label, parent) == (schedule.label, policy.parent):
        return None
    return (
        f"closed seasons under the schedule ({label}){f' of {parent}' if parent else ''} "
        f"before it was emptied, and ({schedule.label}) could use their keys again. Give the new "
        f"schedule {_NEW_PREFIX}."
    )


def conflicting_settings(header: BoardHeader, policy: Policy) -> Iterator[tuple[str, str]]:
    """Yield each setting that contradicts the board's stored data, with a complaint."""
    source = f'[boards."{policy.table}"]' if policy.definition is None else "its family's table"
    for setting, now in policy.signature.items():
        if (was := header.signature[setting]) != now:
            yield (
                setting,
                f'scores stored with {setting} = "{was}", and {source} now '
                f'says "{now}". That would give them another meaning. Put the setting back. To '
                "change it, declare a board with a new name, and copy the scores over with "
                "`rankwire export` and `rankwire import`.",
            )
    if (schedule := policy.schedule) is None or not header.schedules:
        return
    if header.parent != policy.parent:
        whose = f"in {header.parent}" if header.parent else "of its own"
        [kind, *_] = [each.kind for each in (header.parent, policy.parent) if each]
        cause = f"seasons stored {whose}, and seasons cannot pass into or out of a {kind}"
        yield kind, f"{cause}. Put it back, or use a board with a new name."
    elif (was := header.schedules.get(schedule.keyspace, schedule.label)).endswith(REPLACED):
        cause = f"seasons stored under the schedule ({was}), whose last was closed then"
        yield "season", f"{cause}. To go back to it, give it {_NEW_PREFIX}."
    elif was != schedule.label:
        cause = f"seasons stored under the schedule ({was}), and the config now says"
        remedy = f"Put the schedule back, or give the new one {_NEW_PREFIX}"
        yield "season", f"{cause} ({schedule.label}). Old keys would name other seasons. {remedy}."


async def stored_boards(reader: Reader) -> AsyncIterator[tuple[str, str, BoardHeader]]:
    """Yield the tenant, the name and the header of every board that has data."""
    async for (tenant, name), stored in catalog_rows(reader, BOARD_CATALOG):
        yield tenant, name, msgpack.decode(stored, type=BoardHeader)


async def has_unclosed_scores(reader: Reader, tenant: str, board: str, parent: Owner) -> bool:
    """Tell whether a board has scores in a season of `parent` that has not closed."""
    calendar = join("calendar", tenant, stored_name(*parent))
    [stored] = await (await reader.across_nodes(calendar)).get(calendar, [b""])
    for season in msgpack.decode(stored, type=CalendarState).unclosed if stored else ():
        space = list_space(tenant, board, season, "")
        if await anext((await reader.across_nodes(space)).pages(space, b"\0"), None):
            return True
    return False


async def purge_board(group: Group, board: str) -> None:
    """Delete a board's data. The last step is only staged, so the caller can add to its commit."""
    tenant = group.tenant
    async for lists in group.host.reader.pages(join("lists", tenant, board)):
        for season, scope in map(split, lists):
            await purge_list(group, list_space(tenant, board, season, scope))
            _clear(group, history_space(tenant, board, scope))
    async for seasons in group.host.reader.pages(closed := join("closed", tenant, board)):
        group.host.journal.check_writable()
        for key in seasons:
            group.open_stage().put(closed, key, b"")  # it stays closed
        await group.settled()
    _clear(group, history_space(tenant, board, ""))  # an empty season has no list
    _clear(group, *(join(kind, tenant, board) for kind in _BOARD_SPACES))


async def purge_list(group: Group, space: bytes) -> None:
    async for players in players_on(group.host.reader, space):
        group.host.journal.check_writable()
        for player in players:
            group.open_stage().put(*player_index_row(space, player), None)
        await group.settled()
    _clear(group, *spaces_of(space))


def _clear(group: Group, *spaces: bytes) -> None:
    group.host.journal.check_writable()
    group.clear(*spaces)
