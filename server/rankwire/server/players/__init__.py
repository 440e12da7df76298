"""Bans, renames, exports and erases players across all features, and keeps the audit log."""

from ._directory import FILLS
from ._feature import Players
from ._job import Scrub
from ._moderation import Enforce
