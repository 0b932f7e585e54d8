"""Writes a CSV file in which a spreadsheet keeps text as text, and amounts as amounts."""

import csv
import io
import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from babel.dates import get_month_names

from services.common import formats, money
from services.common.i18n import LANGUAGES, current_language

FORMULA_STARTS = ("=", "+", "-", "@")
# With digits around them, a spreadsheet takes these for a number, a date, a time or an amount.
_NOT_WORDS = {"e", "t", "a", "p", "am", "pm", "sept", "tl", "zl", "eur", "pln"} | {
    formats.folded(month)
    for language in LANGUAGES
    for width in ("abbreviated", "wide")
    for month in get_month_names(width, locale=language).values()
}
_BOOLEAN_WORDS = {"true", "false", "dogru", "yanlis", "prawda", "falsz"}
Value = str | Decimal | None
CsvValue = Value | int | datetime


def csv_of(table: Sequence[Sequence[CsvValue]]) -> bytes:
    """Return a table as CSV for a spreadsheet in the current language.

    Where the comma is the decimal mark, Excel wants semicolons. It knows UTF-8 by its BOM.
    """
    separator, mark = (",", ".") if current_language() == "en" else (";", ",")
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(
        [_cell(value, mark) for value in row] for row in table
    )
    return text.getvalue().encode("utf-8-sig")


def escape_formulas(text: str | None) -> str:
    """Escape a formula that follows leading space or a `;` in text that a stranger wrote.

    A spreadsheet may skip a cell's first spaces, or split it at `;`.
    """
    return re.sub(r'(^\s|;)(?=[\s"]*[=+@-])', r"\1'", text or "")


def _cell(value: CsvValue, mark: str) -> str:
    if isinstance(value, Decimal):
        return amount_text(value, mark)
    return str(value) if isinstance(value, (int, datetime)) else _text(value or "")


def amount_text(amount: Decimal, mark: str) -> str:
    """Write an amount with this decimal mark. A fourth place keeps 1.255 from reading as 1255."""
    return re.sub(r"(\.[0-9]{3})$", r"\g<1>0", money.plain(amount)).replace(".", mark)


def _text(text: str) -> str:
    if text.startswith(FORMULA_STARTS):
        return f"'{text}"
    # CSV has no other way to say that 007 is text. Without a quote in it, it is only a constant.
    return f'="{text}"' if '"' not in text and _would_be_converted(text) else text


def _would_be_converted(text: str) -> bool:
    plain = formats.folded(text)
    words = re.findall(r"[^\W\d]+", plain)
    return plain in _BOOLEAN_WORDS or (
        any(map(str.isdigit, plain)) and _NOT_WORDS.issuperset(words)
    )
