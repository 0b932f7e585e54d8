"""Reads a TXT, CSV or XLSX file as numbered rows of cells, whatever they mean."""

import csv
import io
import itertools
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal

import charset_normalizer
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from services.common import formats
from services.common.i18n import _
from services.common.refusals import Invalid

EXACT_DIGITS = 15
"""The digits that a spreadsheet keeps of a number."""
SAMPLE_ROWS = 200
_CODE_PAGES = {"tr": "cp1254", "pl": "cp1250", "TRY": "cp1254", "PLN": "cp1250"}
MAX_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 400_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 100
MAX_CELLS = 20_000_000
HEAD_ROWS = 20
"""The rows of titles and header that are allowed on top of MAX_ROWS."""
SAMPLE_CHARACTERS = 8000
BROKEN_ZIP = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)
"""The errors of a damaged archive. zipfile passes on whatever its seeking and unpacking raise."""

_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b\u200e\u200f\x1a"
_FILLED_CELL = re.compile(
    rb"""c(?: [^<>]{0,100}?)? r=["']([A-Za-z]{1,7})([0-9]{1,18})["'][^<>/]{0,100}>"""
)
_ERROR_CELL = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,7})"[^<>]{0,50} t="e"')
# A whole number with anything around it; not an amount (#, a decimal point) or a percentage.
_PADDING_FORMAT = re.compile(rb"(?!0$)(?=.*0)[^#.%]*|[^.]*00[^.]*")


@dataclass(frozen=True, slots=True)
class Number:
    """A cell that the spreadsheet holds as a number."""

    value: Decimal
    may_be_padded: bool
    """The workbook has a format, such as 000000, that shows what a number itself lacks."""


Cell = str | Number | date
Row = tuple[int, list[Cell]]
"""A row's number as the user sees it, and its cells, whose text is stripped."""


def cell_text(cell: Cell) -> str:
    """Return a cell as text."""
    if isinstance(cell, str):
        return cell
    return str(cell.value if isinstance(cell, Number) else cell)


@dataclass(frozen=True)
class Sheet:
    name: str | None
    """The sheet's name, or None for a text file."""
    rows: Iterator[Row]
    """The rows that are not empty."""


Choice = Literal["sheet", "column", "lines"]


class AmbiguousFile(Invalid):
    """A refusal of a file that may be sound, until the user says how to read it."""

    def __init__(self, message: str, *choices: Choice) -> None:
        super().__init__(message)
        self.choices = choices


class BadRow(Invalid):
    def __init__(self, number: int, message: str) -> None:
        super().__init__(in_row(number, message))


def in_row(number: int, message: object) -> str:
    """Put the row's number before an error message."""
    return _("Row %(number)s: %(fault)s", number=number, fault=message)


def read(data: bytes, *, code_page: str, whole_lines: bool = False) -> list[Sheet]:
    """Return the file's sheets.

    `code_page` is what the user's spreadsheet saves text in when it does not use Unicode.
    """
    refuse_if_too_large(data)
    if is_workbook(data):
        if whole_lines:
            raise AmbiguousFile(
                _("A workbook has columns, not lines. Choose the column of codes."), "column"
            )
        return _workbook(data)
    refuse_if_old_workbook(data)
    return [Sheet(None, tidied(_text_rows(data, code_page, whole_lines)))]


def refuse_if_old_workbook(data: bytes) -> None:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Invalid(
            _("This is an old .xls file, or has a password. Save it as plain XLSX or CSV.")
        )


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def refuse_if_too_large(data: bytes) -> None:
    """Refuse a file that is plainly too large, without parsing it."""
    if len(data) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    if not is_workbook(data) and data.count(b"\n") > MAX_ROWS + HEAD_ROWS:
        raise too_many_rows()


def too_large(most: int) -> Invalid:
    return Invalid(_("The file is larger than %(most)s MB. Split it.", most=most // 10**6))


def too_many_rows(most: int = MAX_ROWS) -> Invalid:
    return Invalid(_("The file has more than %(most)s rows. Split it.", most=formats.number(most)))


def not_text() -> Invalid:
    return Invalid(_("The file is not text or XLSX. Save it as CSV in UTF-8."))


def damaged() -> Invalid:
    return Invalid(_("The file is damaged, or is no workbook. Save it as XLSX or CSV."))


def tidied(rows: Iterator[Row], most: int = MAX_ROWS, width: int = MAX_COLUMNS) -> Iterator[Row]:
    """Strip the cells, and drop empty rows and columns past `width`. Too many rows are refused."""
    for number, cells in rows:
        if number > most + HEAD_ROWS:
            raise too_many_rows(most)
        tidy = [cell.strip(_BLANKS) if isinstance(cell, str) else cell for cell in cells[:width]]
        if any(tidy):
            yield number, tidy


def decoded(data: bytes, code_page: str) -> tuple[str, str]:
    """Return the file's text and its encoding, refusing what is not plain text."""
    encodings = ["utf_8", "utf_16", code_page]
    matches = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=100)
    # By our order, not its score: codes look like noise to it, and UTF-8 would lose to a code page.
    best = min(matches, key=lambda match: encodings.index(match.encoding), default=None)
    if best is None or "\0" in (text := str(best)):
        raise not_text()
    if re.match(r"\s*(<(!doctype|\?xml|html|table|meta|head)|{\\rtf|%PDF)", text, re.IGNORECASE):
        raise Invalid(
            _("The file is a web page, RTF or PDF, whatever its name. Save it as CSV or XLSX.")
        )
    return text, best.encoding


def _text_rows(data: bytes, code_page: str, whole_lines: bool) -> Iterator[Row]:
    text, _encoding = decoded(data, code_page)
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + HEAD_ROWS:
        raise too_many_rows()

    lines = io.StringIO(text, newline="")
    if whole_lines:
        for number, line in enumerate(lines, start=1):
            yield number, [line]
        return
    yield from csv_rows(lines, separator_of(text[:SAMPLE_CHARACTERS]))


def csv_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    number = 0
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for number, cells in enumerate(reader, start=1):
            # ="007" is how exports keep a spreadsheet from dropping the zeros.
            yield (
                number,
                [re.sub(r'^="(.*)"$', r"\1", cell) if cell[:1] == "=" else cell for cell in cells],
            )
    except csv.Error:
        raise BadRow(number + 1, _("a quote is left open or a cell is too long.")) from None


def separator_of(sample: str) -> str:
    """Guess the separator of a CSV file from its start.

    The comma is tried last, since Turkish and Polish amounts put one on every row too.
    """
    lines = unquoted_lines(sample)
    rows_with = {mark: sum(mark in line for line in lines) for mark in "\0\t;|,"}
    common = (mark for mark, count in rows_with.items() if count * 2 >= len(lines))
    return next(common, max(rows_with, key=rows_with.__getitem__))


def unquoted_lines(sample: str) -> list[str]:
    """Return the lines that are not blank, with each quoted text replaced by an x."""
    return [
        line
        for raw_line in re.sub('"[^"]*"', "x", sample).splitlines()
        if (line := raw_line.strip())
    ]


def _workbook(data: bytes) -> list[Sheet]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        _refuse_if_unreadable(archive)
        styles = b"".join(
            archive.read(path) for path in archive.namelist() if path.endswith("styles.xml")
        )
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = [
            metadata.name
            for metadata in book.sheets_metadata
            if metadata.visible == SheetVisibleEnum.Visible
        ]
        found = [book.get_sheet_by_name(name) for name in visible]
    except (*BROKEN_ZIP, CalamineError) as error:
        raise damaged() from error
    used = re.findall(rb'formatCode="([^"]*)"', styles)
    padded = any(
        map(
            _PADDING_FORMAT.fullmatch,
            (re.sub(rb"\[.*?]", b"", format_code) for format_code in used),
        )
    )
    return [Sheet(sheet.name, tidied(_sheet_rows(sheet, padded))) for sheet in found]


def refuse_if_unpacks_to_over(most: int, archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > most:
        raise Invalid(_("The workbook unpacks to over %(most)s MB. Split it.", most=most // 10**6))
    if "xl/workbook.xml" not in archive.namelist():
        raise zipfile.BadZipFile


def _refuse_if_unreadable(archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that spans too many cells, or has an error in one.

    The reader makes room for every cell up to the last filled one, and reads errors as empty.
    """
    refuse_if_unpacks_to_over(MAX_UNPACKED_BYTES, archive)
    cells = 0
    for member in archive.infolist():
        if member.filename == "xl/sharedStrings.xml":
            continue
        columns, last_row = {b"A"}, 0
        with archive.open(member) as file:
            tail = b""
            while block := file.read(2**22):
                if places := _FILLED_CELL.findall(tail + block):
                    columns.update(letters for letters, _row in places)
                    last_row = max(last_row, *(int(number) for _letters, number in places))
                if b't="e"' in tail + block and (error := _ERROR_CELL.search(tail + block)):
                    message = _(
                        "column %(name)s shows an error, not a value.", name=error[1].decode()
                    )
                    raise BadRow(int(error[2]), message)
                tail = block[-200:]
                if last_row > MAX_ROWS + HEAD_ROWS:
                    raise too_many_rows()
        cells += last_row * max(map(column_number, columns))
    if cells > MAX_CELLS:
        raise Invalid(
            _(
                "The workbook spans over %(most)s cells. Remove what is not needed.",
                most=formats.number(MAX_CELLS),
            )
        )


def column_number(letters: bytes) -> int:
    """Return the number of the column with these letters, in which A is 1."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _sheet_rows(sheet: CalamineSheet, padded: bool) -> Iterator[Row]:
    if sheet.start is None:
        return
    margin: list[Cell] = [""] * min(sheet.start[1], MAX_COLUMNS)
    number = 0
    try:
        for number, values in enumerate(sheet.iter_rows(), start=1):
            yield number, margin + [_cell(value, padded) for value in values[:MAX_COLUMNS]]
    except (OverflowError, ValueError):
        raise BadRow(number + 1, _("a number is formatted as a time that cannot exist.")) from None


def _cell(value: object, padded: bool) -> Cell:
    if isinstance(value, (str, date)):
        return value
    # A time or a truth value is nothing that a code, a cost or a day could be.
    return (
        Number(Decimal(str(value).removesuffix(".0")), padded)
        if type(value) in (int, float)
        else "#VALUE!"
    )


SheetWithHead = tuple[Sheet, list[Row]]
"""A sheet, and its first rows, which have been taken from it."""


def open_sheets(
    data: bytes, currency: str, language: str, whole_lines: bool
) -> list[SheetWithHead]:
    """Return the sheets that are not empty, each with its first rows.

    The shop's language, or else its currency, decides the code page.
    """
    code_page = _CODE_PAGES.get(language) or _CODE_PAGES.get(currency, "cp1252")
    found = read(data, code_page=code_page, whole_lines=whole_lines)
    return [
        (sheet, head)
        for sheet in found
        if (head := list(itertools.islice(sheet.rows, SAMPLE_ROWS)))
    ]
