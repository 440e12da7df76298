"""Live views, and the subscriptions that push them to clients."""

from ._snapshots import Update
from ._spans import SpanOwner, Spans
from ._subscriptions import Subscriptions
from ._views import View, Views
