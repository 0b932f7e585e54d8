"""Reads a file of any format as a table. Every importer starts here."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

from services.common import formats
from services.common.i18n import _
from services.common.refusals import Invalid
from services.tables import columns, grids, text_files, units
from services.tables.columns import Column, Finder
from services.tables.grids import Grid
from services.tables.table_choices import NO_COLUMN, BadRow, Choices, header_key, in_row
from services.tables.table_rows import COLUMNS_SHOWN, Table

MAX_BYTES = 50_000_000
MAX_ROWS = 1_000_000

_MARKUP = re.compile(
    r"\s*(<(!doctype|!--|\?xml|html|body|table|meta|head|style|div|.*<table)"
    r"|{\\rtf|%PDF|MIME-Version:)",
    re.IGNORECASE | re.DOTALL,
)

Recall = Callable[[Sequence[str]], Choices | None]
Guess = Callable[[Table], dict[str, int] | None]


def read_table(
    source: bytes | BinaryIO,
    wanted: Mapping[str, Column],
    choices: Choices | None = None,
    *,
    currency: str = "",
    recall: Recall | None = None,
    without_header: Guess | None = None,
    no_header: str = "",
    first_sheet: bool = False,
    hidden_rows: bool = True,
    max_rows: int = MAX_ROWS,
    max_bytes: int = MAX_BYTES,
) -> Table:
    """Find the table in a file. Raise Ambiguous if the user must say how to read it.

    `currency` is the shop's. `recall` returns what was chosen earlier for a header.
    `without_header` guesses the columns of a sheet that has no known header, and `no_header` is the
    message if nothing does. Where several sheets fit, the user is asked unless `first_sheet` is
    set. `hidden_rows` says whether those are read, unless the user has chosen.
    """
    choices = choices or Choices()
    found = open_sheets(source, choices, currency, max_rows, max_bytes)
    finder = Finder(wanted, choices, currency)
    if found and found[0].separator and choices.separator not in ("none", "lines"):
        found = [_unwrapped(found[0], finder)]
    reads_hidden = hidden_rows if choices.hidden_rows is None else choices.hidden_rows
    every = [table for grid in found if (table := Table(grid, finder, reads_hidden, max_rows)).head]
    if not every:
        raise Invalid(_("Choose a file that is not empty."))
    named = [
        t for t in every if (t.grid.name or "").casefold() == (choices.sheet or "?").casefold()
    ]
    tables = named or [table for table in every if not table.grid.is_hidden] or every
    for table in tables:
        table.sheets = [other.grid.name for other in every if other.grid.name]
        _lay_out(table, recall, without_header)
    fitting = [table for table in tables if not finder.missing(table.naming.meanings)]
    fitting = [table for table in fitting if table.header_row] or fitting
    fitting = [table for table in fitting if table.head[-1][0] > table.header_row] or fitting
    table = max(fitting[:1] or tables, key=lambda table: len(table.naming.meanings))
    table.others = fitting[1:]
    remark(table, every)

    if choices.sheet and not named:
        message = _("The file has no sheet named %(name)r, or it is empty.", name=choices.sheet)
        raise table.question(message, "sheet")
    if table.others and not first_sheet:
        raise table.which_sheet(table.others)
    refuse_if_unclear(table, no_header)
    return table


def open_sheets(
    source: bytes | BinaryIO,
    choices: Choices | None = None,
    currency: str = "",
    max_rows: int = MAX_ROWS,
    max_bytes: int = MAX_BYTES,
) -> list[Grid]:
    """Return all of a file's sheets as plain rows. The format is known by the content."""
    from services.tables import workbooks

    file, choices = (
        io.BytesIO(source) if isinstance(source, bytes) else source,
        choices or Choices(),
    )
    if file.seek(0, io.SEEK_END) > max_bytes:
        raise grids.too_large(max_bytes)
    file.seek(0)
    if grids.is_workbook(file.read(4)):
        return workbooks.read(file)
    encoding = choices.encoding or text_files.encoding_of(file, currency)
    if _MARKUP.match(text_files.text_of(file, encoding).read(1000)):
        text = text_files.text_of(file, encoding).read(workbooks.MAX_HTML_BYTES + 1)
        if not re.search("<tr[ >\r\n]", text, re.IGNORECASE) or text[:4] in ("MIME", "%PDF"):
            raise Invalid(
                _("The file is a web page, RTF or PDF, whatever its name. Save it as CSV or XLSX.")
            )
        [grid] = workbooks.read_html(text)
    else:
        grid = text_files.grid(file, encoding, choices.separator, max_rows)
    grid.encoding = encoding
    return [grid]


def _unwrapped(grid: Grid, finder: Finder) -> Grid:
    """Open rows that are quoted whole. A header must show it, since a code may have a comma."""
    with suppress(BadRow):
        if inner := text_files.unwrapped(grid):
            head = list(islice(inner.lines(), grids.HEAD_ROWS))
            header = replace(finder, head=head).header_in(head)
            if header and sum(map(bool, header[1])) > 1:
                return inner
    return grid


def _lay_out(table: Table, recall: Recall | None, without_header: Guess | None) -> None:
    """Find the header and the columns: as chosen now, as remembered, by name or by the guess."""
    choices, head = table.choices, table.head[: grids.HEAD_ROWS]
    table.finder = replace(table.finder, head=table.head)
    if choices.header_row is None:
        header = table.finder.header_in(head)
    else:
        header = next((line for line in table.head if line[0] == choices.header_row), None)
    table.lay_out(header)
    if header is None:
        if without_header and (guess := without_header(table)) is not None:
            by_number = table.positions
            free = {name: at for name, at in guess.items() if at not in by_number.values()}
            table.place(free | by_number)
        elif choices.header_row is None and not (without_header and table.positions):
            # A header of unknown names is still one, and its columns can then be remembered.
            fullest = max(head, key=lambda line: sum(map(bool, line[1])))
            texts = (str(cell) for cell in fullest[1] if not units.named_in(str(cell)))
            is_words = not any(re.search("[0-9]{3}", text) for text in texts)
            table.lay_out(fullest if is_words and not columns.has_figures(fullest[1]) else None)

    titles = table.section.titles
    is_open = choices.header != header_key(titles) and not (choices.columns or choices.ignored)
    if is_open and recall and (earlier := recall(titles)):
        now = choices.model_dump(exclude_defaults=True, exclude={"header", "positions", "ties"})
        choices = table.choices = earlier.model_copy(update=now)
        if choices.columns:
            table.finder = replace(table.finder, choices=choices)
            table.lay_out(next(line for line in table.head if line[0] == table.header_row))
        table.remarks.append(_("The columns are read as you chose for an earlier file like this."))
    if choices.header == header_key(titles):
        is_answer = (choices.day_first, choices.decimal_mark, choices.own) != (None, None, {})
        is_usual = choices.positions == table.positions and not table.naming.ties
        table.is_reviewed, table.is_own_choice = True, is_answer or not is_usual
        table.place(choices.positions)
        table.naming.ties = {
            meaning: found
            for meaning, found in choices.ties.items()
            if meaning in table.finder.columns and max(found) < len(titles)
        }


def remark(table: Table, every: Sequence[Table] = ()) -> None:
    """Note a sheet's hidden and merged rows, and which of `every` sheet were not read."""
    if len(every) > 1:
        table.remarks.append(_("Only the sheet “%(name)s” was read.", name=table.grid.name))
    if hidden := [t.grid.name or "" for t in every if t.grid.is_hidden and t is not table]:
        table.remarks.append(_("Hidden sheets were not read: %(names)s.", names=", ".join(hidden)))
    if rows := sorted(table.grid.hidden_rows):
        numbers = first_few(rows)
        table.remarks.append(
            _("These rows are hidden in the sheet, and were read: %(rows)s.", rows=numbers)
            if table.reads_hidden
            else _("These rows are hidden in the sheet, and were left out: %(rows)s.", rows=numbers)
        )
    if table.grid.merged:
        rows_named = first_few(sorted(table.grid.merged))
        table.remarks.append(_("Merged cells reach into these rows: %(rows)s.", rows=rows_named))
    if len(table.section.titles) > COLUMNS_SHOWN:
        table.remarks.append(_("Only the first %(most)s columns are shown.", most=COLUMNS_SHOWN))


def first_few(rows: Sequence[int | str]) -> str:
    """List the first ten of these, and then their count."""
    named = ", ".join(map(str, rows[:10]))
    return f"{named} … ({formats.number(len(rows))})" if len(rows) > 10 else named


def refuse_if_unclear(table: Table, no_header: str = "") -> None:
    """Ask about a chosen column that is absent, two that mean the same, or a missing one."""
    wanted, titles = table.finder.columns, table.section.titles
    for meaning, name in table.choices.columns.items():
        if meaning not in wanted:
            message = _("%(name)r is not one of %(names)s.", name=meaning, names=", ".join(wanted))
            raise table.question(message, "column")
        if name != NO_COLUMN and meaning not in table.naming.meanings:
            listed = first_few([repr(title[:40]) for title in titles if title]) or len(titles)
            message = _("The file has no column %(name)r. It has %(all)s.", name=name, all=listed)
            raise table.question(message, "column", meaning)
    for meaning, (one, other, *_more) in table.naming.ties.items():
        message = _(
            "the columns “%(one)s” and “%(other)s” mean the same. Choose which to read.",
            one=titles[one] or one + 1,
            other=titles[other] or other + 1,
        )
        raise table.question(
            in_row(table.header_row or table.head[0][0], message), "column", meaning
        )
    for meaning in table.finder.missing(table.naming.meanings):
        label = wanted[meaning].label or meaning
        message = _("No column was found for “%(label)s”. Choose one.", label=label)
        use_own = no_header and not table.positions and not table.is_reviewed
        raise table.question(str(no_header) if use_own else message, "column", meaning)
    if table.head[-1][0] == table.header_row and next(iter(table), None) is None:
        raise Invalid(_("The file has a header, but no rows below it."))
