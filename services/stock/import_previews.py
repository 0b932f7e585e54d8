"""Previews what a file would add to the stock, or why it is refused, in a form to be stored.

A preview shows codes, so it is only ever stored sealed.
"""

from decimal import Decimal

from pydantic import BaseModel

from models import Import
from services.common.refusals import Invalid
from services.stock import batches, code_files
from services.stock.batches import NewCode
from services.stock.code_choices import Answer, BadRows, CodeChoices, CodeQuestion, Extras
from services.stock.code_files import MAX_EXCERPTS, CodeFile, Stock
from services.stock.code_products import ProductLookup
from services.tables import grids
from services.tables.table_choices import Ambiguous, Reading
from tenants.scope import current_tenant

FIRST_CODES = 5


class Rows(BaseModel):
    count: int
    first: list[tuple[int, str]]


class Share(BaseModel):
    """One product's part of a file."""

    product_id: int
    added: int
    highest_cost: Decimal | None
    without_cost: int


class Found(BaseModel):
    first_codes: list[NewCode]
    total: int
    added: int
    duplicates: int
    expired: int
    withdrawn: int = 0
    without_cost: int
    shares: list[Share] = []
    skipped: Rows
    unusual: Rows
    confirmable: list[int] = []
    """Those of the rows shown that the user can confirm as codes."""

    def confirmed(self, extras: Extras) -> int:
        """Count the codes to add, taking each confirmed row for a new one."""
        return self.added + self._ticked(extras) + self.withdrawn * extras.withdrawn

    def left_out(self, extras: Extras) -> int:
        """Count the rows that stay held back, titles and totals among them."""
        return self.skipped.count + self.unusual.count - self._ticked(extras)

    def _ticked(self, extras: Extras) -> int:
        rows = extras.rows & set(self.confirmable)
        if extras.unusual:
            rows -= {number for number, _text in self.unusual.first}
        return len(rows) + self.unusual.count * extras.unusual


class Preview(BaseModel):
    reading: Reading | None = None
    is_text: bool = False
    found: Found | None = None
    refusal: str | None = None
    asks_for_a_choice: bool = False
    asks: Answer | None = None


def read(data: bytes, stock_import: Import) -> tuple[Preview, Stock | None]:
    """Return the file's preview and its codes, read as the import's choices say."""
    preview = Preview(is_text=not grids.is_workbook(data))
    try:
        file = code_files.read(
            data,
            current_tenant().currency,
            ProductLookup.of_the_shop(stock_import.product_id),
            CodeChoices.model_validate(stock_import.choices),
            code_files.SAVED_CHOICES.recall,
        )
    except Invalid as refusal:
        preview.refusal, preview.asks_for_a_choice = str(refusal), isinstance(refusal, Ambiguous)
        preview.reading = refusal.reading if isinstance(refusal, (Ambiguous, BadRows)) else None
        preview.asks = refusal.answer if isinstance(refusal, CodeQuestion) else None
        return preview, None
    preview.reading, preview.found = file.reading, _found(file)
    return preview, file.stock


def _found(file: CodeFile) -> Found:
    def rows(numbers: list[int]) -> Rows:
        first = [(number, file.excerpts[number]) for number in numbers[:MAX_EXCERPTS]]
        return Rows(count=len(numbers), first=first)

    counts, shares = [], []
    for product_id, codes in file.stock.by_product.items():
        costs = [new.cost for new in codes if new.cost is not None]
        counts.append(batches.preview_counts(codes))
        shares.append(
            Share(
                product_id=product_id,
                added=counts[-1].added,
                highest_cost=max(costs, default=None),
                without_cost=len(codes) - len(costs),
            )
        )
    return Found(
        first_codes=file.codes[:FIRST_CODES],
        total=sum(map(sum, counts)),
        **batches.Counts.total(counts)._asdict(),
        without_cost=sum(share.without_cost for share in shares),
        shares=shares,
        skipped=rows(file.skipped_rows),
        unusual=rows(file.unusual_rows),
        confirmable=[held.row for held in file.stock.held if held.row in file.excerpts],
    )
