"""Reads the settings of one Redis server, and rewrites its log."""

import asyncio

from redis.asyncio.connection import Connection

from .._connections import Pool
from .._contract import UnsafeSetting
from ._driver import ask

_FIRST_LOG_POLL_S = 0.05
_REWRITE_POLL_S, _REWRITE_POLLS = 0.1, 600

# Each row has a setting, the start of its unsafe values, their risk, and a safe value.
_UNSAFE: list[tuple[str, str | tuple[str, ...], str, str]] = [
    ("appendonly", "no", "a crash loses all writes since its last snapshot", "yes"),
    ("appendfsync", ("everysec", "no"), "a power cut can lose acknowledged writes", "always"),
    ("no-appendfsync-on-rewrite", "yes", "a power cut during a rewrite can lose writes", "no"),
    ("maxmemory-policy", "allkeys", "it deletes boards when memory runs short", "noeviction"),
]


async def read_info(pool: Pool[Connection]) -> dict[str, str]:
    lines = (await ask(pool, "INFO") or b"").decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def _writes_first_log(info: dict[str, str]) -> bool:
    """After `CONFIG SET appendonly yes`, a crash still loses writes until that log is complete."""
    is_writing = "1" in (info.get("aof_rewrite_in_progress"), info.get("aof_rewrite_scheduled"))
    return is_writing and info.get("aof_base_size") == "0"


async def find_unsafe_settings(
    pool: Pool[Connection], user: str, server: str
) -> list[UnsafeSetting]:
    while _writes_first_log(info := await read_info(pool)):
        await asyncio.sleep(_FIRST_LOG_POLL_S)
    shown = {
        "appendonly": {"0": "no", "1": "yes"}.get(info.get("aof_enabled", "")),
        "maxmemory-policy": info.get("maxmemory_policy"),
    }
    saving = [] if info.get("config_file") == "" else ["CONFIG REWRITE"]
    has_config = await ask(pool, "COMMAND", "INFO", "CONFIG") != [None]
    unsafe, unknown = [], []
    for name, weak, risk, sound in _UNSAFE:
        reply = await ask(pool, "CONFIG", "GET", name)
        if (value := reply[1].decode() if reply else shown.get(name)) is None:
            unknown.append(name)
        elif value.startswith(weak):
            said = f"{server} runs with {name} {value}, so {risk}"
            if not (saving and has_config):
                said += f". From now on, start it with --{name} {sound}"
            commands = [f"CONFIG SET {name} {sound}", *saving] if has_config else []
            unsafe.append(UnsafeSetting(said, commands))
    if unknown:
        said = (
            f"{server} does not say what it has for {' or '.join(unknown)}, so it may lose writes"
        )
        commands = [f"ACL SETUSER {user} +config|get", *saving] if has_config else []
        unsafe.append(UnsafeSetting(said, commands))
    if not info:
        said = f"{server} does not allow INFO, so writes cannot wait for its replicas"
        unsafe.append(UnsafeSetting(said, [f"ACL SETUSER {user} +info"]))
    return unsafe


async def rewrite_log(pool: Pool[Connection]) -> bool:
    """Starts a rewrite of the append-only file. Returns False if another is taking too long."""
    for _ in range(_REWRITE_POLLS):
        info = await read_info(pool)
        if info.get("aof_enabled") != "1":
            return True
        if info.get("aof_rewrite_in_progress") != "1":  # a running one may copy deleted values
            await ask(pool, "BGREWRITEAOF")
            return True
        await asyncio.sleep(_REWRITE_POLL_S)
    return False
