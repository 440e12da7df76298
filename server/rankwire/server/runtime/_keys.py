"""The making of keys."""


def join(*names: str) -> bytes:
    """Names hold no NUL, so it can join them."""
    return "\0".join(names).encode()


def split(joined: bytes) -> list[str]:
    return joined.decode().split("\0")


def int_key(number: int) -> bytes:
    """Eight bytes that sort as the numbers do."""
    return (number + 2**63).to_bytes(8)


def int_of(key: bytes) -> int:
    return int.from_bytes(key[:8]) - 2**63


def after(key: bytes) -> bytes:
    """The least key greater than `key`."""
    return key + b"\0"


def past(prefix: bytes) -> bytes:
    """A key greater than any text that starts with `prefix`: no UTF-8 holds this byte."""
    return prefix + b"\xff"


def under(name: bytes) -> tuple[bytes, bytes]:
    """The range of the keys that join anything to `name`."""
    return name + b"\0", name + b"\1"
