"""The views that one session watches, and its right to watch them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import msgspec

from rankwire.protocol import RankwireError, Read, Subscribed, quote

from ..calls import Call, Caller, Route, Session, wrong_role
from ._snapshots import Sink, Snapshot
from ._views import View, Views


@dataclass(slots=True, eq=False)
class Subscription:
    owner: "Subscriptions"
    sink: Sink
    view: View
    shown: Snapshot
    diff: bool
    weight: int
    count: int = 1  # a second `subscribe` gives the same view, and needs its own `unsubscribe`

    @property
    def caller(self) -> Caller:
        return self.owner.session.caller

    def end(self, error: RankwireError) -> None:
        if self.count:
            self.owner.drop(self)
            self.sink.end_view(self.view.id, error)

    def review(self) -> None:
        """End the subscription if its caller has lost the right to read the view."""
        if not self.count:
            return
        caller, view = self.owner.session.caller, self.view
        try:
            _audience(caller, self.owner.dispatcher.routes[type(view.request)], view.request)
        except RankwireError as error:
            self.end(error)
        else:
            view.session.caller = caller  # the view's earlier caller may have lost that right


class Subscriptions:
    """The views that one session watches."""

    def __init__(self, views: Views, session: Session, sink: Sink) -> None:
        self._sink = sink
        self._views = views
        self.dispatcher = views.dispatcher
        self.session = session
        self._active: dict[str, Subscription] = {}
        self._joining = 0
        self._weight = 0  # of the active subscriptions and the joining ones
        self._closed = False

    def subscribe(self, request: Read[Any], diff: bool, done: Callable[[Any], None]) -> None:
        """Start to watch. The first answer is an ordinary read, so it sees earlier writes."""
        dispatcher, caller = self.dispatcher, self.session.caller
        if caller.role == "player" and request.is_about_caller():
            request = msgspec.structs.replace(request, player=caller.id)
        route, question = dispatcher.routes[type(request)], msgspec.json.encode(request)
        # A view is answered again in every round and keeps its request, so both sizes count.
        weight = request.entries_asked(dispatcher.limits.top_max) + len(question) // 64
        # The view is refreshed in the name of its first caller, so check that caller's rights.
        if refusal := self._refusal(request, caller) or self._over_limit(weight):
            done(refusal)
            return
        view = self._views.hold((_audience(caller, route, request), question), caller, request)

        def joined(call: Call, result: Any) -> None:
            self._joining -= 1
            self._weight -= weight
            if not isinstance(result, RankwireError) and not self._closed:
                snapshot = view.observe(result)
                refusal = self._refusal(request, caller)
                result = refusal or self._attach(view, snapshot, diff, weight)
            self._views.let_go(view)
            done(result)

        self._joining += 1
        self._weight += weight
        dispatcher.dispatch_read(Call(self.session, caller, request, route, joined, view))

    def _over_limit(self, weight: int) -> RankwireError | None:
        limits = self.dispatcher.limits
        if len(self._active) + self._joining >= limits.views:
            limit, most = "views", f"{limits.views} views"
        elif self._weight + weight > limits.view_entries and not self.session.caller.trusted:
            limit, most = "view_entries", f"{limits.view_entries} entries in all"
        else:
            return None
        remedy = f"watch less, or raise limits.{limit}"
        return RankwireError("full", f"a connection watches at most {most}; {remedy}")

    def _attach(self, view: View, snapshot: Snapshot, diff: bool, weight: int) -> Subscribed:
        if (subscription := self._active.get(view.id)) is None:
            subscription = Subscription(self, self._sink, view, snapshot, diff, weight)
            self._active[view.id] = subscription
            self._weight += weight
            view.watchers[subscription] = None
            view.holds += 1
        else:
            subscription.count += 1
            subscription.diff &= diff
            snapshot.send_to([subscription], even_if_congested=True)
        return Subscribed(view.id, subscription.shown.seq, subscription.shown.data)

    def unsubscribe(self, view_id: str) -> None:
        if (subscription := self._active.get(view_id)) is None:
            cause = f"this connection is not watching {quote(view_id)}"
            raise RankwireError("not_found", f"{cause}; give the `view` that subscribe answered")
        subscription.count -= 1
        if not subscription.count:
            self.drop(subscription)

    def drop(self, subscription: Subscription) -> None:
        subscription.count = 0
        self._weight -= subscription.weight
        del self._active[subscription.view.id]
        del subscription.view.watchers[subscription]
        if subscription.view.session.caller is self.session.caller:
            subscription.view.pass_on()
        self._views.let_go(subscription.view)

    def catch_up(self) -> None:
        for subscription in list(self._active.values()):
            subscription.view.send_latest([subscription])

    def review(self) -> None:
        """End the views that the session may not read, now that its caller has changed."""
        for subscription in list(self._active.values()):
            view = subscription.view
            if refusal := self._refusal(view.request, view.session.caller):
                subscription.end(refusal)

    def close(self) -> None:
        self._closed = True
        for subscription in list(self._active.values()):
            self.drop(subscription)

    def _refusal(self, request: Read[Any], asker: Caller) -> RankwireError | None:
        """Return an error if the session's caller may not see the answer that `asker` gets."""
        caller, route = self.session.caller, self.dispatcher.routes[type(request)]
        if caller.level < route.level:
            return wrong_role(caller, route)
        try:
            if _audience(caller, route, request) != _audience(asker, route, request):
                return RankwireError("forbidden", "the connection's token changed; subscribe again")
        except RankwireError as error:
            return error
        return None


def _audience(caller: Caller, route: Route, request: Read[Any]) -> Hashable:
    """Callers with the same audience can share a view. Raises if the caller may not ask."""
    if route.locate is not None and not route.locate(caller, request).checks_rights:
        return caller.tenant
    return caller.tenant, caller.role, caller.spectates
