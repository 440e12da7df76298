"""What a journal entry holds: changes to keys, so that replaying it runs no rule and no hook."""

import msgspec

from ...store import Damaged

Changes = dict[bytes, bytes | None]  # None deletes the key


class Effects(msgspec.Struct, array_like=True, omit_defaults=True):
    """First the spaces in `cleared` are emptied, then the changes in `spaces` are made."""

    spaces: dict[bytes, Changes] = {}
    cleared: set[bytes] = set()
    padding: bytes = b""  # lets a probe find out whether the disk has room

    def clear(self, space: bytes) -> None:
        self.spaces.pop(space, None)
        self.cleared.add(space)

    def absorb(self, later: "Effects") -> int:
        """Take over the contents of `later`, which is not to be used again. Returns how many of
        its keys were new here."""
        added = 0
        for space in later.cleared:
            self.clear(space)
        for space, changes in later.spaces.items():
            if (earlier := self.spaces.setdefault(space, changes)) is not changes:
                added -= len(earlier)
                earlier.update(changes)
            added += len(earlier)
        return added

    def over(self, space: bytes, key: bytes, value: bytes | None) -> bytes | None:
        """What becomes of a key that had `value`."""
        changes = self.spaces.get(space)
        if changes is not None and key in changes:
            return changes[key]
        return None if space in self.cleared else value


encode_effects = msgspec.msgpack.Encoder().encode
_decode_effects = msgspec.msgpack.Decoder(Effects).decode


def decode_entry(partition: int, entry: bytes) -> Effects:
    try:
        return _decode_effects(entry)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Damaged(
            f"the store is damaged: a journal entry of partition {partition} does not decode "
            f"({error}). Move it aside, and run `rankwire restore` with your latest backup"
        ) from None
