"""Finds the primaries of a deployment: one server, those that Sentinel watches, or a cluster."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import unquote

from redis.asyncio.connection import Connection
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from .._connections import Address, DatabaseUrl, Pool, Unreachable, address_of
from .._contract import PARTITIONS, NotWritten
from ._driver import ask, command

_TLS_OPTIONS = {
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_cert_reqs",
    "ssl_check_hostname",
}
_STRIDE = 27  # neighbouring partitions get distant slots, so a node's partitions use all servers


class Replicas(NamedTuple):
    """What Sentinel or the cluster believes about the replicas of one primary."""

    up: Sequence[Address] = ()
    down: Sequence[Address] = ()  # as announced, to match the primary's `INFO`


class Topology(NamedTuple):
    primaries: Sequence[Address]  # by shard
    replicas: Mapping[Address, Replicas] = {}  # by primary
    guides: Sequence[Address] = ()  # more servers that know the topology


class Deployment:
    """One primary at a fixed address. The subclasses ask *guides* where the primaries are."""

    example = "redis://:password@host:6379/0"
    has_guides = False
    prefixes: Sequence[bytes] = (b"rankwire:",)  # of each shard's keys
    _default_port = 6379
    _path = "(?P<db>[0-9]*)"
    _options = frozenset({"db", "username", "password"})

    def __init__(self, text: str) -> None:
        self.url = url = DatabaseUrl(text, self.example)
        is_tls = url.scheme.partition("+")[0] in ("rediss", "valkeys")
        url.check_options(self._options | _TLS_OPTIONS if is_tls else self._options)
        self.addresses = url.addresses(self._default_port)
        path = re.fullmatch(self._path, url.path)
        if path is None or (len(self.addresses) > 1 and not self.has_guides):
            raise url.malformed()
        self._tls: dict[str, Any] = {k: v for k, v in url.options.items() if k in _TLS_OPTIONS}
        if is_tls:  # redis-py's own default differs between its versions
            asked = url.options.get("ssl_check_hostname", "").lower()
            is_off = asked in ("0", "f", "false", "n", "no")
            self._tls["ssl_check_hostname"] = (
                not is_off and url.options.get("ssl_cert_reqs") != "none"
            )
        try:
            db = int(url.options.get("db") or path.groupdict().get("db") or 0)
            pairs = [each.split("/") for each in url.options.get("remap", "").split(",") if each]
            self._remapped = {address_of(a, 6379): address_of(b, 6379) for a, b in pairs}
        except ValueError:
            raise url.malformed() from None
        self.user = url.user or url.options.get("username")
        password = url.password or url.options.get("password")
        self.options = {**self._tls, "db": db, "username": self.user, "password": password}

    @property
    def guide_options(self) -> Mapping[str, Any]:
        return self.options

    async def locate(self, guide: Address, pool: Pool[Connection]) -> Topology:
        """Raises `Unreachable` if another guide, or a later try, may know better."""
        return Topology(self.addresses)

    def may_promote(self, info: Mapping[str, str]) -> bool:
        """Says from a replica's `INFO` whether it could be promoted while it copies the data."""
        return False

    def _reachable(self, host: str, port: int | str) -> Address:
        return self._remapped.get(announced := (host, int(port)), announced)


class Sentinels(Deployment):
    example = "redis+sentinel://:password@sentinel1:26379,sentinel2:26379/mymaster/0"
    has_guides = True
    _default_port = 26379
    _path = "[^/]+(?:/(?P<db>[0-9]*))?"
    _options = Deployment._options | {"sentinel_username", "sentinel_password", "remap"}

    @property
    def guide_options(self) -> Mapping[str, Any]:
        given = self.url.options
        return self._tls | {key: given.get(f"sentinel_{key}") for key in ("username", "password")}

    async def locate(self, guide: Address, pool: Pool[Connection]) -> Topology:
        name = unquote(self.url.path.partition("/")[0])
        if (found := await command(pool, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)) is None:
            raise NotWritten(f"{self.url}: Sentinel watches no {name!r}; correct the URL's path")
        primary = self._reachable(found[0].decode(), found[1])
        # A sentinel that is cut off takes all replicas for dead, while the others promote one.
        has_quorum = await ask(pool, "SENTINEL", "CKQUORUM", name) is not None
        up, down = [], []
        for fields in await command(pool, "SENTINEL", "REPLICAS", name):
            replica = dict(zip(fields[::2], fields[1::2], strict=True))
            announced = replica[b"ip"].decode(), int(replica[b"port"])
            address = self._reachable(*announced)
            if address == primary:  # the former primary is not listed as a replica yet
                raise Unreachable(f"{self.url} is in the middle of a failover; try again")
            if has_quorum and b"s_down" in replica[b"flags"]:
                down.append(announced)
            else:
                up.append(address)
        return Topology([primary], {primary: Replicas(up, down)})

    def may_promote(self, info: Mapping[str, str]) -> bool:
        return info.get("slave_priority") != "0"


class Cluster(Deployment):
    """Each hash tag is a shard of the store, and each server holds several of them."""

    example = "redis+cluster://:password@host1:6379,host2:6379"
    has_guides = True
    _path = "0?"
    _options = frozenset({"username", "password", "remap"})

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.prefixes = _tagged_prefixes()
        self._slots = [key_slot(prefix) for prefix in self.prefixes]

    async def locate(self, guide: Address, pool: Pool[Connection]) -> Topology:
        by_shard: dict[int, Address] = {}
        addresses, followed, down = {}, {}, defaultdict[str, list[Address]](list)
        for line in (await command(pool, "CLUSTER", "NODES")).decode().splitlines():
            node, endpoint, flags, primary, _, _, _, _, *slots = line.split()
            place, _, names = endpoint.partition(",")
            ip, _, port = place.partition("@")[0].rpartition(":")
            address = self._reachable(names.partition(",")[0] or ip or guide[0], port)
            if {"fail", "noaddr", "handshake"} & {*flags.split(",")}:
                down[primary].append((ip, int(port)))
            else:
                followed[address] = primary
            if slots:  # a primary that has failed may still take writes, and needs its replicas
                addresses[node] = address
            for first, _, last in (each.partition("-") for each in slots if each[0] != "["):
                held = range(int(first), int(last or first) + 1)
                by_shard |= {s: address for s, slot in enumerate(self._slots) if slot in held}
        if len(by_shard) < len(self._slots):
            raise Unreachable(f"{self.url} has slots that no server holds; {CLUSTER_REMEDY}")
        replicas = {
            address: Replicas([each for each in followed if followed[each] == node], down[node])
            for node, address in addresses.items()
        }
        return Topology([by_shard[s] for s in sorted(by_shard)], replicas, [*followed])

    def may_promote(self, info: Mapping[str, str]) -> bool:
        """One that has never had its primary's data says -1, or in Redis 6 the time since 1970."""
        return 0 <= int(info.get("master_link_down_since_seconds", 0)) < 10**9


CLUSTER_REMEDY = "see `redis-cli --cluster check`"


def deployment_at(url: str) -> Deployment:
    kind = url.partition("://")[0].partition("+")[2]
    return {"": Deployment, "sentinel": Sentinels, "cluster": Cluster}[kind](url)


@cache
def _tagged_prefixes() -> list[bytes]:
    """Takes the first tag in each of 64 equal ranges of slots, so equal ranges get equal shares.

    Stored data depends on this result.
    """
    by_range: dict[int, bytes] = {}
    prefixes = (b"rankwire:{%d}:" % tag for tag in count())
    while len(by_range) < PARTITIONS:
        slot = key_slot(prefix := next(prefixes))
        by_range.setdefault(slot * PARTITIONS // REDIS_CLUSTER_HASH_SLOTS, prefix)
    return [by_range[shard * _STRIDE % PARTITIONS] for shard in range(PARTITIONS)]
