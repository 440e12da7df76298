"""Passing what an endpoint was owed to the one that has replaced it in the config.

Progress is stored under a name, which by default is the URL. So a log remembers which endpoints
the config last had, and compares them with today's. One that has left is replaced by the newcomers
that are most like it. If several are equally so, each takes over its progress, because an event may
come twice but must not be lost. Any other newcomer gets only the events from then on.

In a rolling restart a log may go back to a node with the older config. That is one more change of
the config, so the progress goes back with it.
"""

import logging
from collections.abc import Callable, Mapping

from ..runtime import Call
from ._endpoints import Subscription
from ._log import EventLogGroup

log = logging.getLogger("rankwire")

# The signs that an endpoint replaces another, the surest first.
_SIGNS: list[Callable[[Subscription, Subscription], bool]] = [
    lambda old, new: old.address_digest is not None and old.address_digest == new.address_digest,
    lambda old, new: old.types == new.types,
    lambda old, new: set(old.types) < set(new.types),
]


def hand_over(owner: EventLogGroup, call: Call) -> None:
    """Fit the stored progress to this node's config. Call it before acting on that progress."""
    cell = owner.extent(call)
    before, now = cell.state.subscriptions, owner.subscriptions
    if before == now:
        return
    all_deliveries = {name: owner.deliveries(call, name) for name in before | now}
    for name, heirs in _heirs(before, now).items():
        deliveries = all_deliveries[name]
        for heir in heirs:
            all_deliveries[heir].take_over(deliveries)
        if heirs:
            log.info(
                "the webhook %r is replaced by %r for the tenant %r", name, heirs, owner.tenant
            )
            deliveries.clear()
        elif count := deliveries.count_undelivered(cell.state.last):
            log.warning(
                "the webhook %r has left the config with up to %d events of the tenant %r "
                "undelivered; to have them sent, give a webhook that `name`",
                name,
                count,
                owner.tenant,
            )
    cell.state.subscriptions = now
    cell.save()


def _heirs(
    before: Mapping[str, Subscription], now: Mapping[str, Subscription]
) -> dict[str, list[str]]:
    """For each endpoint that has left, the new ones that replace it, if any."""
    heirs: dict[str, list[str]] = {name: [] for name in before if name not in now}
    newcomers = [name for name in now if name not in before]
    for replaces in _SIGNS:
        for name, found in heirs.items():
            heirs[name] = found or [new for new in newcomers if replaces(before[name], now[new])]
        newcomers = [new for new in newcomers if not any(new in each for each in heirs.values())]
    return heirs
