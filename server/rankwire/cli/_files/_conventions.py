"""Deciding, from a whole column, which of several ways of writing it follows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


@dataclass
class AmbiguousError(Exception):
    """Nothing in the column says which of its `readings`, by convention, `text` has."""

    text: str
    readings: Mapping[object, object]


def settle(
    texts: Iterable[str], conventions: Iterable[K], read: Callable[[str, K], V | None]
) -> K | None:
    """The convention under which the most of `texts` can be read, or None if it is all the same.

    Texts that the winner cannot read are for the caller to refuse, so a majority never overrules
    anything silently.
    """
    votes = dict.fromkeys(conventions, 0)
    disputed: dict[str, dict[K, V]] = {}
    for text in dict.fromkeys(texts):
        readings = {each: value for each in votes if (value := read(text, each)) is not None}
        distinct = len(set(readings.values()))
        if distinct > 1:
            disputed[text] = readings
        if distinct > 1 or len(readings) < len(votes):
            for each in readings:
                votes[each] += 1

    most = max(votes.values())
    leaders = [each for each in votes if votes[each] == most]
    for text, readings in disputed.items():
        contested: dict[object, V] = {each: readings[each] for each in leaders if each in readings}
        if len(set(contested.values())) > 1:
            raise AmbiguousError(text, contested)
    return leaders[0] if most else None
