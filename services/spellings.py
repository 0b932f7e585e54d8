"""Amounts and dates as people write them. Where one could mean two things, its column decides.

Each function raises ValueError with words that can follow the value.
"""

import calendar
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from dateutil import parser

from providers.fields import MAX_AMOUNT, SMALLEST_AMOUNT

_SIGNS = {"PLN": "zł|zl", "TRY": "₺|tl", "EUR": "€", "USD": r"(?:us)?\$", "GBP": "£"}
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}\s'’][0-9]{{3}})+)(?:[{mark}][0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


def _readings(text: str, currency: str) -> dict[str, Decimal]:
    """What the amount would be with each decimal mark under which it makes sense."""
    if re.fullmatch(r"[0-9]([.,][0-9]{1,15})?E[+-][0-9]{1,2}", text):
        return dict.fromkeys(".,", Decimal(text.replace(",", ".")))
    sign = f"(?:{currency}|{_SIGNS.get(currency, currency)})"
    bare = (
        re.sub(rf"^{sign}\s*|\s*{sign}$", "", text, flags=re.IGNORECASE) if len(text) < 50 else ""
    )
    return {
        mark: Decimal(re.sub(f"[^0-9{mark}]", "", bare).replace(",", "."))
        for mark, digits in _DIGITS.items()
        if bare and digits.fullmatch(bare)
    }


def decimal_mark(texts: Iterable[str], currency: str) -> str | None:
    """The one mark that these amounts show, if they show one."""
    readings = (_readings(text, currency) for text in texts)
    marks = {mark for found in readings if len(found) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None


def amount(text: str, currency: str, mark: str | None = None) -> Decimal:
    readings = _readings(text, currency)
    values = {readings[mark]} if mark in readings else set(readings.values())
    if not values:
        raise ValueError(f"is not an amount in {currency}")
    if len(values) > 1:
        small, large = sorted(values)
        raise ValueError(f"could be {small} or {large}; write it as {small}0 or {large}")
    return checked_amount(values.pop())


def checked_amount(value: Decimal) -> Decimal:
    if not (value.is_finite() and 0 <= value < MAX_AMOUNT):
        raise ValueError(f"is not between 0 and {MAX_AMOUNT}")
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
                "mayıs maja maj",
                "haziran haz czerwca czerwiec cze",
                "temmuz tem lipca lipiec lip",
                "ağustos ağu sierpnia sierpień sie",
                "eylül eyl września wrzesień wrz",
                "ekim eki października październik paź",
                "kasım kas listopada listopad lis",
                "aralık ara grudnia grudzień gru",
            ),
            strict=True,
        )
    ]
    JUMP = [*parser.parserinfo.JUMP, "r"]  # noqa: RUF012


_PARSER = parser.parser(_ThreeLanguages())
_YEAR_FIRST = re.compile(r"[0-9]{4}")
_DOTTED = re.compile(r"[0-9]{1,2}\. ?[0-9]{1,2}\.")
_MONTH_AND_YEAR = re.compile(r"([0-9]{1,2})[/.-](?:20)?([0-9]{2})")


@lru_cache(maxsize=4096)
def _day_readings(text: str) -> dict[bool, date]:
    """What the date would be for each answer to "does the day come first?" that makes sense."""
    if short := _MONTH_AND_YEAR.fullmatch(text):  # As on a card: good through that month.
        month, year = int(short[1]), 2000 + int(short[2])
        if not 1 <= month <= 12:
            return {}
        return dict.fromkeys((True, False), date(year, month, calendar.monthrange(year, month)[1]))
    try:
        by_day, by_month = _parsed(text, day_first=True), _parsed(text, day_first=False)
    except (ValueError, OverflowError):
        return {}
    if _YEAR_FIRST.match(text) or _DOTTED.match(text):  # Nobody writes these the other way round.
        return dict.fromkeys((True, False), by_month if _YEAR_FIRST.match(text) else by_day)
    numbers = re.match(r"([0-9]{1,2})[/ -]([0-9]{1,2})[/ -]", text)
    if numbers and by_day == by_month and by_day.day != by_day.month:
        return {int(numbers[1]) == by_day.day: by_day}
    return {True: by_day, False: by_month}


def _parsed(text: str, *, day_first: bool) -> date:
    # With two different defaults, a part that the text lacks shows as a difference.
    one, other = (
        _PARSER.parse(
            text[:60], default=datetime(n, n, n, tzinfo=UTC), dayfirst=day_first, ignoretz=True
        )
        for n in (4, 8)
    )
    if one.date() != other.date():
        raise ValueError
    return one.date()


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """The one order that these dates show, if they show one."""
    readings = map(_day_readings, texts)
    orders = {order for found in readings if len(found) == 1 for order in found}
    return orders.pop() if len(orders) == 1 else None


def day(text: str, day_first: bool | None = None) -> date:
    readings = _day_readings(text)
    days = {readings[day_first]} if day_first in readings else set(readings.values())
    if not days:
        raise ValueError("is not a date; write it as 2027-12-31")
    if len(days) > 1:
        raise ValueError("could be {} or {}; write it in that form".format(*sorted(days)))
    return days.pop()
