"""Live views, and the subscriptions that push them to clients."""

from ._views import Subscriptions, Update, View, Views
