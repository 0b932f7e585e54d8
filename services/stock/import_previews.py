"""Previews what a file would add to the stock, or why it is refused, in a form to be stored."""

from decimal import Decimal

from pydantic import BaseModel

from models import Import
from services.common import shop_settings
from services.common.refusals import Invalid
from services.stock import batches, code_files
from services.stock.batches import NewCode
from services.stock.code_files import MAX_EXCERPTS, CodeFile
from services.tables import sheets
from services.tables.sheets import SheetWithHead
from tenants.scope import current_tenant

FIRST_CODES = 5
CELLS_A_COLUMN = 2


class Rows(BaseModel):
    count: int
    first: list[tuple[int, str]]


class Found(BaseModel):
    columns: dict[str, int]
    first_codes: list[NewCode]
    total: int
    added: int
    duplicates: int
    expired: int
    without_cost: int
    highest_cost: Decimal | None
    skipped: Rows
    unusual: Rows


class Preview(BaseModel):
    sheets: list[str] = []
    sheet: str | None = None
    columns: list[list[str]] = []
    """The first cells of each column, by which the user can recognise it."""
    is_text: bool = False
    found: Found | None = None
    refusal: str | None = None
    asks_for_a_choice: bool = False


def read(data: bytes, chosen: Import) -> tuple[Preview, list[NewCode]]:
    """Return the file's preview and its codes, read as the import's choices say.

    A refused file's preview still lists the sheets and columns to choose from.
    """
    preview = Preview(is_text=not sheets.is_workbook(data))
    currency, column = current_tenant().currency, str(chosen.code_column or "") or None
    whole_lines = chosen.whole_lines and preview.is_text
    try:
        opened = sheets.open_sheets(data, currency, shop_settings.current().language, whole_lines)
        preview.sheets = [sheet.name for sheet, _head in opened if sheet.name]
        sheet_with_head = code_files.choose_sheet(opened, chosen.sheet, column)
        preview.sheet, preview.columns = (
            sheet_with_head[0].name,
            [] if whole_lines else _columns(sheet_with_head),
        )
        file = code_files.read_sheet(sheet_with_head, currency, column, whole_lines)
    except Invalid as refusal:
        preview.refusal = str(refusal)
        preview.asks_for_a_choice = isinstance(refusal, sheets.AmbiguousFile)
        return preview, []
    preview.found = _found(file)
    return preview, file.codes


def _columns(opened: SheetWithHead) -> list[list[str]]:
    rows = [cells for _number, cells in opened[1]]
    filled = max(sum(map(bool, cells)) for cells in rows)
    # From the first full row on, since a title says nothing about the column that it stands in.
    start = next(at for at, cells in enumerate(rows) if sum(map(bool, cells)) == filled)
    rows = rows[min(start, sheets.HEAD_ROWS) :]
    return [
        [sheets.cell_text(cells[at])[:24] for cells in rows if at < len(cells) and cells[at]][
            :CELLS_A_COLUMN
        ]
        for at in range(max(map(len, rows)))
    ]


def _found(file: CodeFile) -> Found:
    def rows(numbers: list[int]) -> Rows:
        first = [(number, file.excerpts[number]) for number in numbers[:MAX_EXCERPTS]]
        return Rows(count=len(numbers), first=first)

    costs = [new.cost for new in file.codes if new.cost is not None]
    added, duplicates, expired = batches.preview_counts(file.codes)
    return Found(
        columns=file.columns,
        first_codes=file.codes[:FIRST_CODES],
        total=len(file.codes),
        added=added,
        duplicates=duplicates,
        expired=expired,
        without_cost=len(file.codes) - len(costs),
        highest_cost=max(costs, default=None),
        skipped=rows(file.skipped_rows),
        unusual=rows(file.unusual_rows),
    )
