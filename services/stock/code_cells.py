"""Reads the cells of a code file. Each function raises RowError, which never shows a whole code."""

import re
from datetime import date
from decimal import Decimal

from services.common.formats import folded
from services.common.i18n import _
from services.stock.batches import MAX_CODE_LENGTH
from services.stock.code_heuristics import has_substance
from services.tables import cells
from services.tables.cells import Cell, Number
from services.tables.table_rows import Row, RowError

_SPOILED = re.compile(
    r"[0-9][.,][0-9]+E-[0-9]+|#+|TRUE|FALSE|PRAWDA|FAŁSZ|DOĞRU|YANLIŞ|[0-9]{1,2}:[0-9]{2}:[0-9]{2}"
    r"|[0-9]{1,2}[-.](Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
    r"|Oca|Şub|Nis|Haz|Tem|Ağu|Eyl|Eki|Kas|Ara|sty|lut|kwi|maj|cze|lip|sie|wrz|paź|lis|gru)",
    re.IGNORECASE,
)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\xad\u200b-\u200f\u2060\ufeff]")
_LOST_LETTER = re.compile("[\ud800-\udfff\ufffd]")
_NO_EXPIRY = ("never", "no expiry", "unlimited", "suresiz", "bezterminowo", "bezterminowy")
_PAIR = re.compile(r"([^\s:]{3,})(?: ?: ?| [-–/] )([^\s:/][^\s:]{2,})|(?=.{14})(\S{3,}) +(\S{3,})")


def is_spoiled(cell: Cell) -> bool:
    """Return whether a spreadsheet has made something else of what was a code."""
    return cells.is_error(cell) or cells.is_mangled(cell) or bool(_SPOILED.fullmatch(str(cell)))


def with_advice(message: str) -> str:
    return message + " " + _("Get the original file again, and keep this column as text.")


def code(cell: Cell, *, is_whole_line: bool = False) -> str:
    """Return a code as it was written, without what an export has added to keep it as text."""
    text = str(cell)
    if isinstance(cell, date):
        raise RowError(with_advice(_("the spreadsheet has made a date of the code.")))
    if isinstance(cell, Number):
        if cell.value < 0 or cells.is_mangled(cell):
            raise RowError(
                with_advice(_("the code is a number that a spreadsheet cannot keep exactly."))
            )
        # Its format is none that can be followed, and may show more digits than it has.
        if cell.format.places is not None and not cell.format.mask and cell.value < 10**5:
            raise RowError(
                with_advice(_("the code is a number, and may have lost its leading zeros."))
            )
    if is_spoiled(cell):
        raise RowError(
            with_advice(_("a spreadsheet has spoiled the code into %(text)s.", text=text[:30]))
        )
    if len(text) > MAX_CODE_LENGTH:
        raise RowError(_("the code is longer than %(most)s characters.", most=MAX_CODE_LENGTH))
    if _CONTROL.search(text):
        raise RowError(_("the code holds a line break, a tab or another control character."))
    if _LOST_LETTER.search(text):
        raise RowError(with_advice(_("the code has a letter that was lost in saving.")))
    return text if is_whole_line else cells.identifier(cell).strip()


def serial(cell: Cell) -> str | None:
    if isinstance(cell, str) and cell.isascii() and cell.isalnum() and len(cell) < 100:
        return cell
    text = str(cell)
    try:
        return code(cell) if has_substance(text) else None
    except RowError:
        if len(text) > MAX_CODE_LENGTH:
            message = _("the serial is longer than %(most)s characters.", most=MAX_CODE_LENGTH)
        elif _CONTROL.search(text):
            message = _("the serial holds a line break, a tab or another control character.")
        else:
            message = with_advice(
                _("the serial %(text)r was not saved as it was written.", text=text[:30])
            )
        raise RowError(message) from None


def pair(cell: Cell) -> tuple[str, str] | None:
    """Return the two values of a cell such as `100200301:4821773190561234`."""
    match = _PAIR.fullmatch(cell[:1100]) if isinstance(cell, str) else None
    if not match or (match[3] and not all(re.search("[0-9]", part) for part in match.group(3, 4))):
        return None
    return match[1] or match[3], match[2] or match[4]


def cost(row: Row) -> Decimal | None:
    if _is_blank(row["cost"]):
        return None
    if (other := row.currency("cost")) != (ours := row.table.finder.currency):
        raise RowError(
            _(
                "the cost is in %(other)s, and this shop's currency is %(ours)s.",
                other=other,
                ours=ours,
            )
        )
    if (amount := row.amount("cost")) and amount < 0:
        raise RowError(_("the cost is negative."))
    return amount


def expiry(row: Row) -> date | None:
    return None if _is_blank(row["expiry"]) else row.day("expiry")


def _is_blank(cell: Cell) -> bool:
    text = str(cell)
    return not cells.is_error(cell) and (not has_substance(text) or folded(text) in _NO_EXPIRY)
