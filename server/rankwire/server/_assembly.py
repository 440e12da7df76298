"""Putting the features on a runtime, and starting it. A server and an `Engine` both begin here."""

from collections.abc import Awaitable, Callable

from ._config import Config
from ._config_shape import ConfigError
from .boards._directory import Directory
from .boards._feature import install as install_boards
from .boards._start_up import Survey
from .brackets._feature import Brackets
from .cluster import Node, Port
from .events import Events
from .leagues import Leagues
from .metrics._feature import Metrics
from .players import Players
from .ratings._feature import Pools
from .runtime import ALL_PARTITIONS, Clock, Runtime, stored_name
from .seasons import install as install_seasons
from .store import SharedStore, Store
from .tournaments import Tournaments


async def start_runtime(config: Config, store: Store, clock: Clock) -> Runtime:
    runtime, start = build_runtime(config, store, clock)
    await start(None)
    return runtime


def build_runtime(
    config: Config, store: Store, clock: Clock
) -> tuple[Runtime, Callable[[Port | None], Awaitable[None]]]:
    """And what starts it: on a shared store, as a node with that port, or else as the only one."""
    runtime = Runtime(store, clock, config.settings.limits)
    runtime.holdings.add_tenants({key.tenant for key in config.keys})
    boards = Directory(runtime, config.policies, config.hooks)
    install_boards(boards)
    install_seasons(boards)
    Tournaments(boards, config.tournaments)
    Leagues(boards, config.settings.leagues, config.policies)
    rules_of = {stored_name("tournament", n): t.board for n, t in config.tournaments.items()}
    survey = Survey(boards, rules_of)
    Metrics(runtime, config.settings.metrics)
    pools = Pools(boards, config.pools)
    errands = Brackets(runtime, pools, config.bracket_hooks).errands
    events = Events(runtime, config.endpoints + errands.endpoints, errands.questions)
    Players(boards)

    async def check_config() -> None:
        complaints = await survey.complaints(config.settings.leagues)
        if complaints := complaints + await pools.complaints():
            raise ConfigError("\n".join(complaints))

    async def start(port: Port | None) -> None:
        try:
            await events.open()
            if isinstance(store, SharedStore):
                await Node(runtime, store, port, _terms(config)).start(check_config)
                return
            await store.open()
            runtime.resources.push_async_callback(store.close)
            await runtime.journal.claim(sorted(ALL_PARTITIONS))
            for mirror in runtime.mirrors:
                await mirror.load()
            await check_config()
            await runtime.start()
        except BaseException:
            runtime.journal.certain = False  # so that closing leaves the store as it is
            await runtime.close()
            raise

    return runtime, start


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
