"""Score rules and the ranked index. Nothing here does I/O or reads a clock. Internal.

Only this package knows how a record is packed into bytes. Others use `Ranking` and `StoredRecord`.
"""

from ._containers import ByPlayer, SortedIndex
from ._packing import Change, StoredRecord, encode_hook_key, id_key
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
    Record,
    Rules,
    add_amount,
    apply_score,
    beats,
    check_score,
    check_subscore,
    checked,
    combine,
    difference,
    is_canonical_integer,
    is_tied,
    reached_sooner,
    without_total,
)
from ._sums import SAFE_MAX, add_up, as_written, nearest, plus, rounded
