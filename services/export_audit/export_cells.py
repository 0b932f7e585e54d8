"""Parses the cells of another shop's order export."""

import re
from decimal import Decimal
from functools import lru_cache

from services.tables import cells, columns, currencies
from services.tables.cells import Cell, Number

_ORDINARY = re.compile(r"[A-Za-z_0-]*+[1-9][A-Za-z_0-9-]*+")
"""The fast path: it matches nearly every id and code, and none that needs a closer look."""
_NOTHING = re.compile(
    r"[\W_0]*|n/?a|\\n|null|none|nil|nan|undefined|false|yok|brak|pending|bekliyor"
    r"|wallet|balance|manual|free|cash|cod|bakiye|c[üu]zdan|havale|portfel|saldo",
    re.IGNORECASE,
)
_BETWEEN_CODES = re.compile(r"[,;|\r\n]|<br ?/?>| / ")
_BETWEEN_WORDS = re.compile(r"[\s/\\+&•]+")
_FILLER = re.compile(
    r"[-–]|and|ve|i|[0-9]{1,2}[-.):]|(?:code|kod|pin|key|klucz)[0-9]?:?", re.IGNORECASE
)
_WHOLE_CODE = re.compile(r"[0-9]{10,}|(?=.*[A-Z0-9].*[A-Z0-9])(?![0-9]+$)[A-Za-z0-9_-]{8,}")
_SERIAL = re.compile(r"(?:seri|s/?n|n\w* seryjny)[\w ]*:", re.IGNORECASE)
_CALLED_OFF = re.compile(
    "fail|cancel|void|declin|denied|reject|expired|abandon|error|unsuccess|trash|draft"
    "|iptal|basarisiz|redded|hata|anulowan|nieudan|odrzucon|niepowodz|blad|wygas"
)
_UNPAID = re.compile("pending|unpaid|await|onhold|bekl|odenmedi|oczek|nieoplac|wstrzyman")


def identifier(cell: Cell) -> str:
    """Return a cell's id or code, or an empty string for a placeholder such as a dash.

    Raises ValueError if a spreadsheet has changed it.
    """
    if isinstance(cell, str) and _ORDINARY.fullmatch(cell):
        return cell
    if isinstance(cell, Number) and cell.value.as_tuple().exponent == 0:
        cell = str(cell)  # Some exports write every digit. RoundedIds notices if they are lost.
    text = "" if cells.is_error(cell) else cells.identifier(cell)
    return "" if _NOTHING.fullmatch(text) else text


def codes(cell: Cell, bought: int) -> list[str]:
    """Return the codes in a cell, on a row whose quantity is `bought`."""
    if isinstance(cell, str) and _ORDINARY.fullmatch(cell):
        return [cell]
    if not isinstance(cell, str) or cells.is_mangled(cell):
        return [code] if (code := identifier(cell)) else []
    parts = (part.strip(' \t[]"') for part in _BETWEEN_CODES.split(cell))
    words = (word for part in parts if not _SERIAL.match(part) for word in _apart(part, bought))
    return list(filter(None, map(identifier, words)))


def _apart(text: str, bought: int) -> list[str]:
    """Split codes at spaces or slashes, but not one code in groups, or a serial and its code."""
    words = [word for word in _BETWEEN_WORDS.split(text) if word and not _FILLER.fullmatch(word)]
    are_alike = len(set(map(len, words))) == 1 or all("-" in word for word in words)
    are_whole = all(_WHOLE_CODE.fullmatch(word[:100]) for word in words)
    return words if words and are_whole and (are_alike or bought >= len(words)) else [text]


def may_be_several(code: str) -> bool:
    return _BETWEEN_WORDS.search(code) is not None


def is_hidden(code: str) -> bool:
    """Say whether the shop has masked a code, so that different codes may look alike."""
    return "***" in code or "•••" in code


def masked(code: str) -> str:
    """Mask a code, showing at most its last quarter and nothing of its length."""
    return "****" + code[len(code) - min(len(code) // 4, 4) :]


def is_total(cell: Cell) -> bool:
    return isinstance(cell, str) and not _ORDINARY.fullmatch(cell) and cells.is_total(cell)


@lru_cache(maxsize=1000)
def delivers_nothing(status: Cell, has_code: bool) -> bool:
    """Say whether a row's status means that nothing was delivered.

    An unpaid order that shows a code has had that code all the same.
    """
    word = columns.key(str(status))
    return bool(_CALLED_OFF.search(word) or (_UNPAID.search(word) and not has_code))


@lru_cache(maxsize=10_000)
def product(sku: Cell, name: Cell) -> str:
    return " ".join(f"{sku} {name}".casefold().split())


@lru_cache(maxsize=1000)
def quantity(cell: Cell) -> int:
    """Return a cell's quantity, or 0 if it gives none."""
    found = re.fullmatch(r"[x×]? ?([0-9]{1,6})(?:[.,]00?)?(?: ?[^\W\d]+\.?)?", str(cell))
    return int(found[1]) if found else 0


@lru_cache(maxsize=10_000)
def amount_text(cell: Cell, in_header: str | None) -> str:
    """Return an amount as text, with the currency that its format or else its header names.

    A number gets six decimals, which cannot be taken for thousands.
    """
    own = cells.currency(cell)
    if not isinstance(cell, Number):
        return f"{cell} {in_header}" if in_header and not own else str(cell)
    try:
        return f"{cells.amount(cell, own or ''):.6f} {own or in_header or ''}".strip()
    except ValueError:
        return "?"


@lru_cache(maxsize=10_000)
def is_negative(text: str) -> bool:
    return cells.unsigned(text)[0] < 0 and re.search("[1-9]", text) is not None


@lru_cache(maxsize=10_000)
def money(text: str, of_row: str, mark: str | None) -> tuple[str, Decimal] | None:
    """Return the currency and the amount, or None if the amount is unreadable.

    The currency is empty if nothing names it.
    """
    own, stated = cells.currency(text), currencies.stated(of_row) or of_row.upper()
    try:
        amount = cells.amount(text, own or "", mark)
    except ValueError:
        return None
    # Many currencies are written with a dollar sign.
    currency = (stated or own) if "$" in text else (own or stated)
    return None if amount is None or amount < 0 else (currency or "", amount)
