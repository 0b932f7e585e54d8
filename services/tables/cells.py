"""Says what a cell holds: text, an id, an amount or a date.

A function that reads a cell raises ValueError with words that can follow the cell's text.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

from services.common import money, parsing
from services.common.formats import folded
from services.common.i18n import _
from services.tables import currencies

EXACT_DIGITS = 15
"""The digits that a spreadsheet keeps of a number."""
NO_VALUE = ("", "-", "–", "—")

_ERROR = re.compile(
    r"#{3,}|#[^\W\d][\w/. ]{1,18}[!?]|#(N/A|N/D|YOK|BRAK|GETTING_DATA)|(Err|Hata|Błąd): ?5\d\d",
    re.IGNORECASE,
)
_EXPONENT = re.compile(r"[0-9]+([.,][0-9]+)?E\+[0-9]+|[0-9][.,][0-9]+E[0-9]{2,3}", re.IGNORECASE)
_SCIENTIFIC = re.compile(r"[0-9]+([.,][0-9]+)?E[-+]?[0-9]{1,3}", re.IGNORECASE)
_MINUS = re.compile(r"^([^0-9]{0,4})[-−–]\s*(.+)|(.+?)(?<![,.-])\s*[-−–]([^0-9]{0,4})$|^\((.+)\)$")
_SIDE = re.compile(r"(.*[0-9].*?)\s*(?:(?<![^\W\d])(CR|DR)\.?|\((CR|DR|[ABCD])\))", re.IGNORECASE)
_TOTAL = re.compile(
    r"\W*(grand|sub|genel|ara)? ?(totals?|sum|toplam|razem|suma|lacznie|ogolem|podsumowanie)"
    r"(\W*| ?:.*)"
)


@dataclass(frozen=True, slots=True)
class Format:
    """What a number format adds to a cell's value."""

    currency: str | None = None
    places: int | None = None
    """The most decimals that it shows, if it rounds."""
    mask: str = ""
    """A pattern for a whole number, such as 0000-0000, with a NUL character for each digit."""
    least_digits: int = 0
    is_percent: bool = False


@lru_cache(maxsize=1000)
def format_of(code: str) -> Format:
    """Interpret a spreadsheet's format code."""
    first = re.sub(r'("[^"]*"|\\.)|\[.*?]|[_*].', r"\1", code[:255].partition(";")[0])
    bare, currency = re.sub(r'"[^"]*"|\\.', "", first), currencies.in_format(code[:255])
    if not re.search("[0#]", bare) or re.search("[%E/]", bare):
        return Format(currency, is_percent="%" in bare)
    places = len(re.findall("[0#?]", bare.partition(".")[2]))
    mask = re.sub(r'"([^"]*)"|\\(.)|[0#]', lambda part: part[1] or part[2] or "\0", first)
    # A pattern of # only groups digits, unless it adds some, as a phone's +380 ### ### ### does.
    adds = "#" not in bare or re.search("[+0-9]", mask)
    is_mask = adds and not re.search("[.,?]", bare) and ("00" in bare or not currency)
    return Format(currency, places, mask if is_mask else "", bare.count("0"))


@dataclass(frozen=True, slots=True)
class Number:
    """A cell that the spreadsheet holds as a number. Its text has the zeros that the cell shows."""

    value: Decimal
    format: Format = Format()

    def __str__(self) -> str:
        if not self.format.mask or self.value < 0 or self.value != self.value.to_integral_value():
            return str(self.value)
        first, *literals = self.format.mask.split("\0")
        digits = str(int(self.value)).zfill(self.format.least_digits).rjust(len(literals))
        spare = len(digits) - len(literals)
        pairs = zip(digits[spare:], literals, strict=True)
        return (first + digits[:spare] + "".join(map("".join, pairs))).strip()


Cell = str | Number | date
"""A cell's value. `str(cell)` is its text, and an empty cell is an empty string."""


def is_error(cell: Cell) -> bool:
    """Return whether a cell shows a spreadsheet's error, in English, Turkish or Polish."""
    return isinstance(cell, str) and _ERROR.fullmatch(cell) is not None


def is_total(cell: Cell) -> bool:
    """Return whether a cell is the label of a total."""
    return isinstance(cell, str) and _TOTAL.fullmatch(folded(cell[:60])) is not None


def is_mangled(cell: Cell) -> bool:
    """Return whether a spreadsheet has made a date, a fraction or a rounded number of an id."""
    if isinstance(cell, Number):
        return abs(cell.value) >= 10**EXACT_DIGITS or bool(cell.value % 1)
    return isinstance(cell, date) or _EXPONENT.fullmatch(cell) is not None


def identifier(cell: Cell) -> str:
    """Return an id without the apostrophe or the `.0` that an export has added."""
    if is_error(cell):
        raise ValueError(_("is a spreadsheet's error, not a value"))
    if is_mangled(cell):
        raise ValueError(_("was changed by a spreadsheet; use the original file"))
    return re.sub(r"^'(.*?)'?$|^([0-9]+)[.,]00?$", r"\1\2", str(cell))


class RoundedIds:
    """Detects long numbers that a spreadsheet rounded and then saved as text.

    The only sign is that all of a column's have zeros from the 16th digit on.
    """

    def __init__(self) -> None:
        self.first_row = 0
        self._zeros = 0
        self._one_is_whole = False

    def see(self, row: int, text: str) -> None:
        if len(text) > EXACT_DIGITS and text[0] != "0" and text.isdecimal():
            self.first_row = self.first_row or row
            self._zeros += len(text) - EXACT_DIGITS
            self._one_is_whole |= bool(text[EXACT_DIGITS:].strip("0"))

    def look_rounded(self, zeros: int = 2) -> bool:
        """Return whether they look rounded. It takes this many zeros to rule out chance."""
        return self._zeros >= zeros and not self._one_is_whole


def currency(cell: Cell) -> str | None:
    """Return the currency that an amount's own format or sign names."""
    if isinstance(cell, Number):
        return cell.format.currency
    return currencies.named(side(cell)[1]) if isinstance(cell, str) else None


def side(text: str) -> tuple[int, str]:
    """Split off a bank's mark: 1 for CR, (C) or (A), -1 for DR, (D) or (B), and 0 without one."""
    if text[-1:] in "Rr.)" and len(text) <= 60 and (found := _SIDE.fullmatch(text)):
        return 1 if (found[2] or found[3])[0] in "CcAa" else -1, found[1]
    return 0, text


def unsigned(text: str) -> tuple[int, str]:
    """Split an amount into its sign and the rest: -5, 5-, (5) and 5 DR are negative."""
    marked, text = side(text)
    if len(text) <= 60 and (minus := _MINUS.match(text)):
        return -1, "".join(filter(None, minus.groups())).strip()
    return marked or 1, text if "E+" in text else text.replace("+", "", 1).strip()


def amount(cell: Cell, code: str, mark: str | None = None) -> Decimal | None:
    """Return an amount in the currency `code`, with its sign. An empty cell or a dash has none."""
    if cell in NO_VALUE:
        return None
    if isinstance(cell, date):
        raise ValueError(_("is a date, not an amount. Format this column as numbers"))
    if isinstance(cell, Number):
        return _as_shown(cell, code)
    sign, digits = unsigned(cell)
    if _SCIENTIFIC.fullmatch(digits):
        # The digits of 5.00E+00 reach the cents, but 1.23E+03 may have lost some.
        digits = digits.upper().replace(",", ".")
        if -int(Decimal(digits).as_tuple().exponent) < _least_places(code):
            raise ValueError(_("was changed by a spreadsheet; use the original file"))
    return sign * parsing.parse_amount(digits, re.escape(code), mark)


def _least_places(code: str) -> int:
    places = money.decimal_places(code)
    return 2 if places is None else places


def _as_shown(cell: Number, code: str) -> Decimal:
    """Round a number as its cell does, but never to less than the currency's own decimals."""
    if cell.format.is_percent:
        raise ValueError(_("is a percentage, not an amount"))
    shown = held = parsing.checked_amount(abs(cell.value))
    if cell.format.places is not None:
        places = min(max(cell.format.places, _least_places(code)), 6)
        shown = held.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    if abs(shown - held) * 20 > held:
        raise ValueError(_("is shown as %(shown)s. Show all its decimals", shown=shown))
    return -shown if cell.value < 0 else shown


def moment(cell: Cell, zone: tzinfo, day_first: bool | None = None) -> datetime | date | None:
    """Return a time, in `zone` unless it states its own, or a date if the cell has no time."""
    if isinstance(cell, datetime):
        return cell.replace(tzinfo=cell.tzinfo or zone)
    if isinstance(cell, date):
        return cell
    return None if cell in NO_VALUE else parsing.parse_datetime(date_text(cell), zone, day_first)


def date_text(cell: Cell) -> str:
    """Return a date's text, without the hyphen that some banks put before the time."""
    return re.sub(r"(?<=[./][0-9]{4})-(?=[0-9]{2}:)", " ", str(cell))
