"""The reads that `rankwire import` and `rankwire export` make of any kind of ranking."""

from ._feature import Transfer
