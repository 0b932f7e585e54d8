"""A TXT, CSV or XLSX file as numbered rows of cells, whatever they mean."""

import codecs
import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import lru_cache, partial
from typing import BinaryIO, Literal, TextIO
from xml.etree.ElementTree import ParseError

import charset_normalizer

from services import formats, xlsx
from services.refusals import Invalid
from services.words import _

MAX_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 400_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 100
MAX_CELLS = 20_000_000
HEAD_ROWS = 20
"""Titles and a header come on top of MAX_ROWS."""
SAMPLE_CHARACTERS = 8000

# A file that is streamed is never in memory, and so may be larger.
MAX_STREAMED_BYTES = 1_500_000_000
MAX_STREAMED_ROWS = 2_000_000
MAX_STREAMED_COLUMNS = 1000
MAX_PACKING_RATIO = 100
_BLOCK_BYTES = 2**20
_OWN_LETTERS = {"cp1254": "çğıöşüÇĞİÖŞÜ", "cp1250": "ąćęłńóśźżĄĆĘŁŃÓŚŹŻ"}

_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b\u200e\u200f\x1a"
_FILLED_CELL = re.compile(
    rb"""c(?: [^<>]{0,100}?)? r=["']([A-Za-z]{1,7})([0-9]{1,18})["'][^<>/]{0,100}>"""
)
_ERROR_CELL = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,7})"[^<>]{0,50} t="e"')
# A whole number with anything around it; not an amount (#, a decimal point) or a percentage.
_PADDING_FORMAT = re.compile(r"(?!0$)(?=.*0)[^#.%]*|[^.]*00[^.]*")


@dataclass(frozen=True, slots=True)
class Number:
    """A cell that the spreadsheet holds as a number."""

    value: Decimal
    may_be_padded: bool
    """The workbook has a format, such as 000000, that shows what a number itself lacks."""


Cell = str | Number | date
Row = tuple[int, list[Cell]]
"""Its number as the user sees it, and its cells. Text has lost its outer spaces."""


def shown(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    return str(cell.value if isinstance(cell, Number) else cell)


@dataclass(frozen=True)
class Sheet:
    name: str | None
    """None for a text file."""
    rows: Iterator[Row]
    """Without the empty ones."""


Choice = Literal["sheet", "column", "lines"]


class Unclear(Invalid):
    """The file may be sound, but the user has to say how to read it."""

    def __init__(self, message: str, *choices: Choice) -> None:
        super().__init__(message)
        self.choices = choices


class BadRow(Invalid):
    def __init__(self, number: int, message: str) -> None:
        super().__init__(in_row(number, message))


def in_row(number: int, fault: object) -> str:
    return _("Row %(number)s: %(fault)s", number=number, fault=fault)


def read(data: bytes, *, code_page: str, whole_lines: bool = False) -> list[Sheet]:
    """`code_page` is what the user's spreadsheet saves text in when it does not use Unicode."""
    refuse_if_too_large(data)
    if is_workbook(data):
        if whole_lines:
            raise Unclear(
                _("A workbook has columns, not lines. Choose the column of codes."), "column"
            )
        with _as_damage():
            archive = zipfile.ZipFile(io.BytesIO(data))
            _refuse_if_unreadable(archive)
            found = _workbook(archive, MAX_COLUMNS, _cell)
        return [Sheet(it.name, _tidied(_of_one_width(it.rows))) for it in found]
    _refuse_if_old_workbook(data)
    return [Sheet(None, _tidied(_text_rows(data, code_page, whole_lines)))]


def stream(file: BinaryIO) -> list[Sheet]:
    """As `read`, for a large table in any of our languages, which stays open meanwhile.

    An error and a whole number of up to 15 digits are text, and rows differ in length.
    """
    size = file.seek(0, io.SEEK_END)
    if size > MAX_STREAMED_BYTES:
        raise too_large(MAX_STREAMED_BYTES)
    file.seek(0)
    start = file.read(8)
    _refuse_if_old_workbook(start)
    if is_workbook(start):
        with _as_damage():
            archive = zipfile.ZipFile(file)
            plausible = max(MAX_BYTES, size * MAX_PACKING_RATIO)
            _refuse_if_unpacks_to_over(min(MAX_STREAMED_BYTES, plausible), archive)
            found = _workbook(archive, MAX_STREAMED_COLUMNS, _streamed_cell)
    else:
        found = [Sheet(None, _streamed_text_rows(file))]
    return [
        Sheet(it.name, _tidied(it.rows, MAX_STREAMED_ROWS, MAX_STREAMED_COLUMNS)) for it in found
    ]


def _refuse_if_old_workbook(data: bytes) -> None:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Invalid(
            _("This is an old .xls file, or has a password. Save it as plain XLSX or CSV.")
        )


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def refuse_if_too_large(data: bytes) -> None:
    """As far as can be told at once, without reading it."""
    if len(data) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    if not is_workbook(data) and data.count(b"\n") > MAX_ROWS + HEAD_ROWS:
        raise too_many_rows()


def too_large(most: int) -> Invalid:
    return Invalid(_("The file is larger than %(most)s MB. Split it.", most=most // 10**6))


def too_many_rows(most: int = MAX_ROWS) -> Invalid:
    return Invalid(_("The file has more than %(most)s rows. Split it.", most=formats.number(most)))


def _not_text() -> Invalid:
    return Invalid(_("The file is not text or XLSX. Save it as CSV in UTF-8."))


def _tidied(rows: Iterator[Row], most: int = MAX_ROWS, width: int = MAX_COLUMNS) -> Iterator[Row]:
    for number, cells in rows:
        if number > most + HEAD_ROWS:
            raise too_many_rows(most)
        tidy = [it.strip(_BLANKS) if isinstance(it, str) else it for it in cells[:width]]
        if any(tidy):
            yield number, tidy


def _decoded(data: bytes, code_page: str) -> tuple[str, str]:
    """The text, and its encoding."""
    encodings = ["utf_8", "utf_16", code_page]
    matches = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=100)
    # By our order, not its score: codes look like noise to it, and UTF-8 would lose to a code page.
    best = min(matches, key=lambda match: encodings.index(match.encoding), default=None)
    if best is None or "\0" in (text := str(best)):
        raise _not_text()
    if re.match(r"\s*(<(!doctype|\?xml|html|table|meta|head)|{\\rtf|%PDF)", text, re.IGNORECASE):
        raise Invalid(
            _("The file is a web page, RTF or PDF, whatever its name. Save it as CSV or XLSX.")
        )
    return text, best.encoding


def _text_rows(data: bytes, code_page: str, whole_lines: bool) -> Iterator[Row]:
    text, _encoding = _decoded(data, code_page)
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + HEAD_ROWS:
        raise too_many_rows()
    lines = io.StringIO(text, newline="")
    if whole_lines:
        for number, line in enumerate(lines, start=1):
            yield number, [line]
    else:
        yield from _csv_rows(lines, _separator(text[:SAMPLE_CHARACTERS]))


def _streamed_text_rows(file: BinaryIO) -> Iterator[Row]:
    sample = _telling_sample(file)
    code_page = max(
        _OWN_LETTERS,
        key=lambda page: sum(map(sample.count, _OWN_LETTERS[page].encode(page))),
    )
    encoding = _decoded(sample, code_page)[1].replace("utf_8", "utf_8_sig")
    file.seek(0)
    with io.TextIOWrapper(file, encoding, newline="") as text:
        try:
            start = text.read(SAMPLE_CHARACTERS)
            text.seek(0)
            yield from _csv_rows(_lines(text), _separator_under_a_header(start))
        except UnicodeError:
            raise Invalid(_("The file mixes encodings. Save it as CSV in UTF-8.")) from None


def _telling_sample(file: BinaryIO) -> bytes:
    """Whole characters that show the encoding. On the way, too many rows are refused."""
    file.seek(0)
    sample, lines, has_quotes = b"", 0, False
    while block := file.read(_BLOCK_BYTES):
        if not sample and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return block[:SAMPLE_CHARACTERS].decode("utf_16", "ignore").encode("utf_16")
        block += file.readline(_BLOCK_BYTES)
        if not sample or (sample.isascii() and not block.isascii()):
            sample += block
        lines += block.count(b"\n")
        has_quotes = has_quotes or b'"' in block  # Then a row may have several lines.
        if lines > MAX_STREAMED_ROWS + HEAD_ROWS and not has_quotes:
            raise too_many_rows(MAX_STREAMED_ROWS)
    return sample


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(_BLOCK_BYTES):
        if len(line) == _BLOCK_BYTES:
            raise csv.Error
        if "\0" in line:
            raise _not_text()
        yield line


def _csv_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    number = 0
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for number, cells in enumerate(reader, start=1):
            # ="007" is how exports keep a spreadsheet from dropping the zeros.
            yield number, [re.sub(r'^="(.*)"$', r"\1", it) if it[:1] == "=" else it for it in cells]
    except csv.Error:
        raise BadRow(number + 1, _("a quote is left open or a cell is too long.")) from None


def _separator(sample: str) -> str:
    """The comma comes last, since Turkish and Polish amounts put one on every row too."""
    lines = _unquoted_lines(sample)
    rows_with = {mark: sum(mark in line for line in lines) for mark in "\0\t;|,"}
    common = (mark for mark, count in rows_with.items() if count * 2 >= len(lines))
    return next(common, max(rows_with, key=rows_with.__getitem__))


def _separator_under_a_header(sample: str) -> str:
    """A mark that the header lacks only parts the values within a cell."""
    mark, lines = _separator(sample), _unquoted_lines(sample)
    first = next((at for at, line in enumerate(lines) if mark in line), 0)
    commas = {line.count(",") for line in lines[first - 1 : first + 2]} if first else {0}
    return "," if len(commas) == 1 and commas != {0} else mark


def _unquoted_lines(sample: str) -> list[str]:
    return [line for it in re.sub('"[^"]*"', "x", sample).splitlines() if (line := it.strip())]


@contextmanager
def _as_damage() -> Iterator[None]:
    broken_zip = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
    try:
        yield
    except (*broken_zip, ParseError, LookupError, ValueError, StopIteration) as error:
        raise Invalid(
            _("The file is damaged, or is no workbook. Save it as XLSX or CSV.")
        ) from error


def _workbook(
    archive: zipfile.ZipFile, width: int, cell: Callable[[bool, xlsx.Value], Cell]
) -> list[Sheet]:
    book = xlsx.Workbook(archive)
    used = (re.sub(r"\[.*?]", "", it) for it in book.formats.values())
    padded = any(map(_PADDING_FORMAT.fullmatch, used))
    convert = partial(cell, padded)
    return [Sheet(it, _sheet_rows(book.rows(it, width, convert))) for it in book.visible_sheets]


def _refuse_if_unpacks_to_over(most: int, archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > most:
        raise Invalid(_("The workbook unpacks to over %(most)s MB. Split it.", most=most // 10**6))
    if "xl/workbook.xml" not in archive.namelist():
        raise zipfile.BadZipFile


def _refuse_if_unreadable(archive: zipfile.ZipFile) -> None:
    """Before it is held in memory, with room for every cell up to the last filled one."""
    _refuse_if_unpacks_to_over(MAX_UNPACKED_BYTES, archive)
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
                    fault = _(
                        "column %(name)s shows an error, not a value.", name=error[1].decode()
                    )
                    raise BadRow(int(error[2]), fault)
                tail = block[-200:]
                if last_row > MAX_ROWS + HEAD_ROWS:
                    raise too_many_rows()
        cells += last_row * max(map(xlsx.column_number, columns))
    if cells > MAX_CELLS:
        raise Invalid(
            _(
                "The workbook spans over %(most)s cells. Remove what is not needed.",
                most=formats.number(MAX_CELLS),
            )
        )


def _sheet_rows(rows: Iterator[Row]) -> Iterator[Row]:
    number = 0
    with _as_damage():
        try:
            for number, cells in rows:
                yield number, cells
        except OverflowError:
            fault = _("a number is formatted as a time that cannot exist.")
            raise BadRow(number + 1, fault) from None


def _of_one_width(rows: Iterator[Row]) -> Iterator[Row]:
    held = [row for row in rows if any(row[1])]
    width = max((at + 1 for _number, cells in held for at, it in enumerate(cells) if it), default=0)
    for number, cells in held:
        yield number, cells[:width] + [""] * (width - len(cells))


def _streamed_cell(padded: bool, value: xlsx.Value) -> Cell:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return _cell(padded, value)


@lru_cache(maxsize=4096)
def _cell(padded: bool, value: xlsx.Value) -> Cell:
    if isinstance(value, float):
        return Number(Decimal(str(value).removesuffix(".0")), padded)
    # A time or a truth value is nothing that a code, a cost or a day could be.
    return value or "#VALUE!"
