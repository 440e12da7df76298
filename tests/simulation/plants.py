"""Bugs for the simulation to find, which shows that it can."""

from itertools import count
from unittest.mock import patch

from rankwire.server.cluster import _lease, _standby
from rankwire.server.runtime import ReceiptLog, Stage

from .database import Database


def acknowledge_before_commit():
    class Unheld(list):
        def append(self, held):
            self.group.answer(*held)

    def hasty(stage, group, init=Stage.__init__):
        init(stage, group)
        stage.held = Unheld()
        stage.held.group = group

    return patch.object(Stage, "__init__", hasty)


def drop_a_receipt():
    stored = count(1)

    def forgetful(log, *receipt, append=ReceiptLog.append):
        if next(stored) % 100:
            append(log, *receipt)

    return patch.object(ReceiptLog, "append", forgetful)


def commit_without_fencing():
    """The database takes a commit from an owner that has been replaced."""

    async def careless(database, entries, commit=Database.commit):
        epochs, seqs = database._fence.epochs, database._fence.seqs
        await commit(
            database,
            [e._replace(epoch=epochs[e.partition], seq=seqs[e.partition] + 1) for e in entries],
        )

    return patch.object(Database, "commit", careless)


def trust_an_ended_lease():
    return patch.object(_lease, "_TRUSTED", 5)


def promote_a_standby_that_is_behind():
    async def hasty(standby, claims, promote=_standby.Standby.promote):
        for partition in claims.keys() & standby._followed.keys():
            for copy in standby._followed[partition].copies.values():
                copy.seq = claims[partition].seq
        await promote(standby, claims)

    return patch.object(_standby.Standby, "promote", hasty)


ON_ONE_NODE = {"early-ack": acknowledge_before_commit, "dropped-receipt": drop_a_receipt}
ON_THREE_NODES = {
    "no-fence": commit_without_fencing,
    "long-lease": trust_an_ended_lease,
    "stale-standby": promote_a_standby_that_is_behind,
}
PLANTS = ON_ONE_NODE | ON_THREE_NODES
