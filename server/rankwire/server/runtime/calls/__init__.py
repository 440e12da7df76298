"""A request on its way to its group: who sent it, its route, its quotas, and other nodes."""

from ._call import (
    DEFAULT_TENANT,
    ROOT,
    TENANT_LENGTH_MAX,
    Call,
    Caller,
    Destination,
    Route,
    Session,
    Step,
    player_key,
    wrong_role,
)
from ._dispatcher import Dispatcher, dropped, explain
from ._moderation import EVERYWHERE, FOR_GOOD, Moderation, erased_digest, moderation_address
from ._nodes import Mirror, NodeState, Procedures, Reach
from ._quotas import SHORT_ROWS, LongRead, Rate, ReadQuota, ReadScheduler, StorageQuota, TokenBucket
