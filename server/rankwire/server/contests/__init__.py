"""This internal package has what all contests share: lists, seasons, buckets, closing, rewards.

A *contest* is a group that holds boards. Each kind of contest is a subclass of `Contest`.
Start with `_contest.py`, then `_scores.py`. The stored keys are listed in `_spaces.py`.
"""

from ._all_time import (
    OPEN,
    ListKey,
    PlayerLists,
    corrected,
    fetch_lists,
    fetch_player_lists,
    is_same_write,
)
from ._buckets import BucketedList, BucketedReplica, check_own_bucket, check_traits
from ._calendar import Calendar, CalendarState, Closing, Season, Unclosed, stale_roll
from ._catalog import (
    BOARD_CATALOG,
    RETIRED,
    BoardHeader,
    BoardHeaderCell,
    conflicting_settings,
    has_unclosed_scores,
    purge_board,
    purge_list,
    read_board_header,
    read_retired,
    reuse_of_keys,
    stored_boards,
)
from ._closing import close_lists, read_summary, seal
from ._contest import Board, Contest
from ._exporting import ContestExporter, Exporter, Look, Transferable, export_row, imports_space
from ._importing import (
    SOURCES_END,
    LedgerPage,
    Progress,
    ProgressCell,
    Trace,
    audit_first_rows,
    import_once,
    ledger_range,
    name_key,
    require_admin,
    version_key,
)
from ._lists import ListActor, PlayerTable, RankingActor
from ._player_data import ListPlayerData
from ._policy import FIXED, MetadataRules, Policy, ScoreSource, check_rewards, check_season
from ._rank_spans import show_ranks
from ._replicas import RankingReplica, TableReplica
from ._restoring import restore
from ._scores import (
    BoardDeleted,
    BoardEmptied,
    Correction,
    ListWriter,
    ScoreWriter,
    SetScores,
    SourcedScore,
)
from ._searching import NameTable, NameTables, Searchable
from ._season_job import check_nothing_owed, close_ended, season_job
from ._settings import BoardSettings, BucketSettings, Owner, SeasonRules, SeasonSettings
from ._spaces import (
    DEFINITIONS,
    REF_SLOTS,
    SPACE_NAMES,
    StoredRef,
    entrants_space,
    history_space,
    list_space,
    player_index_row,
    ref_key,
    refs_space,
)
