"""What the supervisor tells a worker to run."""

from dataclasses import dataclass

from ..cluster import WorkerId
from ..config import ConfigSnapshot
from ..gateway import Secrets
from ..reloading import ConfigReader


@dataclass(frozen=True, repr=False)
class ServerPlan:
    """After a reload, this has the new config. A replacement never reads the file by itself."""

    config: ConfigSnapshot
    secrets: Secrets
    store_url: str
    host: str
    port: int
    advertise: str | None
    read_again: ConfigReader  # it must be picklable


@dataclass(frozen=True)
class WorkerPlan:
    server: ServerPlan
    id: WorkerId
    held_store: str | None  # the name of the store, if the supervisor holds it
    is_alone: bool  # no sibling serves yet
