"""Live views, and the subscriptions that push them to clients."""

from ._subscriptions import Subscriptions
from ._views import Update, View, Views
