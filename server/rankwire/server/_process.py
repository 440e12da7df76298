"""Tunes a process that runs only Rankwire. An embedded engine never calls this."""

import asyncio
import gc
import sys
from contextlib import suppress

_SWITCH_INTERVAL_S = 0.0002


def new_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def _raise_file_limit() -> None:
    """The usual soft limit of 1,024 files would be the limit on connections."""
    if sys.platform != "win32":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def tune_process() -> None:
    _raise_file_limit()
    # Each commit needs the GIL a few times, and by default would wait 5 ms for it each time.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # Requests free what they allocate, so collecting every 700 objects would find nothing.
    gc.freeze()
    gc.set_threshold(20_000, 10, 50)
