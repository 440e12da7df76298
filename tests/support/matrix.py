"""Says which tests also run on the further databases, when `--all-stores` is not given."""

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


def is_wanted(item):
    params = item.callspec.params.values() if hasattr(item, "callspec") else ()
    kinds = {each for each in params if isinstance(each, str)} & FURTHER_KINDS.keys()
    names = item.originalname, item.path.stem
    return kinds <= {*next((_ALSO_ON[name] for name in names if name in _ALSO_ON), ())}
