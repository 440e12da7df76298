"""Installs the features on a runtime, and starts it. A server and an `Engine` both use this."""

from collections.abc import Callable
from contextlib import suppress

from ._durability import StoreMonitor
from .boards import BoardRegistry, Boards
from .brackets import Brackets
from .cluster import Node, NodeEndpoint, Terms
from .config import SHARED_TABLES, Config
from .events import Events
from .leagues import Leagues
from .metrics import Metrics
from .migrations import Migrator
from .players import Players
from .ratings import Pools
from .runtime import ALL_PARTITIONS, Clock, Reader, Runtime, ServerOps
from .settings import ConfigError, spelled
from .store import Incomplete, Outdated, SharedStore, Store
from .tournaments import Tournaments
from .transfer import Transfer


async def start_runtime(config: Config, store: Store, clock: Clock) -> Runtime:
    assembly = Assembly(config, store, clock)
    await assembly.start(None)
    return assembly.runtime


class Assembly:
    node: Node  # only on a shared store, once it starts

    def __init__(
        self, config: Config, store: Store, clock: Clock, reader: Reader | None = None
    ) -> None:
        self.config = config
        self.terms = _terms(config)
        self.runtime = runtime = Runtime(store, clock, config.settings.limits, reader)
        host, procedures, settings = runtime.host, runtime.procedures, config.settings
        self._registry = registry = BoardRegistry(runtime, config.policies, config.hooks)
        self._migrator = Migrator(runtime.host, store, config, registry)
        runtime.mirrors.append(self._migrator)
        runtime.tenants |= {key.tenant for key in config.keys}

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

    async def start(
        self, endpoint: NodeEndpoint | None, before_joining: Callable[[], None] = lambda: None
    ) -> None:
        """Start to serve. On a shared store, other nodes reach this one at `endpoint`."""
        runtime, store = self.runtime, self.runtime.store
        try:
            await self._events.open()
            if isinstance(store, SharedStore):
                self.node = Node(runtime, store, endpoint, self.terms)
                await self.open_store()
                await self._store_monitor.begin(store)
                before_joining()
                await self.node.start(self._check_config)
                return
            await self.open_store()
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

    def successor(self, config: Config) -> "Assembly":
        """Build the features for another config. They read this one's data, and never serve."""
        runtime = self.runtime
        return Assembly(config, runtime.store, runtime.clock, runtime.reader)

    async def check_as_successor(self) -> None:
        """Raise the `ConfigError` that a start would raise."""
        await self._registry.definitions.load()
        await self._check_config()

    async def try_endpoints(self) -> None:
        """Open the webhooks and close them again. The assembly is of no use afterwards."""
        async with self.runtime.resources:
            await self._events.open()

    async def adopt(self, successor: "Assembly") -> None:
        self.config = successor.config
        self.terms.adopt(successor.terms)
        await self.runtime.adopt(successor.runtime)

    async def open_store(self) -> None:
        """It is closed with the runtime's resources."""
        runtime, store = self.runtime, self.runtime.store
        await self._store_monitor.check_settings()
        try:
            await store.open()
        except Outdated:
            try:
                # Check before migrating, so that the older Rankwire still works after a refusal.
                with suppress(Incomplete):  # a node must start before an admin can accept a loss
                    await Assembly(self.config, store, runtime.clock).check()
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


def _terms(config: Config) -> Terms:
    settings, boards = config.settings, dict[str, object]()
    for table, policy in config.policies.items():
        for name in policy.settings.names or [table]:
            if name == table or name not in config.policies:
                boards[name] = policy.signature, policy.schedule_label
    leagues = {name: each.divisions for name, each in settings.leagues.items()}
    pools = {table: rules.signature for table, rules in config.pools.items()}
    return Terms(
        {"its leagues or their divisions": leagues},
        {"boards": boards, "ratings": pools},
        spelled([getattr(settings, table) for table in SHARED_TABLES]),
    )
