"""Becoming fit to serve, at the start of a session.

While another node serves, a newcomer claims nothing. It waits until it has links with all that own
anything, both ways, and loads through them what every node keeps in memory. If none serves, the
oldest newcomer claims everything first.
"""

import asyncio
import logging
from time import monotonic

from rankwire.protocol import RankwireError

from ..runtime import ALL_PARTITIONS
from ..store import StoreError
from ._lease import BEAT, Lapsed
from ._session import LeaseSession

log = logging.getLogger("rankwire")

_PATIENCE_LEASES = 4  # a node that has crashed holds its place for one


class Unwelcome(StoreError):
    """Other nodes use the store, and this one cannot work with them."""


async def join(session: LeaseSession) -> None:
    """Returns when every partition can be read from here, and the mirrors are loaded."""
    lease, lease_s = session.lease, session.runtime.limits.lease
    began, has_said = monotonic(), False
    while True:
        await lease.fresh_roster()
        if (obstacle := await _claim_if_first(session) or await _load_mirrors(session)) is None:
            return
        waited = (monotonic() - began) / lease_s
        if waited > _PATIENCE_LEASES:
            raise Unwelcome(f"cannot join: {obstacle}")
        if waited > 0.5 and not has_said:
            log.warning("waiting to join: %s", obstacle, extra={"event": "waiting"})
            has_said = True
        await asyncio.sleep(BEAT * lease_s / 5)


async def _claim_if_first(session: LeaseSession) -> str | None:
    """What stands in the route, if anything."""
    journal, lease = session.runtime.journal, session.lease
    ahead = [each for each in lease.members.values() if each.state != "starting"] or [
        each for node, each in lease.members.items() if node < lease.node
    ]
    if not ahead:
        if free := ALL_PARTITIONS - lease.owners.keys() - journal.tail.epochs.keys():
            await journal.claim(sorted(free))
        return None if journal.tail.epochs.keys() == ALL_PARTITIONS else "another node is starting"
    if journal.tail.epochs:
        raise Lapsed("another node was first")
    if dispute := next(filter(None, map(lease.member.dispute_with, ahead)), None):
        return dispute
    for node in set(lease.owners.values()) & session.peers.keys():
        there, here = (
            session.peers[node].port.address,
            lease.member.port and lease.member.port.address,
        )
        if session.link_to(node) is None:
            return f"the node at {there} does not answer; if it runs, check its --advertise"
        if not session.is_linked_with(node):
            return f"the node at {there} cannot reach this one at {here}; check --advertise"
    if lease.owners.keys() != ALL_PARTITIONS or all(each.state == "starting" for each in ahead):
        return "the other nodes are not serving yet"
    return None


async def _load_mirrors(session: LeaseSession) -> str | None:
    session.lease.member.has_mirrors = True
    await session.lease.fresh_roster()  # so that each change is either told to us, or stored by now
    try:
        for mirror in session.runtime.mirrors:
            await mirror.load()
    except RankwireError as error:
        if not error.retry:
            raise
        return error.message
    return None
