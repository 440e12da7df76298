"""A contest is a group that holds boards. A board holds lists, one for each season and scope.

The boards of a contest share one calendar, one timer and one set of receipts. A kind of contest
adds its own behaviour by overriding the methods of `Contest`.
"""

from collections.abc import Collection
from functools import partial
from typing import Any, Protocol

from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol import RankwireError, quote

from ..runtime import (
    Actor,
    Address,
    Call,
    Cell,
    Group,
    Host,
    Sighting,
    check_name,
    int_key,
    join,
    split,
)
from ..schedules import ENDLESS, Schedule
from ._buckets import BucketedList
from ._calendar import Calendar, Season, season_rules_cell
from ._catalog import BOARD_CATALOG, BoardHeader, BoardHeaderCell
from ._lists import ListActor
from ._policy import Policy
from ._settings import SeasonRules, SeasonSettings
from ._spaces import list_space, seats_space

SEEN_WITHIN_MS = 3_600_000  # how far a player's `last_seen` may be behind
_SEEN_MAX = 100_000  # forgetting who was seen only repeats some sightings


class Board:
    def __init__(
        self, group: "Contest", name: str, policy: Policy, rules_of: str | None = None
    ) -> None:
        """If it borrows a board's rules, `rules_of` is that board, and `name` a `stored_name`."""
        self.group = group
        self.host = group.host
        self.tenant = group.tenant
        self.name = name
        self.rules_of = rules_of or name
        self.policy = policy
        self.settings = policy.settings
        self.main_space = list_space(self.tenant, name, "", "")
        self._header_key = Cell.key_of(BOARD_CATALOG, join(self.tenant, name))

    # Seasons

    def named_season(self, season: str | None) -> str | None:
        """Return a request's `season` as a key, or None if it means the current season."""
        if season is None or season == "current" or season == self.group.season.current:
            return None
        check_name("season", season, self.host.limits.season_length, may_be_empty=True)
        return season

    def season_to_read(self, call: Call, season: str | None) -> str:
        if (named := self.named_season(season)) is not None or not self.group.has_calendar:
            return named or ""
        return self.group.current_season(call).key

    def season_to_write(self, call: Call, season: str | None, at_ms: int | None) -> Season:
        named = self.named_season(season)
        if named == "" and (parent := self.policy.parent) is not None:
            cause = f"a board in a {parent.kind} takes scores for its season"
            remedy = "set all_time = true, and leave out `season`"
            raise RankwireError("bad_request", f"{cause}; {remedy}")
        if named == "" or not self.group.has_calendar:
            return Season(named or "", -ENDLESS, ENDLESS)
        if named is not None and not self.group.has_seasons:
            self._check_never_closed(call, named)
        return self.group.calendar(call).to_write(call.now_ms, named, at_ms)

    def note_played(self, call: Call, season: Season) -> None:
        if season.key and self.group.has_seasons:
            self.group.note_played(call, season)

    def _check_never_closed(self, call: Call, season: str) -> None:
        """Without a schedule, a write may name any season, except one that was closed before."""
        if (parent := self.header(call).parent) is not None:
            cause = f"the seasons of {self.name} belong to the {parent.kind} {parent.name}"
            raise RankwireError("closed", f"{cause}; leave out `season`, or put it back there")
        key = Cell.key_of(join("closed", self.tenant, self.name), season.encode())
        if self.group.need(call, Cell, key).value is not None:
            cause = f"the season {season} has been closed"
            raise RankwireError("closed", f"{cause}; give another `season`, or leave it out")

    # The rules of a season

    def season_rules(self, call: Call, season: str) -> SeasonRules:
        if not season or not self.group.has_calendar:
            return self.policy.season_rules
        stored = season_rules_cell(self.group, call, self.name, season).rules
        return stored or self.policy.season_rules

    def keep_season_rules(self, call: Call, season: str) -> None:
        """Store the rules of a season that has begun. Call `season_rules` first."""
        season_rules_cell(self.group, call, self.name, season).keep(self.season_rules(call, season))

    def offer_rewards(self, call: Call, rules: SeasonRules, since_ms: int) -> None:
        """Give new rewards, if there are any, to the season that was running at `since_ms`.

        This may wait, so call it before changing anything else.
        """
        cell = self.header(call)
        if (header := cell.get()) is None or header.rewards_crc == rules.rewards_crc:
            return
        unsealed = (e for e in self.group.calendar(call).state.unclosed.values() if not e.number)
        running = [e.season.key for e in unsealed if rules.rewards and e.season.ends_at > since_ms]
        for kept in [season_rules_cell(self.group, call, self.name, key) for key in running]:
            kept.keep(kept.rules and replace(kept.rules, rewards=rules.rewards))
        header.rewards_crc = rules.rewards_crc
        cell.save(header)

    # Lists

    def space(self, season: str, scope: str | None) -> bytes:
        if scope:
            check_name("scope", scope, self.host.limits.scope_length)
        return list_space(self.tenant, self.name, season, scope or "")

    def list_of(self, call: Call, season: str | None, scope: str | None) -> ListActor:
        """Return a list to read. A write may use this only if the board has no seasons."""
        group, space = self.group, self.main_space
        if season or scope or group.has_calendar:
            space = self.space(self.season_to_read(call, season), scope)
        loaded: ListActor | None = group.actors.get(space)
        if loaded is None:
            return self.lists(call, [space])[0]
        return group.need(call, lambda *_: loaded, space)

    def list_to_read(self, call: Call, season: str | None, scope: str | None) -> ListActor:
        """Do as `list_of` does, but refuse a season that the schedule can never have."""
        found, schedule = self.list_of(call, season, scope), self.group.schedule
        if found.exists or schedule is None or not (key := self.named_season(season)):
            return found
        if schedule.find(key) is None:
            raise RankwireError(
                "not_found",
                f"{self.rules_of} has no season {quote(key)}; the current one is "
                f"{self.group.current_season(call).key}, and `history` gives the past ones",
            )
        return found

    def list_to_name(self, call: Call, season: str | None, scope: str | None) -> bytes:
        """Return the space of a list to read, without loading it."""
        return self.space(self.season_to_read(call, season), scope)

    def spaces_to_write(self, call: Call, season: Season, scopes: Collection[str]) -> list[bytes]:
        """Return a space for each scope, and then the all-time spaces that the write reaches."""
        key = season.key
        keys = (key, "") if key and self.season_rules(call, key).all_time else (key,)
        return [self.space(key, scope) for key in keys for scope in scopes]

    def lists(self, call: Call, spaces: Collection[bytes]) -> list[ListActor]:
        self.header(call)
        actors = self.group.actors
        for space in spaces:
            if space not in actors or not actors[space].exists:
                self.season_rules(call, split(space)[-2])  # `_new_list` and `register` need them
        return self.group.need_all(call, partial(self._new_list, call), spaces)

    def _new_list(self, call: Call, group: Group, space: bytes) -> ListActor:
        """A scoped list has no buckets. Nor has the all-time list of a board with seasons."""
        season, scope = split(space)[-2:]
        rules, is_all_time = self.season_rules(call, season), not season and self.group.has_seasons
        if rules.buckets is not None and not scope and not is_all_time:
            return BucketedList(group, space, self.policy, self.rules_of, rules)
        return ListActor(group, space, self.settings, self.rules_of)

    # The catalog

    def header(self, call: Call) -> BoardHeaderCell:
        header = self.group.need(call, BoardHeaderCell, self._header_key)
        if header.is_deleted:
            self.group.wait_for(call, b"purge\0" + header.name, header.purge)
        if header.checked_policy is not self.policy and not self.group.is_vacant:
            header.check_policy(self.policy)
        return header

    def mark_deleted(self, call: Call) -> None:
        """Start the purge. The caller must forget the board's lists and its calendar."""
        cell = self.header(call)
        if (header := cell.get()) is not None:
            header.deleted = True
            cell.save(header)
            self.group.start_long_task(b"purge\0" + cell.name, cell.purge)

    def add_to_catalog(self, call: Call, founder: str | None = None, scope: str = "") -> None:
        """Store that the board holds data, with the settings that give the data its meaning."""
        cell, policy = self.header(call), self.policy
        if (header := cell.get()) is None:
            header = BoardHeader(policy.signature, founder=founder, may_have_scopes=False)
            header.schedule = policy.schedule_label
            header.rewards_crc = policy.season_rules.rewards_crc
            header.is_defined = policy.definition is not None
            header.rules_of = None if self.rules_of == self.name else self.rules_of
        if policy.schedule is not None:
            header.schedules[policy.schedule.keyspace] = policy.schedule.label
            header.parent = policy.parent
        header.may_have_scopes |= bool(scope)
        cell.save(header)

    def register(self, call: Call, target: ListActor) -> None:
        """Call this when a list gets a record or a seat. The first call stores that it exists."""
        if not target.exists:
            self.add_to_catalog(call, scope=target.scope)
            if target.season and self.group.has_seasons:
                self.group.keep_season_rules(call, target.season, self)
            lists = join("lists", self.tenant, self.name)
            target.put(lists, join(target.season, target.scope), b"")
        target.reserve()  # this also tells the list's views


class EntryPolicy(Protocol):
    """Decides who may score in one season, and tracks who has entered."""

    def check(self, board: Board, player: bytes, submits: int) -> None:
        """Refuse a write that is not allowed. `submits` counts the player's earlier writes."""

    def admit(self, board: Board, player: bytes, scored: bool) -> None:
        """Note a write that was made. `scored` means that it reached the unscoped list."""

    def dismiss(self, board: Board, player: bytes) -> bool:
        """Note that the player's record was deleted. Return True if that changes anything."""


class Contest(Group):
    closed_event = "season.closed"
    is_vacant = False  # True if no board has this name now

    def __init__(
        self,
        host: Host,
        address: Address,
        stored_name: str,
        season: SeasonSettings,
        schedule: Schedule | None,
    ) -> None:
        super().__init__(host, address)
        kind, _, self.name = address
        self.labels = {} if kind == "board" else {kind: self.name}  # for events and hooks
        self.stored_name = stored_name
        self.follow(season, schedule)
        self.has_buckets = False
        self._seen_in, self._seen = 0, set[str]()
        self._calendar_key = Cell.key_of(join("calendar", self.tenant, stored_name), b"")

    def follow(self, season: SeasonSettings, schedule: Schedule | None) -> None:
        self.season = season
        self.schedule = schedule
        self.has_seasons = schedule is not None
        self.has_calendar = self.has_seasons  # also True if it has closed seasons from the past

    def board_for(self, call: Call, request: Any) -> Board:
        """Return the board that a request is about."""
        raise NotImplementedError

    def board_of(self, call: Call, request: Any, player: bytes) -> Board:
        """Return the board of one player, for a request that names many players."""
        return self.board_for(call, request)

    def boards(self, call: Call) -> list[Board]:
        raise NotImplementedError

    def calendar(self, call: Call) -> Calendar:
        return self.need(call, self.new_calendar, self._calendar_key)

    def new_calendar(self, group: Group, key: bytes) -> Calendar:
        return Calendar(group, key, self.schedule, self.season.grace.ms)

    def closed_season(self, call: Call, key: str) -> tuple[int, Season] | None:
        """Return a closed season, after its number among the closed seasons."""
        stored = self._closed_cell(call, "closed", key.encode()).value
        return msgpack.decode(stored, type=tuple[int, Season]) if stored else None

    def closed_season_numbered(self, call: Call, number: int) -> Season | None:
        key = self._closed_cell(call, "closed in order", int_key(number)).value
        found = None if key is None else self.closed_season(call, key.decode())
        return None if found is None else found[1]

    def note_closed(self, call: Call, number: int, season: Season, *, is_kept: bool) -> None:
        """This may wait, so call it before changing anything else."""
        self.calendar(call)
        keyed = msgpack.encode((number, season)) if is_kept else b""  # its key stays closed
        numbered = season.key.encode() if is_kept else None
        rows = {
            self._closed_key("closed", season.key.encode()): keyed,
            self._closed_key("closed in order", int_key(number)): numbered,
        }
        Cell.overwrite(self, call, rows)

    def _closed_cell(self, call: Call, kind: str, name: bytes) -> Cell:
        self.calendar(call)
        return self.need(call, Cell, self._closed_key(kind, name))

    def _closed_key(self, kind: str, name: bytes) -> bytes:
        return Cell.key_of(join(kind, self.tenant, self.stored_name), name)

    def current_season(self, call: Call) -> Season:
        calendar = self.calendar(call)
        if call.view is not None and (when_ms := calendar.changes_at(call.now_ms)) != ENDLESS:
            call.view.expire_at(when_ms)
        return calendar.current(call.now_ms)

    def see_again(self, player: str, at_ms: int) -> None:
        """Report, once in each hour, a player whose scores leave no time in their record."""
        if (hour := at_ms // SEEN_WITHIN_MS) != self._seen_in or len(self._seen) > _SEEN_MAX:
            self._seen_in, self._seen = hour, set()
        if player not in self._seen:
            self._seen.add(player)
            self.see(Sighting(player, at_ms))

    def entry_policy(self, call: Call, season: str) -> EntryPolicy | None:
        return None

    def before_first_score(self, call: Call, season: Season) -> None:
        """Wait for the actors that `note_played` and `keep_season_rules` need of every board."""
        for board in self.boards(call):
            board.header(call)
            board.season_rules(call, season.key)

    def note_played(self, call: Call, season: Season) -> None:
        """Call this after a write to a season, so that the season will be closed."""
        if self.calendar(call).note_played(season):
            for board in self.boards(call):
                board.add_to_catalog(call)

    def keep_season_rules(self, call: Call, season: str, board: Board) -> None:
        """Store the rules when a board gets a list in a season. Edits then wait for the next."""
        board.keep_season_rules(call, season)

    def offer_rewards(self, call: Call, since_ms: int) -> None:
        """Offer new rewards to every board. Each part can be repeated, so it may wait between."""
        for board in self.boards(call):
            board.offer_rewards(call, board.policy.season_rules, since_ms)

    def roll(self, call: Call) -> Season:
        """End the current season now, and return the one that follows it."""
        boards, calendar = self.boards(call), self.calendar(call)
        headers = [board.header(call) for board in boards]
        self.offer_rewards(call, call.now_ms)
        if calendar.is_inherited(calendar.current(call.now_ms)):
            for header in headers:
                header.retire_schedules(but=self.schedule)
        following = calendar.roll(call.now_ms)
        for board in boards:
            board.add_to_catalog(call)
        self.audit(call)
        return following

    def settle(self, call: Call) -> None:
        """Do what the clock has made due, or wait for it. The job calls this before a close."""

    def owner_of(self, space: bytes) -> Actor | None:
        return super().owner_of(space.removeprefix(seats_space(b"")))

    def note_restored(self, number: int, season: Season) -> None:
        """Stage the other data of a season that was closed somewhere else."""

    def forget_season(self, number: int) -> None:
        """Stage the deletion of a season's other data, after retention has deleted its lists."""
