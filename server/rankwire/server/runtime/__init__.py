"""What features build on: actors, commits, receipts, timers, messages and live views. Internal.

Each folder imports only from those below it. Start with `groups/_group.py`, which has the rules for
a handler, and `Feature` in `_runtime.py`.

| Folder | Job |
|---|---|
| `groups/`, `views/` | hold state and run handlers; push answers that have changed |
| `background/` | jobs, timers, and messages between groups |
| `commit/` | write to the store, and read from it |
| `calls/` | take a request to its group, here or on another node |
| `basics/` | limits, names, keys, the clock and pacing |
"""

from ._log import LogExtent, NumberedLog
from ._pause import Pause
from ._runtime import Feature, Runtime, StartupAction
from ._server_ops import ServerOps
from .background import (
    OUTBOX_SPACES,
    TIMER_SPACES,
    Jobs,
    Message,
    MessageBatch,
    Receiver,
    Refusals,
    RefusedMessage,
    TimerJob,
    message_key,
)
from .basics import (
    ALL_PARTITIONS,
    KIB,
    MIB,
    PLAYER_INDEX_SHARDS,
    SLICE_S,
    Address,
    Clock,
    Duration,
    Families,
    Limits,
    ManualClock,
    Moment,
    Pacer,
    Row,
    SettingError,
    Sorter,
    SystemClock,
    after,
    check_name,
    check_scopes,
    chunks,
    int_key,
    int_of,
    join,
    kind_and_name,
    matcher,
    partition_of,
    past,
    player_index_shard,
    player_index_space,
    sorted_runs,
    split,
    stored_name,
    too_long,
    under,
)
from .calls import (
    DEFAULT_TENANT,
    EVERYWHERE,
    FOR_GOOD,
    ROOT,
    SHORT_ROWS,
    TENANT_LENGTH_MAX,
    Call,
    Caller,
    LongRead,
    Moderation,
    Procedures,
    Rate,
    Reach,
    Route,
    Session,
    TokenBucket,
    erased_digest,
    explain,
    moderation_address,
    player_key,
)
from .commit import Effects, Journal, Reader, catalog_rows, decode_entry, encode_effects
from .groups import (
    WRITTEN_AT,
    Actor,
    Cell,
    DataRef,
    ExportItem,
    Group,
    Host,
    KeyCache,
    NewAuditEntry,
    NewEvent,
    NotReady,
    PlayerData,
    ReceiptLog,
    Replica,
    ReplicaSpec,
    RowEditor,
    Sighting,
    Sightings,
    Stage,
    StateCell,
    StepRunner,
    applied_once,
    decode_keyed,
    directory_address,
    encode_row,
    fill_page,
    from_cursor,
    list_names,
    list_scopes,
    receipts_space,
    to_cursor,
    writer_of,
    written_at_ms,
)
from .views import SpanOwner, Spans, Subscriptions, Update, View
