"""Says on which databases each test runs, when `--all-stores` is not given."""

from tests.support.databases import FURTHER_KINDS

MYSQL, MARIADB, SENTINEL, CLUSTER = FURTHER_KINDS

# By module or by test function, which counts first.
_ALSO_ON = {
    "test_contract": FURTHER_KINDS,
    "test_database_settings": FURTHER_KINDS,
    "test_failover": FURTHER_KINDS,
    "test_mysql": FURTHER_KINDS,
    "test_replicas": FURTHER_KINDS,
    "test_tls_checks_the_certificate_and_the_name": [MARIADB],
    "test_shared": FURTHER_KINDS,
    "test_every_gap_is_named": [MYSQL, MARIADB, CLUSTER],
    "test_the_end_of_a_journal_is_missed": [MARIADB, CLUSTER],
    "test_the_database_restarts_at_once": [MARIADB],
    "test_replies_to_commits_are_lost": [MYSQL, CLUSTER],
    "test_a_node_is_cut_off_from_the_database_only": [SENTINEL],
    "test_nodes_refuse_until_an_admin_accepts_the_loss": [CLUSTER],
    "test_a_frozen_backup_is_restored_whole": [CLUSTER],
    "test_a_frozen_store_opens_whole_and_play_goes_on": [MYSQL],
}

# All stores share their rules, so slow tests of the nodes' own logic need only one of these two.
_NOT_ON = {
    "test_features": "redis",
    "test_every_feature_comes_out_the_same_while_nodes_come_and_go": "postgresql",
    "test_an_engine_has_a_shared_store_to_itself": None,
    "test_each_node_is_killed_in_turn_while_seasons_end": "postgresql",
    "test_a_load_outlasts_the_lease": "postgresql",
    "test_a_rolling_restart_hands_over_with_no_lease_running_out": "postgresql",
    "test_a_node_that_is_cut_off_from_its_peers_only_gives_its_partitions_up": "redis",
    "test_a_node_is_cut_off_from_the_database_only": "redis",
    "test_all_nodes_reload_together_under_writes_or_none_does": "redis",
    "test_the_standby_of_a_killed_node_has_every_score": "postgresql",
    "test_the_loss_outlasts_the_nodes_that_saw_it": "postgresql",
    "test_the_next_start_finishes_what_a_kill_left": "postgresql",
    "test_the_promises_hold_on_a_real_store_and_a_seed_replays_there": "postgresql",
}


def is_wanted(item):
    params = item.callspec.params.values() if hasattr(item, "callspec") else ()
    texts = {each for each in params if isinstance(each, str)}
    names = item.originalname, item.path.stem
    if next((_NOT_ON[name] for name in names if name in _NOT_ON), None) in texts:
        return False
    further = next((_ALSO_ON[name] for name in names if name in _ALSO_ON), ())
    return texts & FURTHER_KINDS.keys() <= {*further}
