"""Holds a node's links and routes for the length of one lease. It is the runtime's `Cluster`."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from rankwire.protocol import NodeStatus, RankwireError

from ..runtime import ALL_PARTITIONS, Call, Group, Runtime
from ..store import SharedStore
from ._inbound import InboundLink, ProcedureInvoker
from ._lease import Lease, NodeEndpoint, NodeInfo
from ._link import NodeCredentials, Tunnel
from ._load import LoadMeter
from ._outbound import OutboundLink, PartitionRoute, Peer
from ._standby import Standby
from ._standby_feed import StandbyFeed
from ._terms import Terms

log = logging.getLogger("rankwire")

LEASE_LOST = "this node has lost touch with its database; try again"

_LEAVE_S = 20


class LeaseSession:
    def __init__(
        self,
        runtime: Runtime,
        store: SharedStore,
        member: NodeInfo,
        credentials: NodeCredentials,
        terms: Terms,
    ) -> None:
        self.runtime = runtime
        self.lease = Lease(
            store, runtime.limits.lease, member, self._describe_self, self._on_renewal
        )
        self.invoker = ProcedureInvoker(self)
        self.invoke = self.invoker.invoke
        self.meter = LoadMeter(runtime)
        self.standby = Standby(runtime, store)
        self.feed = StandbyFeed(runtime, self.lease.node, self.meter, self.link_to)
        self.peers: dict[int, Peer] = {}
        self.inbound: set[InboundLink] = set()
        self._terms = terms
        self._new_tunnel = partial(Tunnel, credentials, self.lease.node)
        self._answering: set[asyncio.Task[None]] = set()
        self._routes = [
            PartitionRoute(runtime, each, self.lease.renew_soon) for each in sorted(ALL_PARTITIONS)
        ]
        self._closing: Set[int] = set()  # these partitions are still held, but take no new calls
        # These groups belong to other nodes. They load nothing, and stay until the next renewal.
        self._stand_ins: list[Group] = []
        self._owners: dict[int, int] = {}
        self._linked_at: dict[int, float] = {}  # by peer, when both links last worked
        self._calls, self._called_at = 0, -math.inf

    @property
    def is_trusted(self) -> bool:
        return monotonic() < self.lease.trusted_until

    @property
    def is_forwarding(self) -> bool:
        return any(route.calls for route in self._routes)

    @property
    def standby_entries(self) -> int:
        return self.standby.entries

    @property
    def serving(self) -> set[int]:
        """Return the nodes that have a share of the partitions."""
        members = self.lease.members
        known = members.keys() & {self.lease.node, *self.peers}
        if self.lease.member.state == "leaving":
            known -= self.siblings  # they all stop together
        return {node for node in known if members[node].state == "serving"}

    @property
    def siblings(self) -> set[int]:
        own = self.lease.member.port
        return {node for node, peer in self.peers.items() if peer.port.is_sibling_of(own)}

    def conflict_with(self, other: NodeInfo) -> str | None:
        """Return why the two nodes cannot work together, or None if they can."""
        if other.port is None:
            return "an Engine is using this store, and works only alone; close it first"
        if self.lease.member.port is None:
            cause = f"the server at {other.port.address} is using this store"
            return f"{cause}, and an Engine works only alone; use a Client of that server"
        return self._terms.conflict_with(other.port.address, other.digests)

    def describe(self) -> list[NodeStatus]:
        lease, counts = self.lease, Counter(self.lease.owners.values())
        warm = {p for each in lease.members.values() for p in each.follows if each.follows[p]}
        return [
            NodeStatus(
                address=member.port.name,
                state=member.state,
                partitions=counts[node],
                reachable=node == lease.node or self.is_linked_with(node),
                is_self=node == lease.node,
                load=sum(member.weights.values()),
                large=len(member.large),
                cold=len(member.large - warm),
            )
            for node, member in sorted(lease.members.items())
            if member.port is not None
        ]

    def accept_link(self, on_known: Callable[[], None]) -> asyncio.Protocol:
        tunnel = self._new_tunnel()

        def end(task: asyncio.Task[None]) -> None:
            self._answering.discard(task)
            tunnel.close()
            on_known()

        self._answering.add(task := asyncio.create_task(self._answer(tunnel)))
        task.add_done_callback(end)
        return tunnel

    async def hand_everything_over(self) -> None:
        lease = self.lease
        lease.member.state = "leaving"
        with suppress(TimeoutError):
            async with asyncio.timeout(_LEAVE_S):
                self.announce()
                while self.is_trusted and self.serving - {lease.node}:
                    if lease.node not in lease.owners.values():
                        break
                    await asyncio.sleep(0.005)

    def serves(self, partition: int) -> bool:
        return self._routes[partition].is_here and self.is_trusted

    def link_to(self, node: int | None) -> OutboundLink | None:
        return self.peers[node].link if node in self.peers else None

    def is_linked_with(self, node: int) -> bool:
        """Return whether there are open links in both directions."""
        is_dialled = any(link.has_opened and link.node == node for link in self.inbound)
        return is_dialled and self.link_to(node) is not None

    def shares_machine_with(self, node: int) -> bool:
        ports = self.lease.member.port, self.lease.members[node].port
        return len({port and port.address.rpartition(":")[0] for port in ports}) == 1

    def diverts(self, call: Call, group: Any) -> bool:
        if monotonic() >= self.lease.trusted_until:  # after a freeze, no timer has noticed yet
            raise RankwireError("unavailable", LEASE_LOST)
        if (route := self._routes[group.partition]).is_here:
            return False
        if call.route.stays_here:
            if group.partition in self.runtime.node.partitions:
                return False
            raise RankwireError("unavailable", "this is moving to another node; try again")
        if group.address not in self.runtime.host.groups:  # building it for each call is slow
            self.runtime.host.groups[group.address] = group
            self._stand_ins.append(group)
        route.send(call)
        return True

    def watch(self, space: bytes, is_watched: bool) -> None:
        for link in filter(None, map(self.link_to, self.peers)):
            link.watch(space, is_watched)

    def note_changes(self, spaces: Iterable[bytes]) -> None:
        for link in self.inbound:
            link.note_changes(spaces)

    def note_fenced(self) -> None:
        self.lease.forfeit()

    def announce(self) -> None:
        """Tell the other nodes to renew now, because the members or the owners have changed."""
        self.lease.renew_soon()
        for link in filter(None, map(self.link_to, self.peers)):
            link.note_members_changed()

    def reroute(self, closing: Set[int] | None = None) -> None:
        if closing is not None:
            self._closing = closing
        held, owners = self.runtime.node.partitions, self.lease.owners
        for route in self._routes:
            if route.partition not in held:
                route.set_target(self.link_to(owners.get(route.partition)))
            else:
                route.set_target(None if route.partition in self._closing else "here")

    def drop_stand_ins(self) -> None:
        while self._stand_ins:
            self._stand_ins.pop().retire_if_empty()

    async def end(self) -> None:
        self.lease.forfeit()
        self.standby.close()
        for route in self._routes:
            route.set_target(None)
        for task in self._answering:
            task.cancel()
        for link in list(self.inbound):
            link.flush()
            link.transport.close()
        peers, self.peers = self.peers, {}
        await asyncio.gather(*(peer.close() for peer in peers.values()))
        reason = self.runtime.node.out_of_service or LEASE_LOST
        for route in self._routes:
            route.close(RankwireError("unavailable", reason))
        self.drop_stand_ins()

    def _on_renewal(self) -> None:
        lease = self.lease
        for node in self.peers.keys() - lease.members.keys():
            self.peers.pop(node).drop()
        for node, member in lease.members.items():
            is_new = node != lease.node and node not in self.peers
            if is_new and member.port is not None and not self.conflict_with(member):
                self._add_peer(node, member.port)
        for link in list(self.inbound):
            is_silent = monotonic() - link.heard_at > self.runtime.limits.lease
            if is_silent or link.node not in lease.members:
                link.transport.abort()
        for route in self._routes:
            route.expire()
        self.drop_stand_ins()
        self.reroute()
        if lease.owners != self._owners:
            self._owners = lease.owners
            self._recover_missed_changes()
        self.standby.review(lease.owners, lease.node)

    def _describe_self(self) -> None:
        """Update what the next renewal tells the other nodes."""
        member, now, lease_s = self.lease.member, monotonic(), self.runtime.limits.lease
        heard_at = {link.node: link.heard_at for link in self.inbound if link.has_opened}
        self._linked_at = {node: self._linked_at.get(node, now) for node in self.peers}
        for node in heard_at:
            if (link := self.link_to(node)) is not None:
                both_at = min(heard_at[node], link.heard_at)
                self._linked_at[node] = max(self._linked_at[node], both_at)
        if (calls := self.runtime.dispatcher.traffic.calls) != self._calls:
            self._calls, self._called_at = calls, now
        member.unreachable = {node for node, at in self._linked_at.items() if now - at > lease_s}
        member.unreachable -= self.siblings  # no network is between them, so one is only busy
        member.has_clients = now - self._called_at < lease_s / 2
        member.weights, member.follows = self.meter.weights, self.standby.progress()
        member.large = self.meter.large.keys() & self.runtime.node.partitions

    async def _answer(self, tunnel: Tunnel) -> None:
        with suppress(OSError):  # the caller is not a node, or is too slow
            async with asyncio.timeout(self.runtime.limits.lease):
                node = await tunnel.answer(self._find_port)
            tunnel.hand_to(InboundLink(self, node))

    async def _find_port(self, node: int) -> NodeEndpoint | None:
        if node not in self.lease.members:
            await self.lease.refresh()
        member = self.lease.members.get(node)
        return member.port if member else None

    def _add_peer(self, node: int, port: NodeEndpoint) -> None:
        own, handlers = self.lease.member.port, (self._on_link_up, self._on_link_down)
        is_sibling = port.is_sibling_of(own)
        self.peers[node] = Peer(self.runtime, node, port, is_sibling, self._new_tunnel, *handlers)
        if own is not None and own.access != port.access and not is_sibling:
            log.warning(
                "the node at %s has another RANKWIRE_API_KEY or RANKWIRE_JWT_SECRET, so one node "
                "may refuse what the other accepts; give all nodes the same",
                port.address,
            )

    def _on_link_up(self) -> None:
        self.reroute()
        self._recover_missed_changes()

    def _on_link_down(self) -> None:
        self.reroute()
        self.lease.renew_soon()

    def _recover_missed_changes(self) -> None:
        """Refresh views and mirrors, as a broken link or a former owner may have lost a change."""
        views = self.runtime.views
        views.note_changes(views.spaces)
        for mirror in self.runtime.mirrors:
            mirror.review()
