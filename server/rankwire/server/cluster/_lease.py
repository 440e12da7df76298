"""Keeps a node's lease in the database. Each renewal also returns the members and the owners.

The node counts the lease from before it sends the request, and the database from when it arrives.
So the node always stops trusting the lease first, even after a slow request or a frozen process.
"""

import asyncio
import math
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Literal

from msgspec import Struct, field, msgpack

from ..store import Fenced, Loss, SharedStore, StoreError

# These are fractions of `limits.lease`. Other nodes notice that a lease has ended within one
# heartbeat, which leaves them time to claim its partitions.
TTL = 0.75
HEARTBEAT = 0.1
_TRUSTED = 0.7  # less than the ttl, for clocks that run at different speeds
_ATTEMPT = 0.25
_HEARTBEAT_MIN_S = 0.01


class WorkerId(Struct, frozen=True):
    """Names a node that shares its port. The other workers of its supervisor are its *siblings*."""

    supervisor: str  # random
    number: int  # from 1; a replacement has the same
    count: int
    # Any local user can take a socket's name while it is free, so a replacement has a new one.
    life: str = field(default_factory=partial(secrets.token_hex, 8))

    @property
    def socket_name(self) -> str:
        """Siblings dial this abstract Unix socket, because any worker may answer on the port."""
        return f"\0rankwire-{self.supervisor}-{self.number}-{self.life}"


class NodeEndpoint(Struct, frozen=True):
    """Says how to reach a node. `access` is a fingerprint of its root key and its JWT secret."""

    address: str
    tls: bool
    access: bytes
    certificate: bytes = b""  # `Node` fills this in
    worker: WorkerId | None = None

    @property
    def name(self) -> str:
        return self.address if self.worker is None else f"{self.address}/{self.worker.number}"

    def is_sibling_of(self, other: "NodeEndpoint | None") -> bool:
        ours, theirs = self.worker, other.worker if other else None
        return ours is not None and theirs is not None and ours.supervisor == theirs.supervisor


class NodeInfo(Struct, kw_only=True):
    """Each node stores this about itself, for the other nodes to read."""

    digests: dict[str, int] = field(name="terms")  # of the settings that nodes share, by topic
    port: NodeEndpoint | None
    state: Literal["starting", "serving", "leaving"] = "starting"
    has_mirrors: bool = False  # set when loading starts; the node must then hear of each change
    weights: dict[int, int] = {}  # of the partitions that it serves
    large: set[int] = set()  # those of them that need a standby
    follows: dict[int, bool] = {}  # the partitions that it is a standby for, and whether it is warm
    unreachable: set[int] = set()  # the nodes that it has had no link with for a whole lease
    has_clients: bool = False  # whether requests have reached it lately


class LeaseLost(StoreError):
    """The lease has ended, or may have."""


class StoreLostData(LeaseLost):
    """The store has lost data, so no node may serve it."""

    def __init__(self, loss: Loss) -> None:
        more = " `rankwire check` lists the gaps." if loss.missing else ""
        lost = loss.describe(in_detail=True)
        super().__init__(f"the store has lost data: {lost}.{more} {Loss.REMEDY}")
        self.refusal = (
            f"the store has lost data: {loss.describe(in_detail=False)}. "
            "An admin must bring it back, or send store.accept_loss"
        )


def new_node_id() -> int:
    """An older node's id sorts first."""
    return time.time_ns() // 1_000_000 << 20 | secrets.randbits(20)


class Lease:
    def __init__(
        self,
        store: SharedStore,
        length_s: float,
        member: NodeInfo,
        before_renewal: Callable[[], None],
        on_renewal: Callable[[], None],
    ) -> None:
        self.node = new_node_id()
        self.member = member
        self.trusted_until = 0.0
        self.members: dict[int, NodeInfo] = {}
        self.owners: dict[int, int] = {}
        self.asked_at = 0.0  # when the latest successful renewal was sent
        self._store = store
        self._length_s = length_s
        self._trusted_s = _TRUSTED * length_s if store.leases_expire else math.inf
        self._ttl_ms = round(1000 * TTL * length_s)
        self._before_renewal = before_renewal
        self._on_renewal = on_renewal
        self._renewal_wanted = asyncio.Event()
        self._renewed = asyncio.Event()

    async def acquire(self) -> None:
        asked_at = monotonic()
        await self._store.join(self.node, msgpack.encode(self.member), self._ttl_ms)
        self.trusted_until = asked_at + self._trusted_s

    async def keep(self) -> None:
        """Renew the lease until that fails, and then raise `LeaseLost`."""
        cause = "this node has stood still"
        while (left_s := self.trusted_until - monotonic()) > 0:
            self._renewal_wanted.clear()
            try:
                async with asyncio.timeout(min(left_s, _ATTEMPT * self._length_s)):
                    await self._renew()
                cause = "this node has stood still"
            except StoreLostData:
                raise
            except Fenced as error:
                raise LeaseLost(str(error)) from None
            except (StoreError, TimeoutError) as error:
                cause = str(error) or "the database does not answer"
            await asyncio.sleep(_HEARTBEAT_MIN_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT * self._length_s - _HEARTBEAT_MIN_S):
                    await self._renewal_wanted.wait()
        if not self.trusted_until:
            cause = "the database has refused one of this node's changes"
        raise LeaseLost(f"the lease has ended: {cause}")

    def forfeit(self) -> None:
        self.trusted_until = 0
        self.renew_soon()

    def renew_soon(self) -> None:
        """Renew early, because the members or the owners have probably changed."""
        self._renewal_wanted.set()

    async def next_renewal(self) -> None:
        await self._renewed.wait()

    async def refresh(self) -> None:
        """Wait for a renewal that starts after this call. If the lease ends, it never returns."""
        called_at = monotonic()
        while self.asked_at <= called_at:
            self.renew_soon()
            await self.next_renewal()

    async def _renew(self) -> None:
        self._before_renewal()
        asked_at = monotonic()
        membership = await self._store.renew(self.node, msgpack.encode(self.member), self._ttl_ms)
        if membership.loss is not None:
            raise StoreLostData(membership.loss)
        if self.trusted_until:
            self.trusted_until = asked_at + self._trusted_s
        self.members = {node: _read_member(about) for node, about in membership.members.items()}
        self.owners, self.asked_at = membership.owners, asked_at
        self._on_renewal()
        self._renewed.set()
        self._renewed = asyncio.Event()


_read_member = msgpack.Decoder(NodeInfo).decode
