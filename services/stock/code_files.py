"""Reads a supplier's file of codes. Either every code is read exactly, or the file is refused."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache

from services.common import parsing
from services.common.i18n import _
from services.common.refusals import Invalid
from services.stock import code_heuristics, code_layout
from services.stock.batches import MAX_CODE_LENGTH, NewCode
from services.stock.code_layout import Layout
from services.tables import sheets
from services.tables.sheets import (
    AmbiguousFile,
    BadRow,
    Cell,
    Number,
    Row,
    Sheet,
    cell_text,
    in_row,
)

MAX_ERRORS_NAMED = 10

MAX_EXCERPTS = 20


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
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_LOST_LETTER = re.compile("[\ud800-\udfff\ufffd]")


@dataclass
class CodeFile:
    columns: dict[str, int]
    codes: list[NewCode]
    skipped_rows: list[int]
    """Titles, totals and other rows without a code; not the header, and not empty rows."""
    unusual_rows: list[int]
    """Rows whose code was read, but is shaped unlike nearly all the others."""
    excerpts: dict[int, str]
    """What the first few rows of both kinds say."""


def read(
    data: bytes,
    currency: str,
    *,
    column: str | None = None,
    sheet: str | None = None,
    whole_lines: bool = False,
    language: str = "en",
) -> CodeFile:
    """Read a file's codes. With `whole_lines`, each line of a text is one, however it looks."""
    chosen = choose_sheet(sheets.open_sheets(data, currency, language, whole_lines), sheet, column)
    return read_sheet(chosen, currency, column, whole_lines)


def choose_sheet(
    found: Sequence[sheets.SheetWithHead], name: str | None, column: str | None
) -> sheets.SheetWithHead:
    """Return the sheet of this name, or else the only one that could hold codes."""
    if name is not None:
        found = [
            candidate
            for candidate in found
            if (candidate[0].name or "").casefold() == name.casefold()
        ]
        if not found:
            raise AmbiguousFile(
                _("The file has no sheet named %(name)r, or it is empty.", name=name)
            )
    if len(found) > 1:
        found = [
            candidate for candidate in found if not _is_only_notes(candidate[1], column)
        ] or found
    if not found:
        raise Invalid(_("The file holds no codes."))
    if len(found) > 1:
        names = ", ".join(repr(sheet.name) for sheet, _head in found)
        raise AmbiguousFile(
            _("Several sheets could hold codes: %(names)s. Choose one.", names=names), "sheet"
        )
    return found[0]


def read_sheet(
    opened: sheets.SheetWithHead, currency: str, column: str | None, whole_lines: bool
) -> CodeFile:
    """Read a sheet's codes, and note its skipped and unusual rows."""
    chosen, head = opened
    if whole_lines:
        layout = Layout({"code": 0}, first_row=1, width=1)
    else:
        layout = code_layout.find_header(head, column) or code_layout.without_header(head, column)

    _check_cost_currency(layout, currency)

    picked, skipped = _pick(chosen, head, layout, whole_lines)
    texts = [(number, cell_text(cells[0])) for number, cells in picked]
    remarks = (
        set() if whole_lines else code_heuristics.remarks(texts, has_header=bool(layout.header))
    )
    # A row with a serial or an expiry of its own is no remark, whatever its code looks like.
    remarks -= {number for number, (_code, serial, _cost, expiry) in picked if serial or expiry}
    picked = [row for row in picked if row[0] not in remarks]
    if not picked:
        raise Invalid(_("The file holds no codes."))
    if len(picked) > sheets.MAX_ROWS:
        raise sheets.too_many_rows()
    codes = _codes(picked, currency, whole_lines)
    skipped_rows = sorted([*skipped, *remarks])
    unusual_rows = code_heuristics.unusual([row for row in texts if row[0] not in remarks])
    quoted = {*skipped_rows[:MAX_EXCERPTS], *unusual_rows[:MAX_EXCERPTS]}
    row_texts = itertools.chain(skipped.items(), texts)
    excerpts = {number: text[:80] for number, text in row_texts if number in quoted}
    return CodeFile(layout.columns, codes, skipped_rows, unusual_rows, excerpts)


def _pick(
    sheet: Sheet, head: Sequence[Row], layout: Layout, whole_lines: bool
) -> tuple[list[Row], dict[int, str]]:
    """Return each row's code, serial, cost and expiry, and the texts of the rows without a code."""
    positions = [layout.columns.get(meaning) for meaning in ("code", "serial", "cost", "expiry")]
    picked, skipped = [], {}
    for number, cells in itertools.chain(head, sheet.rows):
        if layout.header and cells == layout.header[1]:  # Also where files were joined.
            continue
        wanted = [cells[at] if at is not None and at < len(cells) else "" for at in positions]
        if number < layout.first_row or not (
            whole_lines or _has_code(number, cells, wanted[0], layout)
        ):
            skipped[number] = " ".join(cell_text(cell) for cell in cells if cell)
        # A separator inside a code or an amount would cut it short, or shift the columns after it.
        elif sheet.name is None and any(cells[layout.width :]):
            if _SPOILED.fullmatch(joined := ",".join(map(cell_text, cells))):
                raise BadRow(number, _spoiled(joined))
            raise BadRow(
                number, _("it has more cells than the others. Quote a cell with a separator.")
            )
        else:
            picked.append((number, wanted))
    return picked, skipped


def _has_code(number: int, cells: Sequence[Cell], code: Cell, layout: Layout) -> bool:
    text = cell_text(code)
    if code_layout.meaning(code):
        named = code_layout.named_columns(cells)
        if any(layout.columns.get(what) not in positions for what, positions in named.items()):
            raise BadRow(
                number, _("a second header has other columns. Import each part by itself.")
            )
        return False
    if _TOTAL.fullmatch(text) or (cells[0] is not code and _TOTAL.fullmatch(cell_text(cells[0]))):
        return False
    # A spoiled cell is kept, to be refused by name.
    return code_heuristics.has_substance(text) or bool(_SPOILED.fullmatch(text))


def _check_cost_currency(layout: Layout, currency: str) -> None:
    if layout.header and "cost" in layout.columns:
        number, cells = layout.header
        if other := parsing.foreign_currency(cell_text(cells[layout.columns["cost"]]), currency):
            message = _(
                "the cost is in %(other)s, and this shop's currency is %(ours)s.",
                other=other,
                ours=currency,
            )
            raise BadRow(number, message)


def _is_only_notes(head: Sequence[Row], column: str | None) -> bool:
    texts = [cell_text(cell) for _number, cells in head for cell in cells if cell]
    is_prose = all(code_heuristics.has_words(text) and not text.isupper() for text in texts)
    return is_prose and not code_layout.find_header(head, column)


def _codes(rows: Sequence[Row], currency: str, whole_lines: bool) -> list[NewCode]:
    costs, expiries = (
        {text for _number, cells in rows if isinstance(text := cells[n], str)} for n in (2, 3)
    )
    mark, day_first = parsing.decimal_mark(costs, currency), parsing.day_comes_first(expiries)

    @cache  # A file has few costs and few days, many times each.
    def cost(cell: Cell) -> Decimal | None:
        if _is_blank(cell):
            return None
        try:
            if isinstance(cell, Number):
                return parsing.checked_amount(cell.value)
            return parsing.parse_amount(str(cell), currency, mark)
        except ValueError as why:
            raise ValueError(
                _("the cost %(value)r %(why)s.", value=cell_text(cell)[:60], why=why)
            ) from None

    @cache
    def expiry(cell: Cell) -> date | None:
        if isinstance(cell, date):
            return cell.date() if isinstance(cell, datetime) else cell
        try:
            return None if _is_blank(cell) else parsing.parse_date(cell_text(cell), day_first)
        except ValueError as why:
            raise ValueError(
                _("the expiry %(value)r %(why)s.", value=cell_text(cell)[:60], why=why)
            ) from None

    codes, errors = [], []
    for number, (code, serial, cost_cell, expiry_cell) in rows:
        try:
            if not whole_lines:
                _refuse_label(cell_text(code))
            codes.append(
                NewCode(_as_written(code), _serial(serial), cost(cost_cell), expiry(expiry_cell))
            )
        except ValueError as error:
            errors.append(in_row(number, error))
            if len(errors) == MAX_ERRORS_NAMED:
                errors.append(_("There may be more."))
                break
    if errors:
        raise Invalid("\n".join([_("Nothing was added."), *errors]))
    return codes


def _is_blank(cell: Cell) -> bool:
    return (
        not code_heuristics.has_substance(cell_text(cell)) or cell_text(cell).lower() in _NO_EXPIRY
    )


def _refuse_label(code: str) -> None:
    if (label := _LABELLED.match(code)) and (label[1] is None or code_layout.meaning(label[1])):
        raise ValueError(
            _("a number or a label stands before the code. Give it a column of its own.")
        )


def _with_advice(message: str) -> str:
    return message + " " + _("Get the original file again, and keep this column as text.")


def _spoiled(text: str) -> str:
    return _with_advice(_("a spreadsheet has spoiled the code into %(text)s.", text=text[:30]))


def _serial(cell: Cell) -> str | None:
    try:
        return _as_written(cell) or None
    except ValueError:
        text = cell_text(cell)
        if len(text) > MAX_CODE_LENGTH:
            message = _("the serial is longer than %(most)s characters.", most=MAX_CODE_LENGTH)
        elif _CONTROL.search(text):
            message = _("the serial holds a line break, a tab or another control character.")
        else:
            message = _with_advice(
                _("the serial %(text)r was not saved as it was written.", text=text[:30])
            )
        raise ValueError(message) from None


def _as_written(cell: Cell) -> str:
    """Return a code exactly as it was written, or raise ValueError if it may have been changed.

    The message never shows a code that may be whole.
    """
    if isinstance(cell, date):
        raise ValueError(_with_advice(_("the spreadsheet has made a date of the code.")))
    if isinstance(cell, Number):
        if not 0 <= cell.value < 10**sheets.EXACT_DIGITS or cell.value % 1:
            raise ValueError(
                _with_advice(_("the code is a number that a spreadsheet cannot keep exactly."))
            )
        if cell.may_be_padded:
            raise ValueError(
                _with_advice(_("the code is a number, and may have lost its leading zeros."))
            )
        return str(int(cell.value))
    if _SPOILED.fullmatch(cell):
        raise ValueError(_spoiled(cell))
    if len(cell) > MAX_CODE_LENGTH:
        raise ValueError(_("the code is longer than %(most)s characters.", most=MAX_CODE_LENGTH))
    if not cell.isprintable() and _CONTROL.search(cell):
        raise ValueError(_("the code holds a line break, a tab or another control character."))
    if not cell.isascii() and _LOST_LETTER.search(cell):
        raise ValueError(_with_advice(_("the code has a letter that was lost in saving.")))
    return cell
