"""The scenarios of `rankwire loadtest`."""

from dataclasses import dataclass, replace

from ._plan import Crowd, Keys, Layout, Plan, Senders, Storm, Watchers

READ_HEAVY = (*("top", "rank", "around") * 3, "submit")

_BACKGROUND = Senders("writes", "server", 1, rate=500)


@dataclass(frozen=True)
class Scenario:
    about: str
    crowds: tuple[Crowd, ...]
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
        """`clients` sizes the first crowd; the other options apply to whoever sends requests."""
        first, *others = self.crowds
        crowds = [
            replace(
                crowd, in_flight=in_flight or crowd.in_flight, rate=rate or crowd.rate, keys=keys
            )
            if isinstance(crowd, Senders)
            else crowd
            for crowd in (replace(first, connections=clients or first.connections), *others)
        ]
        return Plan(Layout("load", entries, min(boards or self.boards, entries)), tuple(crowds))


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
        (Storm("reconnections", 2000), _BACKGROUND),
    ),
}
