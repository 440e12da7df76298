"""Turns any input into a file that can be read many times: a workbook, or text in UTF-8.

A file that is one of those already is read in place. The others are copied to a scratch folder.
"""

import codecs
import gzip
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TextIO

from rankwire.protocol import quote

from .._terminal import CliError
from ._options import Tell

_GZIP_RATIO_MAX = 200  # tables of results reach about 10, and gzip itself 1,000
_GZIP_ALLOWANCE_BYTES = 64 * 2**20
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAMPLE_LINES = 200
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as `surrogateescape` shows it
# A few names are too little for charset-normalizer to rule out Windows-1252, so we refuse what no
# name looks like: Cyrillic or Chinese read as Èâàí, Mac Roman as JosŽ, and Polish as Micha³.
_GARBLED = re.compile(r"[^\x00-\x7f]{4}|[a-z][ŠŒŽŸÀ-ÖØ-Þ³¹¼¾¿±¶]|[£¥¯][a-z]|[ƒˆ‡‰¤¦¨¸]")


def starts_with(path: Path, *signatures: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith(signatures)


def unpack(path: Path, scratch: Path) -> Path:
    if path == Path("-") or not path.is_file():  # a pipe can be read only once
        stream = nullcontext(sys.stdin.buffer) if path == Path("-") else path.open("rb")
        with stream as pipe, (path := scratch / "piped").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    if not starts_with(path, b"\x1f\x8b"):
        return path
    with path.open("rb") as packed, gzip.open(packed) as file, (scratch / "raw").open("wb") as copy:
        try:
            while copy.write(file.read(2**20)):
                if copy.tell() > max(_GZIP_ALLOWANCE_BYTES, _GZIP_RATIO_MAX * packed.tell()):
                    raise CliError(
                        f"the file unpacks to more than {_GZIP_RATIO_MAX} times its size; "
                        "if you trust it, unpack it with gunzip first"
                    )
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise CliError("the gzip file is damaged or cut short; get it again") from None
    return scratch / "raw"


def to_utf8(path: Path, scratch: Path, encoding: str | None, tell: Tell) -> Path:
    encoding = encoding or _find_encoding(path, tell)
    if encoding is None and not starts_with(path, b"```"):
        return path
    try:
        with (
            path.open(encoding=encoding or "utf-8", newline="") as file,
            (scratch / "text").open("wb") as copy,
        ):
            lines = _lines(file)
            first = next(lines, "").removeprefix("\ufeff")
            fenced = first.startswith("```")  # as copied from a chat or from Markdown
            copy.write(b"\n" if fenced else first.encode())
            copy.writelines(line.encode() for line in lines if not fenced or line.strip() != "```")
    except UnicodeError:
        raise CliError(
            f"the file is not valid {quote(encoding)}; name its encoding with --encoding"
        ) from None
    except (LookupError, ValueError):
        raise CliError(
            f"there is no encoding {quote(encoding)}; --encoding takes names such as "
            "utf-8, utf-16, cp1252, cp1251 and shift_jis"
        ) from None
    return scratch / "text"


def _lines(file: TextIO) -> Iterator[str]:
    """Yield a long line in parts, since a whole JSON document can be one line."""
    return iter(partial(file.readline, 2**16), "")


def _find_encoding(path: Path, tell: Tell) -> str | None:
    """Return None for UTF-8."""
    with path.open("rb") as file:
        head = file.read(4096)
    strays: dict[int, bytes] = {}
    has_utf8 = False
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        for number, line in enumerate(_lines(file), 1):
            if line.isascii():
                continue
            if not _STRAY_BYTE.search(line):
                has_utf8 = True
            elif len(strays) < _SAMPLE_LINES:
                strays[number] = line.encode(errors="surrogateescape")
    is_wide = b"\0" in head[:4] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not strays and not is_wide:
        return None

    from charset_normalizer import from_bytes

    sample = head if is_wide else b"".join(strays.values())
    guess = from_bytes(sample, cp_isolation=_ENCODINGS).best()
    if guess and is_wide:
        return guess.encoding
    if is_wide or b"\0" in head:
        raise CliError("the file is not text, or it is damaged; save it as CSV in UTF-8")
    lines = {number: line.decode("cp1252", "replace").strip() for number, line in strays.items()}
    garbled = [number for number in lines if _GARBLED.search(lines[number])]
    number = min(garbled or lines)
    example = f"as Windows-1252, line {number} is {quote(lines[number])}"
    if has_utf8 or garbled or not guess:
        raise CliError(
            f"{'only part of the file is' if has_utf8 else 'the file is not'} UTF-8, and "
            f"{example}; save it all as UTF-8, or name its encoding with --encoding "
            "(such as cp1250, cp1251, cp1252, mac_roman or shift_jis)"
        )
    tell(f"The file is not UTF-8. Read {example} (--encoding overrules).")
    return "cp1252"
