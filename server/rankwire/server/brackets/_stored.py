"""Where and how brackets are stored. `bracket` is its tenant and its name.

| Space | Key | Value |
|---|---|---|
| brackets | bracket | `BracketHeader` |
| bracket, bracket | the empty key | nothing: it is rewritten with the header, to tell views |
| | "d" | after a deletion, the revision that the next of this name starts with |
| | "e", the number of the registration | `Seat` |
| | "p", round | for a Swiss that looks ahead, its reserve of pairs for the later rounds |
| | "r", round | for Swiss, the round's pairs of seeds |
| | "r", round, match | `Sheet` |

Only seats name players. In this order of keys, loading replays each result after those it rests on.
"""

from typing import Literal

from msgspec import Struct, msgpack

from rankwire.protocol import BracketInfo, BracketPhase, CutShort

from ._bracket import Bracket, Match, Result, Scores
from ._terms import Terms

CATALOG = b"brackets"
NEXT_REVISION = b"d"

# A double elimination that 0.1.0 began has no `crossings` in its header. It has these, by the
# number of rounds on its main side.
_UNSTORED_CROSSINGS = {
    1: [0],
    2: [0, 0],
    3: [0, 1, 0],
    4: [0, 3, 1, 0],
    5: [0, 7, 2, 1, 0],
    6: [0, 15, 4, 1, 1, 0],
    7: [0, 31, 8, 3, 3, 1, 0],
    8: [0, 63, 16, 7, 6, 3, 1, 0],
    9: [0, 127, 32, 15, 12, 5, 3, 1, 0],
    10: [0, 255, 64, 31, 24, 11, 2, 3, 1, 0],
}

Stage = Literal["entry", "sealed", "running", "finished", "settled", "cancelled"]


class Seat(Struct, array_like=True, omit_defaults=True, gc=False):
    number: int
    player: str
    name: str | None = None
    checked_in: bool = False
    seed: int = 0  # from the start on, unless they did not show
    is_erased: bool = False  # and `player` is made up


class Objection(Struct, array_like=True, omit_defaults=True, gc=False):
    seed: int
    reason: str
    at: int
    is_of_result: bool
    resolved_at: int | None = None


class Sheet(Struct, array_like=True, omit_defaults=True, gc=False):
    """All that has happened to a match since it got its players."""

    revision: int  # of the bracket when the match was announced, and until then 0
    result: Result | None = None
    room: str | None = None
    running_scores: Scores | None = None
    is_rated: bool = False
    original: Result | None = None
    objections: tuple[Objection, ...] = ()
    reported_as: int = 0  # the bracket's first result is 1
    is_walkover: bool = False  # never one from 0.1.0, which has rated the matches that led to it

    @property
    def is_disputed(self) -> bool:
        return any(each.resolved_at is None for each in self.objections)


class BracketHeader(Struct):
    terms: Terms
    reminded_through: int
    stage: Stage = "entry"
    is_sealed: bool = False
    entrants: int = 0
    starts_at: int | None = None
    revision: int = 1  # counts corrections, so that what is asked for again has a new id
    left_out: set[int] = set()  # the seeds of the banned, who forfeit and are in no standings
    reseated: set[str] = set()  # the matches that a correction has given other players
    is_paused: bool = False
    cut_short: CutShort | None = None
    ask_to_settle_at: int | None = None
    is_settling: bool = False  # the hook may have acted, so no result can change
    settled_at: int | None = None
    settlement_ref: str | None = None
    rated_through: int = 0  # rounds
    rate_at: int | None = None
    crossings: list[int] | None = None  # the tree of a double elimination, fixed at its start
    counts_unplayed: bool | None = None  # in Buchholz; decided once, so that final ranks stay
    disputed_matches: int = 0
    rounds_begun: int = 0  # in a round robin; for one from 0.1.0, its results tell
    results: int = 0

    @property
    def is_over(self) -> bool:
        """Whether no result can change any more."""
        return self.is_settling or self.stage == "cancelled"

    def bracket(self, entrants: int) -> Bracket:
        """The bracket before its first result."""
        crossings = self.crossings or _UNSTORED_CROSSINGS[(entrants - 1).bit_length()]
        return self.terms.bracket(entrants, crossings)

    def reopen(self) -> None:
        """The standings have changed, so whatever has been asked for is asked for anew."""
        self.revision += 1
        self.stage, self.ask_to_settle_at = "running", None

    def phase(self, now_ms: int) -> BracketPhase:
        if self.stage == "entry":
            return self.terms.entry_phase(now_ms)
        return "paused" if self.is_paused and self.stage != "cancelled" else self.stage

    def describe(self, name: str, now_ms: int) -> BracketInfo:
        terms = self.terms
        is_starting = (
            self.stage == "sealed" and self.starts_at is not None and self.starts_at <= now_ms
        )
        return BracketInfo(
            name,
            terms.title or name,
            terms.format,
            "running" if is_starting else self.phase(now_ms),
            self.entrants,
            terms.capacity,
            terms.public,
            terms.registration_opens_at,
            terms.registration_closes_at,
            terms.check_in_opens_at,
            terms.check_in_closes_at,
            self.starts_at,
            terms.pool,
            0 if self.is_over else self.disputed_matches,
        )


read_header = msgpack.Decoder(BracketHeader).decode


def seat_key(seat: Seat) -> bytes:
    return b"e" + seat.number.to_bytes(8)


def reserve_key(round: int) -> bytes:
    return b"p" + round.to_bytes(2)


def round_key(round: int) -> bytes:
    return b"r" + round.to_bytes(2)


def match_key(match: Match) -> bytes:
    return round_key(match.round) + match.id.encode()
