"""Parses amounts and dates as people write them. Where one is ambiguous, its column decides.

Each function raises ValueError with words that can follow the value.
"""

import contextlib
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Any

from dateutil import parser

from providers.fields import MAX_AMOUNT, SMALLEST_AMOUNT
from services.common.i18n import _

_SIGNS = {"PLN": "zł|zl", "TRY": "₺|tl", "EUR": "€", "USD": r"(?:us)?\$", "GBP": "£"}
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{3}})+|(?:[\s'’][0-9]{{3}})+))"
        rf"(?:[{mark}][0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


class TwoReadings(ValueError):
    """The error for a value that could be read in two ways, between which its column may decide."""


def _readings(text: str, currency: str) -> dict[str, Decimal]:
    """Return the amount under each decimal mark with which the text makes sense."""
    if re.fullmatch(r"[0-9]([.,][0-9]{1,15})?E[+-][0-9]{1,2}", text):
        return dict.fromkeys(".,", Decimal(text.replace(",", ".")))
    sign = f"(?:{currency}|{_SIGNS.get(currency, currency)})"
    bare = (
        re.sub(rf"^{sign}\s*|\s*{sign}$", "", text, flags=re.IGNORECASE) if len(text) < 50 else ""
    )
    bare = re.sub(r"(?<=[0-9])([.,])[-–—]{1,2}$", r"\g<1>00", bare)  # 49,- is a whole amount.
    return {
        mark: Decimal(re.sub(f"[^0-9{mark}]", "", bare).replace(",", "."))
        for mark, digits in _DIGITS.items()
        if bare and digits.fullmatch(bare)
    }


def decimal_mark(texts: Iterable[str], currency: str) -> str | None:
    """Return the decimal mark that these amounts show, or None if they show neither or both."""
    readings = (_readings(text, currency) for text in texts)
    marks = {mark for found in readings if len(found) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None


def parse_amount(text: str, currency: str, mark: str | None = None) -> Decimal:
    """Parse an amount. `mark` is its column's decimal mark, which decides an ambiguous one."""
    readings = _readings(text, currency)
    values = {readings[mark]} if mark in readings else set(readings.values())
    if not values:
        raise ValueError(_("is not an amount in %(currency)s", currency=currency))
    if len(values) > 1:
        small, large = sorted(values)
        raise TwoReadings(
            _(
                "could be %(small)s or %(large)s; write it as %(small)s0 or %(large)s",
                small=small,
                large=large,
            )
        )
    return checked_amount(values.pop())


def checked_amount(value: Decimal) -> Decimal:
    """Return the value at the stored precision, refusing one that is out of range."""
    if not (value.is_finite() and 0 <= value < MAX_AMOUNT):
        raise ValueError(_("is not between 0 and %(most)s", most=MAX_AMOUNT))
    return value.quantize(SMALLEST_AMOUNT)


class _ThreeLanguages(parser.parserinfo):
    MONTHS: list[Any] = [  # noqa: RUF012 (as in the base class)
        (*english, *others.split())
        for english, others in zip(
            parser.parserinfo.MONTHS,
            (
                "ocak oca stycznia styczeń sty",
                "şubat şub lutego luty lut",
                "mart marca marzec",
                "nisan nis kwietnia kwiecień kwi",
                "mayis maja maj",
                "haziran haz czerwca czerwiec cze",
                "temmuz tem lipca lipiec lip",
                "ağustos ağu sierpnia sierpień sie",
                "eylül eyl września wrzesień wrz",
                "ekim eki października październik paź",
                "kasim kas listopada listopad lis",
                "aralik ara grudnia grudzień gru",
            ),
            strict=True,
        )
    ]
    JUMP = [*parser.parserinfo.JUMP, "r"]  # noqa: RUF012


_PARSER = parser.parser(_ThreeLanguages())
_TIME = re.compile(r"[ T][0-9]{1,2}:[0-9]{2}.*")
_CLOCK = re.compile(
    r"(?:,? |T)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,][0-9]+)?)? ?(?:([AP])M)?"
    r" ?(Z|UTC|GMT)? ?(?:([+-])([0-9]{1,2}):?([0-9]{2})?)?",
    re.IGNORECASE,
)
_ISO_MOMENT = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:]{5,8}")
_RUN_TOGETHER = re.compile(r"^(20[0-9]{6})([0-9]{2})([0-9]{2})([0-9]{2})?$")
_THREE_NUMBERS = re.compile(r"([0-9]{1,2})([./-]) ?([0-9]{1,2})[./-] ?([0-9]{4}|[0-9]{2})( ?r\.?)?")
_MONTH_AND_YEAR = re.compile(r"([0-9]{1,2})(?:/|[./-]20)([0-9]{2})")


def _day_readings(text: str) -> dict[bool, date]:
    """Return the date for each answer to "does the day come first?" that makes sense."""
    return _readings_without_time(_TIME.sub("", text[:60]))


@lru_cache(maxsize=20_000)
def _readings_without_time(text: str) -> dict[bool, date]:
    readings = {}
    for day_first in (True, False):
        with contextlib.suppress(ValueError, OverflowError):
            readings[day_first] = _read_day(text, day_first)
    return readings


def _read_day(text: str, day_first: bool) -> date:
    if numbers := _THREE_NUMBERS.fullmatch(text):
        first, mark, second, year = numbers.group(1, 2, 3, 4)
        if mark == "-" and len(year) == 2:
            raise ValueError("either end could be the year")
        # Nobody writes the month first with dots.
        day_of_month, month = (first, second) if day_first or mark == "." else (second, first)
        return date(int(year) + 2000 * (len(year) == 2), int(month), int(day_of_month))
    if short := _MONTH_AND_YEAR.fullmatch(text):
        text = f"20{short[2]}-{short[1]}"
    if not re.match("20[0-9]{2}", text) and not re.search(r"[^\W\d]{3}", text):
        raise ValueError("neither a year nor a month's name says where the day is")
    # With two defaults, a part that the text lacks shows as a difference. A missing day is the
    # month's last, as on a card.
    first_reading, second_reading = (
        _PARSER.parse(_folded(text), datetime(year, month, 31, tzinfo=UTC), ignoretz=True).date()
        for year, month in ((4, 1), (8, 3))
    )
    if first_reading != second_reading:
        raise ValueError("the year or the month is missing")
    return first_reading


def _folded(text: str) -> str:
    return text.replace("İ", "i").replace("ı", "i").lower()


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Return whether these dates put the day first, or None if they show neither order or both."""
    readings = map(_day_readings, texts)
    orders = {order for found in readings if len(found) == 1 for order in found}
    return orders.pop() if len(orders) == 1 else None


def parse_date(text: str, day_first: bool | None = None) -> date:
    """Parse a date. `day_first` is its column's order, which decides an ambiguous one."""
    readings = _day_readings(text)
    days = {readings[day_first]} if day_first in readings else set(readings.values())
    if not days:
        raise ValueError(_("is not a date; write it as 2027-12-31"))
    if len(days) > 1:
        earlier, later = sorted(days)
        raise TwoReadings(
            _("could be %(one)s or %(other)s; write it in that form", one=earlier, other=later)
        )
    return days.pop()


def parse_datetime(text: str, zone: tzinfo, day_first: bool | None = None) -> datetime | date:
    """Parse a date and time in `zone`, unless it states its own. Without a time, return a date."""
    if _ISO_MOMENT.fullmatch(text):  # The usual form, and far quicker to read.
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(text).replace(tzinfo=zone)
    if re.fullmatch("1[0-9]{9}", text):
        return datetime.fromtimestamp(int(text), UTC)
    if re.fullmatch("[3-6][0-9]{4}([.,][0-9]+)?", text):  # A spreadsheet's count of days.
        start, seconds = datetime(1899, 12, 30, tzinfo=zone), float(text.replace(",", ".")) * 86400
        counted = start + timedelta(seconds=round(seconds))
        return counted.date() if text.isdigit() else counted
    if digits := _RUN_TOGETHER.match(text):
        text = "{} {}:{}:{}".format(*digits.groups("00"))
    if not (clock := _CLOCK.search(text[:60])):
        return parse_date(text, day_first)
    hour, minute, second, half, utc, sign, hours, minutes = clock.groups("")
    parsed_day = parse_date(text[: clock.start()], day_first)
    try:
        if utc or sign:
            ahead = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
            zone = timezone(-ahead if sign == "-" else ahead)
        hour_of_24 = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
        return datetime.combine(parsed_day, time(hour_of_24, int(minute), int(second or 0)), zone)
    except ValueError:
        raise ValueError(_("is not a date; write it as 2027-12-31")) from None
