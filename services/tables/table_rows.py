"""Gives an importer a table's rows, whose cells it reads by meaning."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import TypeVar

from providers.fields import storable
from services.common import parsing
from services.common.i18n import _
from services.tables import cells, columns, currencies, grids, units
from services.tables.cells import Cell
from services.tables.columns import Finder, Naming
from services.tables.grids import Grid, Line
from services.tables.sections import Notes, Section, Walk, currency_in
from services.tables.table_choices import (
    Ambiguous,
    Question,
    Reading,
    ShownColumn,
    header_key,
    in_row,
)

COLUMNS_SHOWN = 200

T = TypeVar("T")


class RowError(ValueError):
    """An error in one row, worded to follow the row's number."""


@dataclass(slots=True)
class Row:
    """A row of a table. Its methods that read a cell raise RowError, which names the column."""

    number: int
    cells: list[Cell]
    section: Section
    table: "Table"

    def __getitem__(self, meaning: str) -> Cell:
        """Return a cell as it is, which is empty if the table has no such column."""
        at = self.section.positions.get(meaning)
        return "" if at is None or at >= len(self.cells) else self.cells[at]

    @property
    def is_total(self) -> bool:
        """Return whether the row's first words are a total's label. They may be a name, too."""
        words = (
            cell for cell in self.cells if isinstance(cell, str) and cell[:1].strip("-0123456789")
        )
        return cells.is_total(next(words, ""))

    @property
    def has_shifted(self) -> bool:
        """Return whether a separator outside quotes has given the row more cells than it should."""
        titles = self.section.titles
        if len(self.cells) <= len(titles) or not self.table.grid.separator:
            return False
        last = max((at for at, title in enumerate(titles) if title), default=len(titles) - 1)
        return any(self.cells[last + 1 :])

    def read(self, meaning: str, parse: Callable[[Cell], T]) -> T:
        """Parse a cell with a function whose ValueError has words that can follow the cell."""
        cell = self[meaning]
        try:
            if cells.is_error(cell):
                raise ValueError(_("is a spreadsheet's error, not a value"))
            return parse(cell)
        except ValueError as error:
            message = f"{self.section.title(meaning)}: “{str(cell)[:60]}” {error}."
            raise RowError(storable(message)) from error

    def currency(self, *meanings: str) -> str:
        """Return the currency of these amounts: another than the shop's, if anything says so.

        A title counts only if the cells, the currency column and the headers name none.
        """
        ours, own = self.table.finder.currency, str(self["currency"])
        stated = [
            None if own in cells.NO_VALUE else currencies.stated(own) or storable(own[:20]),
            *(cells.currency(self[meaning]) for meaning in meanings),
            *(self.section.header_currencies.get(meaning) for meaning in meanings),
        ]
        titled = self.section.currency and (self.table.choices.currency or self.section.currency)
        codes = [code for code in stated if code] or [titled or ours]
        return next((code for code in codes if code != ours), ours)

    def amount(self, meaning: str) -> Decimal | None:
        """Return an amount with its sign, in `currency(meaning)`, which the caller must check."""
        code = cells.currency(self[meaning]) or self.currency(meaning)

        def parse(cell: Cell) -> Decimal | None:
            try:
                return cells.amount(cell, code)
            except parsing.TwoReadings:
                return cells.amount(cell, code, self.table.decimal_mark)

        return self.read(meaning, parse)

    def moment(self, meaning: str, zone: tzinfo) -> datetime | date | None:
        """Return a time, or a date if the cell has no time. Its column says if the day is first."""

        def parse(cell: Cell) -> datetime | date | None:
            try:
                return cells.moment(cell, zone)
            except parsing.TwoReadings:
                return cells.moment(cell, zone, self.table.day_first(meaning))

        return self.read(meaning, parse)

    def day(self, meaning: str) -> date | None:
        found = self.moment(meaning, UTC)
        return found.date() if isinstance(found, datetime) else found


class Table:
    """A sheet whose header has been found. Each loop over it is a new pass over the file."""

    def __init__(self, grid: Grid, finder: Finder, reads_hidden: bool, most_rows: int) -> None:
        self.grid, self.finder, self.choices = grid, finder, finder.choices
        self.reads_hidden, self._most_rows = reads_hidden, most_rows
        self.head = list(islice(self._lines(), 200))
        """The first rows, with the titles and the header."""
        self.header_row = 0
        self.section = Section([], {}, [], None)
        """The first section."""
        self.naming = Naming()
        self.sheets: list[str] = []
        self.others: list[Table] = []
        """The other sheets that have the required columns too."""
        self._notes = Notes()
        self.remarks = self._notes.remarks
        """What the preview says about the file. An importer may add to it."""
        self.skipped = self._notes.skipped
        """The rows that the passes have left out, each a `header` or a `title`."""
        self.is_reviewed = self.is_own_choice = False
        self._day_orders: dict[str, bool | None] = {}

    @property
    def positions(self) -> dict[str, int]:
        return self.section.positions

    @property
    def currency_in_name(self) -> str | None:
        """Return the currency that the sheet's name states."""
        return currencies.in_titles([[self.grid.name or ""]])

    def lay_out(self, header: Line | None) -> None:
        """Take this row as the header, and give the columns the meanings that their names have."""
        self.header_row = header[0] if header else 0
        widths = Counter(len(found) for _number, found in self.head if self.grid.separator)
        width = widths.most_common(1)[0][0] if widths else 0
        titles = columns.titles_of(header[1]) if header else [""] * width
        if not self.grid.separator:  # A sheet's columns may go on past its header.
            titles += [""] * (max(len(found) for _number, found in self.head) - len(titles))
        above = [line for line in self.head if line[0] < self.header_row]
        self.naming = self.finder.name(titles)
        self.section = Section(titles, self.naming.positions, above, currency_in(above))

    def place(self, positions: dict[str, int]) -> None:
        """Read exactly these columns."""
        known, width = self.finder.columns, len(self.section.titles)
        kept = {name: at for name, at in positions.items() if name in known and 0 <= at < width}
        self.naming, self.section = Naming(kept), replace(self.section, positions=kept)

    def samples(self, position: int) -> list[Cell]:
        """Return the filled cells of a column among the first rows."""
        body = (found for number, found in self.head if number > self.header_row)
        return [found[position] for found in body if position < len(found) and found[position]]

    def mostly_has(self, position: int, parse: Callable[[str], object]) -> bool:
        """Return whether `parse` recognises at least half of a column's first filled cells."""
        samples = self.samples(position)
        return sum(bool(parse(str(cell))) for cell in samples) * 2 >= len(samples) > 0

    def unread(self) -> list[int]:
        """Return the columns that have something in them and are not read."""
        every = range(min(len(self.section.titles), COLUMNS_SHOWN))
        return [at for at in every if at not in self.positions.values() and self.samples(at)]

    def ask_about(self, position: int, message: str, meaning: str = "") -> None:
        """Ask about a column that is not read, unless the user has already said to leave it."""
        titles = self.section.titles
        is_left = self.is_reviewed or self.choices.columns.get(meaning) is not None
        if not is_left and all(
            position not in columns.positions_of(name, titles) for name in self.choices.ignored
        ):
            raise self.question(message, "column", meaning)
        self.is_own_choice |= self.is_reviewed

    def ask_if_it_is(self, position: int, meaning: str) -> None:
        """Ask whether a column that is not read has this meaning."""
        message = _(
            "The column “%(name)s” is not read. Choose “%(label)s” for it, or leave it out.",
            name=self.section.titles[position] or position + 1,
            label=self.finder.columns[meaning].label,
        )
        self.ask_about(position, message, meaning)

    def ask_about_values(
        self, meaning: str, parse: Callable[[str], str | None], usual: str
    ) -> None:
        """Ask about a column that is not read, if it has unusual values of this meaning."""
        for at in () if meaning in self.positions else self.unread():
            if self.mostly_has(at, parse):
                column = (str(row.cells[at]) for row in self if at < len(row.cells))
                if any(parse(text) not in (None, usual) for text in column):
                    self.ask_if_it_is(at, meaning)

    def which_sheet(self, others: Sequence["Table"]) -> Ambiguous:
        """Return the error that asks whether to read this sheet or one of the others."""
        names = ", ".join(repr(table.grid.name) for table in (self, *others))
        message = _("Several sheets could be the one to read: %(names)s. Choose one.", names=names)
        return self.question(message, "sheet")

    def refuse_other_units(self) -> None:
        """Refuse amounts that are stated in cents, in bulk or the like. Call it after a pass."""
        self._notes.look_for_unit(self.header_row, self.grid.name or "")
        if self._notes.other_unit and (amounts := self.finder.amounts(self.positions)):
            number, text = self._notes.other_unit
            message = units.refusal(text, self.finder.currency)
            raise self.question(in_row(number, message), "column", amounts[0])

    def question(self, message: str, asks: Question, meaning: str = "") -> Ambiguous:
        """Return the error that shows the preview with a question."""
        return Ambiguous(storable(message), asks, self.reading(), meaning)

    def reading(self) -> Reading:
        """Describe how the file is read. After a pass it also has what the rows brought up."""
        meanings = {at: meaning for meaning, at in self.positions.items()}
        offers = self._notes.offers | ({"hidden_rows"} if self.grid.hidden_rows else set())
        is_foreign = self.section.currency not in (None, self.finder.currency)
        if is_foreign and self.finder.amounts(self.positions):
            offers.add("currency")
        return Reading(
            choices=self.choices,
            currency=self.finder.currency,
            reads_hidden=self.reads_hidden,
            first_rows=[number for number, _cells in self.head[: grids.HEAD_ROWS]],
            sheets=self.sheets,
            sheet=self.grid.name,
            encoding=self.grid.encoding,
            separator=self.grid.separator,
            header_row=self.header_row,
            header=header_key(self.section.titles),
            columns=[
                ShownColumn(
                    position=at,
                    title=title,
                    samples=[storable(str(cell)[:40]) for cell in self.samples(at)[:2]],
                    meaning=meanings.get(at),
                )
                for at, title in enumerate(self.section.titles[:COLUMNS_SHOWN])
            ],
            labels={
                name: str(column.label or name) for name, column in self.finder.columns.items()
            },
            remarks=list(dict.fromkeys(self.remarks))[:20],
            offers=sorted(offers),
            is_own_choice=self.is_own_choice,
        )

    @cached_property
    def decimal_mark(self) -> str | None:
        """Return the mark that the amounts show, or else the chosen one. It takes a pass."""
        meanings = self.finder.amounts(self.finder.columns)
        amounts = (row[meaning] for row in self for meaning in meanings)
        texts = (cells.unsigned(cell)[1] for cell in amounts if cell and isinstance(cell, str))
        bare = (re.sub(r"^[^0-9.,]+|[^0-9]+$", "", text[:60]) for text in texts)
        if mark := parsing.decimal_mark(bare, ""):
            return mark
        self._notes.offers.add("decimal_mark")
        return self.choices.decimal_mark

    def day_first(self, meaning: str) -> bool | None:
        """Return the order that a column's dates show, or else the chosen one. It takes a pass."""
        if meaning not in self._day_orders:
            order = parsing.day_comes_first(cells.date_text(row[meaning]) for row in self)
            if order is None:
                self._notes.offers.add("day_first")
            self._day_orders[meaning] = self.choices.day_first if order is None else order
        return self._day_orders[meaning]

    def _lines(self) -> Iterator[Line]:
        hidden = set() if self.reads_hidden else self.grid.hidden_rows
        lines = self.grid.lines()
        return (line for line in lines if line[0] not in hidden) if hidden else lines

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows, without repeated headers and the titles that label a currency."""
        walk = Walk(self.finder, self.section, self.header_row, self._notes)
        rows = walk.rows(self._lines(), self.grid.merged)
        for count, (number, found, section) in enumerate(rows):
            if count >= self._most_rows:
                raise grids.too_many_rows(self._most_rows)
            yield Row(number, found, section, self)
