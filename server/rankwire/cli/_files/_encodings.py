"""Bytes to text."""

import codecs
import re

from rankwire.protocol import quote

from .._terminal import CliError
from ._options import Tell

_SIGNATURES = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or zip archive; save the sheet as CSV, or unzip it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls); save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"%PDF-": "a PDF; get the table as CSV",
    b"SQLite format 3\0": "an SQLite database; export the table as CSV",
}

_BYTE_ORDER_MARKS = {  # UTF-32 first, since its little-endian mark starts with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")
_ACCENTED = re.compile(r"[^\x00-\x7f]")

# Nearly any bytes are valid Windows-1252, but other code pages come out as no language is written.
_GARBLED = re.compile(
    r"""
      [^\x00-\x7f]{4}               # Cyrillic, Greek, Chinese
    | [a-z][ŠŒŽŸÀ-ÖØ-Þ]             # Mac Roman
    | [a-z][³¹¼¾¿±¶] | [£¥¯][a-z]   # Central European
    | [ƒˆ‡‰¤¦¨¸\ufffd]              # Japanese, DOS
    """,
    re.VERBOSE,
)


def decode(data: bytes, encoding: str | None, tell: Tell) -> str:
    for signature, remedy in _SIGNATURES.items():
        if data.startswith(signature):
            raise CliError(f"the file is not text: it is {remedy}")
    if encoding := encoding or _evident_encoding(data):
        return _decode_as(data, encoding)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _decode_legacy(data, tell)


def _evident_encoding(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    # In UTF-16, every other byte of an ASCII header is zero.
    even, odd = data[0:16:2], data[1:16:2]
    if all(even) and odd and not any(odd):
        return "utf-16-le"
    if all(odd) and even and not any(even):
        return "utf-16-be"
    return None


def _decode_as(data: bytes, encoding: str) -> str:
    try:
        if codecs.lookup(encoding).name in ("idna", "punycode"):  # for host names, not files
            raise LookupError
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = _last_line(data[: error.start].decode(encoding, "replace"))
        raise CliError(
            f"line {line} is not valid {encoding}; name the file's encoding with --encoding"
        ) from None
    except (LookupError, ValueError):
        raise CliError(
            f"there is no encoding {quote(encoding)}; --encoding takes names such as "
            "utf-8, utf-16, cp1252, cp1251 and shift_jis"
        ) from None


def _decode_legacy(data: bytes, tell: Tell) -> str:
    head = data[:4096]
    if len(_CONTROL_BYTE.findall(head)) > len(head) / 50:
        raise CliError("the file is not text; import reads CSV, TSV, JSON and JSON Lines")
    text = data.decode("cp1252", "replace")
    if _is_mostly_utf8(data):
        damaged = data.decode(errors="replace")
        raise CliError(
            f"the file is UTF-8 but for {_sample(damaged, damaged.index(chr(0xFFFD)))}; "
            "retype that text, or name another encoding with --encoding"
        )
    if garbled := _GARBLED.search(text):
        raise CliError(
            f"the file is not UTF-8, and as Windows-1252 it has {_sample(text, garbled.start())}; "
            "name its encoding with --encoding (such as cp1250, cp1251, cp1252, mac_roman or "
            "shift_jis), or save it as UTF-8"
        )
    accent = _ACCENTED.search(text)
    assert accent, "ASCII would have been valid UTF-8"
    tell(
        f"Reading the file as Windows-1252, which gives {_sample(text, accent.start())} "
        "(--encoding overrules)."
    )
    return text


def _is_mostly_utf8(data: bytes) -> bool:
    accents = _ACCENTED.findall(data.decode(errors="replace"))
    return accents.count("\ufffd") <= len(accents) / 2


def _sample(text: str, at: int) -> str:
    """The words around an offset, and their line."""
    before = re.split(r'[\r\n\t,;"]', text[max(0, at - 20) : at])[-1]
    after = re.split(r'[\r\n\t,;"]', text[at : at + 20])[0]
    return f"{quote(before + after)} on line {_last_line(text[:at])}"


def _last_line(text: str) -> int:
    return 1 + text.count("\n") + text.count("\r") - text.count("\r\n")
