"""Adds traffic, boards and config to `status`. Only the settings named here are shown."""

from typing import Any

from msgspec.structs import asdict, replace

from rankwire.protocol._boards import Boards, Catalog
from rankwire.protocol._errors import RankwireError
from rankwire.protocol._session import Overview, Status

from ._config import Config
from ._config_shape import spelled
from ._hooks import find_hook
from .events import Handler
from .gateway import Gateway
from .runtime import ROOT, Call, Route

_DECLARED = ("boards", "tournaments", "leagues", "metrics", "ratings")


def extend_status(gateway: Gateway, config: Config) -> None:
    runtime = gateway.runtime
    vitals = runtime.routes[Status].handle
    declared = spelled({table: getattr(config.settings, table) for table in _DECLARED})
    limits, hooks = spelled(runtime.limits), _hooks_in_use(config)

    async def status(call: Call, request: Status) -> Overview:
        overview: Overview = await vitals(call, request)
        only = None if call.caller.id == ROOT else call.caller.tenant
        overview = replace(overview, traffic=gateway.metrics.traffic(only))
        if request.brief:
            return overview
        boards: Catalog | None
        try:
            boards = await runtime.ask(call.session, Boards(), call)
        except RankwireError:  # an admin needs the rest most when the boards fail
            boards = None
        return replace(
            overview,
            websockets=sum(only in (None, each.caller.tenant) for each in gateway.connections),
            boards=boards,
            settings=declared | _access(gateway, only),
            hooks=hooks,
            limits=limits,
        )

    runtime.add_routes([Route(Status, status)])


def _access(gateway: Gateway, only: str | None) -> dict[str, Any]:
    """Returns the current access settings of one tenant, or of all for None."""
    auth = gateway.authenticator.settings
    return {
        "keys": [
            {"name": key.name, "role": key.role, "tenant": key.tenant}
            for key in gateway.authenticator.keys
            if key.name != ROOT and only in (None, key.tenant)
        ],
        "providers": [
            {
                "issuer": provider.issuer,
                "audience": provider.audience,
                "tenant": provider.tenant,
                "failing": gateway.authenticator.key_sets[provider.jwks_url].failing,
            }
            for provider in auth.providers
            if only in (None, provider.tenant)
        ],
        "guest_tenants": [
            tenant for tenant in auth.guest_tenants if auth.guests and only in (None, tenant)
        ],
        "origins": gateway.perimeter.origins,
        "tls": gateway.tls is not None,
    }


def _hooks_in_use(config: Config) -> list[str]:
    names: set[str | None] = {name for name, hook in config.bracket_hooks._asdict().items() if hook}
    names |= {endpoint.name for endpoint in config.endpoints if isinstance(endpoint, Handler)}
    names |= {name for name in ("validate", "summarize") if find_hook(config.hooks, name)}
    for board in config.settings.boards.values():
        names |= {board.sort_key, board.buckets.choose if board.buckets else None}
    for pool in config.settings.ratings.values():
        names |= set(asdict(pool.hooks).values())
    return sorted(filter(None, names))
