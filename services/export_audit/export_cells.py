"""Parses the cells of another shop's order export."""

import re
from decimal import Decimal
from functools import lru_cache

from services.common import parsing
from services.tables.headers import currency_named, key
from services.tables.sheets import Cell, Number, cell_text

DIGITS_KEPT = 15
"""How many digits of a number a spreadsheet keeps."""

_ORDINARY = re.compile(r"[A-Za-z_0-]*+[1-9][A-Za-z_0-9-]*+")
"""The fast path: it matches nearly every id and code, and none that needs a closer look."""
_NOTHING = re.compile(
    r"[\W_0]*|#.*[!?]|#?n/?a|\\n|null|none|nil|nan|undefined|false|yok|brak|pending|bekliyor"
    r"|wallet|balance|manual|free|cash|cod|bakiye|c[üu]zdan|havale|portfel|saldo",
    re.IGNORECASE,
)
_EXPONENT = re.compile(r"[0-9](?:[.,][0-9]+[Ee]\+?|[Ee]\+)[0-9]{2,3}")
_WHOLE_FLOAT = re.compile(r"[0-9]+\.0")
_TOTAL = re.compile(
    r"(?:(?:grand|sub|genel|ara) ?)?(?:totals?|toplam|razem|suma|ogółem|łącznie)(?: ?:.*)?",
    re.IGNORECASE,
)
_BETWEEN_CODES = re.compile(r"[,;|\r\n]|<br ?/?>| / ")
_SERIAL = re.compile(r"(?:seri|s/?n|n\w* seryjny)[\w ]*:", re.IGNORECASE)
_CALLED_OFF = re.compile(
    "fail|cancel|void|declin|denied|reject|expired|abandon|error|unsuccess|trash|draft"
    "|iptal|basarisiz|redded|hata|anulowan|nieudan|odrzucon|niepowodz|blad|wygas"
)
_UNPAID = re.compile("pending|unpaid|await|onhold|bekl|odenmedi|oczek|nieoplac|wstrzyman")


class Rounded(ValueError):
    """A spreadsheet took the text for a number, and dropped some of its digits."""


def identifier(cell: Cell) -> str:
    """Return a cell's id or code, or an empty string for a placeholder such as a dash."""
    if isinstance(cell, str) and _ORDINARY.fullmatch(cell):
        return cell
    if isinstance(cell, Number) and abs(cell.value) >= 10**DIGITS_KEPT:
        raise Rounded
    text = cell if isinstance(cell, str) else cell_text(cell)
    if _EXPONENT.fullmatch(text):
        raise Rounded
    text = text.removeprefix("'")  # Exports put it there to keep digits as text.
    if text[-2:] == ".0" and _WHOLE_FLOAT.fullmatch(text):
        text = text[:-2]
    return "" if _NOTHING.fullmatch(text) else text


def codes(cell: Cell) -> list[str]:
    if isinstance(cell, str) and _ORDINARY.fullmatch(cell):
        return [cell]
    if not isinstance(cell, str) or not _BETWEEN_CODES.search(cell) or _EXPONENT.fullmatch(cell):
        code = identifier(cell)
        return [code] if code else []
    parts = (part.strip(' \t[]"') for part in _BETWEEN_CODES.split(cell))
    return [code for part in parts if not _SERIAL.match(part) and (code := identifier(part))]


def is_hidden(code: str) -> bool:
    """Say whether the shop has masked a code, so that different codes may look alike."""
    return "***" in code or "•••" in code


def masked(code: str) -> str:
    """Mask a code, showing at most its last quarter and nothing of its length."""
    return "****" + code[len(code) - min(len(code) // 4, 4) :]


def is_total(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_TOTAL.fullmatch(cell))


@lru_cache(maxsize=1000)
def delivers_nothing(status: Cell, has_code: bool) -> bool:
    """Say whether a row's status means that nothing was delivered.

    An unpaid order that shows a code has had that code all the same.
    """
    word = key(cell_text(status))
    return bool(_CALLED_OFF.search(word) or (_UNPAID.search(word) and not has_code))


@lru_cache(maxsize=10_000)
def product(sku: Cell, name: Cell) -> str:
    return " ".join(f"{cell_text(sku)} {cell_text(name)}".casefold().split())


@lru_cache(maxsize=1000)
def quantity(cell: Cell) -> int:
    """Return a cell's quantity, or 0 if it gives none."""
    found = re.fullmatch(r"[x×]? ?([0-9]{1,6})(?:[.,]00?)?(?: ?[^\W\d]+\.?)?", cell_text(cell))
    return int(found[1]) if found else 0


@lru_cache(maxsize=10_000)
def amount_text(cell: Cell) -> str:
    """Return an amount as text. A number gets six decimals, which cannot be taken for thousands."""
    return f"{cell.value:.6f}" if isinstance(cell, Number) else cell_text(cell)


@lru_cache(maxsize=10_000)
def money(text: str, currency: str, mark: str | None) -> tuple[str, Decimal] | None:
    """Return the currency and the amount, or None if the amount is unreadable.

    The currency is empty if nothing names it.
    """
    named = currency_named(text) or currency_named(currency) or ""
    try:
        return named or currency.upper(), parsing.parse_amount(text, named, mark)
    except ValueError:
        return None
