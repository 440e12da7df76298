"""Ways to cut time into periods, and to name them. No I/O, and no clock. Internal."""

from ._cron import Cron
from ._periods import ENDLESS, Civil, Manual, Rolling, Schedule, Unit
from ._zones import find_zone
