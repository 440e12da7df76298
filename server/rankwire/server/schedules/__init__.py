"""Ways to cut time into periods, and to name them. No I/O, and no clock. Internal."""

from ._cron import Cron
from ._periods import ENDLESS, Calendar, Manual, Period, Rolling, Schedule, Unit, find_zone

__all__ = [
    "ENDLESS",
    "Calendar",
    "Cron",
    "Manual",
    "Period",
    "Rolling",
    "Schedule",
    "Unit",
    "find_zone",
]
