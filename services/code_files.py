"""Reading a supplier's file of codes. Either every code is read exactly, or the file is refused."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import TypeVar

from services import code_layout, code_looks, sheets, spellings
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
    r"[0-9]+([.,][0-9]+)?E\+[0-9]+|[0-9][.,][0-9]+E-?[0-9]+|#+|#[A-Z/0]+[!?]|#N/A"
    r"|[0-9]{1,2}-(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"((grand|sub|genel|ara) ?)?(total|sum|toplam|razem|suma|łącznie) ?(:.*)?", re.IGNORECASE
)
_LABELLED = re.compile(r"[0-9]{1,4}[.)] .|([^:]{2,20}):.")
_NO_EXPIRY = ("never", "no expiry", "süresiz", "bezterminowo", "bezterminowy")
_NOT_IN_A_CODE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")
_GET_IT_AGAIN = "Get the original file again, and keep this column as text."


@dataclass
class CodeFile:
    columns: dict[str, int]
    codes: list[NewCode]
    skipped_rows: list[int]
    """Titles, totals and other rows without a code; not the header, and not empty rows."""
    unusual_rows: list[int]
    """Rows whose code was read, but is shaped unlike nearly all the others."""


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

    _check_cost_currency(layout, currency)

    picked, skipped = _pick(chosen, head, layout, whole_lines)
    texts = [(number, shown(cells[0])) for number, cells in picked]
    remarks = set() if whole_lines else code_looks.remarks(texts, has_header=bool(layout.header))
    # A row with a serial or an expiry of its own is no remark, whatever its code looks like.
    remarks -= {number for number, (_, serial, _, expiry) in picked if serial or expiry}
    picked = [row for row in picked if row[0] not in remarks]
    if not picked:
        raise Invalid("The file holds no codes.")
    if len(picked) > sheets.MAX_ROWS:
        raise sheets.too_many_rows()
    return CodeFile(
        layout.columns,
        _codes(picked, currency, whole_lines),
        sorted([*skipped, *remarks]),
        code_looks.unusual([row for row in texts if row[0] not in remarks]),
    )


def _pick(
    sheet: Sheet, head: Sequence[Row], layout: Layout, whole_lines: bool
) -> tuple[list[Row], list[int]]:
    """Each row's code, serial, cost and expiry; and the rows that have no code."""
    positions = [layout.columns.get(it) for it in ("code", "serial", "cost", "expiry")]
    picked, skipped = [], []
    for number, cells in itertools.chain(head, sheet.rows):
        if layout.header and cells == layout.header[1]:  # Also where files were joined.
            continue
        wanted = [cells[at] if at is not None and at < len(cells) else "" for at in positions]
        if number < layout.first_row or not (
            whole_lines or _has_code(number, cells, wanted[0], layout)
        ):
            skipped.append(number)
        # A separator inside a code or an amount would cut it short, or shift the columns after it.
        elif sheet.name is None and any(cells[layout.width :]):
            if _SPOILED.fullmatch(joined := ",".join(map(shown, cells))):
                raise BadRow(number, _spoiled("the code", joined))
            raise BadRow(
                number, "it has more cells than the others. Quote a cell with a separator."
            )
        else:
            picked.append((number, wanted))
    return picked, skipped


def _has_code(number: int, cells: Sequence[Cell], code: Cell, layout: Layout) -> bool:
    text = shown(code)
    if code_layout.meaning(code):
        named = code_layout.named_columns(cells)
        if any(layout.columns.get(what) not in positions for what, positions in named.items()):
            raise BadRow(number, "a second header has other columns. Import each part by itself.")
        return False
    if _TOTAL.fullmatch(text) or _TOTAL.fullmatch(shown(cells[0])):
        return False
    # A spoiled cell is kept, to be refused by name.
    return code_looks.has_substance(text) or bool(_SPOILED.fullmatch(text))


def _check_cost_currency(layout: Layout, currency: str) -> None:
    if layout.header and "cost" in layout.columns:
        number, cells = layout.header
        if other := spellings.foreign_currency(shown(cells[layout.columns["cost"]]), currency):
            raise BadRow(number, f"the cost is in {other}, and this shop's currency is {currency}.")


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
    texts = [shown(cell) for _, cells in head for cell in cells if cell]
    is_prose = all(code_looks.has_words(text) and not text.isupper() for text in texts)
    return is_prose and not code_layout.find_header(head, column)


def _codes(rows: Sequence[Row], currency: str, whole_lines: bool) -> list[NewCode]:
    costs, expiries = ({it for _, cells in rows if isinstance(it := cells[n], str)} for n in (2, 3))
    mark, day_first = spellings.decimal_mark(costs, currency), spellings.day_comes_first(expiries)

    def cost(cell: Cell) -> Decimal:
        if isinstance(cell, Number):
            return spellings.checked_amount(cell.value)
        return spellings.amount(str(cell), currency, mark)

    def expiry(cell: Cell) -> date:
        if isinstance(cell, date):
            return cell.date() if isinstance(cell, datetime) else cell
        return spellings.day(shown(cell), day_first)

    optional = cache(_optional)  # A file has few costs and few days, many times each.
    codes, faults = [], []
    for number, (code, serial, its_cost, its_expiry) in rows:
        try:
            if not whole_lines:
                _refuse_label(shown(code))
            codes.append(
                NewCode(
                    _as_written(code, "the code"),
                    _as_written(serial, "the serial") or None,
                    optional(cost, its_cost, "the cost"),
                    optional(expiry, its_expiry, "the expiry"),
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
    if not code_looks.has_substance(shown(cell)) or shown(cell).lower() in _NO_EXPIRY:
        return None
    try:
        return read_cell(cell)
    except ValueError as error:
        raise ValueError(f"{what} {shown(cell)[:60]!r} {error}.") from None


def _refuse_label(code: str) -> None:
    if (label := _LABELLED.match(code)) and (label[1] is None or code_layout.meaning(label[1])):
        raise ValueError("a number or a label stands before the code. Give it a column of its own.")


def _spoiled(what: str, text: str) -> str:
    return f"a spreadsheet has spoiled {what} into {text[:30]}. {_GET_IT_AGAIN}"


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
        raise ValueError(_spoiled(what, cell))
    if len(cell) > MAX_CODE_LENGTH:
        raise ValueError(f"{what} is longer than {MAX_CODE_LENGTH} characters.")
    if fault := _NOT_IN_A_CODE.search(cell):
        if fault[0] < "\xa0":
            raise ValueError(f"{what} holds a line break, a tab or another control character.")
        raise ValueError(f"{what} has a letter that was lost in saving. {_GET_IT_AGAIN}")
    return cell
