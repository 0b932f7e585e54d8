"""Recognises a table's header, and gives each of its columns a meaning."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from providers.fields import storable
from services.common.formats import folded
from services.tables import currencies
from services.tables.cells import Cell
from services.tables.grids import Line
from services.tables.table_choices import NO_COLUMN, Choices

LONGEST_TITLE = 120
_FIGURE = re.compile(r"[-+]?[0-9][0-9 .,:/-]*")


@dataclass(frozen=True)
class Column:
    """A column that an importer can read."""

    names: str | Callable[[str], int | None]
    """Its headers as `key` gives them, between spaces. A name after a `|` yields to those before
    it. Or a function that ranks a header: 0 is best, and None is no fit.
    """
    required: bool | str = False
    """Whether a file must have it. Of the columns that share a text here, one is enough."""
    label: str = ""
    is_money: bool = False
    """Its header may name a currency, and it shares the decimal mark with the other amounts."""
    first_wins: bool = False
    """Of two headers that fit equally, the first is read. Otherwise the user is asked."""
    is_exact: bool = False
    """Words in brackets count, so that "Price (net)" is not taken for "Price"."""
    once: bool = False
    """A merged cell counts only in its first row, as an amount paid or a code must."""
    holds: Callable[[Cell], bool] | None = None
    """Recognises its values. A header then counts only in a column that has one among its first
    rows, and never in a row that has one.
    """

    @cached_property
    def _ranks(self) -> dict[str, int]:
        groups = enumerate(str(self.names).split("|"))
        return {name: rank for rank, names in reversed(list(groups)) for name in names.split()}

    def rank(self, title: str, spellings: Sequence[str]) -> int | None:
        if callable(self.names):
            return self.names(title)
        found = (self._ranks.get(name) for name in spellings[: 2 if self.is_exact else 3])
        return next((rank for rank in found if rank is not None), None)


def in_order(names: str) -> str:
    """Return `names` for a Column in which each name yields to all those before it."""
    return " | ".join(names.split())


def key(text: str) -> str:
    """Normalise a name by dropping case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", folded(text))


def titles_of(cells: Sequence[Cell]) -> list[str]:
    return [storable(str(cell)[:LONGEST_TITLE]) for cell in cells]


def has_figures(cells: Sequence[Cell]) -> bool:
    """Return whether a row has a number or a date, as a header seldom does."""
    return any(not isinstance(cell, str) or _FIGURE.fullmatch(cell) for cell in cells)


@dataclass
class Naming:
    """The meanings that a row would give to the columns, if it were the header."""

    positions: dict[str, int] = field(default_factory=dict)
    ties: dict[str, list[int]] = field(default_factory=dict)
    """The meanings that several columns fit equally."""

    @property
    def meanings(self) -> set[str]:
        return {*self.positions, *self.ties}


@dataclass(frozen=True)
class Finder:
    columns: Mapping[str, Column]
    choices: Choices
    currency: str
    head: Sequence[Line] = ()
    """The sheet's first rows, for the columns that are known by what they hold."""

    @cached_property
    def _held(self) -> dict[str, set[tuple[int, int]]]:
        """Return, by meaning, the rows and positions of the first cells that hold its values."""
        return {
            meaning: {
                (number, at)
                for number, found in self.head
                for at, cell in enumerate(found[:200])
                if cell and column.holds(cell)
            }
            for meaning, column in self.columns.items()
            if column.holds
        }

    @cached_property
    def holders(self) -> dict[str, set[int]]:
        """Return, by meaning, the columns that hold its values."""
        return {meaning: {at for _row, at in places} for meaning, places in self._held.items()}

    def amounts(self, found: Iterable[str]) -> list[str]:
        """Return those of these meanings that are amounts of money."""
        return [meaning for meaning in found if self.columns[meaning].is_money]

    def missing(self, found: set[str]) -> list[str]:
        """Return the required meanings that are not among those found."""
        met = {self.columns[meaning].required for meaning in found} - {True}
        return [
            meaning
            for meaning, column in self.columns.items()
            if column.required and meaning not in found and column.required not in met
        ]

    def name(self, titles: Sequence[str]) -> Naming:
        """Give the columns their meanings: first as the user named them, and then by name."""
        naming, chosen = Naming(), self.choices.columns
        taken = {at for name in self.choices.ignored for at in positions_of(name, titles)}
        fits: dict[tuple[bool, int, int, str], list[int]] = {
            (False, -1, 0, meaning): positions_of(name, titles)
            for meaning, name in chosen.items()
            if name != NO_COLUMN and meaning in self.columns
        }
        for at, title in enumerate(titles[:1000]):
            currency, bare = currencies.in_header(title)
            spellings = key(title), key(bare), key(re.sub(r"[(\[].*", "", bare))
            for order, (meaning, column) in enumerate(self.columns.items() if title else ()):
                if column.holds and at not in self.holders[meaning]:
                    continue
                if meaning not in chosen and (rank := column.rank(title, spellings)) is not None:
                    is_foreign = bool(self.currency) and currency not in (None, self.currency)
                    fits.setdefault((is_foreign, rank, order, meaning), []).append(at)
        for (*_rank, meaning), found in sorted(fits.items()):
            free = [at for at in found if at not in taken]
            if free and meaning not in naming.meanings:
                taken.update(free)
                if len(free) == 1 or self.columns[meaning].first_wins:
                    naming.positions[meaning] = free[0]
                else:
                    naming.ties[meaning] = free
        self._pair_currency(naming, [found for fit, found in fits.items() if fit[3] == "currency"])
        return naming

    def _pair_currency(self, naming: Naming, candidates: list[list[int]]) -> None:
        """Of several currency columns, take the one right after the first amount."""
        amounts = self.amounts(meaning for meaning in self.columns if meaning in naming.positions)
        if amounts and any(naming.positions[amounts[0]] + 1 in found for found in candidates):
            naming.positions["currency"] = naming.positions[amounts[0]] + 1
            naming.ties.pop("currency", None)

    def header_in(self, head: Sequence[Line]) -> Line | None:
        """Return the row that names the required columns, or else two columns, or else None.

        A title may be the one word "Codes", so a row that names more wins. But a second table
        does not win over a whole header above it.
        """
        scored, values = [], {number for places in self._held.values() for number, _at in places}
        for line in (line for line in head if line[0] not in values):
            titles = titles_of(line[1])
            found = self.name(titles).meanings
            by_number = {m for m, name in self.choices.columns.items() if name.isdecimal()}
            is_whole, count = not self.missing(found), len(found - by_number)
            if count > 1 or (count and is_whole):
                words = sum(bool(title) and not _FIGURE.fullmatch(title) for title in titles)
                scored.append(((is_whole, count, words), line))
        if not scored:
            return None
        best, header = max(scored, key=lambda pair: pair[0])
        for (is_whole, count, filled), line in scored:
            if line is header or (
                is_whole and count > 1 and filled * 2 > best[2] and not has_figures(line[1])
            ):
                return line
        return header


def positions_of(name: str, titles: Sequence[str]) -> list[int]:
    """Return the columns that the user may mean by a header or by a number from 1."""
    if re.fullmatch("[0-9]{1,4}", name):
        return [int(name) - 1] if 0 < int(name) <= len(titles) else []
    exact = [at for at, title in enumerate(titles) if title == name]
    return exact or [at for at, title in enumerate(titles) if key(title) == key(name) != ""]
