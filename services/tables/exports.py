"""A table of any length as a file, made while it is sent, in constant memory."""

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from typing import Any, TypeVar

from models import query
from services.common import money
from services.common.i18n import current_language, speaking
from services.tables.csv_writer import FORMULA_STARTS, CsvValue, csv_of, defused
from services.tables.xlsx_writer import Cell, workbook
from tenants.scope import current_tenant, tenant_scope

BATCH = 2000

Place = TypeVar("Place")
Batch = TypeVar("Batch")
Rows = Sequence[Sequence[Any]]
Reader = Callable[[Place | None], tuple[Batch, Place | None]]
"""Gives what comes after a place, and the place to go on from, if any."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[str]
    batches: Iterable[Rows]
    cut_at: datetime | None = None
    """Where it ends, in UTC, if the window that was asked for was still open."""


def in_turn(read: Reader[Place, Batch]) -> Iterator[Batch]:
    """To be read after the request. Each batch has its own transaction, which has ended before the
    batch is handed on, so a slow reader holds no connection."""
    tenant, language = current_tenant(), current_language()

    def batches() -> Iterator[Batch]:
        place = None
        while True:
            with tenant_scope(tenant), speaking(language):
                batch, place = read(place)
            yield batch
            if place is None:
                return

    return batches()


def in_batches(read: Reader[Place, Rows]) -> Iterator[Rows]:
    """For a `Table`."""

    def read_cells(place: Place | None) -> tuple[Rows, Place | None]:
        query.plan_afresh()
        rows, place = read(place)
        return [[_cell(it) for it in row] for row in rows], place

    return in_turn(read_cells)


def csv_in_batches(header: Sequence[str], read: Reader[Place, Rows]) -> Iterator[bytes]:
    """For a spreadsheet, of rows that are already as their reader should see them."""

    def read_part(place: Place | None) -> tuple[bytes, Place | None]:
        rows, place = read(place)
        return csv_of(rows).removeprefix(codecs.BOM_UTF8), place

    return chain([csv_of([header])], filter(None, in_turn(read_part)))


def plain_csv(table: Table) -> Iterator[bytes]:
    """For programs: RFC 4180, with the values of the API's JSON."""
    yield (",".join(table.columns) + "\r\n").encode()
    for rows in table.batches:
        text = io.StringIO()
        csv.writer(text).writerows(map(_plain, row) for row in rows)
        yield text.getvalue().encode()


def spreadsheet_csv(table: Table) -> Iterator[bytes]:
    """As a spreadsheet in the reader's language opens it."""
    tenant, language = current_tenant(), current_language()

    def parts(header: bytes) -> Iterator[bytes]:
        yield header
        for rows in table.batches:
            with tenant_scope(tenant), speaking(language):
                part = csv_of([[_for_a_spreadsheet(it) for it in row] for row in rows])
            yield part.removeprefix(codecs.BOM_UTF8)

    return parts(csv_of([table.columns]))


def xlsx(table: Table) -> Iterator[bytes]:
    places = money.decimal_places(current_tenant().currency) or 0
    return workbook(table.name, table.columns, table.batches, places)


def _cell(value: Cell) -> Cell:
    if isinstance(value, Decimal):
        return Decimal(money.plain(value))
    return value.astimezone(UTC) if isinstance(value, datetime) else value


def _plain(cell: Cell) -> object:
    if isinstance(cell, datetime):
        return cell.isoformat().replace("+00:00", "Z")
    if isinstance(cell, str):
        return "'" * cell.startswith(FORMULA_STARTS) + defused(cell)
    return f"{cell:f}" if isinstance(cell, Decimal) else cell


def _for_a_spreadsheet(cell: Cell) -> CsvValue:
    if isinstance(cell, datetime):
        return cell.replace(tzinfo=None, microsecond=0)
    return defused(cell) if isinstance(cell, str) else cell
