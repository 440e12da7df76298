"""The actor of one season and scope of a board."""

from collections.abc import AsyncIterator, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from rankwire.protocol._boards import Operator, Submitted

from ..runtime import Call, split
from ._hooks import Submission, run_validate
from ._packing import pack, repack, unpack
from ._ranked import Ranked
from ._ranking import Ranking
from ._rules import Record, beats, combine
from ._spaces import REF_SLOTS, StoredRef, ref_key, refs_space, seats_space, trace_row

if TYPE_CHECKING:
    from ._board import Board
    from ._seating import Bucket

_ADDING = ("increment", "decrement")
_ARRIVALS_RESERVED = 4096  # so that few writes need to store the counter


class Plan(msgspec.Struct, gc=False):
    """A write to one list, worked out and not yet made."""

    player: bytes
    old: bytes | None  # packed
    new: bytes
    moves: bool
    previous: Record | None
    record: Record
    sent: Record | None  # if it goes into the player's trail of refs
    bucket: "Bucket | None" = None


class ListActor(Ranked):
    """Writing has two steps, so that a request can check all its lists before it changes one."""

    def __init__(self, board: "Board", key: bytes) -> None:
        super().__init__(board.group, key, board.settings)
        self.board = board
        self.season, self.scope = split(key)[-2:]
        self.exists = False
        self.banned_from = board.rules_of
        self.arrivals = self.arrivals_reserved = 0

    async def pages(self) -> AsyncIterator[dict[bytes, bytes]]:
        if self.season and self.board.policy.season.delete_after is not None:
            await self.group.settled()  # its deletion may be staged
        async for page in super().pages():
            if (reserved := page.pop(b"", None)) is not None:
                self.exists = True
                self.arrivals = self.arrivals_reserved = int.from_bytes(reserved)
            yield page

    def plan(self, call: Call, operator: Operator, sent: Record, overrules: bool = False) -> Plan:
        """Work out a write, or refuse it. Changes nothing.

        One that `overrules` is not the player's: no ban or hook stops it, and it is no attempt.
        """
        policy, rules = self.board.policy, self.board.settings
        player = sent.player.encode()
        if not (rulings := self.group.rulings).is_empty:
            if not overrules:
                rulings.admit(player, None, self.banned_from)
            if (name := rulings.names.get(player)) is not None:
                sent = replace(sent, name=name)
        old = self.ranking.packed.get(player)
        previous = None if old is None else unpack(old)
        record = combine(rules, operator, previous, sent)
        # Bounds that are meant for a season would soon stop the all-time list, and so every write.
        if policy.bounded and operator in _ADDING and (self.season or not rules.all_time):
            policy.check_bounds(record.score)
        if overrules:
            record = replace(record, submits=0 if previous is None else previous.submits)
        elif policy.validate is not None:
            run_validate(policy.validate, self._submission(call, sent), previous)
        moves = True
        if previous is not None:
            moves = previous.score != record.score or previous.subscore != record.subscore
        if old is None or moves:
            hook_key = b"" if policy.sort_key is None else policy.sort_key(record)
            new = pack(rules, record, self.arrivals, hook_key)
        else:
            new = repack(old, record)
        is_trailed = (sent.ref is not None or rules.keep_submissions) and not overrules
        return Plan(player, old, new, moves, previous, record, sent if is_trailed else None)

    def apply(self, call: Call, plan: Plan, improved: bool | None = None) -> Submitted:
        player, previous, record = plan.player, plan.previous, plan.record
        rules = self.board.settings
        if self.arrivals == self.arrivals_reserved:
            self.reserve(call)
        self.arrivals += 1
        previous_rank, rank = self.ranking.put(player, plan.old, plan.new, plan.moves)
        self.put(self.space, player, plan.new)
        if (sent := plan.sent) is not None:
            ref = StoredRef(record.submits, sent.ref, sent.score, sent.subscore, call.now_ms)
            self.put(
                refs_space(self.space), ref_key(player, record.submits), msgspec.msgpack.encode(ref)
            )
        replaced = None
        if previous is None:
            self.put(*trace_row(self.space, player), b"")
        elif previous.metadata is not record.metadata and previous.metadata is not None:
            replaced, call.about = previous.metadata, (record.player,)
        if improved is None:
            improved = previous is None or (plan.moves and beats(rules, record, previous))
        score = str(record.score) if rules.score == "int64" else record.score
        total = self.ranking.packed.size
        return Submitted(
            self.season, score, rank, previous_rank, total, improved, record.subscore, replaced
        )

    def reserve(self, call: Call) -> None:
        """Store the counter of arrivals well ahead. The first time, that makes the list exist."""
        if not self.exists:
            self.exists = True
            self.board.register(call, self.season, self.scope)
        self.arrivals_reserved += _ARRIVALS_RESERVED
        self.put(self.space, b"", self.arrivals_reserved.to_bytes(8))

    def remove(self, player: bytes) -> bool:
        """False if there was nothing to remove."""
        self._reveal(player)
        self.put(seats_space(self.space), player, None)  # the list may once have had buckets
        if not self.season:  # or a summary may hold them
            self.put(*trace_row(self.space, player), None)
        if (packed := self.ranking.packed.get(player)) is None:
            return False
        self._take_out(player, packed)
        self.put(self.space, player, None)
        for slot in range(REF_SLOTS):
            self.put(refs_space(self.space), ref_key(player, slot), None)
        return True

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        if space == self.space:  # and not a seat, from when the list had buckets
            super().note_edit(space, key, old, new)

    def tables(self) -> Sequence[Ranking]:
        """The rankings in which places are won: the buckets by number, if it has them."""
        return (self.ranking,)

    def table_of(self, player: bytes) -> tuple[Ranking, int | None]:
        """The one that is the player's, and its number if it is a bucket."""
        return self.ranking, None

    def _submission(self, call: Call, sent: Record) -> Submission:
        return Submission(
            op="increment" if call.route.op.name == "increment" else "submit",
            role=call.caller.role,
            tenant=self.board.tenant,
            board=self.board.rules_of,
            season=self.season,
            scope=self.scope,
            player=sent.player,
            name=sent.name,
            score=sent.score,
            subscore=sent.subscore,
            metadata=deepcopy(sent.metadata),
            ref=sent.ref,
            at=sent.updated_at,
            **self.board.group.labels,
        )
