"""Limits how much of the server each connection, address and player may use.

A connection gets a `ConnectionSlot` when it is accepted, before TLS or HTTP. Until it shows an API
key, it counts against its address, and its buffers count against one budget for all connections.
"""

import math
from collections import Counter
from collections.abc import Callable
from time import monotonic

from rankwire.protocol import RankwireError

from ..runtime import KIB, Caller, Limits, Rate, TokenBucket
from ._perimeter import ClientAddress

BYTES_A_CHARGE = KIB  # decoding blocks the loop, so each KiB counts as one request

_RETRY_MS = 1000
_FRAMES_BUFFERED_MIN = 4


class AdmissionControl:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.open_connections = 0
        self.dropped = Counter[str]()  # connections refused or cut off, by the name of the limit
        self.buffered_bytes = 0
        self._buffering: dict[ConnectionSlot, None] = {}  # in the order in which they began to
        self.senders, self.addresses = Rate(), Rate()
        self._workers = 1
        self.follow_limits()

    def share_with(self, workers: int) -> None:
        """Keeps to one worker's share of the limits that protect the machine's memory."""
        self._workers = workers
        self.follow_limits()

    def follow_limits(self) -> None:
        limits = self.limits
        self._connections_max = math.ceil(limits.connections / self._workers)
        a_few_frames = min(limits.buffer_bytes, _FRAMES_BUFFERED_MIN * limits.frame_bytes)
        self._buffered_bytes_max = max(limits.buffer_bytes // self._workers, a_few_frames)
        self.senders.configure(
            limits.rate,
            limits.rate_burst,
            f"more than {limits.rate:g} requests a second; slow down, or raise limits.rate",
        )
        self.addresses.configure(
            limits.address_rate,
            limits.address_burst,
            f"more than {limits.address_rate:g} requests a second from this address; "
            "slow down, or raise limits.address_rate",
        )

    def admit(self, peer: ClientAddress) -> "ConnectionSlot":
        if self.open_connections >= self._connections_max:
            who = "this server" if self._workers == 1 else "this worker"
            raise self.refusal("overloaded", who, "connections", self._connections_max)
        slot = ConnectionSlot(self, peer)
        if not peer.is_proxy:
            slot.count_against(peer)
        self.open_connections += 1
        return slot

    def charge(self, caller: Caller, address: ClientAddress, count: int = 1) -> None:
        """Charges an HTTP request. A spectator is known only by its address there."""
        if not caller.trusted:
            self.senders.charge(caller.identity if caller.role == "player" else address.name, count)
            if not address.exempt:
                self.addresses.charge(address.name, count)

    def refusal(self, code: str, who: str, limit: str, share: int | None = None) -> RankwireError:
        self.dropped[limit] += 1
        most = share or getattr(self.limits, limit)
        message = f"{who} has {most} connections already; try again, or raise limits.{limit}"
        return RankwireError(code, message, _RETRY_MS)

    def note_buffered(self, slot: "ConnectionSlot", size_bytes: int) -> None:
        """Over budget, it cuts off the oldest buffers, since an honest message passes quickly."""
        self.buffered_bytes += size_bytes - slot.buffered_bytes
        slot.buffered_bytes = size_bytes
        if not size_bytes:
            self._buffering.pop(slot, None)
            return
        self._buffering[slot] = None
        while self.buffered_bytes > self._buffered_bytes_max:
            oldest = next(iter(self._buffering))
            self.dropped["buffer_bytes"] += 1
            cut_off = oldest.cut_off
            oldest.leave()
            cut_off()


class ConnectionSlot:
    """One connection's share of the limits."""

    def __init__(self, admission: AdmissionControl, peer: ClientAddress) -> None:
        self.address = peer
        self.buffered_bytes = 0
        self.cut_off: Callable[[], None] = lambda: None  # set by the protocol that serves it
        self._admission = admission
        self._own = self._sender = TokenBucket(admission.senders)  # a player's bucket replaces it
        self._address: TokenBucket | None = None
        self._has_key = self._has_left = False

    def count_against(self, address: ClientAddress) -> None:
        admission = self._admission
        if self._address is None and not (address.exempt or self._has_left):
            if admission.addresses.holders(address.name) >= admission.limits.address_connections:
                raise admission.refusal("rate_limited", "this address", "address_connections")
            self._address = admission.addresses.hold(address.name)
        self.address = address

    def become(self, caller: Caller) -> None:
        """Counts the connection against a new caller. It changes nothing if it raises."""
        admission, senders = self._admission, self._admission.senders
        is_new = caller.role == "player" and caller.identity != self._sender.owner
        is_at_cap = senders.holders(caller.identity) >= admission.limits.player_connections
        if is_new and is_at_cap and not self.address.exempt:
            raise admission.refusal("rate_limited", "this player", "player_connections")
        if caller.trusted:
            self.note_key()
        else:
            self.count_against(self.address)
            self._has_key = False
        if is_new or caller.role != "player":
            self._release_sender()
        if is_new and not self._has_left:
            self._sender = senders.hold(caller.identity)

    def note_key(self) -> None:
        self.buffer(0)
        self._release_address()
        self._has_key = True

    def charge(self) -> None:
        """Charges the sender first, so that its refused requests cost its address nothing."""
        now = monotonic()
        self._sender.take(now)
        if self._address is not None:
            self._address.take(now)

    def charge_for_size(self, size_bytes: int) -> None:
        """Charges the address, because a client cannot change that by reconnecting."""
        if self._address is not None:
            self._admission.addresses.charge(self._address.owner, size_bytes // BYTES_A_CHARGE)

    def buffer(self, size_bytes: int) -> None:
        """Records how much is now buffered for the connection. That may cut it off."""
        if not (self._has_key or self._has_left):
            self._admission.note_buffered(self, size_bytes)

    def leave(self) -> None:
        if not self._has_left:
            self.buffer(0)
            self._has_left, self.cut_off = True, lambda: None
            self._admission.open_connections -= 1
            self._release_address()
            self._release_sender()

    def _release_address(self) -> None:
        if self._address is not None:
            self._admission.addresses.release(self._address)
            self._address = None

    def _release_sender(self) -> None:
        if self._sender is not self._own:
            self._admission.senders.release(self._sender)
            self._sender = self._own
