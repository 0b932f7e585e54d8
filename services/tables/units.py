"""Finds the words by which a header or a title gives amounts in cents, thousands or in bulk."""

import re

from services.common.formats import folded
from services.common.i18n import _

_MANY = r"(10+|1[ .,]000|1k|thousand|hundred|tysiac|tys\.?|bin)"
_PIECES = r"(sms|segment|messag|msg|unit|pcs|piece|code|szt|wiadomos|kod|adet|mesaj)\w*"
_UNIT = re.compile(
    # "50 Cent", "per cent" and "rounded to cents" name no unit.
    rf"""(?<![0-9]\ )(?<!per\ )(?<!\bto\ )(?<!\bdo\ )(?<!nearest\ )
        \b((euro)?(cents?|centach|centy)|grosz(e|y|ach)?|kurus(tur)?|pence|minor\ units?)\b
    |(^|[(\[])(gr|ct|krs)\.?([])/]|$)|\bw\ gr\b|\b(cena|koszt|stawka)\ gr\b
    |\b(in\ thousands|w\ tysiacach|w\ tys|tys\.?\ (zl|pln)|(?<![0-9]\ )bin\ tl)\b
    |(\bper|\bza|(?<![0-9])/)\ ?{_MANY}
        (\ ?{_PIECES}|(?=\ ?([])]|$)))
    |\b(10+|1[ .,]000|bin)\ {_PIECES}\ (sms\ )?(basina|icin|fiyat)""",
    re.VERBOSE,
)


def named_in(text: str) -> bool:
    """Return whether a text states another unit than the currency's main one, for one piece."""
    return _UNIT.search(folded(text[:500]).replace("_", " ")) is not None


def refusal(text: str, currency: str) -> str:
    return _(
        "“%(text)s” states another unit. Give each amount in %(currency)s, for one piece.",
        text=text[:120],
        currency=currency,
    )
