"""Lets a few keyed writes do what takes thousands: fill frames, and seal and merge segments."""

from contextlib import contextmanager
from unittest.mock import patch

from rankwire.server.runtime.groups import _receipt_index, _receipt_log


@contextmanager
def small_segments():
    sizes = {"_SEAL_AT_LEAST": 6, "_SEAL_AT_MOST": 12, "_PAGE_ENTRIES": 16, "_PAGES_A_STEP": 2}
    with patch.multiple(_receipt_index, **sizes), patch.object(_receipt_log, "_FRAME_BYTES", 400):
        yield
