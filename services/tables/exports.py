"""Streams a table of any length as a file, in constant memory."""

import codecs
import csv
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from itertools import chain
from typing import Any, TypeVar

from models import query
from services.common import money
from services.common.i18n import current_language, use_locale
from services.tables.cells import EXACT_DIGITS
from services.tables.csv_writer import FORMULA_STARTS, CsvValue, csv_of, escape_formulas
from tenants.scope import current_tenant, tenant_scope

BATCH = 2000
SHEET_ROWS = 1_048_576
XLSX_MIMETYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

Cell = str | int | Decimal | datetime | None
Position = TypeVar("Position")
Batch = TypeVar("Batch")
Rows = Sequence[Sequence[Any]]
Reader = Callable[[Position | None], tuple[Batch, Position | None]]
"""A function that returns the batch after a position, and the position to go on from, if any."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[str]
    batches: Iterable[Rows]
    cut_at: datetime | None = None
    """Where it ends, in UTC, if the range that was asked for was still open."""
    text_columns: Sequence[int] = ()
    """The columns in which a workbook keeps even new cells as text, such as a SKU of 007."""


def read_lazily(read: Reader[Position, Batch]) -> Iterator[Batch]:
    """Return an iterator of batches that can be consumed after the request has ended.

    Each batch has its own transaction, which has ended before the batch is handed on, so a slow
    reader holds no connection.
    """
    tenant, language = current_tenant(), current_language()

    def batches() -> Iterator[Batch]:
        position = None
        while True:
            with tenant_scope(tenant), use_locale(language):
                batch, position = read(position)
            yield batch
            if position is None:
                return

    return batches()


def in_batches(read: Reader[Position, Rows], zone: tzinfo = UTC) -> Iterator[Rows]:
    """Return the `batches` of a `Table`, with exact amounts and with times in `zone`."""

    def read_cells(position: Position | None) -> tuple[Rows, Position | None]:
        query.force_custom_plans()
        rows, position = read(position)
        return [[_cell(value, zone) for value in row] for row in rows], position

    return read_lazily(read_cells)


def plain_csv(table: Table) -> Iterator[bytes]:
    """Stream CSV for programs: RFC 4180, with the values of the API's JSON."""
    yield (",".join(table.columns) + "\r\n").encode()
    for rows in table.batches:
        text = io.StringIO()
        csv.writer(text).writerows(map(_plain, row) for row in rows)
        yield text.getvalue().encode()


def spreadsheet_csv(table: Table) -> Iterator[bytes]:
    """Stream CSV that a spreadsheet in the reader's language opens correctly."""
    tenant, language = current_tenant(), current_language()

    def parts(header: bytes) -> Iterator[bytes]:
        yield header
        for rows in table.batches:
            with tenant_scope(tenant), use_locale(language):
                part = csv_of([[_for_a_spreadsheet(cell) for cell in row] for row in rows])
            yield part.removeprefix(codecs.BOM_UTF8)

    return parts(csv_of([[*map(escape_formulas, table.columns)]]))


def xlsx(table: Table) -> Iterator[bytes]:
    """Stream a workbook whose amounts show the currency's decimals."""
    places = money.decimal_places(current_tenant().currency) or 0
    return workbook(table, places)


def workbook(table: Table, places: int) -> Iterator[bytes]:
    """Write a whole workbook, and then stream it.

    Rows that are in memory already, as an order's codes are, never reach the disk. Others go
    through private temporary files, none of which has a name by the time the first byte is sent.
    Amounts show at least `places` decimals. The rows that do not fit a sheet go on in the next.
    """
    import xlsxwriter

    in_memory = isinstance(table.batches, Sequence)
    options = {"in_memory": in_memory, "constant_memory": not in_memory, "remove_timezone": True}
    with io.BytesIO() if in_memory else tempfile.TemporaryFile() as file:
        with (
            tempfile.TemporaryDirectory() as folder,
            xlsxwriter.Workbook(file, options | {"tmpdir": folder, "use_zip64": True}) as book,
        ):
            _fill(book, table, places)
        file.seek(0)
        while block := file.read(2**16):
            yield block


def _fill(book: Any, table: Table, places: int) -> None:
    amount_format = f"0.{'0' * places:#<6}" if places else "General"
    text, amount, moment = (
        book.add_format({"num_format": code})
        for code in ("@", amount_format, "yyyy-mm-dd hh:mm:ss")
    )

    def new_sheet(suffix: str) -> Any:
        sheet = book.add_worksheet(table.name[: 31 - len(suffix)] + suffix)
        sheet.freeze_panes(1, 1 if table.text_columns else 0)
        for at in range(len(table.columns)):
            sheet.set_column(at, at, *((32, text) if at in table.text_columns else (24, None)))
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True, "num_format": "@"}))
        return sheet

    sheet = new_sheet("")
    for count, row in enumerate(chain.from_iterable(table.batches)):
        earlier_sheets, number = divmod(count, SHEET_ROWS - 1)
        if earlier_sheets and not number:
            sheet = new_sheet(f" {earlier_sheets + 1}")
        for at, cell in enumerate(row):
            if isinstance(cell, Decimal) and len(cell.normalize().as_tuple().digits) > EXACT_DIGITS:
                cell = f"{cell:f}"  # As a number, a spreadsheet would round it.
            if isinstance(cell, str):
                sheet.write_string(number + 1, at, cell, text)
            elif isinstance(cell, datetime):
                sheet.write_datetime(number + 1, at, cell, moment)
            elif cell is not None:
                sheet.write_number(number + 1, at, cell, amount if type(cell) is Decimal else None)


def _cell(value: Cell, zone: tzinfo) -> Cell:
    if isinstance(value, Decimal):
        return Decimal(money.plain(value))
    return value.astimezone(zone) if isinstance(value, datetime) else value


def _plain(cell: Cell) -> object:
    if isinstance(cell, datetime):
        return cell.isoformat().replace("+00:00", "Z")
    if isinstance(cell, str):
        return "'" * cell.startswith(FORMULA_STARTS) + escape_formulas(cell)
    return f"{cell:f}" if isinstance(cell, Decimal) else cell


def _for_a_spreadsheet(cell: Cell) -> CsvValue:
    if isinstance(cell, datetime):
        return cell.replace(tzinfo=None, microsecond=0)
    return escape_formulas(cell) if isinstance(cell, str) else cell
