"""Keeps each tenant's events, and delivers them to webhooks and the `on_event` hook. Internal."""

from ._endpoints import DeliveryError, Endpoint, HookEndpoint, Questions, WebhookSettings
from ._feature import Events
