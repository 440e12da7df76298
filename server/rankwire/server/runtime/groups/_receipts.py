"""Receipts make sure that a repeated write is applied only once.

A receipt is a write's first answer, stored in the same commit as the write. It belongs to a caller
and a group, so a retry still finds it after the season has changed. A client names a write in one
of two ways, and a refused write does not use up its name:

- A `key` is any text. It is looked up in the store, so old receipts use no memory.
- `seq` numbers the writes of one client. A number above the highest so far is new, and needs no
  lookup. The client's `ack` says which answers it no longer needs.

Most answers are a few numbers stored under a hash, and identify nobody. If an answer is about
players, each of them gets an index row that points to the receipt, for export and erasure.

A player's receipts count against their `StorageQuota`. When it is used up, new writes are refused.
No receipt is dropped to make room, because a repeat of its write would then be applied again.
"""

import logging
import re
import struct
import zlib
from collections.abc import AsyncIterator, Iterable
from hashlib import blake2b
from typing import Any, cast

from msgspec import Raw, Struct, json, msgpack, structs

from rankwire.protocol import (
    Problem,
    RankwireError,
    Write,
    from_problem,
    named_in,
    quote,
    redacted,
    to_problem,
)

from ...store import StoreError
from ..basics import KIB, Address, Limits, split, too_long
from ..calls import Call, Caller
from ._actors import KeyCache
from ._group import Actor, Group, Host, Stage
from ._player_data import DataRef, ExportItem, PlayerData

log = logging.getLogger("rankwire")

WRITTEN_AT = struct.Struct(">q")  # every stored receipt starts with this
_QUOTED = re.compile(r"""(?<!\w)('(\\.|[^'\\])*('|\.\.\.)|"(\\.|[^"\\])*("|\.\.\.))""")
_ROW_BYTES = 48  # what a key and the store's own bookkeeping add to a value
_KEPT_GROUP_BYTES = 16 * KIB  # four times a group's size, because memory is scarcer than storage
_WINDOW_SLOTS = 8
_WINDOW_BYTES_MAX = 256 * KIB
_SWEEP_PAGE_ROWS = 512
_SWEEPS_PER_TTL = 12
_FIRST_SWEEP_MS = 60_000  # early, so that a server which restarts often still sweeps

About = tuple[str, ...]  # the players that an answer is about
Numbered = tuple[int, Any, bool, About]  # fingerprint, answer or problem, whether refused, players

_encode = msgpack.Encoder().encode
_encode_canonical = json.Encoder(order="deterministic").encode
_decode_keyed = msgpack.Decoder(tuple[bytes, Raw, About]).decode
_decode_window = msgpack.Decoder(tuple[int, dict[int, tuple[int, Raw, bool, About]]]).decode
_ERASED = Raw(_encode(Problem("erased", "its answer named a player now erased", False)))


class _Slot(Struct, gc=False):
    receipts: dict[int, Numbered]
    last_seq: int
    size_bytes: int


def receipts_space(partition: int) -> bytes:
    return b"receipts\0%d" % partition


def writer_of(caller: Caller, client: str) -> bytes:
    return b"writer\0" + _digest(f"{caller.identity}\0{client}".encode())


def write_once(group: Group, call: Call, seq_is_new: bool = False) -> Any:
    """Run a write's handler. If the write is a repeat, return its first answer instead."""
    request: Write[Any] = call.request
    if request.seq and not seq_is_new:
        return _write_numbered(group, call, request)
    if request.key is None:
        group.host.journal.check_writable()
        if group.host.storage_quota.debtors:
            group.host.storage_quota.check(call.caller.identity)
        return call.route.handle(group, call, request)
    if len(request.key) > group.host.limits.key_length:
        raise too_long("key", request.key, group.host.limits.key_length)
    if not request.key:
        raise RankwireError("bad_request", "key cannot be empty; leave it out, or make it unique")
    if group.keyed_receipts is None:
        group.keyed_receipts = KeyedReceipts(group, receipts_space(group.partition))
    return group.keyed_receipts.write(call)


def _write_numbered(group: Group, call: Call, request: Write[Any]) -> Any:
    session = call.session
    if session.fence:
        session.check_fence(request)
    if session.writer is None:
        raise RankwireError("bad_request", "`seq` needs a websocket whose hello named a `client`")
    window = group.need(call, ClientReceipts, session.writer)
    fingerprint = zlib.crc32(_as_sent(request))
    if request.seq <= window.mark:
        return window.replay(call, fingerprint)
    window.make_room(request.ack)
    try:
        answer = write_once(group, call, seq_is_new=True)
    except RankwireError as error:
        if not error.retry:
            window.note_refusal(call, fingerprint, error)
        raise
    if not group.host.journal.read_only:  # if it is, the answer came from the receipt of a `key`
        window.record(call, fingerprint, answer)
    return answer


class KeyedReceipts(KeyCache):
    def foresee(self, calls: Iterable[Call]) -> set[bytes]:
        writes = (call for call in calls if call.route.op.writes)
        return {call.receipt_key or self._key(call) for call in writes if call.request.key}

    def write(self, call: Call) -> Any:
        group, request, key = self.group, call.request, call.receipt_key or self._key(call)
        stored = self.get(call, key)
        fingerprint = _digest(_as_sent(request))
        if stored is not None and not _is_expired(stored, call.now_ms, group.host.limits):
            first, receipt, _ = _decode_keyed(stored[WRITTEN_AT.size :])
            if first != fingerprint:
                raise RankwireError(
                    "conflict",
                    f"the key {quote(request.key)} was used for a different request; "
                    "give each write a key of its own",
                )
            if receipt == _ERASED:
                raise from_problem(msgpack.decode(receipt, type=Problem))
            return msgpack.decode(receipt, type=call.route.op.answer)
        group.host.journal.check_writable()
        (quota := group.host.storage_quota).check(call.caller.identity)
        answer = call.route.handle(group, call, request)
        about = _about(call, answer) if call.route.op.names_players else call.about
        stored = WRITTEN_AT.pack(call.now_ms) + _encode((fingerprint, answer, about))
        self.set(key, stored)
        if not call.caller.trusted:
            quota.charge(call.caller.identity, len(stored) + _ROW_BYTES * (1 + 3 * len(about)))
        if about:
            _index_players(group.open_stage(), about, key, b"", call.now_ms)
        return answer

    def _key(self, call: Call) -> bytes:
        named = f"\0{call.caller.identity}\0{call.request.key}".encode()
        call.receipt_key = _digest(self.group.key + named)
        return call.receipt_key


class ClientReceipts(Actor):
    """Holds a client's highest `seq` in one group, and the answers that it may have missed.

    They are stored in a few slots. Each batch reuses a slot whose answers are all acknowledged, so
    a commit does not rewrite the hundreds of answers that may be in flight.
    """

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.space = receipts_space(group.partition)
        self.mark = 0
        self._stored_as = _digest(group.key + b"\0" + key)
        self._slots: dict[int, _Slot] = {}
        self._unsaved: dict[int, Numbered] = {}
        self._acked = 0
        self._size_bytes = 0
        self._written_at_ms = 0
        self._player: str | None = None  # the player whose quota pays for it
        self._paid_bytes = [0] * _WINDOW_SLOTS  # slots are overwritten, so only growth is charged

    async def load(self) -> None:
        keys = _slot_keys(self._stored_as)
        values = await self.group.host.reader.get(self.space, keys, self.group.partition)
        for number, stored in enumerate(values):
            if stored is not None:
                mark, receipts = _decode_window(stored[WRITTEN_AT.size :])
                self.mark = max(self.mark, mark)
                self._slots[number] = _Slot(receipts, max(receipts), len(stored))
                self._paid_bytes[number] = len(stored) + _ROW_BYTES
        self._size_bytes = sum(slot.size_bytes for slot in self._slots.values())

    @property
    def is_blank(self) -> bool:
        return not (self.mark or self._unsaved)

    def receipts(self) -> list[dict[int, Numbered]]:
        return [self._unsaved, *(slot.receipts for slot in self._slots.values())]

    def replay(self, call: Call, fingerprint: int) -> Any:
        seq = call.request.seq
        if not (found := [receipts[seq] for receipts in self.receipts() if seq in receipts]):
            raise RankwireError(
                "conflict",
                f"write {seq} comes after write {self.mark} of the same client, and was not "
                "applied now; it had been given up or already acknowledged",
            )
        first, answer, refused, _ = min(found, key=lambda receipt: receipt[2])  # prefer a success
        if first != fingerprint:
            raise RankwireError("conflict", f"write {seq} was a different request the first time")
        if isinstance(answer, Raw):
            answer = msgpack.decode(answer, type=Problem if refused else call.route.op.answer)
        if refused:
            raise from_problem(answer)
        return answer

    def make_room(self, ack: int) -> None:
        self._acked = ack
        if self._size_bytes > _WINDOW_BYTES_MAX and self._release() > _WINDOW_BYTES_MAX:
            raise RankwireError("overloaded", "too many answers are unacknowledged; raise `ack`")

    def record(self, call: Call, fingerprint: int, answer: Any) -> None:
        self.mark = call.request.seq
        about = _about(call, answer) if call.route.op.names_players else call.about
        self._unsaved[self.mark] = (fingerprint, answer, False, about)
        if self.stage is None or self.stage.sealed:
            self._written_at_ms = call.now_ms
            self._player = None if call.caller.trusted else call.caller.identity
            self.stage = self.group.open_stage()
            self.stage.on_seal.append(self._save)

    def note_refusal(self, call: Call, fingerprint: int, error: RankwireError) -> None:
        """Remember a refusal. It is stored with the next write; until then a restart forgets it.

        That write may come after an erasure, so text that the message quotes is removed.
        """
        if len(self._unsaved) < self.group.host.limits.in_flight:
            if self.is_blank and not call.caller.trusted:  # its group may have an invented name
                self.group.host.storage_quota.charge(call.caller.identity, _KEPT_GROUP_BYTES)
            problem = structs.replace(to_problem(error), message=_QUOTED.sub("...", error.message))
            self._unsaved[call.request.seq] = (fingerprint, problem, True, ())

    def _release(self) -> int:
        self._slots = {n: slot for n, slot in self._slots.items() if slot.last_seq > self._acked}
        self._size_bytes = sum([slot.size_bytes for slot in self._slots.values()])
        return self._size_bytes

    def _save(self, stage: Stage) -> None:
        self._release()
        slots, receipts, self._unsaved = self._slots, self._unsaved, {}
        number = 0
        while number in slots:
            number += 1
        if number == _WINDOW_SLOTS:  # no slot is free, so share the smallest
            number = min(slots, key=lambda number: slots[number].size_bytes)
            earlier = slots[number].receipts
            receipts = {seq: earlier[seq] for seq in earlier if seq > self._acked} | receipts
        stored = WRITTEN_AT.pack(self._written_at_ms) + _encode((self.mark, receipts))
        slots[number] = _Slot(receipts, max(receipts), len(stored))
        self._size_bytes += len(stored)
        stage.put(self.space, self._stored_as + bytes([number]), stored)
        if self._player and (growth := len(stored) + _ROW_BYTES - self._paid_bytes[number]) > 0:
            self._paid_bytes[number] += growth
            self.group.host.storage_quota.charge(self._player, growth)
        if about := {player for receipt in receipts.values() for player in receipt[3]}:
            _index_players(stage, about, self._stored_as, self.key, self._written_at_ms)


def _slot_keys(window: bytes) -> list[bytes]:
    return [window + bytes([number]) for number in range(_WINDOW_SLOTS)]


def _about_key(tenant: str, player: str, receipt: bytes) -> bytes:
    return f"about\0{tenant}\0{player}\0".encode() + receipt


def _about(call: Call, answer: Any) -> About:
    return tuple({*call.about, *named_in(answer)})


def _index_players(
    stage: Stage, about: Iterable[str], name: bytes, writer: bytes, at_ms: int
) -> None:
    """Stage a row for each player that points to the receipt. These rows expire like receipts."""
    group, space = stage.group, receipts_space(stage.group.partition)
    row = WRITTEN_AT.pack(at_ms) + _encode((group.key, writer))
    for player in about:
        stage.put(space, _about_key(group.tenant, player, name), row)


def _is_expired(stored: bytes, now_ms: int, limits: Limits) -> bool:
    written_at_ms: int = WRITTEN_AT.unpack_from(stored)[0]
    return now_ms - written_at_ms > limits.receipt_ttl.ms


def _as_sent(request: Write[Any]) -> bytes:
    """Encode the request without the fields that a retry may change."""
    envelope = request.id, request.key, request.seq, request.ack
    request.id, request.key, request.seq, request.ack = None, None, 0, 0  # cheaper than a copy
    try:
        return _encode_canonical(request)
    except (TypeError, ValueError, RecursionError):
        return b""  # it is not JSON, so its handler will refuse it
    finally:
        request.id, request.key, request.seq, request.ack = envelope


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


async def expire_receipts(host: Host) -> None:
    clock = host.clock
    period_ms = max(1000, host.limits.receipt_ttl.ms // _SWEEPS_PER_TTL)
    due_ms = clock.now_ms() + min(period_ms, _FIRST_SWEEP_MS)
    while True:
        await clock.sleep_until(due_ms)
        due_ms = clock.now_ms() + period_ms
        try:
            for partition in sorted(host.dispatcher.node.partitions):
                await _sweep(host, partition)
        except StoreError as error:
            log.warning("old receipts stay until the next sweep: %s", error)


async def _sweep(host: Host, partition: int) -> None:
    journal, limits, space = host.journal, host.limits, receipts_space(partition)
    pacer, reader = host.traffic.pacer(), await host.reader.of_checkpoint(space, is_new=False)
    async for page in reader.pages(space, page_rows=_SWEEP_PAGE_ROWS):
        now_ms = host.clock.now_ms()
        if keys := [key for key, stored in page.items() if _is_expired(stored, now_ms, limits)]:
            # A newer write may have reused a key since the checkpoint, so read the keys again.
            epoch = journal.tail.epochs.get(partition)
            current = await host.reader.get(space, keys, partition)
            is_held = partition in host.dispatcher.node.partitions
            if journal.read_only or not is_held or epoch != journal.tail.epochs[partition]:
                return
            changes = journal.effects(partition).spaces.setdefault(space, {})
            for key, stored in zip(keys, current, strict=True):
                if stored is not None and _is_expired(stored, now_ms, limits):
                    changes[key] = None
        await pacer.rest()


class ReceiptPlayerData(PlayerData):
    """Handles receipts. They are not in the player index, so each `DataRef` names a partition."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def partition(self, ref: DataRef) -> int:
        return int(ref.name)

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        async for row, _, keys, _, writer in self._find(ref, start):
            yield row
            values = await self._host.reader.get(receipts_space(self.partition(ref)), keys)
            for stored in filter(None, values):
                for answer in _answers_about(ref.player, stored[WRITTEN_AT.size :], bool(writer)):
                    own = redacted(msgpack.decode(answer), lambda other: other != ref.player)
                    yield "receipts", {"at": WRITTEN_AT.unpack_from(stored)[0], "answer": own}

    async def erase(self, ref: DataRef) -> None:
        """Blank the answers. A repeat of such a write gets `erased`, and still changes nothing."""
        host, player, failures = self._host, ref.player, self._host.journal.failures
        partition, is_staged = self.partition(ref), False
        space = receipts_space(partition)
        async for row, name, keys, address, writer in self._find(ref):
            values = await host.reader.get(space, keys, partition)
            host.journal.check_writable()
            changes = host.journal.effects(partition).spaces.setdefault(space, {})
            changes[row] = None
            for key, stored in zip(keys, values, strict=True):
                if stored is not None:
                    changes[key] = _without(player, stored, bool(writer))
            if (group := host.groups.get(cast(Address, tuple(split(address))))) is not None:
                if isinstance(window := group.actors.get(writer), ClientReceipts):
                    for receipts in window.receipts():
                        _blank(player, receipts)
                elif not writer and group.keyed_receipts is not None:
                    group.keyed_receipts.note_edit(b"", name, b"", changes.get(name))
            is_staged = True
        if is_staged:
            await host.journal.flush()
            if host.journal.failures != failures:
                raise StoreError("a commit has failed")

    async def _find(
        self, ref: DataRef, start: bytes = b""
    ) -> AsyncIterator[tuple[bytes, bytes, list[bytes], bytes, bytes]]:
        """Yield each index key, with the receipt's name, keys, group and writer (if numbered)."""
        space = receipts_space(self.partition(ref))
        prefix = _about_key(ref.tenant, ref.player, b"")
        async for page in self._host.reader.pages(space, max(prefix, start), prefix[:-1] + b"\1"):
            for key, stored in page.items():
                address, writer = msgpack.decode(stored[WRITTEN_AT.size :])
                name = key.removeprefix(prefix)
                yield key, name, _slot_keys(name) if writer else [name], address, writer


def _answers_about(player: str, stored: bytes, is_window: bool) -> list[Raw]:
    if not is_window:
        _, answer, about = _decode_keyed(stored)
        return [answer] if player in about else []
    return [answer for _, answer, _, about in _decode_window(stored)[1].values() if player in about]


def _without(player: str, stored: bytes, is_window: bool) -> bytes:
    written_at, body = stored[: WRITTEN_AT.size], stored[WRITTEN_AT.size :]
    if is_window:
        mark, receipts = _decode_window(body)
        _blank(player, receipts)
        return written_at + _encode((mark, receipts))
    fingerprint, _, about = _decode_keyed(body)  # a newer write may have reused an expired key
    return written_at + _encode((fingerprint, _ERASED, ())) if player in about else stored


def _blank(player: str, receipts: dict[int, Numbered]) -> None:
    for seq, (fingerprint, _, _, about) in receipts.items():
        if player in about:
            receipts[seq] = fingerprint, _ERASED, True, ()
