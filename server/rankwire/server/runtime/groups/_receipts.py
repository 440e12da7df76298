"""Receipts make sure that a repeated write is applied only once.

A receipt is a write's first answer, stored in the same commit as the write. It belongs to a caller
and a group, so a retry still finds it after the season has changed. A client names a write in one
of two ways, and a refused write does not use up its name:

- A `key` is any text. Its receipt goes to the partition's `ReceiptLog`, under a digest.
- `seq` numbers the writes of one client. A number above the highest so far is new, and needs no
  lookup. The client's `ack` says which answers it no longer needs.

A key counts as new again when its receipt has expired. So a write that may be repeated after any
delay says when it was first sent. It is refused if receipts from that time have been dropped.

Most answers are a few numbers stored under a hash, and identify nobody. If an answer is about
players, each of them gets an index row that points to the receipt, for export and erasure.

A player's receipts count against their `StorageQuota`. When it is used up, new writes are refused.
No receipt is dropped to make room, because a repeat of its write would then be applied again.
"""

import re
from collections.abc import Iterable
from functools import partial
from hashlib import blake2b
from itertools import islice
from typing import Any
from zlib import crc32

from msgspec import Raw, Struct, json, msgpack
from msgspec.structs import replace

from rankwire.protocol import (
    Problem,
    RankwireError,
    Write,
    from_problem,
    named_in,
    quote,
    to_problem,
)

from ..basics import KIB, Row, too_long
from ..calls import Call, Caller
from ._actors import Cell, KeyCache
from ._group import Actor, Group, NotReady, Stage
from ._receipt_log import WRITTEN_AT, about_key, encode_row, receipts_space, written_at_ms

_QUOTED = re.compile(r"""(?<!\w)('(\\.|[^'\\])*('|\.\.\.)|"(\\.|[^"\\])*("|\.\.\.))""")
_ROW_BYTES = 48  # what a key and the store's own bookkeeping add to a value
_KEPT_GROUP_BYTES = 16 * KIB  # four times a group's size, because memory is scarcer than storage
_WINDOW_SLOTS = 8
_SLOT_SUFFIXES = [bytes([number]) for number in range(_WINDOW_SLOTS)]
_WINDOW_BYTES_MAX = 256 * KIB
_CALLS_FORESEEN = 256
_SKEW_MS = 300_000  # `sent_at` is an estimate, and may come from the clock of another node
_EXPIRED = (
    "this write was first sent so long ago that its receipt may be gone, so it was not applied "
    "now; it may have been applied then. To keep receipts for longer, raise limits.receipt_ttl"
)
_NO_CLIENT = "`seq` needs a websocket whose hello named a `client`"

About = tuple[str, ...]  # the players that an answer is about
Numbered = tuple[int, Any, bool, About]  # fingerprint, answer or problem, whether refused, players

_encode = msgpack.Encoder().encode
_new_hasher = blake2b(digest_size=16).copy  # quicker than setting up a new one
_encode_canonical = json.Encoder(order="deterministic").encode
decode_keyed = msgpack.Decoder(tuple[bytes, Raw, About]).decode
decode_window = msgpack.Decoder(tuple[int, dict[int, tuple[int, Raw, bool, About]]]).decode
ERASED = Raw(_encode(Problem("erased", "its answer named a player now erased", False)))


class _Slot(Struct, gc=False):
    receipts: dict[int, Numbered]
    last_seq: int
    size_bytes: int


def writer_of(caller: Caller, client: str) -> bytes:
    return b"writer\0" + _digest(f"{caller.identity}\0{client}".encode())


def write_once(group: Group, call: Call, seq_is_new: bool = False) -> Any:
    """Run a write's handler. If the write is a repeat, return its first answer instead."""
    request: Write[Any] = call.request
    if request.seq and not seq_is_new:
        session = call.session
        if session.fence:
            session.check_fence(request)
        if session.writer is None:
            raise RankwireError("bad_request", _NO_CLIENT)
        return group.need(call, ClientReceipts, session.writer).write(call, request)
    if request.key is None:
        if request.sent_at is not None:
            raise RankwireError("bad_request", "`sent_at` needs a `key`; give the write one")
        host = group.host
        host.journal.check_writable()
        if host.storage_quota.debtors:
            host.storage_quota.check(call.caller.identity)
        return call.route.handle(group, call, request)
    if len(request.key) > group.host.limits.key_length:
        raise too_long("key", request.key, group.host.limits.key_length)
    if not request.key:
        raise RankwireError("bad_request", "key cannot be empty; leave it out, or make it unique")
    if group.keyed_receipts is None:
        group.keyed_receipts = KeyedReceipts(group, b"keyed receipts")
    return group.keyed_receipts.write(call)


class KeyedReceipts(KeyCache):
    """Runs a group's keyed writes. It caches the rows that the log needs to find their receipts.

    Those rows do not change, except by an erasure. So the cache cannot hide a newer receipt.
    """

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self._log = group.host.receipt_logs.of(group.partition)

    async def load(self) -> None:
        await self._log.open()

    async def read(self, keys: list[bytes]) -> list[bytes | None]:
        rows = [Cell.row_of(key) for key in keys]
        return await self.group.host.reader.get_each(rows, self.group.partition)

    def foresee(self, calls: Iterable[Call]) -> set[bytes]:
        keys = set()

        def note(row: Row) -> bytes | None:
            keys.add(key := Cell.key_of(*row))
            return self._found.get(key)

        for call in islice(calls, _CALLS_FORESEEN):
            if call.route.op.writes and call.request.key:
                self._log.find(self._digest_of(call), note)
        return keys

    def write(self, call: Call) -> Any:
        group, request, log = self.group, call.request, self._log
        if not log.is_open:
            raise NotReady(self)
        digest, fingerprint = self._digest_of(call), _digest(_as_sent(request))
        stored = log.find(digest, partial(self._row, call)) if log.may_hold(digest) else None
        ttl_ms, sent_at = group.host.limits.receipt_ttl.ms, request.sent_at
        if stored and (sent_at is not None or call.now_ms - written_at_ms(stored) <= ttl_ms):
            return _first_answer(call, stored, fingerprint)
        if sent_at is not None and log.may_have_dropped(sent_at - min(ttl_ms // 10, _SKEW_MS)):
            raise RankwireError("expired", _EXPIRED, unsure=True)
        log.check_room()
        if (quota := group.host.storage_quota).debtors:
            quota.check(call.caller.identity)
        answer = call.route.handle(group, call, request)
        about = _about(call, answer) if call.route.op.names_players else call.about
        stored = encode_row(call.now_ms, (fingerprint, answer, about))
        group.open_stage()  # it holds the answer, even if the handler has staged nothing
        log.append(digest, stored, call.now_ms, group.key, about)
        if not call.caller.trusted:
            quota.charge(call.caller.identity, len(stored) + _ROW_BYTES * (1 + 3 * len(about)))
        return answer

    def _digest_of(self, call: Call) -> bytes:
        return _digest(self.group.key + f"\0{call.caller.identity}\0{call.request.key}".encode())

    def _row(self, call: Call, row: Row) -> bytes | None:
        return self.get(call, Cell.key_of(*row))

    async def _run(self) -> None:
        await super()._run()
        if not self.group.lanes:  # the rows are large, and the next lookup will need other ones
            self._found.clear()
            self._missed.clear()


def _first_answer(call: Call, stored: bytes, fingerprint: bytes) -> Any:
    first, answer, _ = decode_keyed(stored[WRITTEN_AT.size :])
    if first != fingerprint:
        raise RankwireError(
            "conflict",
            f"the key {quote(call.request.key)} was used for a different request; "
            "give each write a key of its own",
        )
    if answer == ERASED:
        raise from_problem(msgpack.decode(answer, type=Problem))
    return msgpack.decode(answer, type=call.route.op.answer)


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
        self._names_players = False  # true if any receipt may be about players
        self._acked = 0
        self._size_bytes = 0
        self._written_at_ms = 0
        self._player: str | None = None  # the player whose quota pays for it
        self._paid_bytes = [0] * _WINDOW_SLOTS  # slots are overwritten, so only growth is charged

    async def load(self) -> None:
        keys = slot_keys(self._stored_as)
        values = await self.group.host.reader.get(self.space, keys, self.group.partition)
        for number, stored in enumerate(values):
            if stored is not None:
                mark, receipts = decode_window(stored[WRITTEN_AT.size :])
                self.mark = max(self.mark, mark)
                self._slots[number] = _Slot(receipts, max(receipts), len(stored))
                self._paid_bytes[number] = len(stored) + _ROW_BYTES
                self._names_players |= any(about for *_, about in receipts.values())
        self._size_bytes = sum(slot.size_bytes for slot in self._slots.values())

    @property
    def is_blank(self) -> bool:
        return not (self.mark or self._unsaved)

    def receipts(self) -> list[dict[int, Numbered]]:
        return [self._unsaved, *(slot.receipts for slot in self._slots.values())]

    def write(self, call: Call, request: Write[Any]) -> Any:
        group, seq, fingerprint = self.group, request.seq, crc32(_as_sent(request))
        if seq <= self.mark:
            return self._replay(call, fingerprint)
        self._acked = request.ack
        if self._size_bytes > _WINDOW_BYTES_MAX and self._release() > _WINDOW_BYTES_MAX:
            raise RankwireError("overloaded", "too many answers are unacknowledged; raise `ack`")
        try:
            answer = write_once(group, call, True)
        except RankwireError as error:
            if not error.retry:
                self._note_refusal(call, fingerprint, error)
            raise
        if (stage := self.stage) is None or stage.sealed:
            if group.host.journal.read_only:  # the answer came from the receipt of a `key`
                return answer
            self._written_at_ms = call.now_ms
            self._player = None if call.caller.trusted else call.caller.identity
            self.stage = group.open_stage()
            self.stage.on_seal.append(self._save)
        if about := _about(call, answer) if call.route.op.names_players else call.about:
            self._names_players = True
        self.mark = seq
        self._unsaved[seq] = fingerprint, answer, False, about
        return answer

    def _replay(self, call: Call, fingerprint: int) -> Any:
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

    def _note_refusal(self, call: Call, fingerprint: int, error: RankwireError) -> None:
        """Remember a refusal. It is stored with the next write; until then a restart forgets it.

        That write may come after an erasure, so text that the message quotes is removed.
        """
        if len(self._unsaved) < self.group.host.limits.in_flight:
            if self.is_blank and not call.caller.trusted:  # its group may have an invented name
                self.group.host.storage_quota.charge(call.caller.identity, _KEPT_GROUP_BYTES)
            problem = replace(to_problem(error), message=_QUOTED.sub("...", error.message))
            self._unsaved[call.request.seq] = (fingerprint, problem, True, ())

    def _release(self) -> int:
        """Free the slots whose answers are all acknowledged. Returns the size of the others."""
        slots = self._slots
        for number in [*slots]:
            if slots[number].last_seq <= self._acked:
                self._size_bytes -= slots.pop(number).size_bytes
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
            self._size_bytes -= slots[number].size_bytes
        stored = encode_row(self._written_at_ms, (self.mark, receipts))
        size_bytes = len(stored)
        slots[number] = _Slot(receipts, max(receipts), size_bytes)
        self._size_bytes += size_bytes
        stage.put(self.space, self._stored_as + _SLOT_SUFFIXES[number], stored)
        if self._player and (growth := size_bytes + _ROW_BYTES - self._paid_bytes[number]) > 0:
            self._paid_bytes[number] += growth
            self.group.host.storage_quota.charge(self._player, growth)
        if self._names_players:
            self._point_from_players(stage, receipts.values())

    def _point_from_players(self, stage: Stage, receipts: Iterable[Numbered]) -> None:
        row = encode_row(self._written_at_ms, (self.group.key, self.key))
        for player in {player for *_, about in receipts for player in about}:
            stage.put(self.space, about_key(self.group.tenant, player, self._stored_as), row)


def slot_keys(window: bytes) -> list[bytes]:
    return [window + suffix for suffix in _SLOT_SUFFIXES]


def _about(call: Call, answer: Any) -> About:
    return tuple({*call.about, *named_in(answer)})


def _as_sent(request: Write[Any]) -> bytes:
    """Encode the request without the fields that a retry may change."""
    try:
        return _encode_canonical(
            replace(request, id=None, key=None, seq=0, ack=0, made_at=None, sent_at=None)
        )
    except (TypeError, ValueError, RecursionError):
        return b""  # it is not JSON, so its handler will refuse it


def _digest(data: bytes) -> bytes:
    hasher = _new_hasher()
    hasher.update(data)
    return hasher.digest()
