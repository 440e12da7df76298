"""What every part of the server uses: limits, names, keys, the clock, and pacing."""

from ._clock import Clock, ManualClock, SystemClock
from ._keys import (
    ALL_PARTITIONS,
    PLAYER_INDEX_SHARDS,
    Address,
    Row,
    after,
    int_key,
    int_of,
    join,
    kind_and_name,
    partition_of,
    past,
    player_index_shard,
    player_index_space,
    split,
    stored_name,
    under,
)
from ._limits import (
    KIB,
    MIB,
    Duration,
    Families,
    Limits,
    Moment,
    SettingError,
    check_name,
    check_scopes,
    matcher,
    too_long,
)
from ._pacing import SLICE_S, Pacer, Sorter, Tasks, Traffic, chunks, sorted_runs
