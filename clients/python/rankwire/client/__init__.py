"""Python clients for a Rankwire server. Requests and answers are in `rankwire.protocol`."""

from rankwire.protocol import RankwireError

from ._blocking import BlockingClient
from ._client import Client
from ._connection import websocket_url
from ._outbox import Outbox, Outcome, PendingWrite
from ._storage import Storage

__all__ = [
    "BlockingClient",
    "Client",
    "Outbox",
    "Outcome",
    "PendingWrite",
    "RankwireError",
    "Storage",
    "websocket_url",
]
