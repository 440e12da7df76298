"""Protects text from a spreadsheet, which would run `=1+1` and turn `007` into 7.

`guard` puts an apostrophe before such text. It ignores apostrophes that the text already starts
with, so `'=x` is guarded like `=x`. That makes `unguard` the exact inverse of `guard`.
"""

import re

ERROR_VALUE = r"\#(?:N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!)"

_MONTH = r"""(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?
    |sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"""

_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")  # a spreadsheet keeps 15 digits
_FORMULA = re.compile(r"\s*[-=+@\t\r＝＋－＠]")
_CONVERTED = re.compile(
    rf"""
      (?=.*\d) [\d\s.,:/()%$€£¥-]+ (?: e[-+]?\d+ | [ap]m? )?    # numbers, money, dates, times
    | [\d\s/-]* {_MONTH} [\s.,/-]* \d [\d\s,:/-]* | \d+ [\s./-]* {_MONTH}
    | \d{{4}}-\d\d-\d\d T [\d:.]+ Z?
    | true | false | {ERROR_VALUE}
    """,
    re.VERBOSE | re.IGNORECASE,
)


def guard(text: str) -> str:
    return f"'{text}" if _is_at_risk(text) else text


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_at_risk(cell) else cell


def _is_at_risk(text: str) -> bool:
    text = text.lstrip("'")
    if _PLAIN_INTEGER.fullmatch(text):
        return False
    return bool(_FORMULA.match(text) or _CONVERTED.fullmatch(text.strip()))
