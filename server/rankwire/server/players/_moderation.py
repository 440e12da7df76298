"""Stores a tenant's bans, forced names and erasures, and copies them to every node's memory.

Each change sends an `Enforce` message in the same commit, and `ModerationJob` carries it out. So a
crash can delay a ban or an erasure, but cannot lose it.

| Space | Key | Value |
|---|---|---|
| rulings | tenant, player | `PlayerStatus` |
| erased | tenant, the keyed hash of an id | nothing, or `_NEVER_PLAYED` |
| | tenant | the key of those hashes |
"""

import secrets
from functools import partial

from msgspec import Struct, msgpack
from msgspec.structs import asdict

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, to_iso, to_ms

from ..runtime import (
    EVERYWHERE,
    FOR_GOOD,
    Call,
    Cell,
    Group,
    Host,
    Message,
    Moderation,
    Runtime,
    StateCell,
    after,
    catalog_rows,
    erased_digest,
    join,
    moderation_address,
    partition_of,
    player_index_space,
    player_key,
    too_long,
    under,
)
from ._directory import listings_space

STATUSES = b"rulings"
ERASED = b"erased"

_BANS_MAX = 1000  # for one player
_NEVER_PLAYED = b"stranger"


class Enforce(Message):
    """The player's stored status has changed."""

    kind = "enforce"

    player: bytes
    renames: bool = False
    erases: bool = False


class PlayerStatus(Struct, omit_defaults=True):
    bans: dict[str, ops.Ban] = {}  # by board
    name: str | None = None
    is_erasing: bool = False

    def bans_at(self, now_ms: int) -> dict[str, ops.Ban]:
        return {k: ban for k, ban in self.bans.items() if ban.until is None or ban.until > now_ms}

    @property
    def ends(self) -> dict[str, int]:
        """Return when each ban ends. An unfinished erasure is a ban, so it hides the player."""
        if self.is_erasing:
            return {EVERYWHERE: FOR_GOOD}
        return {board: FOR_GOOD if b.until is None else b.until for board, b in self.bans.items()}


read_status = msgpack.Decoder(PlayerStatus).decode


class PlayerStatusCell(StateCell[PlayerStatus]):
    shape = PlayerStatus

    def save(self) -> None:
        self.set(None if self.state == PlayerStatus() else msgpack.encode(self.state))


class ModerationGroup(Group):
    def status_cell(self, call: Call, player: bytes) -> PlayerStatusCell:
        key = Cell.key_of(STATUSES, status_key(self.tenant, player))
        return self.need(call, PlayerStatusCell, key)

    def current_status(self, call: Call, player: bytes) -> PlayerStatus:
        """Return a copy without expired bans. Change it, and pass it to `save_status`."""
        status = read_status(self.status_cell(call, player).value or b"\x80")
        status.bans = status.bans_at(call.now_ms)
        return status

    def save_status(
        self, call: Call, player: bytes, status: PlayerStatus, renames: bool = False
    ) -> None:
        cell = self.status_cell(call, player)
        cell.state = status
        cell.save()
        self.send(self.address, Enforce(player, renames, status.is_erasing))


def _partition(tenant: str, *_: object) -> int:
    return partition_of(moderation_address(tenant))


def status_key(tenant: str, player: bytes) -> bytes:
    return join(tenant, "") + player


async def has_played(host: Host, tenant: str, player: bytes) -> bool:
    """A ban does not count, as its id may be a typo. A player whose scores were deleted does."""
    await host.journal.flush()  # a first score may have been sent just before
    for bounds in (
        (player_index_space(tenant.encode(), player), *under(player)),
        (listings_space(tenant), player, after(player)),
    ):
        if await anext((await host.reader.across_nodes(*bounds)).pages(*bounds, page_rows=1), None):
            return True
    return False


async def is_known(host: Host, tenant: str, player: bytes) -> bool:
    """Return whether the player has played, even if they have been erased since."""
    if await has_played(host, tenant, player):
        return True
    [key] = await host.reader.get(ERASED, [tenant.encode()])
    erased = [] if key is None else [status_key(tenant, erased_digest(key, player))]
    return b"" in await host.reader.get(ERASED, erased)


def ban(group: ModerationGroup, call: Call, request: ops.BanPlayer) -> ops.Banned:
    player, status, known = _open(group, call)
    until = None if request.until is None else to_ms(request.until)
    if until is not None and until <= call.now_ms:
        cause = f"`until` is {to_iso(until)}, which has passed"
        raise RankwireError("bad_request", f"{cause}; give a later time, or none for good")
    made = ops.Ban(player.decode(), request.board, until, call.now_ms, request.reason)
    status.bans[request.board or EVERYWHERE] = made
    if len(status.bans) > _BANS_MAX:
        raise RankwireError("full", f"a player has at most {_BANS_MAX} bans; ban them everywhere")
    group.save_status(call, player, status)
    return ops.Banned(**asdict(made), known=known)


def unban(group: ModerationGroup, call: Call, request: ops.UnbanPlayer) -> ops.Unbanned:
    player, status, known = _open(group, call)
    lifted = [board for board in status.bans if request.board in (None, board)]
    if not lifted and EVERYWHERE in status.bans:
        raise RankwireError("conflict", "this player is banned everywhere; leave out `board`")
    for board in lifted:
        del status.bans[board]
    group.save_status(call, player, status)
    return ops.Unbanned(len(lifted), known)


def rename(group: ModerationGroup, call: Call, request: ops.RenamePlayer) -> ops.Applied:
    name, length_max = request.name, group.host.limits.name_length
    if name is not None and len(name) > length_max:
        raise too_long("name", name, length_max)
    if name == "":
        raise RankwireError("bad_request", "name cannot be empty; give one, such as Player")
    player, status, known = _open(group, call)
    status.name = name
    group.save_status(call, player, status, renames=name is not None)
    return ops.Applied(known)


def erase(group: ModerationGroup, call: Call, request: ops.ErasePlayer) -> ops.Applied:
    """Erase even a player who is already erased, because this request adds an audit entry."""
    player = player_key(call, request.player, group.host.limits)
    group.current_status(call, player)
    key = group.need(call, Cell, Cell.key_of(ERASED, group.tenant.encode()))
    known = group.fetch(call, partial(is_known, group.host, group.tenant, player))
    if key.value is None:
        key.set(secrets.token_bytes(32))
    assert key.value is not None
    digest = erased_digest(key.value, player)
    key.put(ERASED, status_key(group.tenant, digest), b"" if known else _NEVER_PLAYED)
    group.save_status(call, player, PlayerStatus(is_erasing=True))
    return ops.Applied(known)


def _open(group: ModerationGroup, call: Call) -> tuple[bytes, PlayerStatus, bool]:
    """Return the request's player, their status, and whether they have played."""
    player = player_key(call, call.request.player, group.host.limits)
    if (status := group.current_status(call, player)).is_erasing:
        raise RankwireError("erased", "this player is being erased")
    return player, status, group.fetch(call, partial(is_known, group.host, group.tenant, player))


class ModerationMirror:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._by_tenant: dict[str, Moderation] = {}
        procedures = runtime.procedures
        self.look_up = procedures.at_owner("look up statuses", self._look_up, _partition)
        self._reload_everywhere = procedures.everywhere("reload statuses", self._reload)
        self._refresh_all_views = procedures.everywhere("refresh views", self._refresh_views)

    async def load(self) -> None:
        async for page in (await self._runtime.reader.across_nodes(ERASED)).scan(ERASED):
            for key, stored in page.items():
                tenant, _, hashed = key.partition(b"\0")
                moderation = self.state_of(tenant.decode())
                if hashed:
                    moderation.erased.add(hashed)
                else:
                    moderation.digest_key = stored
        lifted = {(t, p) for t, each in self._by_tenant.items() for p in (*each.bans, *each.names)}
        reader = await self._runtime.reader.across_nodes(STATUSES)
        async for (name, player), stored in catalog_rows(reader, STATUSES):
            status = read_status(stored)
            self.state_of(name).rule(player.encode(), status.ends, status.name)
            lifted.discard((name, player.encode()))
        for name, key in lifted:
            self.state_of(name).rule(key, {}, None)

    def review(self) -> None:
        """Nothing can be missed: an `Enforce` message stays until every node has the change."""

    async def broadcast(self, tenant: str, players: list[bytes]) -> None:
        """Make every node reload these players' statuses. It is safe to call at any time."""
        await self._reload_everywhere(tenant, players)
        await self._refresh_all_views(tenant)  # only now, because any node may answer a view

    def state_of(self, tenant: str) -> Moderation:
        moderation = self._by_tenant[tenant] = self._runtime.dispatcher.moderation.of(tenant)
        moderation.is_empty = False
        return moderation

    async def _look_up(
        self, tenant: str, players: list[bytes]
    ) -> tuple[dict[bytes, PlayerStatus], bytes | None]:
        """Return the players' statuses, and the key of the tenant's digests."""
        rows = [(STATUSES, status_key(tenant, player)) for player in players]
        digest_key, *found = await self._runtime.reader.get_each([(ERASED, tenant.encode()), *rows])
        statuses = (PlayerStatus() if stored is None else read_status(stored) for stored in found)
        return dict(zip(players, statuses, strict=True)), digest_key

    async def _reload(self, tenant: str, players: list[bytes]) -> None:
        (found, digest_key), moderation = await self.look_up(tenant, players), self.state_of(tenant)
        for player, status in found.items():
            if status.is_erasing and digest_key is not None:
                moderation.digest_key = digest_key
                moderation.erased.add(erased_digest(digest_key, player))
            moderation.lapsed.discard(player)  # if a ban is still stored, it lapses again
            moderation.rule(player, status.ends, status.name)

    async def _refresh_views(self, tenant: str) -> None:
        self._runtime.jobs.kick(("views", tenant), partial(self._runtime.views.refresh, tenant))
