"""Each tenant's log of events, and its delivery to webhooks and the `on_event` hook. Internal."""

from ._endpoints import Endpoint, Handler, Questions, Refused, WebhookSettings
from ._feature import Events
from ._webhook import Webhook
