"""A tenant's bans, renames and erasures, which every node holds in memory.

Only durable changes are put here. A ban changes no record. When an actor that ranks players is next
used, it sees that `revision` has risen, and hides or shows the players concerned.
"""

from collections.abc import Mapping
from hashlib import blake2b
from weakref import WeakValueDictionary

from sortedcontainers import SortedList

from rankwire.protocol import RankwireError, named_in, quote, to_iso

from ..basics import Address
from ._call import Call

EVERYWHERE = ""
FOR_GOOD = 2**62


def erased_digest(key: bytes, player: bytes) -> bytes:
    """Return the hash that is the only thing kept of an erased player."""
    return blake2b(player, digest_size=16, key=key).digest()


class Moderation:
    def __init__(self) -> None:
        self.bans: dict[bytes, dict[str, int]] = {}  # when each ban ends, by player and board
        self.names: dict[bytes, str] = {}
        self.erased: set[bytes] = set()  # of `erased_digest`s
        self.digest_key = b""
        self.is_empty = True
        self.revision = 0
        self.lapses_at = FOR_GOOD
        self.lapsed: set[bytes] = set()  # players whose expired bans are still in the store
        self._changes: list[bytes] = []  # the player of each revision
        self._ends: SortedList[tuple[int, bytes]] = SortedList()

    def rule(self, player: bytes, bans: Mapping[str, int], name: str | None) -> None:
        self.is_empty = False
        self.names.pop(player, None)
        if name is not None:
            self.names[player] = name
        if bans == (before := self.bans.get(player, {})):
            return
        if before:
            self._ends.remove((min(self.bans.pop(player).values()), player))
        if bans:
            self.bans[player] = dict(bans)
            self._ends.add((min(bans.values()), player))
        self._changes.append(player)
        self.revision += 1
        self.lapses_at = self._ends[0][0] if self._ends else FOR_GOOD

    def lapse(self, now_ms: int) -> None:
        while self.lapses_at <= now_ms:
            self.lapsed.add(player := self._ends[0][1])
            left = {board: until for board, until in self.bans[player].items() if until > now_ms}
            self.rule(player, left, self.names.get(player))

    def changed_since(self, revision: int) -> list[bytes]:
        return self._changes[revision:]

    def is_banned(self, player: bytes, board: str = EVERYWHERE) -> bool:
        bans = self.bans.get(player)
        return bans is not None and (EVERYWHERE in bans or board in bans)

    def is_erased(self, player: bytes) -> bool:
        return bool(self.erased) and erased_digest(self.digest_key, player) in self.erased

    def check_call(self, call: Call) -> None:
        """Refuse a call that involves an erased player, even if it is a retry with a receipt."""
        if call.caller.role == "player":
            self.check_exists(call.caller.id.encode())
        elif call.route.op.writes and not call.route.takes_erased:
            for player in named_in(call.request):
                self.check_exists(player.encode())

    def check_exists(self, player: bytes) -> None:
        if self.is_erased(player):  # the message must not quote the id, because it may be stored
            raise RankwireError("erased", "this names a player who has been erased; use a new id")

    def admit(self, player: bytes, name: str | None, board: str = EVERYWHERE) -> str | None:
        """Refuse a player who may not play on the board. Otherwise return the name to show."""
        self.check_exists(player)
        if self.is_banned(player, board):
            bans = self.bans[player]
            until = max(bans.get(EVERYWHERE, -FOR_GOOD), bans.get(board, -FOR_GOOD))
            where = "" if EVERYWHERE in bans else f" from {quote(board)}"
            when = "" if until == FOR_GOOD else f" until {to_iso(until)}"
            remedy = "an admin can lift that with player.unban"
            raise RankwireError("banned", f"this player is banned{where}{when}; {remedy}")
        return self.names.get(player, name)


class ModerationByTenant(WeakValueDictionary[str, Moderation]):
    """A tenant's state stays in memory only while somebody holds a reference to it."""

    def of(self, tenant: str) -> Moderation:
        found = self.get(tenant)
        return self.setdefault(tenant, Moderation()) if found is None else found


def moderation_address(tenant: str) -> Address:
    """Return the address of the group that stores a tenant's bans, renames and erasures."""
    return "desk", tenant, ""
