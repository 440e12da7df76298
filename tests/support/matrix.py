"""Says which tests also run on the further databases, when `--all-stores` is not given."""

from tests.support.databases import FURTHER_KINDS

MYSQL, MARIADB, SENTINEL, CLUSTER = FURTHER_KINDS

# By folder, module or test function. The most exact one counts.
_ALSO_ON = {
    "test_contract": FURTHER_KINDS,
    "test_shared": FURTHER_KINDS,
    "test_database_settings": FURTHER_KINDS,
    "test_failover": FURTHER_KINDS,
    "test_mysql": FURTHER_KINDS,
    "test_missing_data": [MARIADB, CLUSTER],
    "test_the_database_restarts_at_once": [MARIADB],
    "test_replies_to_commits_are_lost": [CLUSTER],
    "test_nodes_refuse_until_an_admin_accepts_the_loss": [MARIADB, CLUSTER],
    "test_lost_folds_are_no_loss_but_nothing_builds_on_them": [CLUSTER],
    "test_a_frozen_backup_is_restored_whole": FURTHER_KINDS,
}


def is_wanted(item):
    params = item.callspec.params.values() if hasattr(item, "callspec") else ()
    kinds = {each for each in params if isinstance(each, str)} & FURTHER_KINDS.keys()
    names = item.originalname, item.path.stem, item.path.parent.name
    return kinds <= {*next((_ALSO_ON[name] for name in names if name in _ALSO_ON), ())}
