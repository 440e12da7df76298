"""Schedules cut time into periods, and name them. They do no I/O, and read no clock. Internal."""

from ._schedules import ENDLESS, Civil, Cron, Manual, Period, Rolling, Schedule, Unit, find_zone
