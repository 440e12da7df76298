"""Groups and their actors, which hold the state and run the handlers."""

from ._actor_cache import ActorCache
from ._actors import Cell, KeyCache, StateCell, applied_once
from ._group import Actor, Group, Host, NotReady, Stage, StepRunner
from ._paging import fill_page, from_cursor, list_names, list_scopes, to_cursor
from ._player_data import DataRef, ExportItem, PlayerData, RowEditor
from ._receipt_index import IndexHost
from ._receipt_log import (
    WRITTEN_AT,
    ReceiptLog,
    ReceiptLogs,
    encode_row,
    receipts_space,
    written_at_ms,
)
from ._receipt_removal import ReceiptPlayerData, expire_receipts
from ._receipts import decode_keyed, write_once, writer_of
from ._replicas import Replica, Replicas, ReplicaSpec
from ._reports import NewAuditEntry, NewEvent, Sighting, Sightings, directory_address
