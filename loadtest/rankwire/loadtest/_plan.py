"""Describes a load test: its boards, and its *workloads*, which are groups of similar clients."""

from dataclasses import dataclass, field, replace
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
    """`entries` records, spread over `boards` boards. A record's number is its *slot*."""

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
    """Connections that send requests. Each has its own slots, so it knows their final scores."""

    name: str
    role: Literal["player", "server"]
    connections: int
    in_flight: int = 1  # for each connection, unless there is a `rate`
    rate: float | None = None  # requests a second, from all of them together
    mix: tuple[str, ...] = ("submit",)  # ops, taken in turn
    keys: Keys = "none"
    batched: bool = True
    names: bool = False  # whether a server's submits carry the player's name
    team_size: int = 1  # of both teams in a `rating.match`


@dataclass(frozen=True)
class Watchers:
    """Connections that watch a view. One more sends timed writes, to measure the age of pushes."""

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
class ReconnectStorm:
    """Players who all disconnect and reconnect at the same time, repeatedly."""

    name: str
    connections: int


@dataclass(frozen=True)
class HttpPlayers:
    """Players who each keep an HTTP connection alive, with one submit in flight."""

    name: str
    connections: int


@dataclass(frozen=True)
class ClientServers:
    """Game servers that use the Python client, and send each player's name."""

    name: str
    connections: int
    in_flight: int
    role: Literal["server"] = "server"


Workload = Senders | Watchers | ReconnectStorm | HttpPlayers | ClientServers


@dataclass(frozen=True)
class Plan:
    layout: Layout
    workloads: tuple[Workload, ...]  # the first is the one that the verdict is about

    def slots(self) -> list[range]:
        """Return the slots that each workload writes. The servers share all the spare slots."""
        needs = [_slots_needed(workload) for workload in self.workloads]
        servers = [getattr(workload, "role", None) == "server" for workload in self.workloads]
        if (spare := self.layout.entries - sum(needs)) < 0:
            raise LoadTestError(f"so many connections need --entries of at least {sum(needs)}")
        ranges, start = [], 0
        for need, is_server in zip(needs, servers, strict=True):
            size = need + (spare // sum(servers) if is_server else 0)
            ranges.append(range(start, start + size))
            start += size
        return ranges


def _slots_needed(workload: Workload) -> int:
    return workload.probed if isinstance(workload, Watchers) else workload.connections


READ_HEAVY = (*("top", "rank", "around") * 3, "submit")

_BACKGROUND = Senders("writes", "server", 1, rate=500)


@dataclass(frozen=True)
class Scenario:
    about: str
    workloads: tuple[Workload, ...]
    boards: int = 1

    def plan(
        self,
        entries: int,
        boards: int | None = None,
        clients: int | None = None,
        in_flight: int | None = None,
        rate: float | None = None,
        keys: Keys = "none",
    ) -> Plan:
        """`clients` sets the size of the first workload. The other options apply to all senders."""
        first, *others = self.workloads
        workloads = [
            replace(
                workload,
                in_flight=in_flight or workload.in_flight,
                rate=rate or workload.rate,
                keys=keys,
            )
            if isinstance(workload, Senders)
            else workload
            for workload in (replace(first, connections=clients or first.connections), *others)
        ]
        return Plan(Layout("load", entries, min(boards or self.boards, entries)), tuple(workloads))


SCENARIOS = {
    "actors": Scenario(
        "the engine in this process, with no socket", (Senders("submits", "server", 4, 256),)
    ),
    "players": Scenario(
        "many players, each with a connection and a token", (Senders("submits", "player", 200),)
    ),
    "servers": Scenario(
        "a few game servers that batch their submits", (Senders("submits", "server", 4, 256),)
    ),
    "reads": Scenario(
        "players who read top, rank and around, and submit one time in ten",
        (Senders("requests", "player", 200, mix=READ_HEAVY),),
    ),
    "spectators": Scenario(
        "spectators of one busy top 10", (Watchers("pushes", "top", 5000), _BACKGROUND)
    ),
    "watchers": Scenario(
        "players who each watch their own rank while servers submit",
        (Watchers("pushes", "rank", 5000), Senders("submits", "server", 4, 256)),
    ),
    "boards": Scenario(
        "game servers that submit to many small boards",
        (Senders("submits", "server", 4, 256),),
        boards=10_000,
    ),
    "reconnect": Scenario(
        "players who all reconnect and resubscribe at once",
        (ReconnectStorm("reconnections", 2000), _BACKGROUND),
    ),
}
