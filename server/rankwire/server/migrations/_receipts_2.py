"""Moves the receipts of keyed writes from format 1, which had a row for each, to their logs.

There can be millions, so they move in many commits. Each commit deletes the rows that it has moved,
so the next start continues where a kill has left off.
"""

from msgspec import msgpack

from ..runtime import (
    ALL_PARTITIONS,
    WRITTEN_AT,
    Host,
    decode_keyed,
    receipts_space,
    written_at_ms,
)

_DIGEST_BYTES = 16  # no other key in the space has this length
_ROWS_A_COMMIT = 1024


async def move_keyed_receipts(host: Host) -> None:
    for partition in sorted(ALL_PARTITIONS):
        await _move_those_about_players(host, partition)
        await _move_the_rest(host, partition)
        host.receipt_logs.forget([partition])


async def _move_those_about_players(host: Host, partition: int) -> None:
    """Only the rows that point to such a receipt know its group, which the new ones need."""
    space = receipts_space(partition)
    reader = await host.reader.of_checkpoint(space, is_new=True)
    async for page in reader.pages(space, b"about\0", b"about\1", _ROWS_A_COMMIT):
        groups, pointers = {}, []
        for key, stored in page.items():
            group, writer = msgpack.decode(stored[WRITTEN_AT.size :])
            if not writer and len(digest := key.split(b"\0", 3)[3]) == _DIGEST_BYTES:
                groups[digest] = group
                pointers.append(key)
        found = zip(groups, await host.reader.get(space, list(groups)), strict=True)
        receipts = {digest: stored for digest, stored in found if stored is not None}
        await _move(host, partition, receipts, groups, pointers)


async def _move_the_rest(host: Host, partition: int) -> None:
    space = receipts_space(partition)
    reader = await host.reader.of_checkpoint(space, is_new=True)
    async for page in reader.pages(space, page_rows=_ROWS_A_COMMIT):
        receipts = {key: stored for key, stored in page.items() if len(key) == _DIGEST_BYTES}
        await _move(host, partition, receipts, {}, [])


async def _move(
    host: Host,
    partition: int,
    receipts: dict[bytes, bytes],
    groups: dict[bytes, bytes],
    pointers: list[bytes],
) -> None:
    if not receipts and not pointers:
        return
    log = host.receipt_logs.of(partition)
    await log.open()
    host.journal.check_writable()
    since_ms = host.clock.now_ms() - host.limits.receipt_ttl.ms
    for digest, stored in receipts.items():
        if written_at_ms(stored) < since_ms:
            continue  # the rows that pointed to it may be gone, so no erasure could find it
        about = decode_keyed(stored[WRITTEN_AT.size :])[2] if digest in groups else ()
        log.append(digest, stored, written_at_ms(stored), groups.get(digest, b""), about)
    changes = host.journal.effects(partition).spaces.setdefault(receipts_space(partition), {})
    changes |= dict.fromkeys([*receipts, *pointers])
    await host.journal.flush()
    await log.index.start_upkeep()
    host.journal.check_writable()  # the upkeep only logs a failed commit
