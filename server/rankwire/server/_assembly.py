"""Putting the features on a runtime, and starting it. A server and an `Engine` both begin here."""

from contextlib import suppress

from ._config import Config
from ._config_shape import ConfigError
from ._guardian import Guardian
from .boards._directory import Directory
from .boards._feature import install as install_boards
from .boards._start_up import Survey
from .brackets._feature import Brackets
from .cluster import Node, Port
from .events import Events
from .leagues import Leagues
from .metrics._feature import Metrics
from .migrations import Migrator
from .players import Players
from .ratings._feature import Pools
from .runtime import ALL_PARTITIONS, Clock, Runtime, stored_name
from .seasons import install as install_seasons
from .store import Incomplete, Outdated, SharedStore, Store
from .tournaments import Tournaments


async def start_runtime(config: Config, store: Store, clock: Clock) -> Runtime:
    assembly = Assembly(config, store, clock)
    await assembly.start(None)
    return assembly.runtime


class Assembly:
    """A runtime with every feature on it."""

    def __init__(self, config: Config, store: Store, clock: Clock) -> None:
        self._config = config
        self.runtime = runtime = Runtime(store, clock, config.settings.limits)
        runtime.holdings.add_tenants({key.tenant for key in config.keys})
        boards = Directory(runtime, config.policies, config.hooks)
        self._migrator = Migrator(config, boards)
        runtime.mirrors.insert(0, self._migrator)
        install_boards(boards)
        install_seasons(boards)
        Tournaments(boards, config.tournaments)
        Leagues(boards, config.settings.leagues, config.policies)
        rules_of = {stored_name("tournament", n): t.board for n, t in config.tournaments.items()}
        self._survey = Survey(boards, rules_of)
        Metrics(runtime, config.settings.metrics)
        self._pools = Pools(boards, config.pools)
        errands = Brackets(runtime, self._pools, config.bracket_hooks).errands
        self._events = Events(runtime, config.endpoints + errands.endpoints, errands.questions)
        Players(boards)
        self._guardian = Guardian(runtime, config.settings.server.durability)

    async def start(self, port: Port | None) -> None:
        """On a shared store, it starts as a node with that port. Otherwise it is the only one."""
        runtime, store = self.runtime, self.runtime.store
        try:
            await self._events.open()
            if isinstance(store, SharedStore):
                node = Node(runtime, store, port, _terms(self._config))
                await self._open_store()
                await self._guardian.begin(store)
                await node.start(self._check_config)
                return
            await self._open_store()
            await runtime.journal.claim(sorted(ALL_PARTITIONS))
            await self._load_mirrors()
            await self._check_config()
            await runtime.start()
        except BaseException:
            runtime.journal.certain = False  # so that closing leaves the store as it is
            await runtime.close()
            raise

    async def check(self) -> None:
        """Raise the refusal that `start` would. It only reads, so a server may be running."""
        store = self.runtime.store
        await self._guardian.check_settings()
        try:
            await self._migrator.preview()
            await self._load_mirrors()
            await self._check_config()
        finally:
            await store.close()

    async def _open_store(self) -> None:
        runtime, store = self.runtime, self.runtime.store
        await self._guardian.check_settings()
        try:
            await store.open()
        except Outdated:
            try:
                # First, so that a refused config leaves a store which the older Rankwire can open.
                with suppress(Incomplete):  # a node must start before an admin can accept a loss
                    await Assembly(self._config, store, runtime.clock).check()
            except Exception as refusal:
                try:
                    await store.open()  # another node may have migrated it during the check
                except Outdated:
                    raise refusal from None
            else:
                await store.open(migrate=True)
        runtime.resources.push_async_callback(store.close)

    async def _load_mirrors(self) -> None:
        for mirror in self.runtime.mirrors:
            await mirror.load()

    async def _check_config(self) -> None:
        complaints = await self._survey.complaints(self._config.settings.leagues)
        if complaints := complaints + await self._pools.complaints():
            raise ConfigError("\n".join(complaints))


def _terms(config: Config) -> dict[str, object]:
    leagues = {name: each.divisions for name, each in config.settings.leagues.items()}
    boards = {name: (each.signature, each.schedule_label) for name, each in config.policies.items()}
    return {
        "its leagues or their divisions": leagues,
        **{f'the rules or seasons of [boards."{name}"]': each for name, each in boards.items()},
        **{
            f'the rules of [ratings."{name}"]': each.signature
            for name, each in config.pools.items()
        },
    }
