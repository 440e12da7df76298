"""The way from memory to the store and back: effects, the journal, checkpoints and reads."""

from ._journal import Journal
from ._reader import Reader, catalog_rows
from ._tail import Effects, decode_entry, encode_effects
