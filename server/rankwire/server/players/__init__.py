"""Moderation and privacy: what concerns a player in every feature, and the audit log. Internal."""

from ._feature import Players
from ._job import Scrub
from ._moderation import Enforce
