"""Reads another shop's order export into deliveries, and counts the rows that it leaves out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import BinaryIO

from services.common import parsing
from services.common.i18n import _
from services.common.refusals import Invalid
from services.export_audit import export_cells, export_columns
from services.export_audit.export_cells import DIGITS_KEPT
from services.export_audit.export_columns import Header, WhichColumn
from services.export_audit.repeats import Repeats
from services.tables import sheet_streams, sheets
from services.tables.headers import currency_of_column
from services.tables.packed_texts import PackedTexts
from services.tables.sheets import HEAD_ROWS, BadRow, Cell, Row, Sheet, cell_text

_SAMPLE = 1000
_NEGATIVE = re.compile("-[0-9]")
_MONEY = ("price", "amount", "total")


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
    """The deliveries of an export file.

    `chosen` has the columns that the user named. A file that cannot be audited raises Invalid.
    """

    def __init__(self, file: BinaryIO, chosen: Mapping[str, str], sheet: str | None) -> None:
        self.sheets: list[tuple[str | None, Header]] = []
        self.unread_sheets: list[str | None] = []
        self.rows = 0
        self.remarks = Counter[str]()
        """How many rows were left out, or checked only in part, for each reason."""
        self.transactions, self.codes = Repeats(), Repeats()
        self._chosen = chosen
        self._deliveries = PackedTexts()
        self._long = {"id": _LongNumbers(), "code": _LongNumbers()}

        for name, header, rows in self._tables(_picked(sheet_streams.read(file), sheet)):
            self.sheets.append((name, header))
            self._read(header, rows, is_text=name is None)
        sample = [self[at] for at in range(min(len(self), _SAMPLE))]
        self._refuse_if_hollow(sample)
        amounts = {
            text
            for delivery in sample
            for text in (delivery.price, delivery.amount, delivery.total)
        }
        self.decimal_mark = parsing.decimal_mark(
            (re.sub(r"[^0-9.,]", "", text) for text in amounts), ""
        )

    def __len__(self) -> int:
        return len(self._deliveries)

    def __getitem__(self, at: int) -> Delivery:
        return Delivery(at, self._deliveries[at])

    def title(self, row: Delivery, meaning: str) -> str:
        return self.sheets[row.sheet][1].title(meaning)

    def _tables(self, found: list[Sheet]) -> Sequence[tuple[str | None, Header, Iterator[Row]]]:
        tables = []
        for sheet in found:
            head = list(islice(sheet.rows, HEAD_ROWS))
            if header := export_columns.find(head, self._chosen):
                body = [row for row in head if row[0] > header.number]
                tables.append((sheet.name, header, chain(body, sheet.rows)))
            elif head:
                self.unread_sheets.append(sheet.name)
        if not tables and not self.unread_sheets:
            raise Invalid(_("The file is empty."))
        if not tables and (name := self._chosen.get("id")):
            problem = _(
                "None of the first %(rows)s rows has a column %(name)r.", rows=HEAD_ROWS, name=name
            )
            raise WhichColumn(problem, "id")
        if not tables:
            problem = _(
                "No header in the first %(rows)s rows names the column of transaction ids.",
                rows=HEAD_ROWS,
            )
            raise WhichColumn(problem, "id")
        # Beside a sheet of codes, one without them lists the same payments again.
        with_codes = [table for table in tables if "code" in table[1].columns] or tables
        self.unread_sheets += [table[0] for table in tables if table not in with_codes]
        return with_codes

    def _read(self, header: Header, rows: Iterable[Row], *, is_text: bool) -> None:
        layout = _Layout(header, len(self.sheets) - 1)
        for number, cells in rows:
            if len(cells) > layout.width and is_text and any(cells[layout.width :]):
                raise BadRow(number, _("it has more cells than the header. Is a quote missing?"))
            picked = layout.pick(cells + layout.blanks)
            if layout.id_title in cells and (
                again := export_columns.find([(number, cells)], self._chosen)
            ):
                # Exports joined end to end may order their columns anew.
                layout = _Layout(again, layout.sheet)
                self.remarks["header"] += 1
            elif export_cells.is_total(first := next(filter(None, cells))) and (
                # Beside an id, and not as an id, code or order, "Total" is a product or a person.
                not picked[0] or first in picked[:3]
            ):
                self.remarks["total"] += 1
            else:
                self.rows += 1
                self._read_row(layout, number, picked)

    def _read_row(self, layout: "_Layout", number: int, picked: Sequence[Cell]) -> None:
        id_cell, code, order, sku, name, count, price, amount, total, currency, status = picked
        try:
            transaction, codes = export_cells.identifier(id_cell), export_cells.codes(code)
        except export_cells.Rounded:
            raise _rounded(number) from None
        # Shopify and merged cells tell what holds for a whole order only on its first row.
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
        price = export_cells.amount_text(price) if price else ""
        amount = export_cells.amount_text(amount) if amount else ""
        total = export_cells.amount_text(total) if total else ""
        if _NEGATIVE.match(amount or total or price):
            self.remarks["refund"] += 1
            return
        quantity = export_cells.quantity(count) if count else 0
        self._index(number, transaction, codes, quantity)
        texts = (
            f"{layout.sheet}\0{number}\0{quantity}",
            transaction,
            cell_text(order) if order else "",
            export_cells.product(sku, name),
            price,
            amount,
            total,
            cell_text(currency) if currency else layout.currency,
            *codes,
        )
        if self._deliveries.append("\0".join(texts)) > sheet_streams.MAX_BYTES:
            raise sheets.too_large(sheet_streams.MAX_BYTES)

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
            if export_cells.is_hidden(code):
                self.remarks["hidden_code"] += 1
            else:
                self.codes.add(code, at)

    def _refuse_if_hollow(self, sample: Sequence[Delivery]) -> None:
        """Refuse a file for which "nothing found" would prove nothing."""
        if not self.rows:
            raise Invalid(_("The file has a header, but no rows below it."))
        if not sample:
            raise Invalid(_("No row is a delivery: each lacks a code, failed or was cancelled."))
        if self.remarks["no_id"] == len(self):
            problem = _(
                "No delivery has a transaction id in the column %(name)r.",
                name=self.title(sample[0], "id"),
            )
            raise WhichColumn(problem, "id")
        for long in self._long.values():
            if long.look_rounded:
                raise _rounded(long.first_row)
        codes = [
            code
            for delivery in sample
            for code in delivery.codes
            if not export_cells.is_hidden(code)
        ]
        if "code" not in self._chosen and len(codes) >= 50 and len(set(codes)) * 10 <= len(codes):
            problem = _(
                "The column %(name)r repeats itself, as a product's code would, so it may not hold "
                "the delivered codes.",
                name=self.title(sample[0], "code"),
            )
            raise WhichColumn(problem, "code")


class _Layout:
    """A header, prepared so that a million rows can be read quickly."""

    def __init__(self, header: Header, sheet: int) -> None:
        self.sheet = sheet
        self.width = len(header.titles)
        self.has_codes = "code" in header.columns
        titles = (header.title(meaning) for meaning in _MONEY if meaning in header.columns)
        self.currency = next(filter(None, map(currency_of_column, titles)), "")
        self.order: tuple[Cell, str, Cell, Cell, Cell] = ("", "", "", "", "")
        """The last order's number, transaction id, total, currency and status."""
        self.id_title = header.title("id") or None
        self.blanks: list[Cell] = [""] * self.width
        self.pick = itemgetter(
            *(header.columns.get(meaning, -1) for meaning in export_columns.MEANINGS)
        )
        """Picks a cell for each of MEANINGS from a row that has `blanks` appended."""


class _LongNumbers:
    """A detector of long numbers that a spreadsheet rounded and then saved as text.

    The only sign is that all of them have zeros from the 16th digit on.
    """

    def __init__(self) -> None:
        self.first_row = 0
        self._zeros = 0
        self._one_is_whole = False

    def see(self, number: int, text: str) -> None:
        if len(text) > DIGITS_KEPT and text[0] != "0":
            self.first_row = self.first_row or number
            self._zeros += len(text) - DIGITS_KEPT
            self._one_is_whole |= bool(text[DIGITS_KEPT:].strip("0"))

    @property
    def look_rounded(self) -> bool:
        return self._zeros > 1 and not self._one_is_whole


def _rounded(number: int) -> Invalid:
    problem = _(
        "a spreadsheet has rounded a long transaction id or code to 15 digits or fewer, so "
        "different ones look alike. Export again, and do not save the file from a spreadsheet."
    )
    return BadRow(number, problem)


def _picked(found: list[Sheet], name: str | None) -> list[Sheet]:
    picked = [
        sheet for sheet in found if name is None or (sheet.name or "").casefold() == name.casefold()
    ]
    if name is not None and not picked:
        raise Invalid(_("The file has no sheet named %(name)r.", name=name))
    return picked
