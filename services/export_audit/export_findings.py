"""Finds the double deliveries in another shop's order export, and the money that they lost."""

from array import array
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from services.common import formats
from services.common.i18n import _
from services.export_audit import export_cells
from services.export_audit.order_export import Delivery, Export
from services.tables.table_choices import in_row

MAX_ROWS_ALIKE = 50_000
"""The most rows that may share one transaction id, or one code."""

Kind = Literal["several_deliveries", "same_code_again", "code_given_twice"]
Money = tuple[str, Decimal]
"""A currency and an amount. The currency is empty where the export names none."""


class Loss:
    def __init__(self) -> None:
        self.by_currency: dict[str, Decimal] = {}
        self.unpriced = 0
        """Deliveries without a readable amount."""

    def add(self, unit_value: Money | None, count: int = 1) -> None:
        if unit_value is None:
            self.unpriced += count
        elif count:
            currency, amount = unit_value
            self.by_currency[currency] = self.by_currency.get(currency, 0) + amount * count


class Finding(NamedTuple):
    kind: Kind
    transaction_id: str
    deliveries: int
    expected: int
    rows: Sequence[Delivery]
    codes: Sequence[str]
    """The codes, masked."""
    lost: Loss


class Audit:
    """The audit of one export.

    `lost` and the export's remarks are complete only once `findings` is exhausted.
    """

    def __init__(self, export: Export) -> None:
        self.export = export
        self.lost = Loss()
        """The total loss. A delivery that is in two findings counts once."""
        self._extra = array("I", [0]) * len(export)
        """For each row, how many of its last codes nobody paid for."""
        self._bought = array("Q", [0]) * len(export)
        """For each row, how many codes its order's total pays for."""
        self._refuse_if_too_many_alike()

    def _refuse_if_too_many_alike(self) -> None:
        export, most = self.export, formats.number(MAX_ROWS_ALIKE)
        if (at := export.transactions.find_more_frequent_than(MAX_ROWS_ALIKE)) is not None:
            meaning = "id"
            problem = _(
                "over %(most)s rows share %(text)r in the column %(name)r, so that is no "
                "transaction id.",
                most=most,
                text=export[at].transaction[:50],
                name=export.title(export[at], meaning),
            )
        elif (at := export.codes.find_more_frequent_than(MAX_ROWS_ALIKE)) is not None:
            meaning = "code"
            problem = _(
                "over %(most)s rows share its text in the column %(name)r, so that is no "
                "delivered code.",
                most=most,
                name=export.title(export[at], meaning),
            )
        else:
            return
        raise export.which_column(export[at], meaning, in_row(export[at].row, problem))

    def findings(self) -> Iterator[Finding]:
        export = self.export
        for _hash, places in export.transactions.groups():
            if finding := self._of_transaction([export[at] for at in places]):
                yield finding
            else:
                export.remarks["paid_for"] += 1
        for code_hash, places in export.codes.groups():
            rows = [export[at] for at in places]
            code = next(candidate for candidate in rows[0].codes if hash(candidate) == code_hash)
            if finding := self._of_code(code, rows):
                yield finding

    def _of_transaction(self, rows: Sequence[Delivery]) -> Finding | None:
        """Return a finding if a transaction's rows deliver more than it paid for.

        A transaction pays for one order: for each product, the quantity on that product's first
        row.
        """
        first, deliveries, expected = rows[0], 0, 0
        unused: dict[str, int] = {}
        for row in rows:
            paid = 0
            if row.order == first.order or not (row.order and first.order):
                product = row.product or first.product
                left = unused.get(product, row.quantity or row.count)
                paid = left if left < row.count else row.count
                unused[product] = left - paid
            self._extra[row.at] = row.count - paid
            deliveries += row.count
            expected += paid
        if first.total and self._total_covers(rows):
            expected = deliveries
            for row in rows:
                self._extra[row.at] = 0
        bought = expected + sum(unused.values())
        for row in rows:
            self._bought[row.at] = bought
        return None if expected == deliveries else self._too_many(rows, deliveries, expected)

    def _too_many(self, rows: Sequence[Delivery], deliveries: int, expected: int) -> Finding:
        lost, given, codes = Loss(), set(), []
        kind: Kind = "same_code_again"
        for row in rows:
            new = self._extra[row.at]
            for position, code in enumerate(row.codes):
                # The same code to the same buyer once more costs the shop nothing.
                if code in given and self._is_extra(row, position):
                    new -= not export_cells.is_hidden(code)
                given.add(code)
                codes.append(export_cells.masked(code))
            if new:
                kind, unit_value = "several_deliveries", self._value(row)
                lost.add(unit_value, new)
                self.lost.add(unit_value, new)
        return Finding(kind, rows[0].transaction, deliveries, expected, rows, codes, lost)

    def _total_covers(self, rows: Sequence[Delivery]) -> bool:
        """Say whether the order's total pays for all of these rows.

        An order may list a product on several lines, and then their prices add up to its total.
        """
        first = rows[0]
        if any(row.order != first.order for row in rows):
            return False
        total, due = self._money(first.total, first), Decimal(0)
        for row in rows:
            price = self._money(row.price, row)
            if not (total and price and price[1]) or len({price[0], total[0]} - {""}) > 1:
                return False
            due += price[1] * row.count
        return total is not None and due <= total[1]

    def _of_code(self, code: str, rows: Sequence[Delivery]) -> Finding | None:
        holders: list[Delivery] = []
        lost, served = Loss(), set()
        for row in rows:
            for position in (
                position for position, candidate in enumerate(row.codes) if candidate == code
            ):
                is_extra = self._is_extra(row, position)
                if is_extra and row.transaction in served:
                    continue  # The transaction's own finding tells of it.
                if holders:
                    lost.add(unit_value := self._value(row))
                    self.lost.add(unit_value, not is_extra)
                holders.append(row)
                served.add(row.transaction)
        if len(holders) < 2:
            return None
        transaction = next(
            (holder.transaction for holder in [*holders[1:], *holders] if holder.transaction), ""
        )
        codes = [export_cells.masked(code)]
        return Finding("code_given_twice", transaction, len(holders), 1, holders, codes, lost)

    def _is_extra(self, row: Delivery, position: int) -> bool:
        return position >= len(row.codes) - self._extra[row.at]

    def _value(self, row: Delivery) -> Money | None:
        """Return the value of one code on the row."""
        on_the_row = row.quantity or row.count
        return (
            self._money(row.price, row)
            or self._money(row.amount, row, on_the_row)
            or self._money(row.total, row, self._bought[row.at] or on_the_row)
        )

    def _money(self, text: str, row: Delivery, shares: int = 1) -> Money | None:
        found = export_cells.money(text, row.currency, self.export.decimal_mark) if text else None
        return (found[0], found[1] / shares) if found and shares > 1 else found
