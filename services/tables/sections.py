"""Follows a table down a sheet, past the headers and titles that start a new section of it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from services.common.i18n import _
from services.tables import columns, currencies, grids, units
from services.tables.cells import Cell
from services.tables.columns import Finder
from services.tables.grids import Line, Merged
from services.tables.table_choices import BadRow

_DIGIT = re.compile("[0-9]")
_CURRENCY_LABEL = re.compile(r"\W*(walut|(account )?curr|ccy|para b|p\.?b\b|d.viz)", re.IGNORECASE)


@dataclass
class Section:
    """A run of rows under one header and one title. Most files have only one."""

    titles: list[str]
    positions: dict[str, int]
    above: list[Line]
    """The rows above its header, which may name an account."""
    currency: str | None
    """The currency that a title states."""
    header_currencies: dict[str, str | None] = field(init=False)

    def __post_init__(self) -> None:
        self.header_currencies = {
            meaning: currencies.in_header(self.titles[at])[0]
            for meaning, at in self.positions.items()
        }

    def title(self, meaning: str) -> str:
        return self.title_at(self.positions[meaning])

    def title_at(self, position: int) -> str:
        """Return a column's header, or its number in words if it has none."""
        title = "".join(self.titles[position : position + 1])
        return title or _("Column %(number)s", number=position + 1)

    def continued(self, above: list[Line], currency: str | None) -> "Section":
        """Return a section with the same columns, under other titles."""
        new = replace(self, above=above, currency=currency)
        new.header_currencies = self.header_currencies  # An importer may have corrected them.
        return new


@dataclass
class Notes:
    """What the passes over a table have brought up, for its preview."""

    remarks: list[str] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)
    offers: set[str] = field(default_factory=set)
    other_unit: tuple[int, str] | None = None
    """The row and the text of the first header or title that states a unit such as cents."""

    def look_for_unit(self, number: int, text: str) -> None:
        if not self.other_unit and units.named_in(text):
            self.other_unit = number, text


@dataclass
class Walk:
    """One pass over the rows below a table's first header."""

    finder: Finder
    first: Section
    header_row: int
    notes: Notes

    def rows(
        self, lines: Iterable[Line], merged: Mapping[int, Merged]
    ) -> Iterator[tuple[int, list[Cell], Section]]:
        """Yield the number, the cells and the section of each row that is no header or label."""
        section, last = self.first, self.header_row
        recent: deque[Line] = deque(maxlen=grids.HEAD_ROWS)  # Those since the last amount.
        words, probes = self._signs_of(section)
        has_amounts = bool(self.finder.amounts(section.positions))
        self._look_for_units(last, section)
        for number, found in lines:
            if number <= self.header_row:
                continue
            if number in merged:
                found = self._unmerged(found, merged[number], section)
            # This runs a million times, so a row with an amount takes the short way.
            for at in probes:
                if at < len(found) and _DIGIT.search(str(found[at])):
                    has_figure = not _CURRENCY_LABEL.match(str(found[0]))
                    break
            else:
                has_figure = False
            follows, last = number == last + 1, number
            if not (has_figure and follows and words.isdisjoint(found)):
                if new := self._next_header(number, found, section, list(recent)):
                    section, self.notes.skipped[number] = new, "header"
                    words, probes = self._signs_of(section)
                    self._look_for_units(number, section)
                    recent.clear()
                    continue
                if not has_figure:
                    recent.append((number, found))
                    for at in probes if has_amounts else ():  # A row of units.
                        if at < len(found) and found[at]:
                            self.notes.look_for_unit(number, str(found[at]))
                    section = self._after_title(section, recent)
                    if number in self.notes.skipped:
                        continue
            if has_figure and recent:
                recent.clear()
            yield number, found, section

    def _signs_of(self, section: Section) -> tuple[set[Cell], list[int]]:
        """Return the header's words, and the columns in which an ordinary row has a digit."""
        meanings = self.finder.amounts(section.positions) or section.positions
        return set(filter(None, section.titles)), [section.positions[name] for name in meanings]

    def _look_for_units(self, header_row: int, section: Section) -> None:
        for meaning in self.finder.amounts(section.positions):
            self.notes.look_for_unit(header_row, section.title(meaning))
        for number, found in section.above:
            self.notes.look_for_unit(number, " ".join(str(cell) for cell in found if cell))

    def _unmerged(self, found: list[Cell], merged: Merged, section: Section) -> list[Cell]:
        once = {at for name, at in section.positions.items() if self.finder.columns[name].once}
        found = found + [""] * (max(merged) + 1 - len(found))
        for at, (first, value) in merged.items():
            if first > self.header_row and at not in once:
                found[at] = value
        return found

    def _next_header(
        self, number: int, found: list[Cell], section: Section, above: list[Line]
    ) -> Section | None:
        """Return the section that this row heads. Files joined end to end may order theirs anew."""
        if not self.header_row or (columns.has_figures(found) and found != section.titles):
            return None
        has_digits = any(_DIGIT.search(str(cell)) for cell in found)
        if has_digits and not any(cell and cell in section.titles for cell in found):
            return None
        titles = columns.titles_of(found)
        titled = [line for line in above if sum(map(bool, line[1])) <= 2]
        currency = currency_in(titled) or section.currency
        if currency not in (None, self.finder.currency):
            self.notes.offers.add("currency")
        if _trimmed(titles) == _trimmed(section.titles):
            return section.continued(above, currency)
        if sum(map(bool, titles)) < 2:
            return None
        first, naming = self.first, self.finder.name(titles)
        positions = {m: at for m, at in naming.positions.items() if titles[at] not in first.titles}
        for meaning, at in first.positions.items():
            if first.titles[at] and first.titles[at] in titles:
                positions[meaning] = titles.index(first.titles[at])
        if len(meanings := {*positions, *naming.ties}) < 2 or self.finder.missing(meanings):
            return None
        if meanings != positions.keys() or len(set(positions.values())) < len(positions):
            raise BadRow(
                number, _("a second header has other columns. Import each part by itself.")
            )
        unread = [
            title for at, title in enumerate(titles) if title and at not in positions.values()
        ]
        self.notes.remarks.append(
            _("Row %(number)s is the header of another table.", number=number)
        )
        if unread:
            self.notes.remarks.append(
                _("Columns that were not read: %(names)s.", names=", ".join(unread))
            )
        return Section(titles, positions, above, currency)

    def _after_title(self, section: Section, recent: deque[Line]) -> Section:
        """Return the section after a row without an amount, which may state a new currency."""
        near = [str(cell) for line in islice(reversed(recent), 2) for cell in line[1] if cell]
        # A SKU may stand alone too, and STEAM-EUR is no title.
        is_title = sum(map(bool, recent[-1][1])) == 1 and (" " in near[0] or near[0].isalpha())
        may_name_one = is_title or any(map(_CURRENCY_LABEL.match, near))
        if not (may_name_one and self.finder.amounts(section.positions)):
            return section
        number, texts = recent[-1][0], columns.titles_of(recent[-1][1])
        before = columns.titles_of(recent[-2][1]) if len(recent) > 1 else []
        filled = sum(map(bool, texts))
        if is_title:
            self.notes.look_for_unit(number, near[0])
        code = currencies.labelled(texts)
        if not code and not currencies.labelled(before):
            code = currencies.labelled(before, texts)
        if code and filled <= 2:
            self.notes.skipped[number] = "title"
        elif not code and is_title:
            code = currencies.in_titles([texts])
        if not code or code == section.currency:
            return section
        if code != self.finder.currency:
            self.notes.offers.add("currency")
        return section.continued(section.above, code)


def currency_in(lines: Sequence[Line]) -> str | None:
    return currencies.in_titles([columns.titles_of(found) for _number, found in lines])


def _trimmed(titles: Sequence[str]) -> str:
    return "\0".join(titles).rstrip("\0").casefold()
