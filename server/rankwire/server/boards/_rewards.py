"""Which tier a rank earns. Nothing here does I/O or reads a clock."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from rankwire.protocol._boards import Reward
from rankwire.protocol._errors import RankwireError

from ..runtime import Limits, SettingError
from ._metadata import MetadataRules

_TIERS_MAX = 100


def check_rewards(tiers: Sequence[Reward], limits: Limits) -> None:
    """Raises `SettingError`."""
    if len(tiers) > _TIERS_MAX:
        raise SettingError("rewards", f"give at most {_TIERS_MAX} tiers")
    for number, tier in enumerate(tiers, 1):
        at, ranks = f"rewards[{number}]", tier.ranks
        if (ranks is None) == (tier.top_percent is None):
            raise SettingError(at, "give either ranks = [first, last] or top_percent")
        if ranks is not None and not (len(ranks) == 2 and 1 <= ranks[0] <= ranks[1] < 2**53):
            raise SettingError(
                f"{at}.ranks", "give the first and last rank, such as [1, 3] or [2, 2]"
            )
        if tier.top_percent is not None and not 0 < tier.top_percent <= 100:
            raise SettingError(f"{at}.top_percent", "give more than 0, and at most 100")
        try:
            MetadataRules(None, limits).check(tier.payload)
        except RankwireError as error:
            raise SettingError(
                f"{at}.payload", error.message.replace("metadata", "it", 1)
            ) from None


def ranks_paid(tiers: Sequence[Reward], total: int) -> list[range]:
    """For each tier, the ranks that match it among `total` players."""
    return [
        range(tier.ranks[0], tier.ranks[1] + 1)
        if tier.ranks is not None
        else range(1, math.ceil(_share(tier.top_percent) * total) + 1)
        for tier in tiers
    ]


@lru_cache
def _share(percent: float) -> Fraction:
    """As it was written: 7% of 100 must not come to 7.000000000000001."""
    return Fraction(str(percent)) / 100
