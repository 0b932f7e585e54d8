"""Double deliveries in another shop's order export, and the money that they lost."""

from array import array
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from services import export_cells
from services.export_columns import WhichColumn
from services.order_export import Delivery, Export
from services.sheets import in_row
from services.words import _

MAX_ROWS_ALIKE = 50_000
"""With one transaction id, or one code."""

Kind = Literal["several_deliveries", "same_code_again", "code_given_twice"]
Money = tuple[str, Decimal]
"""The currency is empty where the export names none."""


class Loss:
    def __init__(self) -> None:
        self.by_currency: dict[str, Decimal] = {}
        self.unpriced = 0
        """Deliveries without a readable amount."""

    def add(self, each: Money | None, count: int = 1) -> None:
        if each is None:
            self.unpriced += count
        elif count:
            currency, amount = each
            self.by_currency[currency] = self.by_currency.get(currency, 0) + amount * count


class Finding(NamedTuple):
    kind: Kind
    transaction_id: str
    deliveries: int
    expected: int
    rows: Sequence[Delivery]
    codes: Sequence[str]
    """Masked."""
    lost: Loss


class Audit:
    """`lost` and the export's remarks are complete once `findings` has run out."""

    def __init__(self, export: Export) -> None:
        self.export = export
        self.lost = Loss()
        """A delivery that is in two findings counts once."""
        self._extra = array("I", [0]) * len(export)
        """For each row, how many of its last codes nobody paid for."""
        self._bought = array("I", [0]) * len(export)
        """For each row, how many codes its order's total pays for."""
        for meaning, repeats in (("id", export.transactions), ("code", export.codes)):
            if (at := repeats.place_of_one_with_over(MAX_ROWS_ALIKE)) is not None:
                fault = _(
                    "over %(most)s rows share its transaction id or code, so that cannot be one.",
                    most=MAX_ROWS_ALIKE,
                )
                raise WhichColumn(in_row(export[at].row, fault), meaning)

    def findings(self) -> Iterator[Finding]:
        export = self.export
        for _hash, places in export.transactions.groups():
            if finding := self._of_transaction({at: export[at] for at in places}):
                yield finding
            else:
                export.remarks["paid_for"] += 1
        for its_hash, places in export.codes.groups():
            rows = {at: export[at] for at in places}
            code = next(it for it in rows[places[0]].codes if hash(it) == its_hash)
            if finding := self._of_code(code, rows):
                yield finding

    def _of_transaction(self, rows: dict[int, Delivery]) -> Finding | None:
        """It pays for one order: for each product, what the product's first row says."""
        listed = list(rows.values())
        first, deliveries = listed[0], 0
        unused: dict[str, int] = {}
        extra: dict[int, int] = {}
        for at, row in rows.items():
            extra[at] = count = _count(row)
            deliveries += count
            if row.order == first.order or not (row.order and first.order):
                product = row.product or first.product
                left = unused.get(product, row.quantity or count) - count
                unused[product], extra[at] = (left, 0) if left > 0 else (0, -left)
        expected = deliveries - sum(extra.values())
        if first.total and self._total_covers(listed):
            expected = deliveries
        bought = min(expected + sum(unused.values()), 2**31)
        for at in rows:
            self._bought[at] = bought
        if expected == deliveries:
            return None

        lost, given = Loss(), set()
        kind: Kind = "same_code_again"
        for at, row in rows.items():
            self._extra[at] = new = extra[at]
            for position, code in enumerate(row.codes):
                # The same code to the same buyer once more costs the shop nothing.
                if code in given and self._is_extra(at, row, position):
                    new -= not export_cells.is_hidden(code)
                given.add(code)
            if new:
                kind, each = "several_deliveries", self._value(at, row)
                lost.add(each, new)
                self.lost.add(each, new)
        codes = [export_cells.masked(code) for row in listed for code in row.codes]
        return Finding(kind, first.transaction, deliveries, expected, listed, codes, lost)

    def _total_covers(self, rows: Sequence[Delivery]) -> bool:
        """An order may list a product on several lines. Then their prices add up to its total."""
        first = rows[0]
        if any(row.order != first.order for row in rows):
            return False
        total, due = self._money(first.total, first), Decimal(0)
        for row in rows:
            price = self._money(row.price, row)
            if not (price and price[1]):
                return False
            due += price[1] * _count(row)
        return total is not None and due <= total[1]

    def _of_code(self, code: str, rows: dict[int, Delivery]) -> Finding | None:
        holders: list[Delivery] = []
        lost, served = Loss(), set()
        for at, row in rows.items():
            for position in (position for position, it in enumerate(row.codes) if it == code):
                is_extra = self._is_extra(at, row, position)
                if is_extra and row.transaction in served:
                    continue  # The transaction's own finding tells of it.
                if holders:
                    lost.add(each := self._value(at, row))
                    self.lost.add(each, not is_extra)
                holders.append(row)
                served.add(row.transaction)
        if len(holders) < 2:
            return None
        transaction = next(
            (it.transaction for it in [*holders[1:], *holders] if it.transaction), ""
        )
        codes = [export_cells.masked(code)]
        return Finding("code_given_twice", transaction, len(holders), 1, holders, codes, lost)

    def _is_extra(self, at: int, row: Delivery, position: int) -> bool:
        return position >= len(row.codes) - self._extra[at]

    def _value(self, at: int, row: Delivery) -> Money | None:
        """Of one code on the row."""
        on_the_row = row.quantity or _count(row)
        for text, shares in (
            (row.price, 1),
            (row.amount, on_the_row),
            (row.total, self._bought[at] or on_the_row),
        ):
            if text and (found := self._money(text, row)):
                return found if shares == 1 else (found[0], found[1] / shares)
        return None

    def _money(self, text: str, row: Delivery) -> Money | None:
        return export_cells.money(text, row.currency, self.export.decimal_mark)


def _count(row: Delivery) -> int:
    return len(row.codes) or row.quantity or 1
