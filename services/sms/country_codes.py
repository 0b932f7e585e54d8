"""Joins a recipient's number with the country that a list keeps in a column of its own."""

import itertools
import re
from collections import Counter
from functools import cache

import phonenumbers
from babel import Locale

from services.common import phones
from services.sms import senders
from services.tables import cells, columns

_HEADER = re.compile(
    "(phone|tel|telefon|mobile|cep|gsm|nr|numer|intl|international)?"
    "((country(calling|dial|dialing|phone)?|calling|diall?(ing)?|isd)(code|prefix)"
    "|prefi(x|ks)|kierunkowy|kodkraju|ulke(telefon)?kodu?)(kraju|panstwa|telefonu)?"
)
_ABOUT_A_COUNTRY = re.compile("country|kraj|panstwo|ulke|kierunk|prefi[xk]")
_SOMETHING_ELSE = re.compile(
    "lp|id|no|nr|sira(no)?|age|wiek|yas|amount|kwota|tutar|quantity|ilosc|adet|points|punkty|puan"
    "|language|lang|jezyk|dil"
)
"""Headers of columns whose values may be countries' codes by chance."""
_HONORIFIC = re.compile(r"(Mrs?|Ms|Mx|Miss|Dr|Prof|Pani?|Bay(an)?|Sn)\.?")
"""An address book's "Prefix" holds these, and MR would be Mauritania."""
_TEXTS_TRIED = 300


def rank(title: str) -> int | None:
    """Return 0 for the header of a column of country codes, and None for any other."""
    return 0 if _HEADER.fullmatch(columns.key(title)) else None


@cache
def _codes() -> dict[str, int]:
    """Return each calling code by its digits, and by its countries' ISO codes and names."""
    regions = {r: phonenumbers.country_code_for_region(r) for r in phonenumbers.SUPPORTED_REGIONS}
    names = [Locale(language).territories for language in ("en", "tr", "pl")]
    return {"turkey": 90} | {
        columns.key(word): code
        for region, code in regions.items()
        for word in (str(code), region, *(named.get(region, region) for named in names))
    }


def calling_code(text: str) -> int | None:
    """Return the calling code of 48, +48, 0048, PL, Polska or Poland (+48)."""
    if "/" in text and not re.search("[0-9]", text):  # N/A is not Namibia.
        return None
    digits = re.fullmatch(r"(?:[^0-9+]*\+|\W*)0{0,2}([0-9]{1,3})(?:[.,]00?)?[^0-9]*", text[:60])
    return _codes().get(digits[1] if digits else columns.key(text[:60]))


def _is_empty(text: str) -> bool:
    return text in cells.NO_VALUE or _HONORIFIC.fullmatch(text) is not None


def joined(country: str, number: str) -> str:
    """Return the number in that country, unless it has a plus. Raise ValueError for no country."""
    if _is_empty(country) or phones.bare(number).startswith("+"):
        return number
    if (code := calling_code(country)) is None:
        raise ValueError(country)
    whole = phones.parse_recipient(number, phonenumbers.region_code_for_country_code(code))
    return whole if whole and whole.startswith(f"+{code}") else f"+{code} {number}"


def may_be_abroad(title: str, texts: Counter[str], is_beside_number: bool) -> bool:
    """Return whether a column that is not read seems to name another country than the shop's.

    `texts` counts its cells.
    """
    name, home = columns.key(title), calling_code(senders.home_country() or "")
    filled = [text for text in texts if not _is_empty(text)][:_TEXTS_TRIED]
    if _ABOUT_A_COUNTRY.search(name):
        return any(calling_code(text) != home for text in filled)
    codes = Counter[int | None]()
    for text in itertools.filterfalse(cells.is_error, filled):
        codes[None if text.islower() else calling_code(text)] += texts[text]  # "no" is not Norway.
    is_likely = (
        is_beside_number
        or codes[home] * 2 >= codes.total()
        or re.search("code|kod|^cc$", name)
        or any(re.match(r"\W?(\+|00)", text) for text in filled)
    )
    are_codes = codes[None] * 4 <= codes.total() and not _SOMETHING_ELSE.fullmatch(name)
    return bool(is_likely and are_codes and codes.keys() - {home, None})
