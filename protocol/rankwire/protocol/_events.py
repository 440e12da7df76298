"""The ops of the event log and of webhooks."""

from typing import Any, ClassVar, Literal

from ._requests import AdminWrite, Answer, Read, Role, page_size


class Event(Answer, frozen=True):
    """Something that happened. Its `id` is the same in every delivery."""

    id: str
    type: str
    at: int
    tenant: str
    data: dict[str, Any]


class EventPage(Answer, frozen=True):
    """One page of events.

    Pass `next` as `after` in your next call, now or later. `more` means that more events are
    waiting now. `missed` counts the events between `after` and this page that are no longer kept.
    """

    events: list[Event]
    next: str | None
    more: bool
    missed: int = 0


class ListEvents(Read[EventPage], tag="events.list"):
    """List the tenant's events, oldest first. With `after`, start after the event with that id."""

    role: ClassVar[Role] = "server"

    after: str | None = None
    limit: int = 0

    def entries_asked(self, most: int) -> int:
        return min(10 * page_size(self.limit, most), most)


class WebhookInfo(Answer, frozen=True):
    """The counts of one webhook's events.

    The `waiting` events have not been looked at yet, and may be of any type. The `expired` events
    were removed from the log before they could be delivered.

    `gone` means that the webhook answered 410, and gets nothing until `webhook.redeliver`. If it
    asked the server to wait, it gets nothing before `paused_until`.
    """

    webhook: str
    types: list[str]
    delivered: int
    waiting: int
    retrying: int
    failed: int
    expired: int
    gone: bool = False
    paused_until: int | None = None


class Webhooks(Answer, frozen=True):
    webhooks: list[WebhookInfo]


class ListWebhooks(Read[Webhooks], tag="webhook.list"):
    """Get the delivery counts of the tenant's events, for each webhook and the `on_event` hook."""

    role: ClassVar[Role] = "admin"


class Delivery(Answer, frozen=True):
    """An event that has not been delivered. `error` is from the last attempt."""

    event: str
    type: str
    status: Literal["retrying", "failed"]
    attempts: int
    error: str
    retry_at: int | None = None


class Deliveries(Answer, frozen=True):
    deliveries: list[Delivery]
    next: str | None


class ListDeliveries(Read[Deliveries], tag="webhook.deliveries"):
    """List a webhook's events that are being retried or have failed, oldest first."""

    role: ClassVar[Role] = "admin"

    webhook: str
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class Redelivering(Answer, frozen=True):
    """`more` means that more failed events remain. Call again when these have been delivered."""

    count: int
    more: bool = False


class Redeliver(AdminWrite[Redelivering], tag="webhook.redeliver"):
    """Send one `event` again now, even if it was delivered.

    Without `event`, send all the events that are being retried or have failed. This also ends the
    webhook's pause.
    """

    webhook: str
    event: str | None = None
