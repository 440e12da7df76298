"""The views that one session watches."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import msgspec

from rankwire.protocol import RankwireError, Read, Subscribed, quote

from ..calls import Call, Caller, Route, Session, wrong_role
from ._views import Snapshot, Update, View, Views


class Sink(Protocol):
    """Where pushes go. While it is `congested` it gets none, and afterwards only the latest."""

    congested: bool

    def push(self, update: Update) -> None: ...

    def end_view(self, view_id: str, error: RankwireError) -> None: ...


class Subscription:
    __slots__ = ("count", "diff", "owner", "shown", "sink", "view", "weight")

    def __init__(
        self, owner: "Subscriptions", view: View, shown: Snapshot, diff: bool, weight: int
    ) -> None:
        self.owner = owner
        self.sink = owner.sink
        self.view = view
        self.shown = shown
        self.diff = diff
        self.weight = weight
        self.count = 1  # asking twice gives the same view, and takes two `unsubscribe`s

    @property
    def caller(self) -> Caller:
        return self.owner.caller

    def catch_up(self) -> None:
        latest = self.view.latest
        if self.count and latest is not None and not self.sink.congested:
            self.show(latest)

    def show(self, snapshot: Snapshot) -> None:
        if snapshot is not self.shown and (update := snapshot.update_from(self.shown, self.diff)):
            self.shown = snapshot
            self.sink.push(update)

    def end(self, error: RankwireError) -> None:
        if self.count:
            self.owner.drop(self)
            self.sink.end_view(self.view.id, error)

    def review(self) -> None:
        if self.count:
            self.owner.review_rights(self)


class Subscriptions:
    def __init__(self, views: Views, session: Session, sink: Sink) -> None:
        self.sink = sink
        self._views = views
        self._dispatcher = views.dispatcher
        self._session = session
        self._active: dict[str, Subscription] = {}
        self._joining = 0
        self._weight = 0  # of the active and the joining
        self._closed = False

    @property
    def caller(self) -> Caller:
        return self._session.caller

    def subscribe(self, request: Read[Any], diff: bool, done: Callable[[Any], None]) -> None:
        """The first answer is an ordinary read, so it sees the caller's earlier writes."""
        dispatcher, caller = self._dispatcher, self._session.caller
        if caller.role == "player" and request.is_about_caller():
            request = msgspec.structs.replace(request, player=caller.id)
        route, question = dispatcher.routes[type(request)], msgspec.json.encode(request)
        # A view is work for every round and keeps its request, so both count.
        weight = request.entries_asked(dispatcher.limits.top_max) + len(question) // 64
        # A view is refreshed as its first asker, who must therefore have the right to it.
        if refusal := self._refusal(request, caller) or self._over_limit(weight):
            done(refusal)
            return
        view = self._views.hold((_audience(caller, route, request), question), caller, request)

        def joined(call: Call, result: Any) -> None:
            self._joining -= 1
            self._weight -= weight
            if not isinstance(result, RankwireError) and not self._closed:
                snapshot = view.observe(result)
                result = self._refusal(request, caller) or self._attach(
                    view, snapshot, diff, weight
                )
            self._views.let_go(view)
            done(result)

        self._joining += 1
        self._weight += weight
        call = Call(self._session, caller, request, route, joined, view)
        try:
            dispatcher.read_quota.meter(call)
        except RankwireError as error:
            joined(call, error)
        else:
            dispatcher.dispatch(call)

    def _over_limit(self, weight: int) -> RankwireError | None:
        limits = self._dispatcher.limits
        if len(self._active) + self._joining >= limits.views:
            limit, most = "views", f"{limits.views} views"
        elif self._weight + weight > limits.view_entries and not self._session.caller.trusted:
            limit, most = "view_entries", f"{limits.view_entries} entries in all"
        else:
            return None
        remedy = f"watch less, or raise limits.{limit}"
        return RankwireError("full", f"a connection watches at most {most}; {remedy}")

    def _attach(self, view: View, snapshot: Snapshot, diff: bool, weight: int) -> Subscribed:
        if (subscription := self._active.get(view.id)) is None:
            subscription = Subscription(self, view, snapshot, diff, weight)
            self._active[view.id] = subscription
            self._weight += weight
            view.watchers[subscription] = None
            view.holds += 1
        else:
            subscription.count += 1
            subscription.diff &= diff
            subscription.show(snapshot)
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
        if subscription.view.session.caller is self.caller:
            subscription.view.pass_on()
        self._views.let_go(subscription.view)

    def catch_up(self) -> None:
        for subscription in list(self._active.values()):
            subscription.catch_up()

    def review(self) -> None:
        """The caller has changed: end the views that the new one has no right to."""
        for subscription in list(self._active.values()):
            view = subscription.view
            if refusal := self._refusal(view.request, view.session.caller):
                subscription.end(refusal)

    def review_rights(self, subscription: Subscription) -> None:
        """A view that was public may be so no longer, and its first asker may have been anyone."""
        caller, view = self._session.caller, subscription.view
        route = self._dispatcher.routes[type(view.request)]
        try:
            _audience(caller, route, view.request)
        except RankwireError as error:
            subscription.end(error)
        else:
            view.session.caller = caller

    def close(self) -> None:
        self._closed = True
        for subscription in list(self._active.values()):
            self.drop(subscription)

    def _refusal(self, request: Read[Any], asker: Caller) -> RankwireError | None:
        """Why the session's caller may not see what `asker` is answered, if so."""
        caller, route = self._session.caller, self._dispatcher.routes[type(request)]
        if caller.level < route.level:
            return wrong_role(caller, route)
        try:
            if _audience(caller, route, request) != _audience(asker, route, request):
                return RankwireError("forbidden", "the connection's token changed; subscribe again")
        except RankwireError as error:
            return error
        return None


def _audience(caller: Caller, route: Route, request: Read[Any]) -> Hashable:
    """Raises if the caller may not ask. Most groups answer alike all who get as far as them."""
    if route.locate is not None and not route.locate(caller, request).checks_rights:
        return caller.tenant
    return caller.tenant, caller.role, caller.spectates
