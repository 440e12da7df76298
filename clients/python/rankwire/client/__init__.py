"""Python clients for a Rankwire server. Requests and answers are in `rankwire.protocol`."""

from rankwire.protocol import RankwireError

from ._blocking import BlockingClient
from ._client import Client
from ._connection import websocket_url

__all__ = ["BlockingClient", "Client", "RankwireError", "websocket_url"]
