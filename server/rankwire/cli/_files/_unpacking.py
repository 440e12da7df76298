"""Turns any input into a file that can be read many times: a workbook, or text in UTF-8.

A file that is one of those already is read in place. The others are copied to a scratch folder.
"""

import codecs
import gzip
import re
import shutil
import sys
import zlib
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

from rankwire.protocol import quote

from .._terminal import CliError
from ._options import Tell

_GZIP_RATIO_MAX = 200  # tables of results reach about 10, and gzip itself 1,000
_GZIP_ALLOWANCE_BYTES = 64 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # what `surrogateescape` makes of a stray byte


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
    if encoding == "utf_8" and not starts_with(path, b"```", codecs.BOM_UTF8 + b"```"):
        return path
    try:
        with (
            path.open(encoding=encoding, errors="surrogateescape", newline="") as file,
            (scratch / "text").open("wb") as copy,
        ):
            first = file.readline().removeprefix("\ufeff")
            fenced = first.startswith("```")  # as copied from a chat or from Markdown
            copy.write(b"\n" if fenced else first.encode())
            copy.writelines(line.encode() for line in file if not fenced or line.strip() != "```")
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


def _find_encoding(path: Path, tell: Tell) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    with path.open(encoding="utf-8", errors="surrogateescape") as lines:
        accented = ((number, line) for number, line in enumerate(lines, 1) if not line.isascii())
        strays = list(islice((each for each in accented if _NOT_UTF8.search(each[1])), 200))
    if not strays and b"\0" not in head[:4]:
        return "utf_8"

    from charset_normalizer import from_bytes

    raw = [line.encode(errors="surrogateescape") for _, line in strays]
    guess = from_bytes(head if b"\0" in head[:4] else b"".join(raw), cp_isolation=_ENCODINGS).best()
    if guess is None:
        raise CliError("the file is not text, or not UTF-8; name its encoding with --encoding")
    if guess.encoding == "cp1252":
        sample = f"{quote(raw[0].decode('cp1252').strip())} on line {strays[0][0]}"
        tell(f"Reading the file as Windows-1252, which gives {sample} (--encoding overrules).")
    return guess.encoding
