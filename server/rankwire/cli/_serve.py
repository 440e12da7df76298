"""`rankwire serve`."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from rankwire.server import ConfigError
from rankwire.server.config import Config, Settings, load_config, load_settings
from rankwire.server.gateway import LINK_TTL_S, WORKERS_MAX, Secrets, sign_link
from rankwire.server.process import new_event_loop, start_logging, tune_process
from rankwire.server.ranking import HAS_SPEEDUPS
from rankwire.server.runtime import Clock, ManualClock, SystemClock
from rankwire.server.store import SharedStore, Store, store_at

from ._secrets import API_KEY, JWT_SECRET, ensure_secret, find_previous, find_secret, secrets_path
from ._terminal import CliError, printable

if TYPE_CHECKING:
    from rankwire.server.reloading import ConfigReader
    from rankwire.server.serving import Serving
    from rankwire.server.workers import Supervisor

T = TypeVar("T")

DEFAULT_CONFIG = Path("rankwire.toml")

ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="The config file; rankwire.toml if there is one.")
]
StoreUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The config's, or sqlite:///rankwire.db.")
]
Host = Annotated[str | None, typer.Option(help="The address to listen on; 127.0.0.1 by default.")]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="7400 by default; 0 picks any.")]


def config_file(given: Path | None) -> Path | None:
    return given or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None)


def settings_in(given: Path | None) -> Settings:
    """Read the server's settings, without loading its hooks or keys."""
    return load_settings(path) if (path := config_file(given)) else Settings()


def serve(
    config: ConfigFile = None,
    store: Annotated[
        str | None,
        typer.Option(
            help="sqlite:///rankwire.db by default; postgresql://, redis:// or memory://."
        ),
    ] = None,
    host: Host = None,
    port: Port = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=1, max=WORKERS_MAX, metavar="N", help="Processes that share the port; 1 by default."
        ),
    ] = None,
    advertise: Annotated[
        str | None,
        typer.Option(
            metavar="ADDR", help="Where other nodes reach this one; host:port by default."
        ),
    ] = None,
    clock: Annotated[
        str | None,
        typer.Option(metavar="INSTANT", help="Start a manual clock, which only clock.set moves."),
    ] = None,
    console_link: Annotated[
        bool | None,
        typer.Option(
            "--console-link/--no-console-link",
            help="Print a link that signs in to the console; by default only to a terminal.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Run the server."""
    early_signals: list[int] = []
    if sys.platform != "win32":  # a reload during a long start must not end it, or be lost
        signal.signal(signal.SIGHUP, lambda number, _: early_signals.append(number))
    path = config_file(config)
    loaded = load_config(path)
    store = store or loaded.settings.server.store
    workers = workers or loaded.settings.server.workers
    # What is not a terminal is often a log, whose readers are not all admins.
    with_link = sys.stdout.isatty() if console_link is None else console_link

    def announce(url: str, address: str, opened: Store, reload: Callable[[], object]) -> None:
        if sys.platform != "win32":
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reload)
        if early_signals:
            reload()
        is_node = isinstance(opened, SharedStore)
        print_banner(
            url,
            with_link,
            config=str(path) if path else "none, so servers can write to any board (rankwire init)",
            store=str(opened) if is_node else store,
            **({"node": address} if is_node else {}),
            **({"workers": str(workers)} if workers > 1 else {}),
        )

    async def with_one_process(serving: "Serving") -> None:
        announce(serving.url, serving.address, serving.runtime.store, serving.reloader.signal)

    async def with_workers(supervisor: "Supervisor") -> None:
        announce(supervisor.url, supervisor.address, supervisor.store, supervisor.reload)
        await supervisor.keep_running()

    read_again = _ConfigFileReader(path)
    if workers == 1:
        run_server(
            loaded, store, _clock(clock), host, port, with_one_process, advertise, read_again
        )
    elif sys.platform != "linux":
        raise CliError(
            "several workers need Linux, which shares a port's connections among processes; "
            "give --workers 1"
        )
    elif clock is not None:
        raise CliError("a manual clock lives in one process; give --workers 1 with --clock")
    else:
        _run_workers(loaded, store, host, port, with_workers, advertise, read_again, workers)


@dataclass
class _ConfigFileReader:
    path: Path | None

    def __call__(self, hooks: object) -> tuple[Config, Secrets]:
        self.path = config_file(self.path)  # a file that has been read must not go missing
        try:
            return load_config(self.path, hooks), _secrets()
        except CliError as error:
            raise ConfigError(str(error)) from None


def _secrets() -> Secrets:
    api_key, jwt_secret = find_secret(API_KEY), find_secret(JWT_SECRET)
    if api_key is None or jwt_secret is None:
        raise CliError(f"{secrets_path()} is gone; put it back")
    return Secrets(api_key, jwt_secret, find_previous(API_KEY), find_previous(JWT_SECRET))


def _clock(start: str | None) -> Clock:
    if start is None:
        return SystemClock()
    is_ms = start.removeprefix("-").isdecimal() and len(start) < 20
    return ManualClock(int(start) if is_ms else start)


def run_server(
    config: Config,
    store_url: str,
    clock: Clock,
    host: str | None,
    port: int | None,
    alongside: Callable[["Serving"], Coroutine[Any, Any, None]],
    advertise: str | None = None,
    read_again: "ConfigReader | None" = None,
) -> None:
    """Serve until SIGINT or SIGTERM, with `alongside` running meanwhile."""
    from rankwire.server.serving import (
        serve as start_serving,  # the web stack would slow every other command's start
    )

    store, address = store_at(store_url), _address(config, host, port)
    server = start_serving(
        config, _ensured_secrets(), store, clock, *address, advertise, read_again
    )
    _run_until_stopped(config, server, alongside)


def _run_workers(
    config: Config,
    store_url: str,
    host: str | None,
    port: int | None,
    alongside: Callable[["Supervisor"], Coroutine[Any, Any, None]],
    advertise: str | None,
    read_again: "ConfigReader",
    count: int,
) -> None:
    from rankwire.server.workers import ServerPlan, WorkersFailed, supervise

    address, secrets = _address(config, host, port), _ensured_secrets()
    plan = ServerPlan(config.snapshot(), secrets, store_url, *address, advertise, read_again)
    try:
        _run_until_stopped(config, supervise(plan, count), alongside)
    except* WorkersFailed as group:
        raise CliError(str(group.exceptions[0])) from None


def _address(config: Config, host: str | None, port: int | None) -> tuple[str, int]:
    defaults = config.settings.server
    return host or defaults.host, defaults.port if port is None else port


def _ensured_secrets() -> Secrets:
    for name in (API_KEY, JWT_SECRET):
        ensure_secret(name)
    return _secrets()


def _run_until_stopped(
    config: Config,
    server: AbstractAsyncContextManager[T],
    alongside: Callable[[T], Coroutine[Any, Any, None]],
) -> None:
    async def main() -> None:
        stop, task, has_started = asyncio.Event(), asyncio.current_task(), False

        def on_signal() -> None:
            if not (has_started or stop.is_set()):
                assert task is not None
                task.cancel()
            stop.set()

        with _stop_signals_call(on_signal), suppress(asyncio.CancelledError):
            async with server as serving, asyncio.TaskGroup() as tasks:
                has_started = True
                companion = tasks.create_task(alongside(serving))
                await stop.wait()
                companion.cancel()

    start_logging(config.settings.server)
    tune_process()
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(main())


@contextmanager
def _stop_signals_call(handle: Callable[[], None]) -> Iterator[None]:
    """Call `handle` on a stop signal. Windows has no `loop.add_signal_handler`."""
    loop, numbers = asyncio.get_running_loop(), [signal.SIGINT, signal.SIGTERM]
    if sys.platform == "win32":
        numbers.append(signal.SIGBREAK)
    before = {n: signal.signal(n, lambda *_: loop.call_soon_threadsafe(handle)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def link_to_console(url: str, link: str) -> str:
    """Put the secret in the URL's fragment, which a browser sends to no server or proxy."""
    return f"{url}/console#/?link={link}"


def print_banner(url: str, with_link: bool, **facts: str) -> None:
    console = f"{url}/console (for a link that signs in: rankwire token --console)"
    if with_link:
        link = link_to_console(url, sign_link(ensure_secret(API_KEY)))
        console = f"{link} (signs in once, within {LINK_TTL_S // 60} minutes)"
    from_file = [name for name in (API_KEY, JWT_SECRET) if not os.environ.get(name)]
    facts = {
        "open": f"{url}/",
        "console": console,
        "websocket": f"ws{url.removeprefix('http')}/ws",
        "ops": f"{url}/openapi.json",
        **facts,
        "secrets": str(secrets_path()) if from_file else "from the environment",
        "ranking": "with the C extension" if HAS_SPEEDUPS else "in pure Python, which is slower",
    }
    typer.secho(f"Rankwire {version('rankwire')} is listening on {url}", bold=True)
    for label, fact in facts.items():
        typer.echo(f"  {label:<10} {printable(fact)}")
