"""Finds where a request comes from: its address behind any proxies, and the page that sent it."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from rankwire.protocol import RankwireError, quote

from ..runtime import Caller, SettingError
from ._http_messages import HttpRequest
from ._settings import ServerSettings

_PROXY_HEADER = re.compile(rb" (?:x-forwarded-|forwarded|x-real-ip|via)")  # each follows a space
_FOR = re.compile(r'(?:^|;)\s*for="?([^";]*)', re.IGNORECASE)
_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")
_HOPS_MAX = 16
_HOP_LENGTH_MAX = 64
_ADDRESSES_REMEMBERED = 4096
_ORIGIN = re.compile(r"\*|null|[a-z][a-z\d+.-]*://(\*\.)?([a-z\d_.-]+|\[[\da-f:]+\])(:(\d+|\*))?")


class ClientAddress(NamedTuple):
    """The address that limits apply to. For IPv6 it is the /64, which one household can use."""

    name: str
    exempt: bool = False
    is_proxy: bool = False  # it is a trusted proxy
    is_loopback: bool = False
    may_scrape: bool = False
    is_relayed: bool = False  # it came through a proxy, so the next request may be someone else's

    @property
    def may_relay(self) -> bool:
        return self.is_proxy or self.is_loopback

    def limited_as(self, caller: Caller) -> str | None:
        return None if self.exempt or caller.trusted else self.name


class NetworkPolicy:
    def __init__(self, settings: ServerSettings) -> None:
        """Raises `SettingError` for a network or an origin that is badly written."""
        self._proxies = _networks("trusted_proxies", settings.trusted_proxies)
        self._exempt = _networks("exempt_addresses", settings.exempt_addresses)
        self._scrapers = _networks("metrics_addresses", settings.metrics_addresses)
        self.origins = settings.origins
        patterns = "|".join(map(_origin_pattern, settings.origins)) or "(?!)"  # or match nothing
        self._allowed_origins = re.compile(f"(?i){patterns}")
        # Behind a proxy, every request has an address to parse.
        self.locate = lru_cache(_ADDRESSES_REMEMBERED)(self._locate)

    def _locate(self, host: str) -> ClientAddress:
        try:
            ip: IPv4Address | IPv6Address = ip_address(host)
        except ValueError:
            return ClientAddress("unknown")
        if isinstance(ip, IPv6Address):
            ip = ip.ipv4_mapped or ip
        return ClientAddress(
            str(ip) if ip.version == 4 else f"{IPv6Address(int(ip) >> 64 << 64)}/64",
            any(ip in network for network in self._exempt),
            any(ip in network for network in self._proxies),
            ip.is_loopback,
            any(ip in network for network in self._scrapers),
        )

    def behind(self, peer: ClientAddress, request: HttpRequest) -> ClientAddress:
        """Returns the client's address. It believes only what trusted proxies have added.

        A request that came through a proxy never gets the privileges of the proxy's own address.
        """
        has_header = _PROXY_HEADER.search(b" " + b" ".join(request.headers))
        if not (has_header or (peer.may_relay and _seems_relayed(request))):
            return peer
        client, named = peer, _hops(request)
        while client.is_proxy and named:
            client = self.locate(named.pop()[:_HOP_LENGTH_MAX])
        if peer.is_proxy and not client.may_relay:
            return client._replace(is_relayed=True)
        return client._replace(exempt=False, may_scrape=False, is_relayed=True)

    def allows(self, origin: str) -> bool:
        return self._allowed_origins.fullmatch(origin) is not None

    def check_origin(self, origin: str | None, host: str | None) -> None:
        """Only browsers must send a true origin, so programs pass. So do our own pages."""
        if origin is None or origin.partition("://")[2] == host:
            return
        if not self.allows(origin):
            remedy = "add that to server.origins"
            raise RankwireError("forbidden", f"pages at {quote(origin)} may not call; {remedy}")


def _networks(key: str, texts: list[str]) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(text) for text in texts]
    except ValueError as error:
        raise SettingError(key, f'{error}; write it like "10.0.0.7" or "10.0.0.0/8"') from None


def _origin_pattern(origin: str) -> str:
    if not _ORIGIN.fullmatch(text := origin.lower().removesuffix("/")):
        raise SettingError(
            "origins",
            f'{quote(origin)} is not an origin; write it like "https://game.example" '
            'or "https://*.game.example", with no path',
        )
    text = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", text)  # browsers leave them out
    pattern = re.escape(text).replace(r":\*", r"(:\d+)?").replace(r"\*\.", r"[\w.-]+\.")
    return ".*" if text == "*" else pattern


def _seems_relayed(request: HttpRequest) -> bool:
    """Guesses whether a request came through nginx, which adds no header by default.

    There are three signs. nginx speaks HTTP/1.0 by default. A `Host` that it passes on names its
    own port. Its usual websocket settings put `Connection` among a plain request's first headers.
    """
    port, host = request.port, request.headers.get(b"host", b"")
    if not (host.endswith(b":%d" % port) or (port in (80, 443) and not re.search(rb":\d+$", host))):
        return True
    if b"upgrade" not in request.headers:
        for name, value in request.header_lines[:2]:
            if name == b"connection" and value.lower() in (b"close", b"upgrade"):
                return True
    return request.version == "1.0"


def _hops(request: HttpRequest) -> list[str]:
    """Returns the address that each proxy says it heard from. The nearest proxy comes last."""
    real = [*map(_without_port, _elements(request, b"x-real-ip"))]
    chain = _elements(request, b"x-forwarded-for") or [
        found[1] if (found := _FOR.search(e)) else "" for e in _elements(request, b"forwarded")
    ]
    named = [*map(_without_port, chain)] or real
    # If the headers disagree, the client has forged one of them, and we cannot tell which.
    return [] if real and real[-1] not in named else named


def _elements(request: HttpRequest, name: bytes) -> list[str]:
    if name not in request.headers:
        return []
    values = b",".join(value for each, value in request.header_lines if each == name)
    elements = values.decode("latin-1").rsplit(",", _HOPS_MAX)
    return [stripped for each in elements if (stripped := each.strip())]


def _without_port(hop: str) -> str:
    parts = _WITH_PORT.fullmatch(hop)
    return parts[1] or parts[2] or "" if parts else hop
