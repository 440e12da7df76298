"""The group that stores a tenant's bans, forced names and erasures, and the ops that change them.

Each change sends an `Enforce` message in its own commit, and `ModerationJob` carries that out. So a
crash can delay a ban or an erasure, and cannot lose it.

| Space | Key | Value |
|---|---|---|
| rulings | tenant, player | `PlayerStatus` |
| erased | tenant, the keyed hash of an id | nothing, or `_STRANGER` if the player never played |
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
    StateCell,
    erased_digest,
    join,
    moderation_address,
    partition_of,
    player_index_space,
    player_key,
    too_long,
    under,
)

STATUSES = b"rulings"
ERASED = b"erased"

_BANS_MAX = 1000  # of one player
_STRANGER = b"stranger"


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

    @property
    def ends(self) -> dict[str, int]:
        """An erasure is a ban until it is done, so that the player is gone at once."""
        if self.is_erasing:
            return {EVERYWHERE: FOR_GOOD}
        return {board: FOR_GOOD if b.until is None else b.until for board, b in self.bans.items()}


read_status = msgpack.Decoder(PlayerStatus).decode


class PlayerStatusCell(StateCell[PlayerStatus]):
    shape = PlayerStatus

    def save(self) -> None:
        self.set(None if self.state == PlayerStatus() else msgpack.encode(self.state))


class ModerationGroup(Group):
    def __init__(self, host: Host, tenant: str) -> None:
        super().__init__(host, moderation_address(tenant))

    def status(self, call: Call, player: bytes) -> PlayerStatusCell:
        return self.need(
            call, PlayerStatusCell, Cell.key_of(STATUSES, status_key(self.tenant, player))
        )

    def open(self, call: Call, player: bytes) -> PlayerStatus:
        """To be changed, and then given to `rule`. Bans that have run out are dropped."""
        status = read_status(self.status(call, player).value or b"\x80")
        status.bans = {
            k: b for k, b in status.bans.items() if b.until is None or b.until > call.now_ms
        }
        return status

    def rule(self, call: Call, player: bytes, status: PlayerStatus, renames: bool = False) -> None:
        cell = self.status(call, player)
        cell.state = status
        cell.save()
        self.send(self.address, Enforce(player, renames, status.is_erasing))


def moderation_partition(tenant: str, *_: object) -> int:
    return partition_of(moderation_address(tenant))


def status_key(tenant: str, player: bytes) -> bytes:
    return join(tenant, "") + player


async def is_known(host: Host, tenant: str, player: bytes) -> bool:
    """Whether they have played. A status on them does not count, or a typo repeated would."""
    await host.journal.flush()  # a first score may have been sent just before
    bounds = player_index_space(tenant.encode(), player), *under(player)
    if await anext((await host.reader.across_nodes(*bounds)).pages(*bounds, page_rows=1), None):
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
    group.rule(call, player, status)
    return ops.Banned(**asdict(made), known=known)


def unban(group: ModerationGroup, call: Call, request: ops.UnbanPlayer) -> ops.Unbanned:
    player, status, known = _open(group, call)
    lifted = [board for board in status.bans if request.board in (None, board)]
    if not lifted and EVERYWHERE in status.bans:
        raise RankwireError("conflict", "this player is banned everywhere; leave out `board`")
    for board in lifted:
        del status.bans[board]
    group.rule(call, player, status)
    return ops.Unbanned(len(lifted), known)


def rename(group: ModerationGroup, call: Call, request: ops.RenamePlayer) -> ops.Applied:
    name, length_max = request.name, group.host.limits.name_length
    if name is not None and len(name) > length_max:
        raise too_long("name", name, length_max)
    if name == "":
        raise RankwireError("bad_request", "name cannot be empty; give one, such as Player")
    player, status, known = _open(group, call)
    status.name = name
    group.rule(call, player, status, renames=name is not None)
    return ops.Applied(known)


def erase(group: ModerationGroup, call: Call, request: ops.ErasePlayer) -> ops.Applied:
    """Also of one who is erased: the entry that this adds to the audit log must go too."""
    player = player_key(call, request.player, group.host.limits)
    group.open(call, player)
    key = group.need(call, Cell, Cell.key_of(ERASED, group.tenant.encode()))
    known = group.fetch(call, partial(is_known, group.host, group.tenant, player))
    if key.value is None:
        key.set(secrets.token_bytes(32))
    assert key.value is not None
    key.put(
        ERASED,
        status_key(group.tenant, erased_digest(key.value, player)),
        b"" if known else _STRANGER,
    )
    group.rule(call, player, PlayerStatus(is_erasing=True))
    return ops.Applied(known)


def _open(group: ModerationGroup, call: Call) -> tuple[bytes, PlayerStatus, bool]:
    """The player, their status, and whether they are known."""
    player = player_key(call, call.request.player, group.host.limits)
    if (status := group.open(call, player)).is_erasing:
        raise RankwireError("erased", "this player is being erased")
    return player, status, group.fetch(call, partial(is_known, group.host, group.tenant, player))
