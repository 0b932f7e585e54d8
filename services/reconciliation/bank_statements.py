"""Reads a bank statement's rows as money that came or went. It knows nothing of customers."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date
from decimal import Decimal
from typing import TypeVar

from providers.fields import storable
from services.common import parsing
from services.common.i18n import _
from services.common.money import ZERO
from services.common.refusals import Invalid
from services.finance import transfers
from services.finance.look_alikes import Marks, marks_of
from services.reconciliation import bank_columns
from services.tables import headers, sheets, statement_cells
from services.tables.sheets import Cell, cell_text
from services.tables.statement_cells import signed_amount
from tenants.scope import current_tenant

MAX_MIB = 2
MAX_ROWS = 2000

_CAME = re.compile(r"c|cr|crdt|credit|in|a|alacak|gelen|giris|ma|u|uznanie|wplyw")
_WENT = re.compile(r"d|dr|dbit|debit|out|b|borc|giden|cikis|wn|o|obciazenie|wydatek")
_ACCOUNT = re.compile(r"[0-9](?:\s?[0-9]){15,}")

T = TypeVar("T")


@dataclass
class Entry:
    row: int
    title: str
    text: str
    """All of the row's words: a bank may spread a title over several columns."""
    marks: Marks
    day: date | None = None
    day_error: str | None = None
    """Why a date that the row has was not read."""
    reference: str = ""
    amount: Decimal = ZERO
    """The amount, which is negative if the money went out."""
    currency: str = ""
    error: str | None = None


class Statement:
    def __init__(self, data: bytes, picked: Mapping[str, int] | None = None) -> None:
        """Open a statement. `picked` gives the columns by position, instead of finding them by
        name.
        """
        if len(data) > MAX_MIB * 2**20:
            raise Invalid(_("The file is larger than %(most)s MB. Split it.", most=MAX_MIB))
        self._currency = current_tenant().currency
        self._table = table = statement_cells.table_in(data, bank_columns.VOCABULARY)
        self._rows = list(itertools.islice(table.rows, MAX_ROWS + 1))
        if len(self._rows) > MAX_ROWS:
            raise sheets.too_many_rows(MAX_ROWS)
        self.sheet_read = table.one_of_several
        self.titles = [storable(cell_text(cell))[:120] for cell in table.header[1]]
        wanted = table.named if picked is None else picked
        self.columns = {name: at for name, at in wanted.items() if at < len(self.titles)}

    @property
    def is_readable(self) -> bool:
        return "reference" in self.columns and not {"amount", "credit"}.isdisjoint(self.columns)

    def entries(self, day_first: bool | None = None) -> tuple[list[Entry], list[int]]:
        """Return the entries, and the numbers of the rows that are headings, balances or totals.

        `day_first` decides how 01/12/2026 is read, where no other date of the file does.
        """
        mark = statement_cells.decimal_mark(self._texts("amount", "credit", "debit"))
        if (shown_order := parsing.day_comes_first(self._texts("day"))) is not None:
            day_first = shown_order
        account = _accounts_in(cell for _number, cells in self._table.above for cell in cells)
        entries, skipped = [], []
        for number, cells in self._rows:
            if self._is_remark(cells):
                skipped.append(number)
                account = _accounts_in(cells) or account
                continue
            text = " ".join(cell for cell in cells if isinstance(cell, str))
            entry = Entry(number, self._title(cells), text, self._marks(cells, account))
            try:
                entry.day = self._read(cells, "day", lambda cell: _day(cell, day_first))
            except ValueError as error:
                entry.day_error = storable(str(error))
            try:
                self._fill(entry, cells, mark)
            except ValueError as error:
                entry.error = storable(str(error))
            entries.append(entry)
        return entries, skipped

    def _cell(self, cells: list[Cell], name: str) -> Cell:
        at = self.columns.get(name, len(cells))
        return cells[at] if at < len(cells) else ""

    def _texts(self, *names: str) -> list[str]:
        cells = (self._cell(cells, name) for _number, cells in self._rows for name in names)
        return [cell for cell in cells if cell and isinstance(cell, str)]

    def _is_remark(self, cells: list[Cell]) -> bool:
        """Say whether a row is a heading, a balance or a total.

        A transfer has digits in its reference, its amount and its day, or lacks only one of them.
        """
        parts = (("reference",), ("amount", "credit", "debit"), ("day",))
        lacking = sum(
            not any(re.search("[0-9]", cell_text(self._cell(cells, name))) for name in names)
            for names in parts
            if not self.columns.keys().isdisjoint(names)
        )
        return lacking > 1 or sum(map(bool, cells)) == 1

    def _title(self, cells: list[Cell]) -> str:
        if (at := self.columns.get("title")) is None:
            return ""
        end = next(
            (position for position in range(at + 1, len(self.titles)) if self.titles[position]),
            len(cells),
        )
        return storable(" ".join(" ".join(map(cell_text, cells[at:end])).split()))[:300]

    def _marks(self, cells: list[Cell], account: frozenset[str]) -> Marks:
        others = (cell for at, cell in enumerate(cells) if at != self.columns.get("reference"))
        return Marks(account, _accounts_in(others), marks_of([cell_text(self._cell(cells, "day"))]))

    def _fill(self, entry: Entry, cells: list[Cell], mark: str | None) -> None:
        if statement_cells.has_shifted(self._table, cells):
            raise statement_cells.shifted_row_error()
        entry.currency = self._currency_of(cells)

        def amount(name: str) -> Decimal:
            return self._read(cells, name, lambda cell: signed_amount(cell, entry.currency, mark))

        if "amount" in self.columns:
            entry.amount = amount("amount")
        else:
            entry.amount = amount("credit") - abs(amount("debit"))
        if "direction" in self.columns and entry.amount > 0:
            entry.amount *= self._read(cells, "direction", _side)
        if not entry.amount:
            raise ValueError(_("It has no amount."))
        if entry.amount > 0 and entry.currency == self._currency:
            if not self._cell(cells, "reference"):
                raise ValueError(_("The bank's reference is missing."))
            entry.reference = self._read(cells, "reference", _reference)

    def _currency_of(self, cells: list[Cell]) -> str:
        names = ["amount"] if "amount" in self.columns else ["credit", "debit"]
        own, *amounts = (self._cell(cells, name) for name in ("currency", *names))
        title = self.titles[self.columns[names[0]]]
        return statement_cells.currency_of(self._table, own, amounts, title)

    def _read(self, cells: list[Cell], name: str, read: Callable[[Cell], T]) -> T:
        cell = self._cell(cells, name)
        try:
            return read(cell)
        except ValueError as error:
            title = self.titles[self.columns[name]]
            raise ValueError(f"{title}: “{cell_text(cell)[:60]}” {error}.") from None


def _accounts_in(cells: Iterable[Cell]) -> frozenset[str]:
    numbers = (found for cell in cells for found in _ACCOUNT.findall(cell_text(cell)))
    return marks_of("".join(number.split()) for number in numbers)


def _day(cell: Cell, day_first: bool | None) -> date | None:
    if not isinstance(cell, date):
        if not (text := re.sub(r"-(?=[0-9]{2}:)", " ", cell_text(cell))):
            return None
        try:
            cell = parsing.parse_date(text, day_first)
        except ValueError:
            cell = parsing.parse_datetime(
                text, UTC, day_first
            )  # As a spreadsheet counts days, say.
    return date(cell.year, cell.month, cell.day)


def _side(cell: Cell) -> int:
    for side, sign, words in ((1, "+", _CAME), (-1, "-", _WENT)):
        if cell == sign or words.fullmatch(headers.key(cell_text(cell))):
            return side
    raise ValueError(_("does not say whether the money came or went"))


def _reference(cell: Cell) -> str:
    if statement_cells.is_mangled_id(cell):
        raise statement_cells.rounded_by_a_spreadsheet()
    return transfers.bank_reference(cell_text(cell))
