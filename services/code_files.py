"""Reading a supplier's file of codes. Either every code is read exactly, or the file is refused."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import TypeVar

from services import code_layout, sheets, spellings
from services.batches import MAX_CODE_LENGTH, NewCode
from services.code_layout import Layout
from services.refusals import Invalid
from services.sheets import BadRow, Cell, Number, Row, Sheet, shown

MAX_EXACT_DIGITS = 15
MAX_FAULTS_NAMED = 10
SAMPLE_ROWS = 200

T = TypeVar("T")

_CODE_PAGES = {"TRY": "cp1254", "PLN": "cp1250"}
_SPOILED = re.compile(
    r"[0-9]+([.,][0-9]+)?E\+[0-9]+|[0-9][.,][0-9]+E[0-9]+|#+|#[A-Z/0]+[!?]|#N/A", re.I
)
_TOTAL = re.compile(
    r"((grand|sub|genel|ara) ?)?(total|sum|toplam|razem|suma|łącznie)(\s|:|$)", re.I
)
_NOT_IN_A_CODE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")
_GET_IT_AGAIN = "Get the original file again, and keep this column as text."


@dataclass
class CodeFile:
    columns: dict[str, int]
    codes: list[NewCode] = field(default_factory=list)
    skipped_rows: list[int] = field(default_factory=list)
    """Titles, totals and other rows without a code; not the header, and not empty rows."""


def read(
    data: bytes,
    currency: str,
    *,
    column: str | None = None,
    sheet: str | None = None,
    whole_lines: bool = False,
) -> CodeFile:
    """With `whole_lines`, every line of a text is a code, whatever it looks like."""
    found = sheets.read(
        data, code_page=_CODE_PAGES.get(currency, "cp1252"), whole_lines=whole_lines
    )
    chosen, head = _choose(found, sheet, column)
    if whole_lines:
        layout = Layout({"code": 0}, first_row=1, width=1)
    else:
        layout = code_layout.find_header(head, column) or code_layout.without_header(head, column)

    result = CodeFile(layout.columns)
    positions = [layout.columns.get(it) for it in ("code", "serial", "cost", "expiry")]
    kept: list[Row] = []
    for row in itertools.chain(head, chosen.rows):
        number, cells = row
        if layout.header and cells == layout.header[1]:  # Also where files were joined.
            continue
        picked = [cells[at] if at is not None and at < len(cells) else "" for at in positions]
        if number < layout.first_row or not (whole_lines or _holds_a_code(cells, picked[0])):
            result.skipped_rows.append(number)
            continue
        if chosen.name is None:
            _refuse_stray_cells(row, layout)
        kept.append((number, picked))
    if not whole_lines:
        result.skipped_rows = sorted(result.skipped_rows + _cut_closing_remarks(kept))
    if len(kept) > sheets.MAX_ROWS:
        raise sheets.too_many_rows()
    if not kept:
        raise Invalid("The file holds no codes.")
    result.codes = _codes(kept, currency)
    return result


def _choose(
    found: Sequence[Sheet], name: str | None, column: str | None
) -> tuple[Sheet, list[Row]]:
    """The sheet with the codes, and its first rows."""
    named = [it for it in found if name is None or (it.name or "").casefold() == name.casefold()]
    if not named:
        raise Invalid(f"The file has no sheet named {name!r}.")
    heads = [(it, list(itertools.islice(it.rows, SAMPLE_ROWS))) for it in named]
    filled = [(it, head) for it, head in heads if head]
    if len(filled) > 1:
        filled = [it for it in filled if not _is_only_notes(it[1], column)] or filled
    if not filled:
        raise Invalid("The file holds no codes.")
    if len(filled) > 1:
        names = ", ".join(repr(it.name) for it, _ in filled)
        raise Invalid(f"Several sheets could hold codes: {names}. Say which with --sheet.")
    return filled[0]


def _is_only_notes(head: Sequence[Row], column: str | None) -> bool:
    wordy = sum(any(map(code_layout.is_wording, cells)) for _, cells in head)
    return wordy * 2 > len(head) and not code_layout.find_header(head, column)


def _holds_a_code(cells: Sequence[Cell], code: Cell) -> bool:
    first = next(cell for cell in cells if cell)
    is_total = isinstance(first, str) and _TOTAL.match(first)
    # A spoiled cell is kept, to be refused by name.
    return not is_total and (code_layout.has_substance(code) or bool(_SPOILED.fullmatch(str(code))))


def _cut_closing_remarks(rows: list[Row]) -> list[int]:
    """Remove the words that stand apart below the last code, and return their rows' numbers."""
    end = len(rows)
    while end and code_layout.is_wording(rows[end - 1][1][0]):
        end -= 1
    if not 0 < end < len(rows) or rows[end][0] == rows[end - 1][0] + 1:
        return []
    remarks = [number for number, _ in rows[end:]]
    del rows[end:]
    return remarks


def _refuse_stray_cells(row: Row, layout: Layout) -> None:
    """A separator inside a code or an amount would cut it short, or shift the columns after it."""
    if any(row[1][layout.width :]):
        raise BadRow(row[0], "it has more cells than the others. Quote any cell with a separator.")


def _codes(rows: Sequence[Row], currency: str) -> list[NewCode]:
    costs, expiries = ({it for _, cells in rows if isinstance(it := cells[n], str)} for n in (2, 3))
    mark, day_first = spellings.decimal_mark(costs, currency), spellings.day_comes_first(expiries)

    @cache
    def cost(cell: Cell) -> Decimal:
        if isinstance(cell, Number):
            return spellings.checked_amount(cell.value)
        return spellings.amount(str(cell), currency, mark)

    @cache
    def expiry(cell: Cell) -> date:
        if isinstance(cell, date):
            return cell.date() if isinstance(cell, datetime) else cell
        return spellings.day(shown(cell), day_first)

    codes, faults = [], []
    for number, (code, serial, its_cost, its_expiry) in rows:
        try:
            codes.append(
                NewCode(
                    _as_written(code, "the code"),
                    _as_written(serial, "the serial") or None,
                    _optional(cost, its_cost, "the cost"),
                    _optional(expiry, its_expiry, "the expiry"),
                )
            )
        except ValueError as error:
            faults.append(f"Row {number}: {error}")
            if len(faults) == MAX_FAULTS_NAMED:
                faults.append("There may be more.")
                break
    if faults:
        raise Invalid("\n".join(["Nothing was added.", *faults]))
    return codes


def _optional(read_cell: Callable[[Cell], T], cell: Cell, what: str) -> T | None:
    if not code_layout.has_substance(cell):
        return None
    try:
        return read_cell(cell)
    except ValueError as error:
        raise ValueError(f"{what} {shown(cell)[:60]!r} {error}.") from None


def _as_written(cell: Cell, what: str) -> str:
    """The message never shows a code that may be whole."""
    if isinstance(cell, date):
        raise ValueError(f"the spreadsheet has made a date of {what}. {_GET_IT_AGAIN}")
    if isinstance(cell, Number):
        if not 0 <= cell.value < 10**MAX_EXACT_DIGITS or cell.value % 1:
            raise ValueError(
                f"{what} is a number that a spreadsheet cannot keep exactly. {_GET_IT_AGAIN}"
            )
        if cell.may_be_padded:
            raise ValueError(
                f"{what} is a number, and may have lost its leading zeros. {_GET_IT_AGAIN}"
            )
        return str(int(cell.value))
    if _SPOILED.fullmatch(cell):
        raise ValueError(f"a spreadsheet has spoiled {what} into {cell[:30]}. {_GET_IT_AGAIN}")
    if len(cell) > MAX_CODE_LENGTH:
        raise ValueError(f"{what} is longer than {MAX_CODE_LENGTH} characters.")
    if fault := _NOT_IN_A_CODE.search(cell):
        if fault[0] < "\xa0":
            raise ValueError(f"{what} holds a line break, a tab or another control character.")
        raise ValueError(f"{what} has a letter that was lost in saving. {_GET_IT_AGAIN}")
    return cell
