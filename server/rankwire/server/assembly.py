"""Installs the features on a runtime, and starts it. A server and an `Engine` both use this."""

from contextlib import suppress

from ._durability import StoreMonitor
from .boards import BoardRegistry, Boards
from .brackets import Brackets
from .cluster import Node, NodeEndpoint, Terms
from .config import Config
from .events import Events
from .leagues import Leagues
from .metrics import Metrics
from .migrations import Migrator
from .players import Players
from .ratings import Pools
from .runtime import ALL_PARTITIONS, Clock, Runtime, ServerOps
from .settings import ConfigError
from .store import Incomplete, Outdated, SharedStore, Store
from .tournaments import Tournaments
from .transfer import Transfer


async def start_runtime(config: Config, store: Store, clock: Clock) -> Runtime:
    assembly = Assembly(config, store, clock)
    await assembly.start(None)
    return assembly.runtime


class Assembly:
    def __init__(self, config: Config, store: Store, clock: Clock) -> None:
        self._config = config
        self.runtime = runtime = Runtime(store, clock, config.settings.limits)
        host, procedures, settings = runtime.host, runtime.procedures, config.settings
        registry = BoardRegistry(runtime, config.policies, config.hooks)
        self._migrator = Migrator(runtime.host, store, config, registry)
        runtime.mirrors.append(self._migrator)
        runtime.add_tenants({key.tenant for key in config.keys})

        tournaments = Tournaments(runtime, registry, config.tournaments)
        leagues = Leagues(host, registry, settings.leagues, config.policies)
        pools = Pools(host, procedures, config.pools)
        brackets = Brackets(host, procedures, pools, config.bracket_hooks)
        requests = brackets.game_requests
        self._events = Events(runtime, config.endpoints + requests.endpoints, requests.questions)
        metrics = Metrics(host, runtime.jobs, settings.metrics)
        contests = {"tournament": tournaments.find, "league": leagues.find}
        boards = Boards(runtime, registry, contests, metrics.scopes_route)
        rankings = {
            "board": boards.searchable,
            "metric": metrics.searchable,
            "pool": pools.searchable,
        }
        transferred: dict[str, Boards | Leagues | Metrics | Pools]
        transferred = {"board": boards, "league": leagues, "metric": metrics, "pool": pools}
        for feature in (
            ServerOps(runtime),
            boards,
            tournaments,
            leagues,
            metrics,
            pools,
            brackets,
            self._events,
            Transfer(runtime, {kind: each.transferable for kind, each in transferred.items()}),
            Players(runtime, registry, rankings, pools.board_of),
        ):
            runtime.install(feature)
        self._store_monitor = StoreMonitor(runtime, settings.server.durability)
        runtime.install(self._store_monitor)  # last, because it extends the route for `status`

    async def start(self, endpoint: NodeEndpoint | None) -> None:
        """Start to serve. On a shared store, other nodes reach this one at `endpoint`."""
        runtime, store = self.runtime, self.runtime.store
        try:
            await self._events.open()
            if isinstance(store, SharedStore):
                node = Node(runtime, store, endpoint, Terms(_shared_settings(self._config)))
                await self._open_store()
                await self._store_monitor.begin(store)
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
        """Raise the error that `start` would raise. This only reads, so a server may be running."""
        store = self.runtime.store
        await self._store_monitor.check_settings()
        try:
            await self._migrator.preview()
            await self._load_mirrors()
            await self._check_config()
        finally:
            await store.close()

    async def _open_store(self) -> None:
        runtime, store = self.runtime, self.runtime.store
        await self._store_monitor.check_settings()
        try:
            await store.open()
        except Outdated:
            try:
                # Check before migrating, so that the older Rankwire still works after a refusal.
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
        features = self.runtime.features
        if complaints := [each for feature in features for each in await feature.check_config()]:
            raise ConfigError("\n".join(complaints))


def _shared_settings(config: Config) -> dict[str, object]:
    leagues = {name: each.divisions for name, each in config.settings.leagues.items()}
    boards = {name: (each.signature, each.schedule_label) for name, each in config.policies.items()}
    pools = {name: each.signature for name, each in config.pools.items()}
    return {
        "its leagues or their divisions": leagues,
        **{f'the rules or seasons of [boards."{name}"]': each for name, each in boards.items()},
        **{f'the rules of [ratings."{name}"]': each for name, each in pools.items()},
    }
