"""What the runtime and the features know of other nodes, and how they send work to them.

A request goes to the owner of its group automatically. Other work uses a *procedure*: a coroutine
function that every node registers under one name. Its type annotations say how to encode its
arguments and result. It may be interrupted or repeated. On a single server, it is a plain call.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, get_type_hints

from msgspec import msgpack

from rankwire.protocol import NodeStatus, RankwireError

from ._call import Call, Destination

P = ParamSpec("P")
R = TypeVar("R")

Reach = int | Literal["each owner", "everywhere"]  # a number means that partition's owner


class Cluster(Protocol):
    @property
    def is_forwarding(self) -> bool:
        """Whether any forwarded call is still waiting for its answer."""

    @property
    def standby_entries(self) -> int:
        """How many entries this node holds as a standby."""

    def diverts(self, call: Call, group: Destination) -> bool:
        """Return False if the call should run here and now. Otherwise it is answered later."""

    async def invoke(self, reach: Reach, name: str, arguments: bytes) -> list[bytes]: ...

    def watch(self, space: bytes, is_watched: bool) -> None:
        """Say whether views here depend on a space, which any node may change."""

    def note_changes(self, spaces: Iterable[bytes]) -> None: ...

    def note_fenced(self) -> None: ...

    def describe(self) -> list[NodeStatus]: ...

    def accept_link(self, on_known: Callable[[], None]) -> asyncio.Protocol:
        """Take a link (its first byte is zero). Calls `on_known` once it is verified or closed."""

    async def hand_everything_over(self) -> None:
        """Give all partitions to other nodes, if any. This node then forwards clients' calls."""


@dataclass(slots=True)
class NodeState:
    """What this node is doing now. The runtime and the cluster change it, and the rest read it."""

    partitions: set[int] = field(default_factory=set)  # their groups and jobs run here
    out_of_service: str | None = "the server has not started"  # why it refuses calls
    cluster: Cluster | None = None  # None if the store allows no other nodes

    def check_in_service(self) -> None:
        if self.out_of_service is not None:
            raise RankwireError("unavailable", self.out_of_service)


class Mirror(Protocol):
    """Something stored that every node also keeps in memory."""

    async def load(self) -> None:
        """Load it from the store. This runs before the node serves, and after a lost lease."""

    def review(self) -> None:
        """Look for changes that were missed because a node came or went, or a link was down."""


class Procedures:
    def __init__(self, node: NodeState) -> None:
        self._node = node
        self._named: dict[str, _Procedure] = {}

    def at_owner(
        self, name: str, work: Callable[P, Awaitable[R]], partition_for: Callable[..., int]
    ) -> Callable[P, Awaitable[R]]:
        """Register `work` to run on the owner of a partition. It stops if the partition moves."""
        self._named[name] = _Procedure(work)

        async def call(*args: P.args, **_: P.kwargs) -> R:
            result: R = (await self._invoke(partition_for(*args), name, *args))[0]
            return result

        return call

    def at_each_owner(
        self, name: str, work: Callable[P, Awaitable[R]]
    ) -> Callable[P, Awaitable[list[R]]]:
        """Register `work` to run on each owner. Each partition has one owner for the whole run."""
        self._named[name] = _Procedure(work)
        return partial(self._invoke, "each owner", name)

    def everywhere(
        self, name: str, work: Callable[P, Awaitable[R]]
    ) -> Callable[P, Awaitable[list[R]]]:
        """Register `work` to run on every node. A node that joins later must read the store."""
        self._named[name] = _Procedure(work)
        return partial(self._invoke, "everywhere", name)

    def register(self, name: str, work: Callable[..., Awaitable[object]]) -> None:
        """Register `work` for the cluster itself, which chooses the node to run it."""
        self._named[name] = _Procedure(work)

    async def perform(self, name: str, arguments: bytes) -> bytes:
        procedure = self._named[name]
        args = msgpack.decode(arguments, type=procedure.shapes[0])
        return msgpack.encode(await procedure.work(*args))

    async def _invoke(self, reach: Reach, name: str, /, *args: Any) -> list[Any]:
        procedure = self._named[name]
        if (cluster := self._node.cluster) is None:
            return [await procedure.work(*args)]
        results = await cluster.invoke(reach, name, msgpack.encode(args))
        return [msgpack.decode(result, type=procedure.shapes[1]) for result in results]


@dataclass
class _Procedure:
    work: Callable[..., Awaitable[Any]]

    @cached_property
    def shapes(self) -> tuple[Any, Any]:
        """The type of the arguments, and the type of the result."""
        *parameters, result = get_type_hints(self.work).values()
        return tuple.__class_getitem__(tuple(parameters)), result
