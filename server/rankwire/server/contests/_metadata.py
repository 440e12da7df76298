"""Checking metadata. One value that a codec cannot write would break every page that holds it."""

import math
from typing import Any, NoReturn

import jsonschema_rs
import msgspec

from rankwire.protocol import RankwireError

from ..runtime import Limits

_encode = msgspec.json.Encoder().encode


class MetadataRules:
    def __init__(self, schema: dict[str, Any] | None, limits: Limits) -> None:
        """Raises `ValueError` for a bad schema."""
        self._limits = limits
        self._validator = None
        if schema is not None:
            self._validator = jsonschema_rs.validator_for(schema, retriever=_never_fetch)
        # Otherwise leaving metadata out would be a way around the fields that it requires.
        self.required = bool(schema and schema.get("required"))

    def check(self, metadata: Any) -> None:
        try:
            size_bytes = len(_encode(metadata))
        except (TypeError, ValueError, RecursionError):
            size_bytes = 0  # the walk will say what is wrong
        if size_bytes > self._limits.metadata_bytes:
            raise RankwireError(
                "too_large",
                f"metadata takes {size_bytes} bytes as JSON and the limit is "
                f"{self._limits.metadata_bytes}; keep large data elsewhere and send its id",
            )
        self._walk(metadata, self._limits.metadata_depth)
        if self._validator is not None:
            try:
                self._validator.validate({} if metadata is None else metadata)
            except jsonschema_rs.ValidationError as error:
                path = "".join(f".{step}" for step in error.instance_path)
                complaint = f"metadata{path} does not fit the board's schema: {error.message}"
                raise RankwireError("bad_request", complaint[:400]) from None

    def _walk(self, value: Any, depth_left: int) -> None:
        kind = type(value)
        if kind is dict or kind is list:
            if not depth_left:
                _refuse(
                    f"is nested more than {self._limits.metadata_depth} levels deep; flatten it"
                )
            if kind is dict and any(type(key) is not str for key in value):
                _refuse("has a key that is not a string")
            for item in value.values() if kind is dict else value:
                self._walk(item, depth_left - 1)
        elif kind is float:
            if not math.isfinite(value):
                _refuse(f"holds {value}, which JSON does not have")
        elif kind is int:
            if not -(2**63) <= value < 2**64:
                _refuse("holds an integer of more than 64 bits; send it as a string")
        elif kind is tuple:  # an array, from a caller in the same process
            self._walk(list(value), depth_left)
        elif not (kind is str or kind is bool or value is None):
            _refuse(f"holds a value of type {kind.__name__}, which JSON does not have")


def _refuse(complaint: str) -> NoReturn:
    raise RankwireError("bad_request", f"metadata {complaint}")


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError("a schema can refer only to its own parts")
