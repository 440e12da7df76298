"""This internal package has the score rules and the ranked index. It does no I/O and has no clock.

Only this package knows how a record is packed into bytes. Others use `Ranking` and `StoredRecord`.
"""

from ._extension import HAS_SPEEDUPS
from ._index import SortedIndex
from ._packing import Change, Packer, StoredRecord, encode_hook_key, id_key, packer_for
from ._ranking import (
    RankChange,
    Ranking,
    Subranking,
    check_id,
    rank_records,
    rank_rows,
    slice_around,
)
from ._rules import (
    SAFE_MAX,
    Record,
    Rules,
    add_amount,
    add_up,
    apply_score,
    as_written,
    beats,
    check_score,
    check_subscore,
    checked,
    combine,
    difference,
    is_canonical_integer,
    is_tied,
    nearest,
    plus,
    reached_sooner,
    rounded,
    without_total,
)
from ._tables import ByPlayer
