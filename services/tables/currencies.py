"""Finds the currency that a cell, a column's header or a title names."""

import locale
import re
from collections.abc import Sequence
from functools import lru_cache

from babel.numbers import get_territory_currencies

from services.common import money
from services.common.formats import folded

LABELS = """currency currencycode ccy waluta walutarachunku walutakonta walutaoperacji
    walutatransakcji accountcurrency parabirimi pb doviz dovizcinsi dovizkodu dovizturu paracinsi"""
"""What a column of currencies is called, or a currency in a title."""

_WORDS = {
    **dict.fromkeys(("tl", "₺", "turklirasi", "lira", "lirasi"), "TRY"),
    **dict.fromkeys(("zl", "zloty", "zlotych", "pln"), "PLN"),
    **dict.fromkeys(("€", "euro", "euros", "avro", "eur"), "EUR"),
    **dict.fromkeys(("$", "us$", "dolar", "dolari", "dolarach", "dollar", "dollars", "usd"), "USD"),
    **dict.fromkeys(("£", "sterling", "sterlin", "funtach", "gbp"), "GBP"),
    **{"kc": "CZK", "₴": "UAH", "₽": "RUB", "¥": "JPY", "₹": "INR"},
}
# Other codes, such as ALL and TOP, are words too. They count only where a currency is expected.
_UNMISTAKABLE = re.compile(
    "EUR|USD|GBP|PLN|TRY|CHF|CZK|HUF|SEK|NOK|DKK|UAH|RUB|CAD|AUD|JPY|AED|RON|BGN|CNY|INR|BRL|MXN"
)
_ONLY_IN_FORMATS = {"ft": "HUF", "lei": "RON", "kr": "SEK", "грн": "UAH", "лв": "BGN", "руб": "RUB"}
_NUMERIC = {"985": "PLN", "949": "TRY", "978": "EUR", "840": "USD", "826": "GBP", "756": "CHF"}
_SIGNS = "₺€$£₴₽¥₹"
_TOKEN = re.compile(rf"[^\W\d_]+|[{_SIGNS}]")
_FACE_VALUE = re.compile(
    rf"(?<![0-9.,])(?<![0-9] )(?!20[2-9])[0-9]{{1,4}} ?(?:{_TOKEN.pattern})"
    rf"|[{_SIGNS}][0-9]{{1,4}}(?![0-9.,])"
)
"""The 10 USD of "Steam 10 USD" names a product, and says nothing about the list's amounts."""
_RATE = re.compile(rf"(?:1 ?)?(?:{_TOKEN.pattern}) ?= ?[0-9][0-9.,]* ?(?:{_TOKEN.pattern})")
"""Nor does an exchange rate, such as "1 EUR = 4,30 PLN"."""


@lru_cache(maxsize=10_000)
def named(text: str) -> str | None:
    """Return the currency that a word names, alone or beside a number: TL, 12,50 zł, EUR."""
    word = re.sub(f"[^a-z{_SIGNS}]", "", folded(text[:50]))
    code = _WORDS.get(word, word.upper())
    return code if len(code) == 3 and money.decimal_places(code) is not None else None


def alone(text: str) -> str | None:
    """Return the currency of a cell that has no amount, such as USD or EUR/SMS."""
    return None if re.search("[0-9]", text) else named(text.partition("/")[0])


def stated(text: str) -> str | None:
    """Return the currency in a place meant for one, where its ISO number, such as 985, counts."""
    return _NUMERIC.get(text.strip().removeprefix("0").removesuffix(".0")) or named(text)


def _among_words(word: str) -> str | None:
    return word if _UNMISTAKABLE.fullmatch(word) else _WORDS.get(folded(word))


def in_header(title: str) -> tuple[str | None, str]:
    """Return the currency that a column's header names, and the header without it."""
    for word in _TOKEN.finditer(title):
        rest = title[: word.start()] + title[word.end() :]
        is_last = word.start() > 0 and not title[word.end() :].strip(" )]") and word[0].isupper()
        if code := _among_words(word[0].upper()) or (named(word[0]) if is_last else None):
            return code, rest
    return None, title


def labelled(texts: Sequence[str], below: Sequence[str] = ()) -> str | None:
    """Return the currency that stands after, beside or below a label such as "Currency:"."""
    for at, text in enumerate(texts):
        label, _colon, rest = text[:80].partition(":")
        if re.sub(r"[\W_]", "", folded(label)) in LABELS.split():
            around = map(stated, [rest, *texts[at + 1 :], *below[at : at + 1]])
            if code := next(filter(None, around), None):
                return code
    return None


def in_titles(rows: Sequence[Sequence[str]]) -> str | None:
    """Return the currency of what follows these title rows: the last that one of them states.

    A labelled currency wins over one in a sentence, and a row that names two says nothing.
    """
    for texts, below in reversed(list(zip(rows, [*rows[1:], []], strict=False))):
        if code := labelled(texts, below):
            return code
    for texts in reversed(rows):
        text = " ; ".join(texts)[:500]
        words = _TOKEN.findall(_FACE_VALUE.sub("", _RATE.sub("", text) if "=" in text else text))
        if len(codes := set(filter(None, map(_among_words, words)))) == 1:
            return codes.pop()
    return None


def in_format(code: str) -> str | None:
    """Return the currency that a cell's number format shows."""
    first = code.partition(";")[0]
    shown = re.sub(r"\[\$([^]-]*)[^]]*]|\[.*?]|[_*].|\\|General", r"\1", first)
    words = _TOKEN.findall(shown)
    beside = (_among_words(word) or _ONLY_IN_FORMATS.get(word.lower()) for word in words)
    return named(shown) or _of_locale(first) or next(filter(None, beside), None)


def _of_locale(code: str) -> str | None:
    """Return the currency of a sign that comes with Windows' number for a country: [$kr.-406]."""
    found = re.search(r"\[\$([^]-]+)-([0-9A-F]{3,4})]", code, re.IGNORECASE)
    if not found or named(found[1]):
        return None
    name = locale.windows_locale.get(int(found[2], 16), "")
    return next(iter(get_territory_currencies(name.rpartition("_")[2])), None)
