"""Decides which names a text finds. Nothing here does I/O.

A name is *folded*: it loses its case and accents, and its punctuation becomes single spaces. Each
word of the folded name begins a *term*, which runs to the end of the name. A text finds a name if
it is, when folded, the start of one of those terms. So "Zoë van Dijk" has the terms "zoe van dijk",
"van dijk" and "dijk".

A word also begins at a capital inside a word, after an apostrophe, and at every character of a
script that is written without spaces.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

_WHOLE, _PART = b"\0\0", b"\0\1"  # these end a term, so the whole name sorts before all else
_BREAK = "\1"  # a word begins here, without a space
_APOSTROPHES = "'`\u2018\u2019\u02bc"
_SPELLINGS = str.maketrans({"æ": "ae", "œ": "oe", "þ": "th", "ð": "d", "\u0131": "i"})
_UNSPACED = (  # how the Unicode names of such characters begin
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)

_latin_letter = re.compile("LATIN .*?(?:LETTER|CAPITAL) ([A-Z])(?: WITH |$)").match
_words = re.compile(f"([ {_BREAK}]*)([^ {_BREAK}]+)").findall


def fold(text: str) -> bytes:
    return b"".join(_split(text))


def terms(name: str) -> list[bytes]:
    """Return the terms in the order of their words."""
    found, rest = [], b""
    for word in reversed(_split(name)):
        rest = word + rest
        found.append(rest.lstrip() + _PART)
    return [rest + _WHOLE, *reversed(found[:-1])] if found else []


def best_term(name: str, folded: bytes) -> bytes | None:
    """Return the name's first term, in sorted order, that starts with a folded text."""
    return min((term for term in terms(name) if term.startswith(folded)), default=None)


def is_exact(term: bytes, folded: bytes) -> bool:
    return term == folded + _WHOLE


def _split(text: str) -> list[bytes]:
    """Return the folded words. A word starts with a space if one comes before it."""
    pairs = pairwise(" " + unicodedata.normalize("NFKC", text))
    marked = "".join(_BREAK + b if b.isupper() and not a.isupper() else b for a, b in pairs)
    plain = "".join(map(_plain, marked.casefold())).translate(_SPELLINGS)
    if not (plain := plain.lstrip(f" {_BREAK}")):  # a name such as ":-)" stays as it is
        plain = "".join(filter(str.isprintable, text)).strip()
    return [(f" {word}" if " " in gap else word).encode() for gap, word in _words(plain)]


@lru_cache(maxsize=8192)
def _plain(character: str) -> str:
    kind, name = unicodedata.category(character), unicodedata.name(character, "")
    if character in _APOSTROPHES + _BREAK:
        return _BREAK
    if kind == "Cf" or unicodedata.combining(character) or name.startswith("VARIATION"):
        return ""
    if kind[0] not in "LNM":
        return " "
    if base := _latin_letter(name):
        return base[1].lower()  # Unicode does not decompose ø, ł or the small capitals
    if not name.startswith("HANGUL"):
        parts = unicodedata.normalize("NFD", character)
        character = "".join(part for part in parts if not unicodedata.combining(part))
    is_word = kind[0] == "L" and name.startswith(_UNSPACED)
    return f"{_BREAK}{character}{_BREAK}" if is_word else character
