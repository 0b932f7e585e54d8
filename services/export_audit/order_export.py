"""Reads another shop's order export into deliveries, and counts the rows that it leaves out."""

import re
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import BinaryIO

from services.common import parsing
from services.common.i18n import _
from services.common.refusals import Invalid
from services.export_audit import export_cells
from services.export_audit.export_columns import COLUMNS, MONEY
from services.export_audit.packed_texts import PackedTexts
from services.export_audit.repeats import Repeats
from services.tables import cells, grids, table_reader
from services.tables.cells import Cell, RoundedIds
from services.tables.sections import Section
from services.tables.table_choices import Ambiguous, BadRow, Choices
from services.tables.table_rows import Table

MAX_BYTES = 1_500_000_000
MAX_ROWS = 2_000_000
_SAMPLE = 1000


class Delivery:
    """A row that gave something out. Where the export does not say, a text is empty, a count 0."""

    def __init__(self, at: int, packed: str) -> None:
        (
            self._sheet,
            row,
            quantity,
            self.transaction,
            self.order,
            self.product,
            self.price,
            self.amount,
            self.total,
            self.currency,
            *self.codes,
        ) = packed.split("\0")
        self.at, self.row, self.quantity = at, int(row), int(quantity)
        self.count = len(self.codes) or self.quantity or 1

    @property
    def sheet(self) -> int:
        return int(self._sheet)


class Export:
    """The deliveries of an export file. A file that cannot be audited raises Invalid."""

    def __init__(self, file: BinaryIO, choices: Choices) -> None:
        self.sheets = _tables(file, choices)
        self.rows = 0
        self.remarks = Counter[str]()
        """How many rows were left out, or checked only in part, for each reason."""
        self.first_rows: dict[str, int] = {}
        """Where the first such row is, for the reasons that are worth a look at the file."""
        self.transactions, self.codes = Repeats(), Repeats()
        self._deliveries = PackedTexts()
        self._long = {"id": RoundedIds(), "code": RoundedIds()}

        for sheet, table in enumerate(self.sheets):
            self._read(sheet, table)
        sample = [self[at] for at in range(min(len(self), _SAMPLE))]
        self._refuse_if_hollow(sample)
        # The first rows must do, since Table.decimal_mark would read a large file twice.
        texts = {text for row in sample for text in (row.price, row.amount, row.total)}
        typed = [re.sub("[^0-9.,]", "", t) for t in texts if not re.search(r"\.[0-9]{6}", t)]
        self.decimal_mark = parsing.decimal_mark(typed, "") or choices.decimal_mark
        self.needs_decimal_mark = not self.decimal_mark and any(
            re.fullmatch("[1-9][0-9]{0,2}[.,][0-9]{3}", text) for text in typed
        )

    def __len__(self) -> int:
        return len(self._deliveries)

    def __getitem__(self, at: int) -> Delivery:
        return Delivery(at, self._deliveries[at])

    def title(self, row: Delivery, meaning: str) -> str:
        section = self.sheets[row.sheet].section
        return section.title(meaning) if meaning in section.positions else meaning

    def which_column(self, row: Delivery, meaning: str, problem: str) -> Ambiguous:
        """Return the error that asks the user to name the column for `meaning`."""
        return self.sheets[row.sheet].question(problem, "column", meaning)

    def _read(self, sheet: int, table: Table) -> None:
        layout = _Layout(table.section, sheet, table.choices)
        for row in table:
            if row.section is not layout.section:
                layout = _Layout(row.section, sheet, table.choices)
            if row.has_shifted:
                problem = _("it has more cells than the header. Is a quote missing?")
                raise BadRow(row.number, problem)
            picked = layout.pick(row.cells + layout.blanks)
            if export_cells.is_total(first := next(filter(None, row.cells))) and (
                # Beside an id, and not as an id, code or order, "Total" is a product or a person.
                not picked[0] or first in picked[:3]
            ):
                self.remarks["total"] += 1
                continue
            if any(map(cells.is_error, filter(None, picked))):
                self._note("error_cell", row.number)
                picked = tuple("" if cells.is_error(cell) else cell for cell in picked)
            self.rows += 1
            self._read_row(layout, row.number, picked)
        self.remarks.update(table.skipped.values())

    def _read_row(self, layout: "_Layout", number: int, picked: Sequence[Cell]) -> None:
        id_cell, code, order, sku, name, count, price, amount, total, currency, status = picked
        quantity = export_cells.quantity(count) if count else 0
        try:
            transaction = export_cells.identifier(id_cell)
            codes = export_cells.codes(code, quantity)
        except ValueError:
            raise _rounded(number) from None
        # Shopify tells what holds for a whole order only on its first row.
        if order and order == layout.order[0] and not id_cell:
            _order, transaction, total, currency, order_status = layout.order
            status = status or order_status
        else:
            layout.order = (order, transaction, total, currency, status)

        if status and export_cells.delivers_nothing(status, bool(codes)):
            self.remarks["called_off_with_code" if codes else "called_off"] += 1
            return
        if layout.has_codes and not codes:
            self.remarks["no_code"] += 1
            return
        price = export_cells.amount_text(price, layout.in_headers[0]) if price else ""
        amount = export_cells.amount_text(amount, layout.in_headers[1]) if amount else ""
        total = export_cells.amount_text(total, layout.in_headers[2]) if total else ""
        if export_cells.is_negative(amount or total or price):
            self.remarks["refund"] += 1
            return
        self._index(number, transaction, codes, quantity)
        texts = (
            f"{layout.sheet}\0{number}\0{quantity}",
            transaction,
            str(order),
            export_cells.product(sku, name),
            price,
            amount,
            total,
            layout.currency if currency in cells.NO_VALUE else str(currency),
            *codes,
        )
        if self._deliveries.append("\0".join(texts)) > MAX_BYTES:
            raise grids.too_large(MAX_BYTES)

    def _index(self, number: int, transaction: str, codes: Sequence[str], quantity: int) -> None:
        at = len(self._deliveries)
        if not transaction:
            self.remarks["no_id"] += 1
        else:
            if transaction.isdecimal():
                self._long["id"].see(number, transaction)
            self.transactions.add(transaction, at)
            if 0 < quantity < len(codes):  # Suspect even if the transaction has no other row.
                self.transactions.add(transaction, at)
        for code in codes:
            if code.isdecimal():
                self._long["code"].see(number, code)
            elif export_cells.may_be_several(code):
                self._note("spaced_code", number)
            if export_cells.is_hidden(code):
                self.remarks["hidden_code"] += 1
            else:
                self.codes.add(code, at)

    def _note(self, reason: str, number: int) -> None:
        self.remarks[reason] += 1
        self.first_rows.setdefault(reason, number)

    def _refuse_if_hollow(self, sample: Sequence[Delivery]) -> None:
        """Refuse a file for which "nothing found" would prove nothing."""
        if not sample:
            raise Invalid(_("No row is a delivery: each lacks a code, failed or was cancelled."))
        if self.remarks["no_id"] == len(self):
            problem = _(
                "No delivery has a transaction id in the column %(name)r.",
                name=self.title(sample[0], "id"),
            )
            raise self.which_column(sample[0], "id", problem)
        for long in self._long.values():
            if long.look_rounded():
                raise _rounded(long.first_row)
        codes = [
            code
            for delivery in sample
            for code in delivery.codes
            if not export_cells.is_hidden(code)
        ]
        is_chosen = "code" in self.sheets[0].choices.columns
        if not is_chosen and len(codes) >= 50 and len(set(codes)) * 10 <= len(codes):
            problem = _(
                "The column %(name)r repeats itself, as a product's code would, so it may not hold "
                "the delivered codes.",
                name=self.title(sample[0], "code"),
            )
            raise self.which_column(sample[0], "code", problem)


class _Layout:
    """A section of a table, prepared so that a million rows can be read quickly."""

    def __init__(self, section: Section, sheet: int, choices: Choices) -> None:
        self.section, self.sheet = section, sheet
        self.has_codes = "code" in section.positions
        self.in_headers = [section.header_currencies.get(meaning) for meaning in MONEY]
        stated = (*self.in_headers, choices.currency, section.currency)
        self.currency = next(filter(None, stated), "")
        self.order: tuple[Cell, str, Cell, Cell, Cell] = ("", "", "", "", "")
        """The last order's number, transaction id, total, currency and status."""
        self.blanks: list[Cell] = [""] * len(section.titles)
        self.pick = itemgetter(*(section.positions.get(meaning, -1) for meaning in COLUMNS))
        """Picks a cell for each of COLUMNS from a row that has `blanks` appended."""


def _tables(file: BinaryIO, choices: Choices) -> list[Table]:
    """Return the sheets that make up the export."""
    first = table_reader.read_table(
        file, COLUMNS, choices, first_sheet=True, max_rows=MAX_ROWS, max_bytes=MAX_BYTES
    )
    every = [first, *first.others]
    # Beside a sheet of codes, one without them lists the same payments again.
    tables = [table for table in every if "code" in table.naming.meanings] or every
    for table in tables:
        table_reader.refuse_if_unclear(table)
        table.remarks.clear()  # They would say that only the first sheet was read.
        table_reader.remark(table)
        titles, is_free = table.section.titles, 0 not in table.positions.values()
        is_chosen = "order" in choices.columns or {"1", "Name"} & set(choices.ignored)
        if titles[0] == "Name" and "Lineitem name" in titles and is_free and not is_chosen:
            table.place(table.positions | {"order": 0})  # Shopify's word for the order's number.
    return tables


def _rounded(number: int) -> Invalid:
    problem = _(
        "a spreadsheet has rounded a transaction id or code, or made a date or a fraction of it, "
        "so different ones may look alike. Export again, and do not save the file from a "
        "spreadsheet."
    )
    return BadRow(number, problem)
