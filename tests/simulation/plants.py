"""Bugs for the simulation to find, which shows that it can."""

from itertools import count
from unittest.mock import patch

from rankwire.server.runtime import ReceiptLog, Stage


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


PLANTS = {"early-ack": acknowledge_before_commit, "dropped-receipt": drop_a_receipt}
