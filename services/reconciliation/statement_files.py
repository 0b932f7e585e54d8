"""Reads a provider's statement as money that came or went back, without the ledger."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, Self

from pydantic import BaseModel

from providers.fields import storable
from services.common import parsing
from services.common.i18n import _
from services.common.money import ZERO
from services.reconciliation import statement_columns
from services.tables import sheets, statement_cells
from services.tables.sheets import Cell, cell_text
from services.tables.statement_cells import Table
from tenants.scope import current_tenant

MAX_ROWS = 250_000
MAX_WORDS_NAMED = 10
LONGEST_ID = 255

_OUR_ID = re.compile("(?:ord|top)_[0-9a-f]{24}")
_EXPONENT = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]+|[0-9][.,][0-9]+E[0-9]+", re.IGNORECASE)
_WITH_DECIMALS = re.compile(r"([0-9]+)[.,]00?")
_DIGIT = re.compile("[0-9]")


class Layout(BaseModel):
    titles: list[str]
    """The columns' titles, which are all empty in a file without a header."""
    examples: list[str]
    columns: dict[str, int]
    minor_units: bool | None = None
    """Whether amounts are in minor units. If None, a comparison with the ledger decides."""
    time_zone: str | None = None

    @property
    def is_readable(self) -> bool:
        has_an_id = not {"transaction", "reference"}.isdisjoint(self.columns)
        return has_an_id and "amount" in self.columns

    def title(self, name: str) -> str:
        if (at := self.columns.get(name)) is None:
            return ""
        return self.titles[at] or _("Column %(number)s", number=at + 1)

    def as_in(self, earlier: Self) -> Self:
        """Return this layout with an earlier one's choices, if it has all the columns picked there.

        Columns that the earlier file lacked keep the meaning of their names.
        """
        columns = earlier.columns
        if self.titles != earlier.titles:
            wanted = {name: earlier.titles[at] for name, at in columns.items()}
            if not all(title and title in self.titles for title in wanted.values()):
                return self
            new = {
                name: at
                for name, at in self.columns.items()
                if self.titles[at] not in earlier.titles
            }
            columns = new | {name: self.titles.index(title) for name, title in wanted.items()}
        own = {"titles": self.titles, "examples": self.examples, "columns": columns}
        return earlier.model_copy(update=own)


class Cells(NamedTuple):
    transaction: Cell
    reference: Cell
    amount: Cell
    refunded: Cell
    disputed: Cell
    dispute: Cell
    type: Cell
    status: Cell
    moment: Cell
    currency: Cell
    instalments: Cell


class Entry(NamedTuple):
    number: int
    kind: str
    """`payment`, `refund`, `failed`, `other` (a fee, a payout, a total) or `unreadable`"""
    transaction_id: str | None = None
    reference: str | None = None
    our_id: str | None = None
    happened_at: datetime | None = None
    detail: str | None = None
    amount: Decimal | None = None
    """The amount, which is negative if the money went back."""
    refunded: Decimal | None = None
    """All that has gone back of this payment, where its own row says."""
    currency: str | None = None
    """The row's currency, or None if it is the shop's."""
    in_instalments: bool = False


class StatementFile:
    def __init__(self, data: bytes) -> None:
        most = MAX_ROWS + statement_cells.HEAD_ROWS
        if not sheets.is_workbook(data) and data.count(b"\n") > most:
            raise sheets.too_many_rows(MAX_ROWS)
        self.table = statement_cells.table_in(data, statement_columns.VOCABULARY)

    def layout(self) -> Layout:
        """Guess the file's layout from the names of its columns."""
        words = [storable(cell_text(cell))[:120] for cell in self.table.header[1]]
        blanks = [""] * len(words)
        if not self.table.named and any(re.fullmatch(r"-?[0-9][0-9 .,]*", word) for word in words):
            return Layout(titles=blanks, examples=words, columns={})
        return Layout(titles=words, examples=blanks, columns=self.table.named)


class Reader:
    """A reader of a table's entries. It consumes the rows, so a table can be read only once."""

    def __init__(self, table: Table, layout: Layout, zone: tzinfo) -> None:
        self._table, self._layout, self._zone = table, layout, zone
        self._rows = list(self._picked())
        self._mark = statement_cells.decimal_mark(self._texts("amount", "refunded"))
        days = {re.split(r",? [0-9]+:", text)[0] for text in self._texts("moment")}
        self._day_first = parsing.day_comes_first(days)
        self._money: Callable[[Cell, Cell], tuple[Decimal, str]] = lru_cache(10_000)(self._money_in)
        self.unknown_words: set[str] = set()
        """The types and states that were not recognised."""
        self.has_times = False
        self.undated = 0
        """The number of payments and refunds without a date."""

    def entries(self) -> Iterator[Entry]:
        for number, cells, has_shifted in self._rows:
            if has_shifted:
                yield Entry(number, "unreadable", detail=str(statement_cells.shifted_row_error()))
                continue
            entry = self._entry(number, cells)
            self.undated += entry.kind in ("payment", "refund") and not entry.happened_at
            yield entry

    def _picked(self) -> Iterator[tuple[int, Cells, bool]]:
        positions = [self._layout.columns.get(name, sheets.MAX_COLUMNS) for name in Cells._fields]
        header = self._table.header[1] if any(self._layout.titles) else None
        first = self._table.header[0] if header else 0
        for count, (number, cells) in enumerate(self._table.rows, start=1):
            if count > MAX_ROWS:
                raise sheets.too_many_rows(MAX_ROWS)
            if number > first and cells != header:  # Also where files were joined.
                picked = Cells(*[cells[at] if at < len(cells) else "" for at in positions])
                yield number, picked, statement_cells.has_shifted(self._table, cells)

    def _texts(self, *names: str) -> set[str]:
        cells = (getattr(row[1], name) for row in self._rows for name in names)
        return {cell for cell in cells if cell and isinstance(cell, str)}

    def _entry(self, number: int, cells: Cells) -> Entry:
        (transaction_id, reference), spoiled = self._ids(cells)
        ours = _OUR_ID.search(f"{reference} {transaction_id}")
        known = transaction_id, reference, ours[0] if ours else None, self._moment(cells.moment)
        words = storable(" · ".join(filter(None, map(cell_text, (cells.type, cells.status)))))[:100]
        kind = self._kind(cells, has_id=bool(transaction_id or reference or spoiled))
        try:
            amount, currency = self._amount("amount", cells)
            refunded = self._refunded(cells, amount) if kind == "payment" else None
        except ValueError as error:
            if kind in ("other", "failed"):
                return Entry(number, kind, *known, words)
            return Entry(number, "unreadable", *known, storable(str(error)))

        if kind not in ("other", "failed") and not (transaction_id or reference):
            if spoiled or amount > 0 or cells.type:
                return Entry(number, "unreadable", *known, spoiled or _("It has no id."))
            kind = "other"
        elif kind in ("refund", "reversal"):
            kind, amount = "refund", abs(amount) if kind == "reversal" else -abs(amount)
        elif kind == "adjustment" or (kind == "payment" and amount < 0):
            kind, refunded = "refund", None
        foreign = None if currency == current_tenant().currency else currency
        in_instalments = bool(re.match("[2-9]|1[0-9]", cell_text(cells.instalments)))
        detail = spoiled or words or None
        return Entry(number, kind, *known, detail, amount, refunded, foreign, in_instalments)

    def _kind(self, cells: Cells, has_id: bool) -> str:
        type_word, status_word = cell_text(cells.type), cell_text(cells.status)
        if any(
            statement_columns.is_a_total(cell_text(cell))
            for cell in (*cells[:2], cells.moment, type_word)
        ):
            return "other"
        kind, state = statement_columns.type_of(type_word), statement_columns.state_of(status_word)
        if not has_id and not (kind and kind != "adjustment"):
            is_dated = _DIGIT.search(cell_text(cells.moment)) and not type_word
            kind = kind if is_dated else "other"
        elif not (cells.amount or cells.moment or kind or state):
            kind = "other"  # A footer's one cell.
        if kind == "other" or state == "failed":
            return "other" if kind == "other" else "failed"
        # Some providers put the type in the status column.
        told_by_status = None if state else statement_columns.type_of(status_word)
        for word, meaning in ((type_word, kind), (status_word, state or told_by_status)):
            if word and not meaning and len(self.unknown_words) < MAX_WORDS_NAMED:
                self.unknown_words.add(storable(word)[:40])
        return kind or told_by_status or "payment"

    def _ids(self, cells: Cells) -> tuple[Sequence[str | None], str | None]:
        """Return a row's usable ids, and the error message for an id that cannot be used."""
        ids: list[str | None] = []
        error = None
        for name, cell in zip(("transaction", "reference"), cells, strict=False):
            text = storable(cell_text(cell)).removeprefix("'")[:LONGEST_ID]
            if statement_cells.is_mangled_id(cell) or _EXPONENT.fullmatch(text):
                why = _("was changed by a spreadsheet; use the file as the provider gave it")
                text, error = "", self._cell_error(name, cell, why)
            elif whole := _WITH_DECIMALS.fullmatch(text):
                text = whole[1]
            ids.append(None if text in ("", "-", "–") else text)
        return ids, error

    def _refunded(self, cells: Cells, amount: Decimal) -> Decimal | None:
        if "refunded" in self._layout.columns:
            refunded = abs(self._amount("refunded", cells)[0]) if cells.refunded else ZERO
        else:
            is_refunded = statement_columns.state_of(cell_text(cells.status)) == "refunded"
            if not (is_refunded or cells.disputed):
                return None
            refunded = amount if is_refunded else ZERO
        if cells.disputed and not statement_columns.is_won_or_inquiry(cell_text(cells.dispute)):
            return min(refunded + abs(self._amount("disputed", cells)[0]), amount)
        return refunded

    def _amount(self, name: str, cells: Cells) -> tuple[Decimal, str]:
        if (cell := getattr(cells, name)) == "":
            raise ValueError(_("It has no amount."))
        try:
            return self._money(cell, cells.currency)
        except ValueError as error:
            raise ValueError(self._cell_error(name, cell, error)) from None

    def _money_in(self, cell: Cell, currency_cell: Cell) -> tuple[Decimal, str]:
        title = self._layout.title("amount")
        currency = statement_cells.currency_of(self._table, currency_cell, [cell], title)
        return statement_cells.signed_amount(cell, currency, self._mark), currency

    def _moment(self, cell: Cell) -> datetime | None:
        """Parse a row's time, or return None if it is unclear, since no money depends on it."""
        if not isinstance(cell, date):
            with contextlib.suppress(ValueError):
                cell = parsing.parse_datetime(cell_text(cell), self._zone, self._day_first)
        if not (isinstance(cell, date) and 2000 <= cell.year < 2200):
            return None
        if isinstance(cell, datetime):
            self.has_times = True
            return cell.replace(tzinfo=cell.tzinfo or self._zone).astimezone(UTC)
        return datetime.combine(cell, time(), self._zone)

    def _cell_error(self, name: str, cell: Cell, why: object) -> str:
        return storable(f"{self._layout.title(name)}: “{cell_text(cell)[:60]}” {why}.")
