"""Reads the recipients in a pasted text or a file, as written. A quote then checks each one."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import ROUND_HALF_UP, localcontext
from functools import partial
from typing import NamedTuple, Self

from providers.fields import storable
from services.common import formats, phones
from services.common.i18n import _, lazy
from services.common.refusals import Invalid
from services.sms import country_codes, senders, written_numbers
from services.sms.written_numbers import (
    LONGEST_ENTRY,
    holds_number,
    is_like_a_number,
    is_shortened,
    is_words,
    on_line,
)
from services.tables import cells, table_reader
from services.tables.columns import Column
from services.tables.grids import HEAD_ROWS
from services.tables.sections import Section
from services.tables.table_choices import SEPARATORS, Ambiguous, Choices, Reading, in_row
from services.tables.table_reader import Recall, first_few
from services.tables.table_rows import Row, Table
from tenants.scope import current_tenant

MAX_RECIPIENTS = 100_000
MAX_COLUMNS = 30
"""How many of a table's other columns can fill placeholders."""
MAX_BYTES = 10_000_000
SAMPLE_NUMBERS = 50

# Words in a header, without accents, the best first: a sheet may have a mobile and a fixed line.
_HEADERS = (
    re.compile(r"mobil|\bcell|gsm|msisdn|\bsms|\bcep|kom.rk|\bkom\b"),
    re.compile(r"phone|telefon|\btel\b"),
    re.compile(r"^(number|numbers|numara|numaralar|numer|numery|to|recipients?|alici|odbiorca)$"),
)
_WITHOUT_PLUS = re.compile(r"(^|[/,;\n]|[^\W\d])[\s('-]*0?[1-9]")
_CODE_AND_NUMBER = re.compile(
    r"(^|[,;|\t]) ?\+?[0-9]{1,3} ?[,;|\t] ?[0-9][0-9 -]{6}"
    r"|[0-9][0-9 -]{6}[,;|\t] ?\+?[1-9][0-9]{0,2} ?([,;|\t\r]|$)",
    re.MULTILINE,
)


class Contact(NamedTuple):
    """A recipient's number as it was written, with the values for placeholders."""

    entry: str
    fields: dict[str, str]


@dataclass
class Listed:
    entries: list[str]
    remarks: list[str] = field(default_factory=list)
    """How a table was read, for the sender to check."""
    reading: Reading | None = None
    """The preview, if there was a file or a pasted table."""
    fields: list[dict[str, str]] = field(default_factory=list)
    """Each entry's other cells by their headers. It is empty if the list had no such columns."""

    @classmethod
    def of(cls, contacts: Sequence[Contact]) -> Self:
        return cls([one.entry for one in contacts], fields=[one.fields for one in contacts])

    @property
    def contacts(self) -> list[Contact]:
        return list(map(Contact, self.entries, self.fields or itertools.repeat({})))

    def followed_by(self, more: "Listed") -> "Listed":
        """Return both lists as one, with the preview of the second."""
        _refuse_if_over(len(self.entries) + len(more.entries))
        both = Listed.of(self.contacts + more.contacts)
        both.remarks, both.reading = self.remarks + more.remarks, more.reading
        return both

    def as_text(self) -> str:
        """Write the list for a text box, so that `pasted` reads the same numbers and fields."""
        columns = list(dict.fromkeys(itertools.chain.from_iterable(self.fields)))
        if not columns:
            return "\n".join(self.entries)
        text = io.StringIO()
        rows = ([entry, *map(fields.get, columns)] for entry, fields in self.contacts)
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
            [["Mobile", *columns], *rows]
        )
        return text.getvalue()


def pasted(text: str, choices: Choices | None = None, recall: Recall | None = None) -> Listed:
    """Read numbers on lines or between commas, or rows that were copied from a spreadsheet."""
    lines = [line for raw_line in text.splitlines() if (line := raw_line.strip())]
    _refuse_if_over(len(lines) - HEAD_ROWS)
    is_headed = any(
        _rank(piece) is not None for piece in written_numbers.PIECE.findall("".join(lines[:1]))
    )
    if (lines[1:] and (is_headed or "\t" in text)) or _CODE_AND_NUMBER.search(text):
        choices = (choices or Choices()).model_copy(update={"encoding": "utf_8"})
        try:
            listed = uploaded(text.encode(), choices, recall)
        except Ambiguous as question:
            if choices.header or question.asks != "column" or _has_numbers(question.reading):
                raise
        else:
            is_table = listed.reading and (choices.header or listed.reading.columns[1:])
            return listed if is_table else Listed(listed.entries, listed.remarks)
    found = (entry for line in lines for entry in on_line(line))
    entries = list(itertools.islice(found, MAX_RECIPIENTS + 1))
    _refuse_if_over(len(entries))
    return Listed(entries)


def _has_numbers(reading: Reading) -> bool:
    samples = (sample for column in reading.columns for sample in column.samples)
    return any(column.meaning for column in reading.columns) or any(map(holds_number, samples))


def uploaded(data: bytes, choices: Choices | None = None, recall: Recall | None = None) -> Listed:
    """Read the recipients in a file. Raise Ambiguous if the sender must say how."""
    read = partial(
        table_reader.read_table,
        data,
        _COLUMNS,
        currency=current_tenant().currency,
        recall=recall,
        without_header=_without_header,
        no_header=_("The file has no column of phone numbers."),
        hidden_rows=False,
        max_bytes=MAX_BYTES,
    )
    table = read(choices)
    if _runs_across(table):
        table = read(table.choices.model_copy(update={"separator": "lines"}))
    rows = list(itertools.islice(table, MAX_RECIPIENTS + HEAD_ROWS + 1))
    _refuse_if_over(len(rows) - HEAD_ROWS)
    _ask_about_other_numbers(table)
    left_unread = _ask_about_countries(table, rows)
    listed = _read(table, rows)
    listed.remarks += left_unread
    return listed


def _runs_across(table: Table) -> bool:
    """Return whether the table is really a list with commas in the place of line ends."""
    if table.header_row or table.choices.separator or table.grid.separator in (None, "none"):
        return False
    rows = [found[:200] for _number, found in table.head if any(map(holds_number, found[:200]))]
    filled = [holds_number(cell) for found in rows for cell in found if cell]
    if len(table.head) == 1:
        return sum(filled) * 2 > len(filled)
    widths = {len(found) for found in rows}
    return all(filled) and (len(widths) > 1 or max(widths, default=0) > 20)


def _rank(cell: str) -> int | None:
    """Return how well a header fits the column of recipients: 0 is best, and None is no fit."""
    words = " ".join(re.findall(r"[^\W_]+", formats.folded(cell[:LONGEST_ENTRY])))
    if sum(map(str.isdigit, words)) > 3:
        return None
    return next((rank for rank, names in enumerate(_HEADERS) if names.search(words)), None)


_COLUMNS = {
    "phone": Column(
        _rank, required=True, label=lazy("Phone number"), once=True, holds=holds_number
    ),
    "country": Column(country_codes.rank, label=lazy("Country code")),
}


def _without_header(table: Table) -> dict[str, int] | None:
    """Guess the column of numbers. A full row of words just above them is an unknown header."""
    titles, holders = table.section.titles, table.finder.holders["phone"]
    if min(holders, default=0) >= len(titles):  # Title rows outnumber the rows of a short list.
        titles += [""] * (max(holders, default=0) + 1 - len(titles))
    best = _likeliest(table)
    if best and table.choices.header_row is None:
        above = list(
            itertools.takewhile(lambda line: not any(map(holds_number, line[1][:200])), table.head)
        )
        words = [str(cell) for cell in above[-1][1] if cell] if above else []
        is_full = len(words) > 1 and len(above[-1][1]) >= len(table.section.titles)
        if is_full and all(map(is_words, words)):
            table.lay_out(above[-1])
    return {"phone": best[0]} if best else None


def _likeliest(table: Table) -> list[int]:
    """Return the columns most likely to hold the recipients, where no header says.

    It counts the numbers that can be dialled, since a tax number has as many digits as a phone's.
    """
    country, dialled = senders.home_country(), {}
    for at in sorted(table.finder.holders["phone"] & set(range(len(table.section.titles)))):
        entries = (entry for cell in table.samples(at) for entry in on_line(str(cell)[:200]))
        numbers = itertools.islice(filter(is_like_a_number, entries), SAMPLE_NUMBERS)
        dialled[at] = sum(
            is_shortened(entry) or bool(phones.parse_recipient(entry, country)) for entry in numbers
        )
    return [at for at, count in dialled.items() if count * 2 >= max(dialled.values())]


def _name(table: Table, at: int) -> str:
    return table.section.title_at(at)[:LONGEST_ENTRY]


def _ask_about_other_numbers(table: Table) -> None:
    is_named = _rank(table.section.titles[table.positions["phone"]]) is not None
    if not is_named and len(best := _likeliest(table)) > 1:
        message = _(
            "Several columns could hold the recipients: %(names)s. Choose one.",
            names=", ".join(f"“{_name(table, at)}”" for at in best[:5]),
        )
        table.ask_about(best[1], message, "phone")


def _ask_about_countries(table: Table, rows: Sequence[Row]) -> list[str]:
    """Ask about an unread column that may put a number without a plus in another country.

    Return a remark on each that the sender has left unread.
    """
    titles, phone, remarks = table.section.titles, table.positions["phone"], []
    national = [row for row in rows if _WITHOUT_PLUS.search(str(row["phone"])[:200])]
    for at in () if "country" in table.positions else range(min(len(titles), 200)):
        texts = Counter(str(row.cells[at]) for row in national if at < len(row.cells))
        if at != phone and country_codes.may_be_abroad(titles[at], texts, abs(at - phone) == 1):
            message = _(
                "“%(name)s” may hold the numbers' country codes. Choose whether to read it so.",
                name=_name(table, at),
            )
            table.ask_about(at, message, "country")
            remarks.append(
                _(
                    "“%(name)s” is not read, so a number without a country code counts as local.",
                    name=_name(table, at),
                )
            )
    return remarks


def _entries(row: Row, cell: str) -> list[str]:
    """Return the entries in a row's cell, with the country code that the row has beside it."""
    country = str(row["country"])
    try:
        return [
            country_codes.joined(country, entry)
            if is_like_a_number(entry) and not is_shortened(entry)
            else entry
            for entry in on_line(cell)
        ]
    except ValueError:
        title = row.section.title("country")
        problem = _("%(column)s: “%(text)s” is no country code.", column=title, text=country[:60])
        raise row.table.question(in_row(row.number, problem), "column", "country") from None


def _read(table: Table, rows: Sequence[Row]) -> Listed:
    section, is_table = table.section, len(table.section.titles) > 1
    # In a file of one column, a separator belongs to the cell, as in 4,85E+10.
    glue = "" if is_table else SEPARATORS[table.grid.separator or "lines"]
    above = [Row(*line, section, table) for line in table.head if line[0] <= table.header_row]
    entries: list[str] = []
    fields: list[dict[str, str]] = []
    columns = _other_columns(section) if table.header_row and is_table else {}
    empty, shortened, shifted, headings = [], [], [], []
    for row in (*above, *rows):
        cell = glue.join(map(str, row.cells)) if glue else str(row["phone"])
        is_above = row.number <= table.header_row
        if is_above:
            is_title = not is_like_a_number(written_numbers.tidied(cell))
        else:
            is_title = not (table.header_row or entries or holds_number(cell)) and is_words(cell)
        if is_title:
            # A table's known header is named as its column.
            is_named = row.number == table.header_row and is_table and _rank(cell) is not None
            left_out = next(filter(holds_number, row.cells[:200]), cell) if is_above else cell
            if left_out and not is_named:
                headings.append(f"“{str(left_out)[:LONGEST_ENTRY]}”")
            continue
        entries += (found := _entries(row, cell))
        _refuse_if_over(len(entries))
        if columns:
            fields += [_fields(row, columns, is_sound=not is_above)] * len(found)
        if not found:
            empty.append(row.number)
        elif any(map(is_shortened, found)):
            shortened.append(row.number)
        if is_table and row.has_shifted:
            shifted.append(row.number)

    remarks, at = [], table.positions["phone"]
    if is_table:
        remarks.append(
            _("The numbers were read from the column “%(name)s”.", name=_name(table, at))
            if section.titles[at]
            else _("The numbers were read from column %(number)s.", number=at + 1)
        )
    if "country" in table.positions:
        name = section.title("country")
        remarks.append(_("The country codes were read from “%(name)s”.", name=name))
    if columns:
        remarks.append(
            _("These columns can fill placeholders: %(names)s.", names=", ".join(columns))
        )
    if shortened:
        remarks.append(
            _(
                "A spreadsheet has shortened the number in these rows: %(rows)s. "
                "Format the column as text, and fill it in again.",
                rows=first_few(shortened),
            )
        )
    if empty:
        remarks.append(_("These rows have no number: %(rows)s.", rows=first_few(empty)))
    if shifted:
        remarks.append(
            _(
                "These rows have extra cells, which were not read: %(rows)s.",
                rows=first_few(shifted),
            )
        )
    if headings:
        remarks.append(
            _("Taken for a heading, and left out: %(words)s.", words=first_few(headings))
        )
    return Listed(entries, remarks, table.reading(), fields)


def _other_columns(section: Section) -> dict[str, int]:
    """Return the positions of the columns beside the numbers. A repeated header gets a number."""
    columns: dict[str, int] = {}
    for at, title in enumerate(section.titles):
        name = " ".join(storable(title[:LONGEST_ENTRY]).split())
        if name and at not in section.positions.values() and len(columns) < MAX_COLUMNS:
            columns[f"{name[:50]} {at + 1}" if name in columns else name] = at
    return columns


def _fields(row: Row, columns: dict[str, int], *, is_sound: bool) -> dict[str, str]:
    """Return a row's values for placeholders. A row whose cells have shifted has none."""
    if row.section.titles != row.table.section.titles:
        columns = dict.fromkeys(columns, len(row.cells)) | _other_columns(row.section)
    found = row.cells if is_sound and not row.has_shifted else []
    return {name: _as_shown(found[at]) if at < len(found) else "" for name, at in columns.items()}


def _as_shown(cell: cells.Cell) -> str:
    """Return a cell's text on one line, with the decimals that its sheet shows."""
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%d %H:%M}"
    if isinstance(cell, cells.Number) and not cell.format.mask:
        if cell.format.is_percent:
            return f"{(cell.value * 100).normalize():f}%"
        if cell.format.places is not None:
            with localcontext(rounding=ROUND_HALF_UP):
                return f"{cell.value:.{cell.format.places}f}"
    return "" if cells.is_error(cell) else " ".join(storable(str(cell)).split())


def _refuse_if_over(count: int) -> None:
    if count > MAX_RECIPIENTS:
        raise Invalid(
            _(
                "The list has more than %(most)s recipients. Split it.",
                most=formats.number(MAX_RECIPIENTS),
            )
        )
