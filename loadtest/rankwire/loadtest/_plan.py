"""What a load test does: which boards it fills, and which crowds it lets loose on them."""

from dataclasses import dataclass, field
from typing import Literal

from rankwire.server.gateway import AuthSettings

Keys = Literal["none", "numbered", "arbitrary"]

SCORE_MAX = 1_000_000


class LoadTestError(Exception):
    """The test could not be run. The message says why."""


@dataclass(frozen=True)
class Target:
    url: str
    tenant: str
    api_key: str = field(repr=False)
    jwt_secret: str = field(repr=False)
    auth: AuthSettings = field(default_factory=AuthSettings)


@dataclass(frozen=True)
class Layout:
    """`entries` records, dealt out over `boards` boards. A record's number is its *slot*."""

    name: str
    entries: int
    boards: int = 1
    equal_scores: bool = False

    def board(self, slot: int) -> str:
        return self.name if self.boards == 1 else f"{self.name}-{slot % self.boards}"

    def player(self, slot: int) -> str:
        return f"p{slot:07}"

    def slot(self, player: str) -> int:
        return int(player[1:])

    def first_score(self, slot: int) -> int:
        return 1 if self.equal_scores else slot * 2_654_435_761 % SCORE_MAX


@dataclass(frozen=True)
class Senders:
    """Connections that send requests. Each owns some slots, so it knows what they must hold."""

    name: str
    role: Literal["player", "server"]
    connections: int
    in_flight: int = 1  # for each connection, unless there is a `rate`
    rate: float | None = None  # requests a second, from all of them together
    mix: tuple[str, ...] = ("submit",)  # ops, taken in turn
    keys: Keys = "none"
    batched: bool = True


@dataclass(frozen=True)
class Watchers:
    """Connections that watch a view, and one more whose writes tell them how old a push is."""

    name: str
    view: Literal["top", "rank"]
    connections: int
    probes: bool = True

    @property
    def probed(self) -> int:
        """How many slots the probes write to, in turn."""
        return 10 if self.view == "top" else self.connections

    @property
    def probe_rate(self) -> float:
        return 100 if self.view == "top" else min(500, 10 * self.connections)


@dataclass(frozen=True)
class Storm:
    """Players who all lose their connections at once, and all come back at once, over and over."""

    name: str
    connections: int


Crowd = Senders | Watchers | Storm


@dataclass(frozen=True)
class Plan:
    layout: Layout
    crowds: tuple[Crowd, ...]  # the first is the one that the verdict is about

    def slots(self) -> list[range]:
        """For each crowd, the slots that it alone writes. Servers share all that are left."""
        needs = [_slots_needed(crowd) for crowd in self.crowds]
        servers = [getattr(crowd, "role", None) == "server" for crowd in self.crowds]
        if (spare := self.layout.entries - sum(needs)) < 0:
            raise LoadTestError(f"so many connections need --entries of at least {sum(needs)}")
        ranges, start = [], 0
        for need, is_server in zip(needs, servers, strict=True):
            size = need + (spare // sum(servers) if is_server else 0)
            ranges.append(range(start, start + size))
            start += size
        return ranges


def _slots_needed(crowd: Crowd) -> int:
    return crowd.probed if isinstance(crowd, Watchers) else crowd.connections
