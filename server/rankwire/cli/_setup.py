"""`rankwire init`, `check` and `token`."""

import asyncio
import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from rankwire.protocol import to_iso
from rankwire.server.assembly import Assembly
from rankwire.server.config import Config, load_config
from rankwire.server.gateway import LINK_TTL_S, SECRET_BYTES_MIN, sign_link, sign_token
from rankwire.server.runtime import TENANT_LENGTH_MAX, SystemClock, check_name
from rankwire.server.store import MemoryStore, NoStore, Store, StoreError, Unusable, store_at

from ._consoles import out
from ._remote import DEFAULT_URL, Url
from ._secrets import API_KEY, JWT_SECRET, find_secret, secrets_path
from ._serve import DEFAULT_CONFIG, ConfigFile, StoreUrl, link_to_console, settings_in
from ._terminal import CliError, printable, seconds_in

File = Annotated[Path | None, typer.Argument(help="The same as --config.", show_default=False)]


def init(file: File = None, config: ConfigFile = None) -> None:
    """Write a commented config to start from."""
    path = file or config or DEFAULT_CONFIG
    try:
        with path.open("xb") as target:
            target.write(files(__package__).joinpath("rankwire.toml").read_bytes())
    except FileExistsError:
        raise CliError(f"{path} is already there; edit it, or name another file") from None
    except OSError as error:
        raise CliError(f"cannot write {path}: {error.strerror}") from None
    flag = "" if path == DEFAULT_CONFIG else f" --config {path}"
    out.print(printable(f"Wrote {path}. Start the server with: rankwire serve{flag}"))


def check(file: File = None, config: ConfigFile = None, store: StoreUrl = None) -> None:
    """Check a config, also against the stored data, and list what it declares."""
    path = file or config or DEFAULT_CONFIG
    loaded = load_config(path)
    verdict = _check_store(loaded, store_at(store or loaded.settings.server.store))
    lines = []
    for name, policy in loaded.policies.items():
        board, schedule = policy.settings, policy.schedule
        lines.append(
            f"{name}: {board.operator}, {board.order}, {board.score}, ties by {board.ties}, "
            f"{board.ranks} ranks, scores from {board.submit}s, "
            f"{'public' if board.public else 'not public'}"
            + (f", seasons {schedule.label}" if schedule else "")
        )
    for name, terms in loaded.tournaments.items():
        when = (
            f"from {to_iso(terms.starts_at)}" if terms.starts_at and not terms.cron else terms.cron
        )
        lines.append(f"tournament {name}: on {terms.board}, {when}")
    for name, league in loaded.settings.leagues.items():
        lines.append(f"league {name}: {' > '.join(league.divisions)}")
    for name, metric in loaded.settings.metrics.items():
        live = ", ".join(f"{window} {aggregate}" for window, aggregate in metric.live)
        lines.append(f"metric {name}: live for {live or 'no window'}, in {metric.timezone}")
    for name, pool in loaded.settings.ratings.items():
        lines.append(
            f"pool {name}: {pool.algorithm}" + (f", on {pool.board}" if pool.board else "")
        )
    lines += [
        f"events to {each.name}: {', '.join(each.settings.types)}" for each in loaded.endpoints
    ]
    auth = loaded.settings.auth
    lines += [f"players of {each.tenant} from {each.issuer}" for each in auth.providers]
    if auth.guests:
        lines.append(f"guests in {', '.join(auth.guest_tenants) or 'no tenant'}")
    out.print(printable(f"{path} is valid{':' if lines else ', but declares no boards.'}"))
    for line in lines:
        out.print(f"  {printable(line)}")
    out.print(printable(verdict))


def _check_store(config: Config, store: Store) -> str:
    """Raise any error that would stop the server from starting. Otherwise say what was checked."""
    if isinstance(store, MemoryStore):
        return "A memory store starts empty, so there is no stored data to check it against."
    try:
        asyncio.run(Assembly(config, store, SystemClock()).check())
    except NoStore:
        return f"There is no data in {store} yet, so it was not checked against any."
    except Unusable:
        raise
    except StoreError as error:
        return f"It could not be checked against the stored data: {error}"
    return f"It fits the data in {store}."


def token(
    player: Annotated[
        list[str] | None,
        typer.Argument(metavar="PLAYER", help="With --spectator, the names to read."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The name that their entries show, or the audit log.")
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="The tenant that it is good for.")] = None,
    ttl: Annotated[
        str | None, typer.Option(help="How long it lasts, such as 90s or 7d; 24h, or a link 10m.")
    ] = None,
    scope: Annotated[
        list[str] | None, typer.Option(help="A scope that they may write to; can be repeated.")
    ] = None,
    spectator: Annotated[
        bool, typer.Option("--spectator", help="A token that reads only what is named.")
    ] = False,
    console: Annotated[
        bool, typer.Option("--console", help="A link that signs in to the console at --url.")
    ] = False,
    url: Url = DEFAULT_URL,
    config: ConfigFile = None,
) -> None:
    """Print a token for a player or a spectator, or a link to the console."""
    if console:
        if player or tenant or scope or spectator:
            raise CliError("a console link acts as the root key; give only --name, --ttl and --url")
        print(_console_link(url, LINK_TTL_S if ttl is None else seconds_in("--ttl", ttl), name))
        return
    if not player:
        raise CliError("name a player, or with --spectator what may be read; or give --console")
    if len(player) > 1 and not spectator:
        raise CliError("a token is for one player; put an id with spaces in quotes")
    ttl_s = seconds_in("--ttl", "24h" if ttl is None else ttl)
    settings = settings_in(config)
    subject = "spectator" if spectator else player[0]
    check_name("player", subject, settings.limits.player_length)
    check_name("tenant", tenant or "", TENANT_LENGTH_MAX, may_be_empty=True)
    secret = _existing_secret(JWT_SECRET)
    if len(secret.encode()) < SECRET_BYTES_MIN:
        raise CliError(f"{JWT_SECRET} needs {SECRET_BYTES_MIN} bytes or more; use the server's")
    print(
        sign_token(
            secret,
            settings.auth,
            subject,
            ttl_s,
            name=name,
            tenant=tenant,
            scopes=scope or (),
            spectate=player if spectator else (),
        )
    )


def _console_link(url: str, ttl_s: float, name: str | None) -> str:
    check_name("name", name or "", TENANT_LENGTH_MAX, may_be_empty=True)
    if not (found := re.fullmatch(r"(?:http|ws)(s?://[^\s#?]+?)(?:/ws)?/?", url)):
        raise CliError(f"--url: give the server's address, such as {DEFAULT_URL}")
    return link_to_console(f"http{found[1]}", sign_link(_existing_secret(API_KEY), ttl_s, name))


def _existing_secret(name: str) -> str:
    if (secret := find_secret(name)) is None:
        raise CliError(
            f"there is no {secrets_path()} here; run this where `rankwire serve` has been "
            f"started, or set {name}"
        )
    return secret
